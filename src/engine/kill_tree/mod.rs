//! Processes that we did not start: naming them for good, and stopping their trees.

mod target;

use std::time::{Duration, Instant};

use proctree_core::{Leftovers, Order, Policy, Stop, Supervisor};
use proctree_platform::walk::{Walk, lineage};
use proctree_platform::{Machine, WALKED};
pub use target::{Forbidden, Target, identify};

use crate::options::{Options, Takers};
use crate::report::{Entry, Report};
use crate::stop::StopRequest;
use crate::tree::Status;

/// One stop of a foreign tree, carried out by the thread that asked for it.
pub struct Stopping {
    supervisor: Supervisor<Walk<Machine>>,
    status: Status,
}

impl Stopping {
    /// Begins to stop the tree of `target`, where `None` is one that is known to be gone.
    pub fn begin(target: Option<Target>, request: StopRequest) -> Result<Self, Forbidden> {
        let machine = Machine::default();
        let spared = lineage(&machine);
        let (mut status, mut root) = (Status::new(None, WALKED), None);
        if let Some(target) = target {
            let found = target.find(&machine);
            // A stale token names nobody, even if its pid is now an ancestor's.
            let stale = matches!((target, &found), (Target::Token(_), Ok(None)));
            let info = found.as_ref().ok().and_then(Option::as_ref);
            if let Some(why) = target.forbidden(info, &spared).filter(|_| !stale) {
                return Err(why);
            }
            match found {
                Ok(found) => root = found,
                Err(error) => status.report = Some(unseen(target, &error)),
            }
        }
        let usual = Options::usual(Takers::All).policy;
        let policy = Policy {
            leftovers: Leftovers::Wait,
            grace: request.grace.unwrap_or(usual.grace),
            stop_signal: request.signal.unwrap_or(usual.stop_signal),
            ..usual
        };
        let supervisor = Supervisor::new(Walk::new(machine, root, spared), policy);
        let mut stopping = Self { supervisor, status };
        stopping.order(policy.stop());
        Ok(stopping)
    }

    /// Skips what is left of the grace.
    pub fn hasten(&mut self) {
        self.order(Stop::KILL);
    }

    fn order(&mut self, stop: Stop) {
        if self.status.report.is_none() {
            let absorb = &mut |notice| self.status.absorb(notice);
            self.supervisor.obey(Order::Stop(stop), absorb);
            self.supervisor.members_mut().thaw();
        }
    }

    /// Goes on for about `slice`, and gives the report once there is one. Nothing is frozen
    /// between calls, so the caller may run signal handlers, or wait for a lock.
    pub fn wait(&mut self, slice: Duration) -> Option<Report> {
        let began = Instant::now();
        while self.status.report.is_none() {
            let left = slice.checked_sub(began.elapsed())?;
            // Unlike `sleep`, this does not panic if the system refuses the wait.
            std::thread::park_timeout(self.supervisor.wake_in().map_or(left, |it| it.min(left)));
            self.supervisor
                .advance(&mut |notice| self.status.absorb(notice));
            self.supervisor.members_mut().thaw();
        }
        self.status.report.clone()
    }
}

fn unseen(target: Target, error: &std::io::Error) -> Report {
    let reason = format!("it cannot be looked at, so it got no signal: {error}");
    Report {
        survivors: vec![Entry {
            pid: target.pid(),
            name: String::new(),
            reason: Some(reason),
        }],
        attempted: true,
        method: WALKED.method,
        ..Report::default()
    }
}
