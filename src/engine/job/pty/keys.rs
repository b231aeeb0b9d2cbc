//! Turns input into the keys that get all of it through a terminal.
//!
//! A terminal that gathers lines drops what goes past its longest line, and acts on control
//! characters. There are keys against both, but to a program that reads single keys those would
//! be input. So what needs them waits until the program has read all before it and shown its mode.

use std::collections::{TryReserveError, VecDeque};

use proctree_platform::{InputMode, Pseudoterminal, Terminal};

/// The most keys that are made at once.
const MOST: usize = 64 << 10;

#[derive(Default)]
pub struct Keys {
    queue: VecDeque<u8>,
    /// Control characters are data, and not keys.
    pub literal: bool,
    /// How much of the current line has been typed.
    line: usize,
}

impl Keys {
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), TryReserveError> {
        self.queue.try_reserve(bytes.len())?;
        let Some(enter) = Terminal::ENTER else {
            self.queue.extend(bytes);
            return Ok(());
        };
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let text = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n"));
            self.queue.extend(text.unwrap_or(line));
            self.queue.extend(text.map(|_| enter));
        }
        Ok(())
    }

    pub fn is_idle(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn discard(&mut self) {
        (self.queue, self.line) = Default::default();
    }

    /// The terminal has handed its line over unfinished. Returns whether there was one.
    pub fn break_line(&mut self) -> bool {
        std::mem::take(&mut self.line) > 0
    }

    /// The keys to type now. With no `mode`, only those that are right in any.
    pub fn take(&mut self, mode: Option<InputMode>) -> Vec<u8> {
        let mut keys = Vec::new();
        while let Some(&byte) = self.queue.front().filter(|_| keys.len() < MOST) {
            let ends_line = byte == b'\n' || byte == b'\r' && !self.literal;
            let is_full = self.line == Terminal::LONGEST_LINE && !ends_line;
            let is_control = self.literal && byte.is_ascii_control() && !b"\n\t".contains(&byte);
            // Beyond one line's worth, the mode may be another by the time the keys get in.
            match mode.filter(|_| keys.len() < Terminal::LONGEST_LINE) {
                None if is_full || is_control => break,
                Some(InputMode::Lines { hand_over, quote }) => {
                    keys.extend(is_full.then_some(hand_over));
                    keys.extend(quote.filter(|_| is_control));
                }
                _ => {}
            }
            keys.extend(self.queue.pop_front());
            self.line = match (ends_line, is_full) {
                (true, _) => 0,
                (_, true) => 1,
                _ => self.line + 1,
            };
        }
        if self.queue.is_empty() {
            self.queue.shrink_to_fit();
        }
        keys
    }
}
