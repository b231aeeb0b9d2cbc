//! The record of whom a stop has signalled, from which its report is written.

use alloc::vec::Vec;

use crate::{Delivery, Ending, Fate, Member, Notice, ProcessInfo};

struct Line {
    info: ProcessInfo,
    asked: bool,
    killed: bool,
    refusal: Option<i32>,
}

/// Lines are sorted by identity.
#[derive(Default)]
pub(crate) struct SignalLog {
    lines: Vec<Line>,
}

impl SignalLog {
    fn find(&self, info: &ProcessInfo) -> Result<usize, usize> {
        let identity = |line: &Line| (line.info.pid, line.info.birth);
        self.lines
            .binary_search_by_key(&(info.pid, info.birth), identity)
    }

    fn get(&self, info: &ProcessInfo) -> Option<&Line> {
        self.lines.get(self.find(info).ok()?)
    }

    fn line(&mut self, info: &ProcessInfo) -> &mut Line {
        let index = self.find(info).unwrap_or_else(|index| {
            let line = Line {
                info: *info,
                asked: false,
                killed: false,
                refusal: None,
            };
            self.lines.insert(index, line);
            index
        });
        // An exec may have renamed it.
        self.lines[index].info = *info;
        &mut self.lines[index]
    }

    pub(crate) fn was_asked(&self, info: &ProcessInfo) -> bool {
        self.get(info).is_some_and(|line| line.asked)
    }

    pub(crate) fn was_killed(&self, info: &ProcessInfo) -> bool {
        self.get(info).is_some_and(|line| line.killed)
    }

    /// Records a polite signal.
    pub(crate) fn asked(&mut self, info: &ProcessInfo, delivery: Delivery) {
        if delivery != Delivery::Gone {
            self.line(info).asked |= delivery == Delivery::Sent;
        }
    }

    /// Records a kill.
    pub(crate) fn killed(&mut self, info: &ProcessInfo, delivery: Delivery) {
        match delivery {
            Delivery::Sent => self.line(info).killed = true,
            Delivery::Refused(code) => self.line(info).refusal = Some(code),
            Delivery::Gone => {}
        }
    }

    /// Writes the report's entries, given who is still `alive`. Keepers are left out.
    ///
    /// The result says whether signals were attempted and delivered.
    pub(crate) fn report(&self, alive: &mut [Member], out: &mut dyn FnMut(Notice)) -> Ending {
        let identity = |member: &Member| (member.info.pid, member.info.birth);
        alive.sort_unstable_by_key(identity);
        let mut ending = Ending::default();
        for Line {
            info,
            asked,
            killed,
            ..
        } in &self.lines
        {
            if info.is_keeper() {
                continue;
            }
            ending.attempted = true;
            ending.delivered |= asked | killed;
            let gone = alive
                .binary_search_by_key(&(info.pid, info.birth), identity)
                .is_err();
            if gone && (asked | killed) {
                let fate = if *killed {
                    Fate::Killed
                } else {
                    Fate::Terminated
                };
                out(Notice::Entry(info.pid, info.name, fate));
            }
        }
        for Member { info, .. } in alive.iter().filter(|member| !member.info.is_keeper()) {
            let refusal = self
                .get(info)
                .filter(|line| !line.killed)
                .and_then(|line| line.refusal);
            let fate = refusal.map_or(Fate::Undying, Fate::Refused);
            out(Notice::Entry(info.pid, info.name, fate));
        }
        ending
    }
}
