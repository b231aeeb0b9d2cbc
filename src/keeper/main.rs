//! The keeper program. It has no standard library, so it starts in microseconds.

#![no_std]
#![no_main]
#![allow(unsafe_code)]

#[cfg_attr(target_os = "linux", path = "os/linux/runtime.rs")]
#[cfg_attr(target_os = "macos", path = "os/macos/runtime.rs")]
mod runtime;

use proctree_keeper::args::{KeeperArgs, PROBE};
#[cfg(target_os = "linux")]
use proctree_keeper::linux::{early_exec, reusable, shield};
use proctree_keeper::root::Strings;
use proctree_keeper::{os, serve, switch_user};

/// The exit code for arguments that no owner would give.
const MISUSED: i32 = 64;

fn run(arguments: Strings, environment: Strings) -> ! {
    let mode = arguments.iter().nth(1).unwrap_or_default();
    #[cfg(target_os = "linux")]
    if let Some(args) = arguments.iter().nth(2)
        && let Some(args) = KeeperArgs::decode(args.to_bytes())
    {
        if mode == shield::FLAG {
            shield::run(&args);
            os::exit(0);
        } else if mode == reusable::FLAG {
            reusable::run(&args);
        } else if mode == early_exec::FLAG {
            early_exec::run(&args);
        }
    }
    if mode == PROBE {
        os::exit(0);
    } else if mode == switch_user::FLAG {
        switch_user::run(arguments.skip(2), environment);
    } else if let Some(args) = KeeperArgs::decode(mode.to_bytes()) {
        serve::run(&args);
    }
    os::exit(MISUSED)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The owner sees the channel close, stops what it can, and reports it.
    os::exit(101)
}
