//! What differs between Unix systems. Each system's module offers the same names.

mod delivery;
mod exit;
mod retry;
pub use delivery::deliver;
pub use exit::Exit;
pub use retry::retry;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::*;

#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "macos")]
pub use macos::*;
