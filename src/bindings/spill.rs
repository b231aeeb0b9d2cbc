//! The start of a job's output, once that has outgrown the job.

use proctree_engine::{self as engine};
use pyo3::prelude::*;

use crate::cache::{Cached, Module, intern};
use crate::result::new_bytes;

/// A `BytesIO` for each stream. It grows in place and gives its value without a copy, so large output
/// is paged in only once.
pub struct Spill([Cached; 2]);

impl Spill {
    pub const fn new() -> Self {
        Self([Cached::new(), Cached::new()])
    }

    /// Moves here what `job` holds.
    pub fn take_from(&self, py: Python, job: &engine::Job) -> PyResult<()> {
        let append = |(index, head): (usize, &Vec<u8>)| self.append(py, index, head);
        (job.take_heads().iter().enumerate().try_for_each(append))
            .inspect_err(|_| job.run_out_of_memory())
    }

    fn append(&self, py: Python, index: usize, bytes: &[u8]) -> PyResult<()> {
        static FILE: Cached = Cached::new();
        for piece in bytes.chunks(1 << 20) {
            let file = self.0[index].get(|| {
                FILE.import(py, Module::RawIo, "BytesIO")?
                    .call0()
                    .map(Bound::unbind)
            })?;
            file.call_method1(py, intern!(py, "write"), (new_bytes(py, piece)?,))?;
        }
        Ok(())
    }

    /// All of a stream, given the `rest` that was not moved here.
    pub fn whole<'py>(
        &self,
        py: Python<'py>,
        index: usize,
        rest: &[u8],
    ) -> PyResult<Bound<'py, PyAny>> {
        let Some(file) = self.0[index].peek() else {
            return new_bytes(py, rest);
        };
        self.append(py, index, rest)?;
        file.bind(py).call_method0(intern!(py, "getvalue"))
    }
}
