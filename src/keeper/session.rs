//! Takes a keeper out of the owner's session, and leaves its root in the owner's group.
//!
//! gVisor freezes, with all that runs in it, if a process calls `setsid` while a child shares its
//! group and that group is orphaned, as a session leader's is (google/gvisor#14534). So the two
//! are in different groups for that call. Like a keeper's start, this makes raw system calls only.

use proctree_core::Pid;
use rustix::io::{Errno, Result};
use rustix::process::{self, setpgid};

use crate::os;

/// Leaves the session while `root` is held. Gives the group that the root must then [`rejoin`].
///
/// The root misses a signal that is sent to that group meanwhile, as if it were born after it.
pub(crate) fn leave(root: Pid) -> Result<Option<Pid>> {
    let root = process::Pid::from_raw(root);
    let left = match os::group_of(0) {
        // A group outside our pid namespace has no id, so the root could not come back to it.
        #[cfg(target_os = "linux")]
        Ok(0) => {
            let _ = os::join_new_group();
            None
        }
        Ok(group) => setpgid(root, root).ok().map(|()| group),
        Err(_) => None,
    };
    os::new_session()?;
    Ok(left)
}

/// Puts the root back into the owner's group.
pub(crate) fn rejoin(group: Pid) -> Result<()> {
    match setpgid(None, process::Pid::from_raw(group)) {
        // Everyone else has left it, so the root would be alone there too.
        Err(Errno::PERM) => Ok(()),
        result => result,
    }
}
