//! Where each of a batch's commands stands, as plain data.

use std::collections::{BTreeMap, VecDeque};

/// For each slot, this many commands may have been read and not have finished.
const LOOK_AHEAD: usize = 4;
/// The input is read no further while this many commands have not been handed back, or while the
/// results that wait for their turn hold this much output.
const MOST_UNRETURNED: usize = 10_000;
const MOST_HELD: usize = 64 << 20;

/// What can be waited for in a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchGoal {
    /// It takes another command, or never will.
    Room,
    /// It has a result to hand back, or never will.
    Result,
    /// Either, while its input has not ended.
    ResultOrRoom,
    /// There is news for a listener, or there never will be.
    News,
    /// It starts nothing more.
    Closed,
    /// Nothing of it runs, and its keepers have ended.
    Over,
    /// Also, there will be no further result.
    Done,
}

/// A command's result, with what the queue needs to know of it.
pub(super) struct Ended<R> {
    pub result: R,
    pub is_failure: bool,
    /// Its bytes of output.
    pub size: usize,
}

/// Commands wait as `W`, run as `J`, and end as `R`. Each has a number: its place in the input.
pub(super) struct Queue<W, J, R> {
    jobs: usize,
    ordered: bool,
    keep_going: bool,
    submitted: u64,
    finished: u64,
    taken: u64,
    waiting: VecDeque<(u64, W)>,
    /// The slots in use: by launches under way, and by commands that run.
    pub starting: usize,
    pub running: BTreeMap<u64, J>,
    /// Those that have ended, until their listeners have had all of their output.
    pub delivering: BTreeMap<u64, (J, Ended<R>)>,
    pub with_news: VecDeque<u64>,
    /// By their place in the order in which they are handed back.
    results: BTreeMap<u64, (u64, Ended<R>)>,
    held: usize,
    /// The caller has a command that it must start itself.
    wants_slot: bool,
    /// A launch has found no descriptors, so the next one waits for some to come free.
    pub is_starved: bool,
    input_ended: bool,
    pub closed: bool,
    pub over: bool,
}

impl<W, J, R> Queue<W, J, R> {
    pub fn new(jobs: usize, ordered: bool, keep_going: bool) -> Self {
        Self {
            jobs,
            ordered,
            keep_going,
            submitted: 0,
            finished: 0,
            taken: 0,
            waiting: VecDeque::new(),
            starting: 0,
            running: BTreeMap::new(),
            delivering: BTreeMap::new(),
            with_news: VecDeque::new(),
            results: BTreeMap::new(),
            held: 0,
            wants_slot: false,
            is_starved: false,
            input_ended: false,
            closed: false,
            over: false,
        }
    }

    /// Numbers a new command and queues it, unless the queue is closed.
    pub fn push(&mut self, command: W) {
        if !self.closed {
            self.waiting.push_back((self.submitted, command));
            self.submitted += 1;
        }
    }

    fn has_free_slot(&self) -> bool {
        self.starting + self.running.len() < self.jobs && !self.is_starved
    }

    /// The next command, if it can start now.
    pub fn peek(&self) -> Option<&W> {
        (self.waiting.front().filter(|_| self.has_free_slot())).map(|it| &it.1)
    }

    /// That command, which takes a slot.
    pub fn start(&mut self) -> Option<(u64, W)> {
        self.peek()?;
        self.starting += 1;
        self.waiting.pop_front()
    }

    /// Numbers a command that the caller starts itself, if its turn has come. If not, there is no
    /// [room](BatchGoal::Room) until it has.
    pub fn start_here(&mut self) -> Option<u64> {
        self.wants_slot = !(self.waiting.is_empty() && self.has_free_slot());
        if self.wants_slot || self.closed {
            return None;
        }
        (self.starting, self.submitted) = (self.starting + 1, self.submitted + 1);
        Some(self.submitted - 1)
    }

    /// A launch has to be tried again. One of the caller's own comes with no `command`.
    pub fn put_back(&mut self, number: u64, command: Option<W>) {
        self.starting -= 1;
        match command {
            Some(_) if self.closed => {}
            Some(command) => {
                let place = self.waiting.partition_point(|it| it.0 < number);
                self.waiting.insert(place, (number, command));
            }
            None => (self.submitted, self.wants_slot) = (number, true),
        }
    }

    pub fn started(&mut self, number: u64, job: J) {
        self.starting -= 1;
        self.running.insert(number, job);
    }

    pub fn not_started(&mut self, number: u64, ended: Ended<R>) {
        self.starting -= 1;
        self.note_end(&ended);
        self.finish(number, ended);
    }

    /// Frees a command's slot. Its result waits until it is [delivered](Self::delivered).
    pub fn ended(&mut self, number: u64, ended: Ended<R>) {
        self.note_end(&ended);
        (self.delivering).extend(
            self.running
                .remove(&number)
                .map(|job| (number, (job, ended))),
        );
        self.is_starved = false;
    }

    fn note_end(&mut self, ended: &Ended<R>) {
        self.held += ended.size;
        if ended.is_failure && !self.keep_going {
            self.close();
        }
    }

    pub fn delivered(&mut self, number: u64) {
        if let Some((_, ended)) = self.delivering.remove(&number) {
            self.with_news.retain(|&it| it != number);
            self.finish(number, ended);
        }
    }

    fn finish(&mut self, number: u64, ended: Ended<R>) {
        let place = if self.ordered { number } else { self.finished };
        self.finished += 1;
        self.results.insert(place, (number, ended));
    }

    /// The job of a command that has not been delivered.
    pub fn job(&self, number: u64) -> Option<&J> {
        (self.running.get(&number)).or_else(|| Some(&self.delivering.get(&number)?.0))
    }

    fn has_result(&self) -> bool {
        // Once it is closed, a command that was never started leaves a gap.
        let is_next = |&place: &u64| place == self.taken || self.is_done();
        self.results.keys().next().is_some_and(is_next)
    }

    pub fn take(&mut self) -> Option<(u64, R)> {
        let (_, (number, ended)) = self.has_result().then(|| self.results.pop_first())??;
        (self.taken, self.held) = (self.taken + 1, self.held - ended.size);
        Some((number, ended.result))
    }

    /// The results that have not been taken.
    pub fn results(&mut self) -> impl Iterator<Item = &mut R> {
        self.results.values_mut().map(|it| &mut it.1.result)
    }

    pub fn end_input(&mut self) {
        self.input_ended = true;
    }

    pub fn close(&mut self) {
        (self.closed, self.input_ended) = (true, true);
        self.waiting.clear();
    }

    /// Whether nothing runs, or ever will.
    pub fn is_idle_for_good(&self) -> bool {
        self.input_ended && self.waiting.is_empty() && self.starting + self.running.len() == 0
    }

    fn is_done(&self) -> bool {
        self.over && self.delivering.is_empty()
    }

    /// Whether every slot has its next command, so that none depends on the caller for now.
    pub fn is_stocked(&self) -> bool {
        self.waiting.len() >= self.jobs && self.with_news.is_empty()
    }

    fn has_room(&self) -> bool {
        let ahead = self.jobs.saturating_mul(LOOK_AHEAD);
        (!self.wants_slot || self.waiting.is_empty() && self.has_free_slot())
            && ((self.submitted - self.finished) as usize) < ahead
            && ((self.submitted - self.taken) as usize) < ahead.max(MOST_UNRETURNED)
            && self.held < MOST_HELD
    }

    pub fn has_reached(&self, goal: BatchGoal) -> bool {
        let has_result = || self.has_result() || self.is_done();
        match goal {
            BatchGoal::Room => self.closed || self.has_room(),
            BatchGoal::Result => has_result(),
            BatchGoal::ResultOrRoom => has_result() || !self.input_ended && self.has_room(),
            BatchGoal::News => !self.with_news.is_empty() || self.is_done(),
            BatchGoal::Closed => self.closed && self.starting == 0,
            BatchGoal::Over => self.over,
            BatchGoal::Done => self.is_done(),
        }
    }

    /// All that anyone waits for.
    pub fn goals(&self) -> [bool; 6] {
        use BatchGoal::{Closed, Done, News, Over, Result, Room};
        [Room, Result, News, Closed, Over, Done].map(|goal| self.has_reached(goal))
    }
}

#[cfg(test)]
#[path = "../tests/queue.rs"]
mod tests;
