//! Values that are looked up once.
//!
//! PyO3's own cell gives up the GIL while it is being filled. If another thread forks just then, the
//! copy waits for that cell for ever. This one is only ever filled with a finished value.

use std::sync::OnceLock;

use pyo3::prelude::*;

pub struct Cached<T = Py<PyAny>>(OnceLock<T>);

impl<T> Cached<T> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub fn peek(&self) -> Option<&T> {
        self.0.get()
    }

    /// The value. Several threads may `make` one at first, and all get the same.
    pub fn get<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        match self.0.get() {
            Some(value) => Ok(value),
            None => make().map(|value| self.0.get_or_init(|| value)),
        }
    }
}

impl Cached {
    /// The attribute `name` of `module`.
    pub fn import<'py>(
        &self,
        py: Python<'py>,
        module: Module,
        name: &str,
    ) -> PyResult<&Bound<'py, PyAny>> {
        let value = self.get(|| module.get(py)?.getattr(name).map(Bound::unbind))?;
        Ok(value.bind(py))
    }
}

macro_rules! modules {
    ($($(#[$cfg:meta])* $variant:ident = $name:literal,)*) => {
        /// The modules that we use. Nothing can be imported once Python's exit has begun to tear
        /// modules down, and a finalizer may still start a command then.
        #[derive(Clone, Copy)]
        pub enum Module {
            $($(#[$cfg])* $variant,)*
        }

        const NAMES: &[&str] = &[$($(#[$cfg])* $name,)*];
    };
}

modules! {
    Errors = "proctree_native._shared.errors",
    Io = "io",
    #[cfg(windows)]
    Msvcrt = "msvcrt",
    Os = "os",
    RawIo = "_io",
    Signal = "_signal",
    Subprocess = "subprocess",
    Sys = "sys",
    Types = "types",
}

impl Module {
    pub fn import_all(py: Python) -> PyResult<&'static Vec<Py<PyModule>>> {
        static MODULES: Cached<Vec<Py<PyModule>>> = Cached::new();
        let import = |name: &&str| py.import(*name).map(Bound::unbind);
        MODULES.get(|| NAMES.iter().map(import).collect())
    }

    pub fn get<'py>(self, py: Python<'py>) -> PyResult<&'py Bound<'py, PyModule>> {
        Ok(Self::import_all(py)?[self as usize].bind(py))
    }
}

/// A Python string that is made once.
macro_rules! intern {
    ($py:expr, $text:literal) => {{
        use pyo3::types::PyString;
        static TEXT: $crate::cache::Cached<Py<PyString>> = $crate::cache::Cached::new();
        let make = || Ok::<_, std::convert::Infallible>(PyString::intern($py, $text).unbind());
        let Ok(text) = TEXT.get(make);
        text.bind($py)
    }};
}

pub(crate) use intern;
