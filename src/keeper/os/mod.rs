//! What differs between Unix systems. Each system's module offers the same names.

mod delivery;
mod descriptor;
mod exit;
mod retry;
mod strings;
mod wait;
pub use delivery::deliver;
pub use descriptor::Fd;
pub(crate) use descriptor::{borrow, inherit, is_spared};
pub use exit::Exit;
pub use retry::retry;
pub use strings::Strings;
pub(crate) use wait::{WaitFor, Woken};

/// A resource's soft and hard limit.
pub type Limit = [u64; 2];

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::*;

#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "macos")]
pub use macos::*;
