//! For the few calls whose failure leaves no way on, and nobody to tell.

use rustix::io::Result;
use rustix::thread::{Timespec, nanosleep};

/// Repeats `call` until it succeeds, for about five seconds at most. A clone may use this.
pub fn retry<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    const PAUSE: Timespec = Timespec {
        tv_sec: 0,
        tv_nsec: 5_000_000,
    };
    for _ in 0..1000 {
        match call() {
            Err(_) => _ = nanosleep(&PAUSE),
            result => return result,
        }
    }
    call()
}
