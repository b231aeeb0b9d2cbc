//! When a limit ends a tree, when it must not, and what watching costs.

use super::model::{Process, process, stubborn};
use super::{Run, TERM, ms, policy};
use crate::Signal::{Kill, Polite};
use crate::{Cause, Footprint, Leftovers, Limits, Notice, Order, Pid, Policy};

const MIB: u64 = 1 << 20;

fn memory(mib: u64) -> Limits {
    Limits {
        memory: Some(mib * MIB),
        ..Limits::NONE
    }
}

fn processes(count: u64) -> Limits {
    Limits {
        processes: Some(count),
        ..Limits::NONE
    }
}

fn cpu_time(millis: u64) -> Limits {
    Limits {
        cpu_time: Some(ms(millis)),
        ..Limits::NONE
    }
}

fn limited(limits: Limits, processes: impl IntoIterator<Item = Process>) -> Run {
    Run::new(
        Policy {
            limits,
            leftovers: Leftovers::Keep,
            ..policy()
        },
        processes,
    )
}

/// It takes 4 MiB in each millisecond.
fn hog(pid: Pid, parent: Pid, from: u64) -> Process {
    Process {
        busy_from: Some(from),
        growth: 4 * MIB,
        ..stubborn(pid, parent)
    }
}

fn sharing(mib: u64, count: Pid) -> impl Iterator<Item = Process> {
    (2..2 + count).map(move |pid| Process {
        shares: mib * MIB,
        busy_from: Some(0),
        ..process(pid, 1)
    })
}

impl Run {
    fn stopped_at(&self, cause: Cause) -> u64 {
        match self.stops()[..] {
            [(at, found)] if found == cause => at,
            ref stops => panic!("{stops:?}"),
        }
    }

    fn footprint(&mut self) -> Footprint {
        self.order(Order::Usage);
        let mut all = self.find(|notice| match notice {
            Notice::Footprint(footprint) => Some(footprint),
            _ => None,
        });
        all.pop().unwrap().1
    }

    fn share_of_a_core(&mut self) -> f64 {
        self.tree().effort.get().div_duration_f64(self.tree().clock)
    }
}

#[test]
fn a_hog_is_killed_without_a_grace_whenever_it_starts() {
    for from in (0..3000).step_by(37) {
        let mut run = limited(memory(256), [hog(2, 1, from)]);
        let at = run.until(9000).stopped_at(Cause::Memory);
        assert!((257..=264).contains(&((at - from) * 4)), "{from}: {at}");
        assert_eq!(run.signals(2), [(at, Kill)]);
    }
}

#[test]
fn a_hog_is_followed_between_two_ticks_of_its_run_time() {
    for from in (0..300).step_by(7) {
        let mut run = limited(memory(256), [hog(2, 1, from)]);
        run.tree().tick = 10;
        let at = run.until(9000).stopped_at(Cause::Memory);
        assert!((257..=264).contains(&((at - from) * 4)), "{from}: {at}");
    }
}

#[test]
fn a_hog_that_no_tick_catches_is_followed_where_run_time_is_sampled() {
    for from in (0..900).step_by(37) {
        let mut run = limited(memory(256), [hog(2, 1, from)]);
        (run.tree().tick, run.tree().samples_run_time) = (u64::MAX, true);
        let at = run.until(9000).stopped_at(Cause::Memory);
        assert!((257..=264).contains(&((at - from) * 4)), "{from}: {at}");
    }
}

#[test]
fn a_hog_among_a_thousand_is_followed_without_listing_them_each_time() {
    let idle = (3..1003).map(|pid| process(pid, 1));
    let mut run = limited(memory(1024), [hog(2, 1, 20_000)].into_iter().chain(idle));
    let at = run.until(30_000).stopped_at(Cause::Memory);
    assert!((at - 20_000) * 4 < 1024 + 256, "{at}");
}

#[test]
fn a_hog_that_one_listing_missed_is_found_by_the_next() {
    for missed_until in [510, 520] {
        let hog = Process {
            born: 500,
            unlisted: (0, missed_until),
            ..hog(3, 2, 500)
        };
        let mut run = limited(memory(256), [process(2, 1), hog]);
        assert!(run.until(9000).stopped_at(Cause::Memory) < 570);
    }
}

#[test]
fn a_cheap_figure_kills_nothing() {
    let process = Process {
        memory: 250 * MIB,
        overstated: 30 * MIB,
        ..process(2, 1)
    };
    assert_eq!(limited(memory(256), [process]).until(9000).stops(), []);
}

#[test]
fn shared_pages_count_once() {
    let mut run = limited(memory(256), sharing(200, 8));
    assert_eq!(run.until(60_000).stops(), []);
    assert_eq!(run.footprint().peak_memory, Some(200 * MIB));
    assert!(run.share_of_a_core() < 0.13);
}

#[test]
fn pages_that_pass_from_one_process_to_the_next_while_they_are_weighed_count_once() {
    let mut run = limited(memory(256), sharing(200, 8));
    run.tree().exit_when_weighed = true;
    assert_eq!(run.until(100).stops(), []);
}

#[test]
fn writing_to_shared_pages_counts() {
    let writing = sharing(200, 2).map(|it| Process {
        growth: MIB / 16,
        copies: true,
        ..it
    });
    let at = limited(memory(256), writing)
        .until(9000)
        .stopped_at(Cause::Memory);
    assert!((448..600).contains(&at), "{at}");
}

#[test]
fn the_limit_on_processes_is_the_most_that_is_allowed_and_keepers_are_free() {
    let keeper = Process {
        is_keeper: true,
        ..process(3, 2)
    };
    let late = Process {
        born: 5000,
        ..stubborn(5, 2)
    };
    let mut run = limited(processes(2), [process(2, 1), keeper, process(4, 3), late]);
    let at = run.until(9000).stopped_at(Cause::Processes);
    assert!((5000..=5010).contains(&at), "{at}");
    assert_eq!(run.signals(5), [(at, Kill)]);
}

#[test]
fn processes_that_may_not_have_lived_together_are_not_too_many() {
    let mut run = limited(processes(2), (2..9).map(|pid| process(pid, 1)));
    run.tree().exit_when_listed = true;
    assert_eq!(run.until(100).stops(), []);
}

#[test]
fn processor_time_gets_an_ordinary_stop() {
    let busy = Process {
        busy_from: Some(0),
        ..stubborn(2, 1)
    };
    let mut run = limited(cpu_time(1000), [busy]);
    let at = run.until(9000).stopped_at(Cause::CpuTime);
    assert!((1001..=1010).contains(&at), "{at}");
    assert_eq!(run.signals(2), [(at, Polite(TERM)), (at + 2000, Kill)]);
}

#[test]
fn the_time_of_processes_that_have_exited_counts_even_if_nobody_waited() {
    for discarded in [false, true] {
        let child = |index: u64| Process {
            born: 100 * index,
            busy_from: Some(100 * index),
            exits: Some(100 * index + 100),
            discarded,
            ..process(3 + index as Pid, 2)
        };
        let root = Process {
            discarded,
            ..process(2, 1)
        };
        let mut run = limited(cpu_time(1000), [root].into_iter().chain((0..50).map(child)));
        let at = run.until(9000).stopped_at(Cause::CpuTime);
        assert!((1001..=1150).contains(&at), "{discarded}: {at}");
    }
}

#[test]
fn the_time_of_a_process_that_a_listing_missed_counts_once() {
    let busy = Process {
        busy_from: Some(0),
        unlisted: (700, 800),
        ..process(3, 2)
    };
    let mut run = limited(
        cpu_time(1000),
        [
            Process {
                discarded: true,
                ..process(2, 1)
            },
            busy,
        ],
    );
    assert!(run.until(9000).stopped_at(Cause::CpuTime) > 1000);
}

#[test]
fn limits_hold_for_kept_leftovers_and_not_for_released_ones() {
    let tree = [
        Process {
            exits: Some(5),
            ..process(2, 1)
        },
        hog(3, 2, 60_000),
    ];
    let mut run = limited(memory(256), tree);
    assert!(run.until(90_000).stopped_at(Cause::Memory) < 60_070);

    let mut run = limited(memory(256), tree);
    run.until(100).order(Order::Release);
    assert_eq!(run.supervisor.wake_in(), None);
}

#[test]
fn a_hog_cuts_a_grace_short_and_the_cause_stays_the_first() {
    let mut run = limited(memory(256), [hog(2, 1, 500)]);
    run.order(Order::Stop(policy().stop()));
    assert_eq!(run.until(9000).stops(), [(0, Cause::Order)]);
    assert!(matches!(
        run.signals(2)[..],
        [(0, Polite(_)), (564..570, Kill)]
    ));
}

#[test]
fn a_peak_that_lasts_is_exact_however_small_its_last_step() {
    let large = Process {
        memory: 100 * MIB,
        ..process(2, 1)
    };
    let step = Process {
        memory: MIB,
        born: 100,
        exits: Some(800),
        busy_from: Some(100),
        ..process(3, 2)
    };
    let footprint = limited(memory(999), [large, step]).until(1500).footprint();
    assert_eq!(footprint.peak_memory, Some(101 * MIB));
}

#[test]
fn only_a_limit_on_memory_gives_a_peak() {
    let tree = [
        Process {
            memory: MIB,
            ..process(2, 1)
        },
        Process {
            memory: 5 * MIB,
            born: 100,
            exits: Some(200),
            ..process(3, 2)
        },
    ];
    let endless = Limits {
        memory: Some(u64::MAX),
        ..Limits::NONE
    };
    for (limits, peak_memory) in [
        (Limits::NONE, None),
        (processes(9), None),
        (endless, Some(6 * MIB)),
    ] {
        let footprint = limited(limits, tree).until(900).footprint();
        assert_eq!(
            footprint,
            Footprint {
                memory: Some(MIB),
                processes: 1,
                peak_memory,
                max_rss: None,
            }
        );
    }
}

#[test]
fn watching_costs_a_bounded_share_even_at_the_limits() {
    for (count, busy_from, most) in [(10, None, 0.003), (1000, None, 0.04), (200, Some(0), 0.13)] {
        let limits = Limits {
            memory: Some(count * MIB),
            processes: Some(count),
            ..cpu_time(u64::MAX)
        };
        let each = |pid| Process {
            memory: MIB,
            busy_from,
            ..process(pid, 1)
        };
        let mut run = limited(limits, (2..2 + count as Pid).map(each));
        assert_eq!(run.until(30_000).stops(), []);
        assert!(
            run.share_of_a_core() < most,
            "{count}: {}",
            run.share_of_a_core()
        );
    }
}
