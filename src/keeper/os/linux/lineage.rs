//! Measures memory where the kernel tells neither which pages are shared nor who is a fork: gVisor.
//!
//! An exec gives a process new memory and a new auxiliary vector, with random addresses in it. A
//! fork inherits both. So processes with different vectors have no anonymous page in common.

use alloc::vec::Vec;

use proctree_core::Pid;
use rustix::io::Errno;

use super::gauge::{KEEPERS_IN_A_ROW, parse_size, with_file};
use super::procfs;

/// gVisor counts this much around a page that was touched. Without an allowance for that in each
/// mapping, every idle thread's stack would weigh as much.
const CHUNK: u64 = 2 << 20;

/// A process's anonymous memory, and the exec that it descends from.
pub(super) struct AnonymousMemory {
    pub lineage: u64,
    pub anonymous: u64,
}

fn lineage(pid: Pid) -> Option<u64> {
    let mix = |sum: u64, &byte: &u8| sum.wrapping_mul(31).wrapping_add(byte.into());
    with_file(pid, b"auxv", |vector| vector.iter().fold(0, mix)).ok()
}

/// The owner's lineage, and that of a shield.
fn owners() -> Vec<Option<u64>> {
    let parent = |pid: &Pid| Some(procfs::info(*pid).ok().filter(|it| it.is_keeper())?.parent);
    let ancestors = core::iter::successors(Some(super::parent()), parent);
    ancestors.take(KEEPERS_IN_A_ROW).map(lineage).collect()
}

/// Whether the files of a living process hold what [`anonymous_memory`] needs.
pub(super) fn is_measurable(pid: Pid) -> bool {
    // A process that is not dumpable may not read even its own vector.
    with_file(pid, b"auxv", |_| ()) != Err(Errno::NOENT)
        && with_file(pid, b"smaps", |text| sizes(text).any(|size| size > 0)) == Ok(true)
}

/// The anonymous memory of each mapping in `smaps`.
fn sizes(smaps: &[u8]) -> impl Iterator<Item = u64> {
    let lines = smaps.split(|&byte| byte == b'\n');
    lines.filter_map(|line| parse_size(line, "Anonymous"))
}

/// Nothing for a process that is gone, or that still has the owner's memory or a copy of it.
pub(super) fn anonymous_memory(pid: Pid) -> Option<AnonymousMemory> {
    // In this order, an exec between the two reads cannot make old pages count as new ones.
    let lineage = lineage(pid).filter(|&it| !owners().contains(&Some(it)))?;
    let anonymous = with_file(pid, b"smaps", |text| {
        sizes(text).map(|size| size.saturating_sub(CHUNK)).sum()
    });
    Some(AnonymousMemory {
        lineage,
        anonymous: anonymous.ok()?,
    })
}
