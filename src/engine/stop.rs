//! What holds trees, and can be asked to stop them.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use crate::report::{Report, Warning};
use crate::waiting::Condition;

/// How a stop is to differ from the one that a tree's options ask for.
#[derive(Clone, Copy, Debug, Default)]
pub struct StopRequest {
    /// The time between the polite signal and the kill.
    pub grace: Option<Duration>,
    /// The polite signal. A tree that a Ctrl+C has reached already gets its usual one instead.
    pub signal: Option<i32>,
    /// The root's input ends now, and it gets one grace to act on that.
    pub after_input: bool,
    /// How many Ctrl+Cs have led to this stop.
    pub interrupts: u32,
}

impl StopRequest {
    /// Skips what is left of the grace.
    pub const AT_ONCE: Self = Self {
        grace: Some(Duration::ZERO),
        signal: None,
        after_input: false,
        interrupts: 0,
    };
}

/// A tree, a scope or a batch.
pub trait Stoppable: Any + Send + Sync {
    /// Begins to stop the trees that it holds, or brings their stop forward. It never waits.
    fn stop(&self, request: StopRequest);

    /// That every stop that was ordered has ended.
    fn stopped(self: Arc<Self>) -> Box<dyn Condition>;

    /// What the latest stop did, once one has ended.
    fn report(&self) -> Option<Report>;

    /// What a call that has waited for the end has to tell its caller.
    fn warnings(&self) -> Vec<Warning>;
}
