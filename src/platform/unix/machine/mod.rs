//! The machine's processes, for stopping a tree that no keeper holds.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::io;

use proctree_core::{Delivery, Pid, ProcessInfo, Signal};
use proctree_keeper::os;

use crate::walk::{Action, ProcessTable};

#[derive(Default)]
pub struct Machine;

impl ProcessTable for Machine {
    const SYSTEM_PIDS: &[Pid] = &[1];

    fn boot(&self) -> io::Result<u128> {
        system::boot()
    }

    fn look(&self, pid: Pid) -> io::Result<Option<ProcessInfo>> {
        system::look(pid)
    }

    fn list(&self) -> io::Result<Vec<ProcessInfo>> {
        Ok(os::table()?)
    }

    fn kin(&self, known: &[Pid], sessions: &[Pid]) -> io::Result<Vec<ProcessInfo>> {
        system::kin(known, sessions)
    }

    fn act(&self, info: &ProcessInfo, action: Action) -> io::Result<bool> {
        let signal = match action {
            #[cfg(target_os = "linux")]
            Action::Freeze if !os::can_freeze() => return Ok(false),
            Action::Freeze => Signal::Plain(libc::SIGSTOP),
            Action::Thaw => Signal::Plain(libc::SIGCONT),
            Action::Signal(_) if info.is_keeper() => Signal::Plain(os::RELAY),
            Action::Signal(number) => Signal::Plain(number),
            Action::Kill => Signal::Kill,
        };
        let send = || match os::signal_process(info, signal, |_| true) {
            Delivery::Refused(code) => Err(rustix::io::Errno::from_raw_os_error(code)),
            delivery => Ok(delivery == Delivery::Sent),
        };
        // A thaw follows a signal that was accepted, and nobody else would ever resume the process.
        Ok(if matches!(action, Action::Thaw) {
            os::retry(send)
        } else {
            send()
        }?)
    }

    fn outwait(&self, birth: u64) {
        system::outwait(birth);
    }
}
