//! What a command prints, as plain data: how it is cut, shown and queued for a log.

mod charset;
mod log;
mod plain;
mod transcript;
mod window;

pub use charset::Charset;
pub(crate) use log::Backlog;
pub use log::Log;
pub(crate) use transcript::{Transcript, Unread};
pub use window::Excerpt;
