//! A file that stays open for as long as a tree lives.

use std::io;

use rustix::fs::FileType;
use rustix::io::Errno;

use super::descriptor::CheckedFd;
use crate::{Handle, HoldFile};

pub struct HeldFile(CheckedFd);

impl HoldFile for HeldFile {
    fn new(handle: Handle) -> io::Result<Self> {
        Ok(Self(CheckedFd::private(|| Ok((handle, ())))?.0))
    }

    fn size(&self) -> Option<u64> {
        let stat = self.0.stat()?;
        (FileType::from_raw_mode(stat.st_mode).is_file()).then_some(stat.st_size as u64)
    }
}

impl io::Write for HeldFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let file = self.0.get().ok_or(Errno::BADF)?;
        #[cfg(target_vendor = "apple")]
        super::system::forbid_sigpipe(file);
        Ok(rustix::io::write(file, bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
