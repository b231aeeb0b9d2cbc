//! The C library's environment, which has no lock for its readers.

#![allow(unsafe_code)]

use std::ops::Range;

use proctree_keeper::root::Strings;

use super::command::CStrings;
use super::system;

/// This process's environment, which is valid until it is next changed.
pub(super) fn own_environment<'a>() -> Option<Strings<'a>> {
    // SAFETY: `environ` is null or such an array. As for every reader of it, whoever changes
    // the environment must see to it that no other thread is reading.
    unsafe {
        let variables = *system::environ();
        (!variables.is_null()).then(|| Strings::new(variables))
    }
}

/// A copy of the environment, which can be checked while other threads change the original.
#[derive(Default)]
pub struct Snapshot {
    /// The copy.
    pub variables: CStrings,
    /// Where `environ`, its array and its strings were.
    places: Vec<Range<usize>>,
    /// What was there.
    contents: Vec<u8>,
}

impl Snapshot {
    /// The caller holds off `putenv`.
    pub fn take() -> Self {
        let mut this = Self::default();
        let original = own_environment();
        let array = original.map_or(0, |it| it.as_ptr().addr());
        this.note(system::environ().addr(), &array.to_ne_bytes());
        if let Some(strings) = original {
            let strings = Vec::from_iter(strings.iter());
            let pointers = strings.iter().map(|it| it.as_ptr().addr());
            let pointers = Vec::from_iter(pointers.flat_map(usize::to_ne_bytes));
            // The end is checked first, or a removal during the check could hide an addition.
            this.note(array + pointers.len(), &0usize.to_ne_bytes());
            this.note(array, &pointers);
            for it in strings {
                this.note(it.as_ptr().addr(), it.to_bytes_with_nul());
                this.variables.push(&[it.to_bytes()]);
            }
        }
        this
    }

    fn note(&mut self, start: usize, bytes: &[u8]) {
        match self.places.last_mut() {
            Some(last) if last.end == start => last.end += bytes.len(),
            _ => self.places.push(start..start + bytes.len()),
        }
        self.contents.extend(bytes);
    }

    /// Whether the environment is known to be as it was.
    pub fn is_current(&self) -> bool {
        let mut now = vec![0; self.contents.len()];
        system::read_memory(&self.places, &mut now) && now == self.contents
    }
}
