//! The system calls of a job: they bring its machine's events, and carry out its actions.

use std::io::{self, ErrorKind::WouldBlock};
use std::time::Instant;

use proctree_platform::{Handle, HeldFile, HoldFile, Interest, Os, Pipe, Platform};
use proctree_platform::{Pseudoterminal, Ready, Stream, Transfer};

use super::machine::{Action, Event, JobGoal, Machine};
use super::pty::Pty;

/// More than a terminal can hold.
const TERMINAL_CAPACITY: usize = 1 << 20;
/// Writes in a row, before all else gets its turn.
const TURN: usize = 16;

#[derive(Default)]
pub(super) struct Streams {
    pub pipes: [Option<Pipe>; 3],
    pub pty: Option<Pty>,
    /// The files that the command prints to, each with its last known size.
    pub files: Vec<(HeldFile, Option<u64>)>,
    /// The input's pipe has had no room since it was last ready.
    is_full: bool,
}

impl Streams {
    /// Takes handles for the streams that have none.
    pub fn attach(&mut self, handles: [Option<Handle>; 3], shared: bool) -> io::Result<()> {
        for (stream, (pipe, handle)) in self.pipes.iter_mut().zip(handles).enumerate() {
            if let (None, Some(handle)) = (&pipe, handle) {
                *pipe = Some(Pipe::new(handle, stream, shared)?);
            }
        }
        Ok(())
    }

    /// Holds the files among `streams`, whose growth counts as output.
    pub fn watch_files(&mut self, streams: &[Stream; 3]) -> io::Result<()> {
        for (index, stream) in streams.iter().enumerate().skip(1) {
            let handle = match *stream {
                Stream::Given(number) => Some(Os::duplicate(number)?),
                Stream::Inherit if self.pty.is_none() => Os::own_stream(index),
                _ => None,
            };
            let file = handle.map(<HeldFile as HoldFile>::new).transpose()?;
            (self.files).extend(file.and_then(|file| file.size().map(|size| (file, Some(size)))));
        }
        Ok(())
    }

    /// Reads once from each stream that is `ready`, so that a flood holds up nothing else.
    pub fn read_ready(&mut self, ready: Ready, machine: &mut Machine, now: Instant) {
        self.is_full &= !ready[0];
        for stream in [1, 2] {
            if ready[stream] && machine.wants(stream) {
                self.read(stream, machine, now);
            }
        }
    }

    /// Returns how much was read, or nothing if there is none yet.
    fn read(&mut self, stream: usize, machine: &mut Machine, now: Instant) -> Option<usize> {
        let Some(pipe) = &mut self.pipes[stream] else {
            return Some(0);
        };
        let read = pipe.read(|bytes| {
            (self.pty.iter_mut()).for_each(|pty| pty.answer(bytes, &mut machine.input));
            if !bytes.is_empty() {
                machine.on(Event::Printed(stream, bytes), now);
            }
        });
        self.note(stream, read, machine, now)
    }

    /// Tells the machine if a read or a write has found the end of its stream, or has failed.
    fn note(
        &mut self,
        stream: usize,
        moved: io::Result<usize>,
        machine: &mut Machine,
        now: Instant,
    ) -> Option<usize> {
        match moved {
            Ok(count @ 1..) => return Some(count),
            Err(error) if error.kind() == WouldBlock => return None,
            Err(error) => machine.on(Event::Failed(error), now),
            Ok(_) => {}
        }
        self.pipes[stream] = None;
        machine.on(Event::Ended(stream), now);
        Some(0)
    }

    /// Reads what a stream holds now, although a writer may go on. Returns whether it could.
    fn drain(&mut self, stream: usize, machine: &mut Machine, now: Instant) -> bool {
        // Usually a command has ended, and this finds the last of its output and then its end.
        if self.read(stream, machine, now).is_some() {
            self.read(stream, machine, now);
        }
        let Ok(held) = self.pipes[stream].as_mut().map_or(Ok(None), Pipe::unread) else {
            return false;
        };
        let mut left = held.unwrap_or(TERMINAL_CAPACITY);
        loop {
            match self.read(stream, machine, now) {
                Some(count @ 1..) if count <= left => left -= count,
                Some(_) => return true,
                None => return held.is_none() || left == 0,
            }
        }
    }

    /// Writes what fits.
    pub fn write(&mut self, machine: &mut Machine, now: Instant) {
        let is_running = machine.open[0] && !machine.has_reached(JobGoal::Concluded);
        for turn in 0.. {
            (self.pty.iter_mut()).for_each(|pty| pty.type_on(&mut machine.input, is_running, now));
            let (Some(pipe), Some(bytes)) = (&mut self.pipes[0], machine.input.next()) else {
                return;
            };
            if self.is_full || turn == TURN {
                return;
            }
            let written = pipe.write(bytes);
            match self.note(0, written, machine, now) {
                Some(count) => machine.input.note_written(count),
                None => self.is_full = true,
            }
        }
    }

    /// Returns the action if it is an order to the tree.
    pub fn perform(
        &mut self,
        action: Action,
        machine: &mut Machine,
        now: Instant,
    ) -> Option<Action> {
        let terminal = self.pty.as_ref().map(|pty| &pty.terminal);
        match action {
            Action::DrainForExit(root) if !terminal?.holds_up(root) => {}
            Action::Drain | Action::DrainForExit(_) => {
                if [1, 2].map(|stream| self.drain(stream, machine, now)) != [true; 2] {
                    machine.on(Event::DrainRefused, now);
                }
            }
            Action::ProbeFiles => {
                for (file, known) in &mut self.files {
                    let size = file.size();
                    if std::mem::replace(known, size) != size {
                        machine.on(Event::FileGrew, now);
                    }
                }
            }
            Action::DetachTerminal { tree_is_empty } => terminal?.detach(tree_is_empty),
            Action::Close(stream) => self.pipes[stream] = None,
            Action::Stop(_) | Action::List => return Some(action),
        }
        None
    }

    /// What the job waits for, apart from its tree.
    pub fn interest(&self, machine: &Machine, now: Instant) -> Interest {
        let source = |stream: usize| {
            let pipe = self.pipes.get(stream)?.as_ref();
            pipe.filter(|_| machine.wants(stream)).map(Pipe::source)
        };
        let due = (self.pty.as_ref().and_then(|pty| pty.due).into_iter()).chain(machine.due());
        Interest {
            sources: std::array::from_fn(source),
            wake_in: due.min().map(|due| due.saturating_duration_since(now)),
        }
    }
}
