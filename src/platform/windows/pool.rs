//! Starts many commands from the directory that the owner had at one moment.

use std::path::PathBuf;
use std::{env, io};

use super::{Command, Wide, spawn};
use crate::{Request, Reuse, SpawnError, Spawned, Worker};

/// There is no keeper to reuse, so each command is an ordinary spawn.
pub struct Pool {
    directory: PathBuf,
}

impl Reuse for Pool {
    fn new(_worker: &Worker) -> io::Result<Self> {
        env::current_dir().map(|directory| Self { directory })
    }

    fn spawn(&self, mut command: Command, request: &Request) -> Result<Spawned, SpawnError> {
        let directory = match &command.directory {
            Some(own) => self.directory.join(own.to_os_string()),
            None => self.directory.clone(),
        };
        command.directory = Wide::new(directory.as_os_str()).ok();
        spawn::spawn(command, request)
    }
}
