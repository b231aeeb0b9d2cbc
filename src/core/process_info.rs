//! A line of the system's process table, and descent through such lines.

use alloc::vec::Vec;
use core::fmt;

use crate::Pid;

/// A process's name: any bytes, cut to a fixed size so that it needs no allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Name(pub(crate) [u8; Self::SIZE]);

impl Name {
    pub(crate) const SIZE: usize = 64;

    /// The name that the keeper gives itself. It just fits Linux's limit of 15 bytes.
    pub const KEEPER: &core::ffi::CStr = c"proctree-keeper";

    /// Keeps as much of `bytes` as fits.
    pub fn new(bytes: &[u8]) -> Self {
        let mut name = [0; Self::SIZE];
        let length = bytes.len().min(Self::SIZE);
        name[..length].copy_from_slice(&bytes[..length]);
        Self(name)
    }

    /// The name, which need not be UTF-8.
    pub fn as_bytes(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

impl Default for Name {
    fn default() -> Self {
        Self::new(b"")
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.as_bytes().escape_ascii())
    }
}

/// What the system says about one process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ProcessInfo {
    /// Its id.
    pub pid: Pid,
    /// Its parent's id.
    pub parent: Pid,
    /// Its process group.
    pub group: Pid,
    /// Its session.
    pub session: Pid,
    /// When it started, in the platform's unit. With the pid, this tells it from any other.
    pub birth: u64,
    /// Its name.
    pub name: Name,
    /// All of its threads have exited.
    pub zombie: bool,
    /// A signal has suspended it.
    pub suspended: bool,
    /// It has executed no program since its fork, so its memory may be its parent's.
    pub forked: bool,
    /// Its children are reaped as they exit, and their processor time is lost.
    pub discards_children: bool,
}

impl ProcessInfo {
    /// Whether this is the keeper of a tree.
    pub fn is_keeper(&self) -> bool {
        self.name.as_bytes() == Name::KEEPER.to_bytes()
    }
}

/// A living process of a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    /// The process.
    pub info: ProcessInfo,
    /// No living member is its parent.
    pub orphan: bool,
    /// It is in an inner tree, whose keeper is a member too and passes polite signals on.
    pub nested: bool,
}

impl Member {
    /// A member with no living member for a parent.
    pub fn orphan(info: ProcessInfo) -> Self {
        Self {
            info,
            orphan: true,
            nested: false,
        }
    }

    /// The member that `info`, a child of this one, is.
    pub fn child(&self, info: ProcessInfo) -> Self {
        Self {
            info,
            orphan: false,
            nested: self.nested || self.info.is_keeper(),
        }
    }
}

/// The living descendants of `ancestor` among `infos`, parents first.
pub fn descendants(ancestor: Pid, infos: &mut [ProcessInfo]) -> Vec<Member> {
    let mut found = descendants_with_zombies(ancestor, infos);
    found.retain(|member| !member.info.zombie);
    found
}

/// The same, with those that have exited and that nobody has reaped yet.
///
/// A table is not read in one instant, so a row may name a parent whose id has since gone to a
/// younger process. Such a row is not taken for that process's child.
pub fn descendants_with_zombies(ancestor: Pid, infos: &mut [ProcessInfo]) -> Vec<Member> {
    infos.sort_unstable_by_key(|info| (info.parent, info.pid));
    let children = |parent: Pid| {
        let first = infos.partition_point(|info| info.parent < parent);
        let same_parent = move |info: &&ProcessInfo| info.parent == parent;
        infos[first..].iter().take_while(same_parent)
    };
    let mut found: Vec<Member> = children(ancestor)
        .map(|&info| Member::orphan(info))
        .collect();
    let mut next = 0;
    // The second condition ends the walk if a torn table holds a cycle.
    while next < found.len() && next < infos.len() {
        let parent = found[next];
        let genuine = |info: &&ProcessInfo| info.birth >= parent.info.birth && info.pid != ancestor;
        found.extend(
            children(parent.info.pid)
                .filter(genuine)
                .map(|&info| parent.child(info)),
        );
        next += 1;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn info(pid: Pid, parent: Pid, birth: u64) -> ProcessInfo {
        ProcessInfo {
            pid,
            parent,
            birth,
            ..ProcessInfo::default()
        }
    }

    #[test]
    fn descent_skips_strangers_and_children_of_an_earlier_holder_of_an_id() {
        let mut infos = [info(4, 9, 7), info(9, 2, 5), info(6, 9, 3), info(8, 1, 9)];
        let found = descendants(2, &mut infos);
        let found: Vec<_> = found.iter().map(|m| (m.info.pid, m.orphan)).collect();
        assert_eq!(found, [(9, true), (4, false)]);
    }

    #[test]
    fn what_is_below_a_keeper_is_nested() {
        let mut infos = [info(3, 2, 0), info(4, 3, 0), info(5, 4, 0)];
        infos[0].name = Name::new(Name::KEEPER.to_bytes());
        let nested: Vec<_> = descendants(2, &mut infos)
            .iter()
            .map(|m| m.nested)
            .collect();
        assert_eq!(nested, [false, true, true]);
    }
}
