//! The arrays that `execve` takes.

#![allow(unsafe_code)]

use core::ffi::{CStr, c_char};
use core::marker::PhantomData;

/// An array of C strings that ends with a null pointer, as `execve` takes.
#[derive(Clone, Copy)]
pub struct Strings<'a>(*const *const c_char, PhantomData<&'a CStr>);

impl<'a> Strings<'a> {
    /// # Safety
    ///
    /// `first` points to such an array, which stays as it is for `'a`, and so do its strings.
    pub unsafe fn new(first: *const *const c_char) -> Self {
        Self(first, PhantomData)
    }

    /// The array.
    pub fn as_ptr(self) -> *const *const c_char {
        self.0
    }

    /// The strings.
    pub fn iter(self) -> impl Iterator<Item = &'a CStr> {
        (0..)
            .map_while(move |index| {
                // SAFETY: no earlier element was null, so this one is in the array (see `new`).
                let string = unsafe { *self.0.add(index) };
                // SAFETY: an element that is not null is a C string that lives for `'a`.
                (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) })
            })
            .fuse()
    }

    /// All but the first `count` strings.
    pub fn skip(self, count: usize) -> Self {
        let count = self.iter().take(count).count();
        // SAFETY: `count` strings were just seen, so at least the final null follows them.
        Self(unsafe { self.0.add(count) }, PhantomData)
    }
}
