//! Measures a command's silence, for its idle timeout.

use std::time::{Duration, Instant};

/// Silence is measured in steps. One that ends late shows that this process was suspended, or its
/// machine was, and then the command most likely was too.
const STEPS: u32 = 8;
const SHORTEST_STEP: Duration = Duration::from_millis(20);
const LONGEST_STEP: Duration = Duration::from_secs(1);

pub(super) struct Silence {
    limit: Duration,
    pub since: Instant,
    last_look: Instant,
    /// The output that is due for a look has been asked for.
    pub is_probed: bool,
}

impl Silence {
    pub fn new(limit: Duration, now: Instant) -> Self {
        Self {
            limit,
            since: now,
            last_look: now,
            is_probed: false,
        }
    }

    fn step(&self) -> Duration {
        (self.limit / STEPS).clamp(SHORTEST_STEP, LONGEST_STEP)
    }

    /// When to look next.
    pub fn due(&self) -> Instant {
        (self.last_look + self.step()).min(self.since + self.limit)
    }

    /// Returns whether it has lasted too long.
    pub fn look(&mut self, now: Instant) -> bool {
        let passed = now - std::mem::replace(&mut self.last_look, now);
        if passed > 2 * self.step() {
            // A step still counts, so that a machine on which each one is late stops an idle tree.
            self.since = now.min(self.since + (passed - self.step()));
        }
        now - self.since >= self.limit
    }
}
