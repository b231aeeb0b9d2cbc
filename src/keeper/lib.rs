//! The keeper: a small program between an owner and a root, which outlives the owner.
//!
//! The owner links this crate too, for the code that runs between a clone and an exec
//! ([`start`], [`root`]) and for the system calls in [`os`].

#![cfg(unix)]
#![cfg_attr(not(test), no_std)]

extern crate alloc;

pub mod args;
pub mod baseline;
pub mod copies;
pub mod handshake;
#[cfg(target_os = "linux")]
pub mod linux;
pub mod os;
pub mod root;
pub mod serve;
mod session;
pub mod start;
pub mod switch_user;
mod terminal;
mod tracked;
