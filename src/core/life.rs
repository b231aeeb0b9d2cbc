//! The states of a tree, and the one function that moves between them.
//!
//! Times are durations since the origin of a monotonic clock.

use core::time::Duration;

/// How long a stop waits for killed processes to die before it names them as survivors.
const DYING: Duration = Duration::from_secs(5);

/// What becomes of the processes that still run when the root exits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Leftovers {
    /// Stop them after `linger`.
    #[default]
    Stop,
    /// Keep them owned, and let the caller go on.
    Keep,
    /// Keep them owned, and make the caller wait for them.
    Wait,
    /// Give them up.
    Release,
}

/// The most that a tree may use. The default is no limit, and no watching.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// Bytes of resident anonymous and shared memory, and of swap.
    pub memory: Option<u64>,
    /// Processes alive at one time.
    pub processes: Option<u64>,
    /// User and system time together, with that of the processes that have exited.
    pub cpu_time: Option<Duration>,
}

impl Limits {
    /// No limit.
    pub const NONE: Self = Self {
        memory: None,
        processes: None,
        cpu_time: None,
    };

    /// Whether anything is to be watched.
    pub fn any(&self) -> bool {
        *self != Self::NONE
    }
}

/// How a tree is to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    /// What becomes of leftovers.
    pub leftovers: Leftovers,
    /// The time that leftovers get to finish by themselves.
    pub linger: Duration,
    /// The time between the polite signal and the kill.
    pub grace: Duration,
    /// The polite signal.
    pub stop_signal: i32,
    /// The time from the start after which the tree is stopped.
    pub timeout: Option<Duration>,
    /// What the tree may use, for as long as it is owned.
    pub limits: Limits,
}

impl Policy {
    /// The stop that this policy asks for, starting now.
    pub fn stop(&self) -> Stop {
        Stop {
            delay: Duration::ZERO,
            grace: self.grace,
            signal: self.stop_signal,
        }
    }
}

/// A request to stop: wait for `delay`, send `signal`, wait for `grace`, kill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stop {
    /// The time for the tree to act on something it already got: end of input, or Ctrl+C.
    pub delay: Duration,
    /// The time between the polite signal and the kill. Zero sends no polite signal.
    pub grace: Duration,
    /// The polite signal.
    pub signal: i32,
}

impl Stop {
    /// A stop that kills at once.
    pub const KILL: Self = Self {
        delay: Duration::ZERO,
        grace: Duration::ZERO,
        signal: 0,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Life {
    Running,
    /// The root has exited, and its leftovers may finish by themselves.
    Lingering {
        until: Duration,
    },
    /// The root has exited, and its leftovers stay until a stop.
    Kept,
    /// A stop has begun, but its polite signal is not yet due.
    Delaying {
        polite_at: Duration,
        kill_at: Duration,
        signal: i32,
    },
    Grace {
        kill_at: Duration,
        signal: i32,
    },
    Killing {
        give_up_at: Duration,
    },
    /// A stop left survivors. They are still owned.
    Stuck,
    Released,
    Empty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    RootExited,
    Stop(Stop),
    /// Time has passed.
    Tick,
    /// No process that is left can receive the signal of this state.
    Unreachable,
    Release,
    Emptied,
}

impl Life {
    /// When time alone changes this state.
    pub(crate) fn deadline(self) -> Option<Duration> {
        match self {
            Self::Lingering { until: at }
            | Self::Delaying { polite_at: at, .. }
            | Self::Grace { kill_at: at, .. }
            | Self::Killing { give_up_at: at } => Some(at),
            _ => None,
        }
    }

    pub(crate) fn is_stopping(self) -> bool {
        matches!(
            self,
            Self::Delaying { .. } | Self::Grace { .. } | Self::Killing { .. }
        )
    }

    /// Whether a limit could still change this state.
    pub(crate) fn is_limited(self) -> bool {
        !matches!(
            self,
            Self::Killing { .. } | Self::Stuck | Self::Released | Self::Empty
        )
    }

    /// The state that follows `event`.
    pub(crate) fn after(self, event: Event, now: Duration, policy: &Policy) -> Self {
        let due = self.deadline().is_some_and(|at| at <= now);
        match (self, event) {
            (_, Event::Emptied) => Self::Empty,
            (Self::Running, Event::RootExited) => match policy.leftovers {
                Leftovers::Stop => Self::Lingering {
                    until: now.saturating_add(policy.linger),
                },
                Leftovers::Keep | Leftovers::Wait => Self::Kept,
                Leftovers::Release => Self::Released,
            },
            (Self::Running | Self::Lingering { .. } | Self::Kept | Self::Stuck, Event::Release) => {
                Self::Released
            }
            (Self::Killing { .. } | Self::Released | Self::Empty, Event::Stop(_)) => self,
            (_, Event::Stop(stop)) => self.stopped(stop, now),
            (Self::Lingering { .. }, Event::Tick) if due => self.stopped(policy.stop(), now),
            (
                Self::Delaying {
                    polite_at,
                    kill_at,
                    signal,
                },
                Event::Tick,
            ) => Self::scheduled(polite_at, kill_at, signal, now),
            (Self::Grace { .. }, Event::Tick) if due => Self::killing(now),
            (Self::Grace { .. }, Event::Unreachable) => Self::killing(now),
            (Self::Killing { .. }, Event::Tick) if due => Self::Stuck,
            (Self::Killing { .. }, Event::Unreachable) => Self::Stuck,
            _ => self,
        }
    }

    /// Joins `stop` to the stop under way, if any: deadlines only ever come forward.
    fn stopped(self, stop: Stop, now: Duration) -> Self {
        let polite = now.saturating_add(stop.delay);
        let kill = polite.saturating_add(stop.grace);
        match self {
            Self::Delaying {
                polite_at,
                kill_at,
                signal,
            } => {
                let signal = if polite < polite_at {
                    stop.signal
                } else {
                    signal
                };
                Self::scheduled(polite_at.min(polite), kill_at.min(kill), signal, now)
            }
            Self::Grace { kill_at, signal } => Self::scheduled(now, kill_at.min(kill), signal, now),
            _ => Self::scheduled(polite, kill, stop.signal, now),
        }
    }

    fn scheduled(polite_at: Duration, kill_at: Duration, signal: i32, now: Duration) -> Self {
        if kill_at <= now {
            Self::killing(now)
        } else if polite_at <= now {
            Self::Grace { kill_at, signal }
        } else {
            Self::Delaying {
                polite_at,
                kill_at,
                signal,
            }
        }
    }

    fn killing(now: Duration) -> Self {
        Self::Killing {
            give_up_at: now + DYING,
        }
    }
}

#[cfg(test)]
#[path = "tests/life.rs"]
mod tests;
