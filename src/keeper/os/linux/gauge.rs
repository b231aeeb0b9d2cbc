//! Measures a process for the limits. The files are those of proc_pid_status(5) and
//! proc_pid_smaps(5).

use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use core::time::Duration;

use proctree_core::{Gauge, Name, Pid, ProcessInfo, Resident, Weight};
use rustix::fs::{Access, OFlags};
use rustix::io::{Errno, Result, retry_on_intr};

use super::lineage::{AnonymousMemory, anonymous_memory, is_measurable};
use super::procfs;

/// The most keepers that stand in a row: a shield, and the keeper behind it.
pub(super) const KEEPERS_IN_A_ROW: usize = 2;

/// Why the limits cannot be kept here, if they cannot. `memory` says whether that is among them.
pub fn cannot_measure(memory: bool) -> Option<&'static str> {
    if !procfs::is_usable() {
        Some("/proc is not mounted, or is that of another pid namespace")
    } else if memory && rustix::fs::access(c"/proc/self/smaps", Access::EXISTS).is_err() {
        Some("this kernel does not say what a process's pages are: /proc has no smaps")
    } else if memory && !has_memory_fields() {
        Some("this kernel's /proc does not say how much memory a process has, as in WSL 1")
    } else {
        None
    }
}

/// Whether one of the two ways to measure a process finds memory in this one. A yes is remembered.
fn has_memory_fields() -> bool {
    static FOUND: AtomicBool = AtomicBool::new(false);
    let own = super::pid();
    let found =
        FOUND.load(Relaxed) || Counts::of(own).is_some() || !is_modern() && is_measurable(own);
    FOUND.store(found, Relaxed);
    found
}

fn is_modern() -> bool {
    rustix::fs::access(c"/proc/self/smaps_rollup", Access::EXISTS).is_ok()
}

/// What can be known of a process that has no [`Counts`]. Since Linux 4.14, it has exited.
fn without_counts(pid: Pid) -> Option<AnonymousMemory> {
    if is_modern() {
        None
    } else {
        anonymous_memory(pid)
    }
}

/// The bytes on the line `name: 123 kB` of `text`.
pub fn parse_size(text: &[u8], name: &str) -> Option<u64> {
    let mut lines = text.split(|&byte| byte == b'\n');
    let value = lines.find_map(|line| line.strip_prefix(name.as_bytes())?.strip_prefix(b":"))?;
    let kilobytes = str::from_utf8(value.strip_suffix(b" kB")?.trim_ascii_start()).ok()?;
    kilobytes.parse::<u64>().ok()?.checked_mul(1024)
}

/// A process's counts of its own pages, in bytes. Any user may read them. Before Linux 6.16 they
/// can be off by many megabytes on a machine with many processors.
#[derive(Clone, Copy, Default)]
struct Counts {
    /// The thread that they were read from.
    thread: Pid,
    resident: Resident,
    file: u64,
    /// No less than it ever had to leave to a fork.
    most: u64,
}

impl Counts {
    fn of_thread(thread: Pid) -> Option<Self> {
        with_file(thread, b"status", |text| {
            let text = &text[text.windows(7).position(|it| it == b"\nVmHWM:")?..];
            let size = |name| parse_size(text, name);
            let swap = size("VmSwap")?;
            Some(Self {
                thread,
                resident: Resident {
                    private: size("RssAnon")? + swap,
                    shared: size("RssShmem")?,
                },
                file: size("RssFile")?,
                most: size("VmHWM")? + swap,
            })
        })
        .ok()?
    }

    /// Once its first thread has exited, only the others show a process's memory.
    fn of(pid: Pid) -> Option<Self> {
        Self::of_thread(pid).or_else(|| {
            let mut found = None;
            let _ = procfs::each_thread(pid, |thread| {
                found = found.or_else(|| Self::of_thread(thread));
            });
            found
        })
    }

    /// Its weight by a walk of its page tables, which only a process that could trace it may ask
    /// for. A mapping that moves during the walk is met twice, so the counts are the ceiling.
    fn walk(&self, forked: bool) -> Result<Weight> {
        with_file(self.thread, b"smaps_rollup", |text| {
            let size = |name| parse_size(text, name);
            let resident = match size("Pss_Anon").zip(size("Pss_Shmem")) {
                Some((anonymous, shared)) => anonymous + shared,
                // Before Linux 5.3 there is one figure, which includes files.
                None => size("Pss")?.saturating_sub(self.file),
            };
            let Resident { private, shared } = self.resident;
            let alone = private.min(size("Anonymous")? + size("Swap")?);
            let proportional = (private + shared).min(resident + size("SwapPss")?);
            // Pages given back with MADV_FREE stay in every figure until the kernel wants them. This
            // line counts in full those that forks share. But they are clean, which bounds our share
            // (`smaps_account` in fs/proc/task_mmu.c). `Pss_Dirty` came with Linux 6.0.
            let freed = size("LazyFree").unwrap_or(0);
            let clean = size("Pss")?.saturating_sub(size("Pss_Dirty").unwrap_or(0));
            let alone = alone.saturating_sub(freed);
            Some(Weight {
                proportional: proportional.saturating_sub(freed.min(clean)),
                own: if forked { 0 } else { alone },
                alone,
                lineage: 0,
            })
        })?
        .ok_or(Errno::SRCH)
    }

    /// Its weight where no walk is allowed.
    fn estimate(&self, process: &ProcessInfo) -> Weight {
        // An orphan's pages may have come from anywhere.
        let inheritance = || {
            let parent = procfs::info(process.parent).ok();
            let parent = parent.filter(|it| it.name == process.name && !it.is_keeper());
            parent
                .and_then(|it| Self::of(it.pid))
                .map_or(u64::MAX, |it| it.most)
        };
        let inherited = if process.forked { inheritance() } else { 0 };
        Weight {
            own: self.resident.private.saturating_sub(inherited),
            alone: self.resident.private,
            ..Weight::default()
        }
    }
}

/// Calls `parse` with a file of `pid`. Only one that is long takes an allocation.
pub(super) fn with_file<T>(pid: Pid, name: &[u8], parse: impl FnOnce(&[u8]) -> T) -> Result<T> {
    let (file, mut text) = (procfs::open(pid, &[name])?, [0; 2048]);
    let count = retry_on_intr(|| rustix::io::read(&file, &mut text))?;
    if count < text.len() {
        return Ok(parse(&text[..count]));
    }
    let mut text = Vec::from(text);
    procfs::read_to_end(&file, &mut text)?;
    Ok(parse(&text))
}

/// The most bytes that `pid` has had resident since its last exec.
pub(crate) fn peak_rss(pid: Pid) -> Option<u64> {
    with_file(pid, b"status", |text| parse_size(text, "VmHWM")).ok()?
}

/// Whether two processes run in the same memory, as a child of `vfork` does in its parent's.
fn share_memory(one: Pid, other: Pid) -> bool {
    // Containers refuse the question. Then equal counts answer it: a real fork starts with none of
    // its parent's file pages. Other threads may be changing the counts, hence the tolerance.
    let alike = || {
        let (one, other) = (Counts::of(one)?, Counts::of(other)?);
        let (ours, theirs) = (one.resident.private, other.resident.private);
        Some(one.file == other.file && ours.abs_diff(theirs) <= ours.max(theirs) / 8)
    };
    super::is_same_memory(one, other).unwrap_or_else(|_| (0..4).any(|_| alike() == Some(true)))
}

/// Whether a process has yet to leave the memory of the one that started it. For the root of an
/// inner tree, that is the owner beyond its keeper.
fn borrows_memory(process: &ProcessInfo) -> bool {
    let parent = |pid: &Pid| Some(procfs::info(*pid).ok().filter(|it| it.is_keeper())?.parent);
    process.forked
        && core::iter::successors(Some(process.parent), parent)
            .take(1 + KEEPERS_IN_A_ROW)
            .any(|lender| share_memory(process.pid, lender))
}

/// The process as it is now, unless it has exited.
fn current(process: &ProcessInfo) -> Option<ProcessInfo> {
    let same = |now: &ProcessInfo| now.birth == process.birth && !now.zombie;
    procfs::info(process.pid).ok().filter(same)
}

/// Measures the members of one tree through `/proc`.
pub struct ProcessGauge {
    /// The root, for as long as its id is its own.
    pub root: Option<Pid>,
}

impl ProcessGauge {
    /// Until its exec the root has the owner's memory, or a copy of it. An exec gives a process its
    /// new memory before it clears the mark of the fork (`begin_new_exec` in fs/exec.c).
    fn is_in_owner(&self, process: &ProcessInfo) -> bool {
        process.forked && self.root == Some(process.pid)
    }

    /// The score goes to every process that shares the memory (`__set_oom_adj` in fs/proc/base.c),
    /// so a root must have left the owner's. Returns false if it has not.
    fn raise_score(&self, pid: Pid, identify: impl FnOnce() -> Option<ProcessInfo>) -> bool {
        // The file stays that of one process, so identifying that afterwards vouches for it.
        let file = procfs::open_for(pid, &[b"oom_score_adj"], OFlags::WRONLY);
        match (file, identify()) {
            (_, Some(now)) if self.is_in_owner(&now) => return false,
            (Ok(file), Some(_)) => _ = retry_on_intr(|| rustix::io::write(&file, b"1000")),
            _ => {}
        }
        true
    }
}

impl Gauge for ProcessGauge {
    fn effort(&self) -> Duration {
        super::own_run_time().unwrap_or_else(super::now)
    }

    fn run_time(&self, process: &ProcessInfo) -> Option<Duration> {
        super::run_time(process.pid)
    }

    fn samples_run_time(&self) -> bool {
        super::is_gvisor()
    }

    fn knows_memory(&self) -> bool {
        cannot_measure(true).is_none()
    }

    fn resident(&self, process: &ProcessInfo) -> Resident {
        if self.is_in_owner(process) && current(process).is_none_or(|now| now.forked) {
            return Resident::default();
        }
        let coarse = || Resident {
            private: without_counts(process.pid).map_or(0, |it| it.anonymous),
            shared: 0,
        };
        Counts::of(process.pid).map_or_else(coarse, |it| it.resident)
    }

    fn weigh(&self, process: &ProcessInfo) -> Weight {
        let weigh = || {
            let now = current(process).filter(|it| !self.is_in_owner(it) && !borrows_memory(it))?;
            let Some(counts) = Counts::of(now.pid) else {
                return without_counts(now.pid).map(|it| Weight {
                    alone: it.anonymous,
                    lineage: it.lineage,
                    ..Weight::default()
                });
            };
            match counts.walk(now.forked) {
                Err(Errno::SRCH) => None,
                walked => Some(walked.unwrap_or_else(|_| counts.estimate(&now))),
            }
        };
        weigh().unwrap_or_default()
    }

    /// No file tells the figure of the children that it has reaped.
    fn max_rss(&self, process: &ProcessInfo) -> Option<u64> {
        let own = peak_rss(process.pid)?;
        let has_reaped = with_file(process.pid, b"stat", procfs::parse_has_reaped).ok()??;
        (!has_reaped && current(process).is_some()).then_some(own)
    }

    fn counts(&self, process: &ProcessInfo) -> bool {
        // Before Linux 6.14, a keeper starts with the number of a descriptor for its name.
        let is_nameless_keeper = |now: &ProcessInfo| {
            let is_keeper = |text: &[u8]| text.starts_with(Name::KEEPER.to_bytes_with_nul());
            now.name.as_bytes().iter().all(u8::is_ascii_digit)
                && with_file(now.pid, b"cmdline", is_keeper) != Ok(false)
        };
        current(process).is_some_and(|now| {
            // If it did not borrow, that may be because it has just become a keeper.
            !borrows_memory(&now)
                && current(process).is_some_and(|it| !it.is_keeper() && !is_nameless_keeper(&it))
        })
    }

    fn make_expendable(&self, process: &ProcessInfo) -> bool {
        self.raise_score(process.pid, || current(process))
    }

    fn make_root_expendable(&self) {
        if let Some(root) = self.root {
            self.raise_score(root, || procfs::info(root).ok());
        }
    }
}
