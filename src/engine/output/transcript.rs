//! What a command has printed, as plain data with no lock and no I/O.

use std::collections::TryReserveError;
use std::sync::Arc;

use super::charset::{Charset, Joiner};
use super::plain::{self, Extent, Plain, Viewer};
use super::window::{Cut, Excerpt, Window};

/// Beyond this much undelivered news, the command waits for the listener.
const BACKLOG: usize = 1 << 20;

/// What to keep of both streams, merged, for [`Transcript::take_unread`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unread {
    /// Nothing.
    Nothing,
    /// All output.
    Everything,
    /// What leftovers print after the conclusion.
    Afterwards,
}

/// Standard output and error, as far as they were kept.
pub type Kept = Result<Arc<[Excerpt; 2]>, TryReserveError>;

/// A command's output so far.
pub struct Transcript {
    keeps: Unread,
    charset: Charset,
    /// For plain text: each stream's last lines, which have not reached its window yet.
    drafts: Option<Box<[Draft; 2]>>,
    /// Until the conclusion.
    streams: Option<[Window; 2]>,
    joiners: [Joiner; 2],
    unread: Window,
    /// Both streams, merged, for as long as there is a listener. Nothing of that is ever omitted.
    news: Option<Vec<u8>>,
    /// The listener has been given its last piece.
    has_told_all: bool,
    conclusion: Option<Kept>,
}

#[derive(Default)]
struct Draft {
    plain: Plain,
    unread: Viewer,
    news: Viewer,
}

impl Transcript {
    /// It keeps `max_output` bytes of each stream, and of what is unread.
    pub fn new(
        limit: usize,
        charset: Charset,
        plain: bool,
        keeps: Unread,
        has_listener: bool,
    ) -> Self {
        Self {
            keeps,
            charset,
            drafts: plain.then(Box::default),
            streams: Some([Window::new(limit), Window::new(limit)]),
            joiners: Default::default(),
            unread: Window::new(limit),
            news: has_listener.then(Vec::new),
            has_told_all: false,
            conclusion: None,
        }
    }

    /// Adds to standard output (0) or standard error (1).
    pub fn push(&mut self, stream: usize, bytes: &[u8]) -> Result<(), TryReserveError> {
        self.charset.learn_order(bytes);
        let (charset, mut joiner) = (self.charset, std::mem::take(&mut self.joiners[stream]));
        if self.drafts.is_none() {
            self.keep(stream, bytes);
            joiner.push(charset, bytes, |whole| self.merge(whole));
        } else if self.streams.is_some() || self.keeps_unread() {
            self.show_unread(1 - stream, Extent::Lines); // They came first.
            for step in bytes.chunks(plain::STEP) {
                joiner.push(charset, step, |whole| self.draw(stream, whole, false));
            }
        }
        self.joiners[stream] = joiner;
        let mut windows = self.streams.iter().flatten().chain([&self.unread]);
        windows
            .find_map(|it| it.failure.clone())
            .map_or(Ok(()), Err)
    }

    pub fn close_stream(&mut self, stream: usize) {
        let held = self.joiners[stream].take();
        match self.drafts {
            Some(_) => self.draw(stream, &held, true),
            None => self.merge(&held),
        }
    }

    fn keeps_unread(&self) -> bool {
        match self.keeps {
            Unread::Nothing => false,
            Unread::Everything => true,
            Unread::Afterwards => self.conclusion.is_some(),
        }
    }

    fn keep(&mut self, stream: usize, bytes: &[u8]) {
        if let Some(streams) = &mut self.streams {
            streams[stream].push(self.charset, bytes);
        }
    }

    fn merge(&mut self, bytes: &[u8]) {
        if self.keeps_unread() {
            self.unread.push(self.charset, bytes);
        }
        if let (Some(news), None) = (&mut self.news, &self.conclusion) {
            news.extend_from_slice(bytes);
        }
    }

    /// Adds whole characters to a draft, and keeps what can no longer change.
    fn draw(&mut self, stream: usize, bytes: &[u8], end: bool) {
        if end {
            self.show_unread(1 - stream, Extent::Lines);
        }
        let (charset, keeps_unread) = (self.charset, self.keeps_unread());
        let Some(drafts) = &mut self.drafts else {
            return;
        };
        let draft = &mut drafts[stream];
        let mut news = self.news.as_mut().filter(|_| self.conclusion.is_none());
        draft.plain.draw(charset, bytes);
        let settled = draft.plain.settle(charset, end, |plain, count| {
            if keeps_unread {
                (self.unread).push(charset, &draft.unread.pass(plain, charset, count));
            }
            if let Some(news) = &mut news {
                news.extend(draft.news.pass(plain, charset, count));
            }
        });
        if let Some(news) = news {
            news.extend(draft.news.take(&draft.plain, charset, Extent::Steady));
        }
        if end {
            (draft.unread, draft.news) = Default::default();
        }
        self.keep(stream, &settled);
    }

    /// A draft counts as unread as late as can be, so that only a line's last state does.
    fn show_unread(&mut self, stream: usize, extent: Extent) {
        if let (true, Some(drafts)) = (self.keeps_unread(), &mut self.drafts) {
            let Draft { plain, unread, .. } = &mut drafts[stream];
            (self.unread).push(self.charset, &unread.take(plain, self.charset, extent));
        }
    }

    pub fn has_unread(&self) -> bool {
        let mut drafts = self.drafts.iter().flat_map(|it| it.iter());
        let is_behind = |it: &Draft| it.unread.is_behind(&it.plain, Extent::All);
        !self.unread.is_empty() || self.keeps_unread() && drafts.any(is_behind)
    }

    fn cut(&self) -> Cut {
        match self.drafts {
            Some(_) => Cut::Lines,
            None => Cut::Characters,
        }
    }

    /// Whether the command has to wait for the listener.
    pub fn is_backed_up(&self) -> bool {
        self.conclusion.is_none() && self.news.as_ref().is_some_and(|news| news.len() >= BACKLOG)
    }

    /// What has come since the last call.
    pub fn take_unread(&mut self) -> Result<Excerpt, TryReserveError> {
        for extent in [Extent::Lines, Extent::All] {
            (0..2).for_each(|stream| self.show_unread(stream, extent));
        }
        self.unread.take(self.charset, self.cut())
    }

    /// How much it holds of the two streams, before the conclusion.
    pub fn len(&self) -> usize {
        self.streams.iter().flatten().map(Window::len).sum()
    }

    /// Gives that up, for a caller that keeps all of it.
    pub fn take_streams(&mut self) -> Result<[Excerpt; 2], TryReserveError> {
        let (charset, cut) = (self.charset, self.cut());
        let Some([output, error]) = &mut self.streams else {
            return Ok(Default::default());
        };
        Ok([output.take(charset, cut)?, error.take(charset, cut)?])
    }

    pub fn has_listener(&self) -> bool {
        self.news.is_some()
    }

    pub fn has_news(&self) -> bool {
        self.news.as_ref().is_some_and(|it| !it.is_empty())
    }

    /// What has come for the listener, and whether that is its last piece: so it is once the command
    /// `has_ended`. The call after that piece shows that the listener is done.
    pub fn take_news(&mut self, has_ended: bool) -> Option<(Vec<u8>, bool)> {
        self.news.take_if(|_| self.has_told_all);
        let news = self
            .news
            .as_mut()
            .filter(|it| has_ended || !it.is_empty())?;
        self.has_told_all = has_ended;
        Some((std::mem::take(news), has_ended))
    }

    /// The listener has gone.
    pub fn drop_news(&mut self) {
        self.news = None;
    }

    /// The conclusion, once there is one.
    pub fn conclusion(&self) -> Option<&Kept> {
        self.conclusion.as_ref()
    }

    /// Nobody will ask for the command's own output again.
    pub fn forget_output(&mut self) {
        (self.news, self.streams) = (None, None);
        if let Some(conclusion) = &mut self.conclusion {
            *conclusion = Ok(Arc::default());
        }
    }

    /// Nobody will ask for any output again.
    pub fn abandon(&mut self) {
        self.forget_output();
        (self.keeps, self.unread) = (Unread::Nothing, Window::new(0));
    }

    /// The command's own output is complete. What comes later is only kept as unread.
    pub fn conclude(&mut self) {
        if self.drafts.is_some() {
            (0..2).for_each(|stream| self.draw(stream, &[], true));
        } else if let Some(news) = &mut self.news {
            // The news is to say what the streams say, down to a character that is cut short.
            news.extend(self.joiners.iter().flat_map(Joiner::held));
        }
        self.conclusion = Some(self.take_streams().map(Arc::new));
        self.streams = None;
    }
}

#[cfg(test)]
#[path = "../tests/transcript.rs"]
mod tests;
