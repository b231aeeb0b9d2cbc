//! A thread for each log, so that a slow file holds up nothing but its own command.

use std::io::{self, Write};
use std::sync::{Arc, mpsc};

use proctree_platform::{Os, Platform, lock};

use super::{Job, State};
use crate::launch::LaunchError;
use crate::output::{Backlog, Log};

/// The most that is written at once, so that a slow log is seen to move.
const PIECE: usize = 64 << 10;

/// Opens `log`, and writes it for the job that is then sent, until that job's streams end.
pub(super) fn start(log: &Log) -> Result<mpsc::Sender<Arc<Job>>, LaunchError> {
    let file = (log.open()).map_err(|error| LaunchError::Log(error, log.clone()))?;
    let (sender, started) = mpsc::channel::<Arc<Job>>();
    Os::start_thread("proctree-log", move || {
        if let Ok(job) = started.recv() {
            let failure = write(&job, file).err();
            job.update(|state, _| state.machine.log.as_mut().map(|it| it.note_closed(failure)));
        }
    })?;
    Ok(sender)
}

fn write(job: &Job, mut file: Box<dyn Write + Send>) -> io::Result<()> {
    let is_idle = |state: &mut State| state.machine.log.as_ref().is_some_and(|it| !it.has_work());
    loop {
        drop(job.log_work.wait_while(lock(&job.state), is_idle));
        let taken = lock(&job.state).machine.log.as_mut().map(Backlog::take);
        let Some(taken) = taken.filter(|it| !it.is_empty()) else {
            return Ok(());
        };
        for piece in taken.chunks(PIECE) {
            file.write_all(piece)?;
            job.update(|state, now| {
                state.machine.log.as_mut()?.note_written(piece.len(), now);
                Some(())
            });
        }
    }
}
