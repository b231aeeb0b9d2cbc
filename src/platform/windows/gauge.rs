//! Measures a job's members for the limits, through the handles that its census holds.
//!
//! A job's own memory limit counts what is committed, touched or not, and makes allocations fail.
//! Its limit on processes makes starts fail. Neither is used, so that every system acts alike.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use proctree_core::{Gauge, ProcessInfo, Resident, Weight};

use super::census::Census;
use super::process::Process;

impl Census {
    fn running(&self, process: &ProcessInfo) -> Option<&Process> {
        let entry = self.get(process.pid)?;
        let same = entry.info.birth == process.birth && !entry.has_exited();
        entry.process.as_deref().filter(|_| same)
    }
}

impl Gauge for Census {
    /// A thread's processor time goes up in steps of 15 ms, so the clock stands in for it.
    fn effort(&self) -> Duration {
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        ORIGIN.elapsed()
    }

    fn run_time(&self, process: &ProcessInfo) -> Option<Duration> {
        let times = self.running(process)?.times().ok()?;
        let ticks = times.user + times.kernel;
        Some(Duration::from_nanos(ticks.saturating_mul(100)))
    }

    fn samples_run_time(&self) -> bool {
        true
    }

    fn resident(&self, process: &ProcessInfo) -> Resident {
        let private = self.running(process).map(Process::private_memory);
        Resident {
            private: private.and_then(Result::ok).unwrap_or(0),
            shared: 0,
        }
    }

    fn weigh(&self, process: &ProcessInfo) -> Weight {
        Weight::unshared(self.resident(process).private)
    }

    fn counts(&self, process: &ProcessInfo) -> bool {
        self.get(process.pid).is_some_and(|it| !it.has_exited())
    }
}
