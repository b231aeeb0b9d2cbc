//! What is still to be written to a command.

use std::collections::VecDeque;
use std::sync::Arc;

/// The caller's own bytes, which are never copied.
pub type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

#[derive(Default)]
pub(super) struct Input {
    /// None is empty.
    pieces: VecDeque<Bytes>,
    /// How much of the first has been written.
    written: usize,
    /// The stream is to be closed after these.
    pub has_ended: bool,
}

impl Input {
    pub fn push(&mut self, bytes: Bytes) {
        if !(*bytes).as_ref().is_empty() {
            self.pieces.push_back(bytes);
        }
    }

    pub fn push_keys(&mut self, keys: Vec<u8>) {
        if !keys.is_empty() {
            self.pieces.push_back(Arc::new(keys));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// What to write next.
    pub fn next(&self) -> Option<&[u8]> {
        Some(&(**self.pieces.front()?).as_ref()[self.written..])
    }

    pub fn note_written(&mut self, count: usize) {
        self.written += count;
        if self.next().is_some_and(<[u8]>::is_empty) {
            self.pieces.pop_front();
            self.written = 0;
        }
    }

    pub fn discard(&mut self) {
        (self.pieces, self.written) = Default::default();
    }
}
