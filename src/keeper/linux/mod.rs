//! The roles that the keeper's program has only on Linux.

pub mod early_exec;
pub mod mailbox;
pub mod reusable;
pub mod shield;
