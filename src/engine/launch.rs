//! The one way in which a tree is started.

use std::io;
use std::sync::Arc;

use proctree_platform::{Command, Handle, Os, Platform, Pool};
use proctree_platform::{Request, SpawnError, Spawned, Stream};

use crate::output::{Capture, Log};
use crate::{Options, Scope, Tree};

/// A command that is ready to start.
pub struct Launch {
    /// What to run.
    pub command: Command,
    /// Where its standard streams lead.
    pub streams: [Stream; 3],
    /// How much each new pipe is to hold.
    pub pipe_size: Option<usize>,
    /// How its tree is held, and how it ends.
    pub options: Options,
    /// The caller does nothing but wait for the end, and hears of the start only then.
    pub attended: bool,
    /// The scope that is to own the tree.
    pub scope: Option<Arc<Scope>>,
    /// What serves the new pipes, if the caller is not to.
    pub capture: Option<Arc<Capture>>,
}

/// A tree whose root may not have executed its program yet.
pub struct Launched {
    /// The tree.
    pub tree: Arc<Tree>,
    /// The owner's ends of the new pipes, unless a capture has them.
    pub pipes: [Option<Handle>; 3],
    /// A handle to the root, where the standard library keeps one.
    pub root_handle: Option<Handle>,
    /// Why the containment is weaker than usual, if it is.
    pub shortfall: Option<String>,
}

/// Why nothing was started.
#[derive(Debug)]
pub enum LaunchError {
    /// The scope is closed.
    Closed,
    /// A pipe, a terminal or a thread could not be had.
    Io(io::Error),
    /// This log could not be opened.
    Log(io::Error, Log),
    /// The spawn itself failed.
    Spawn(SpawnError),
}

impl From<io::Error> for LaunchError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl Launch {
    /// Whether it has a descriptor of the caller's, which may be closed once the call returns.
    pub fn borrows(&self) -> bool {
        self.streams.iter().any(|it| matches!(it, Stream::Given(_)))
            || matches!(self.options.log, Some(Log::Given(_)))
            || Os::borrows(&self.command)
    }

    /// Starts the tree through one of the pool's keepers, where that can be done.
    pub fn start_pooled(self, pool: &Pool) -> Result<Launched, LaunchError> {
        self.start(|command, request| Os::spawn_pooled(pool, command, request))
    }

    /// Starts the tree through `spawn`. All that can fail comes first, so on an error nothing runs.
    pub fn start(
        self,
        spawn: impl FnOnce(Command, &Request) -> Result<Spawned, SpawnError>,
    ) -> Result<Launched, LaunchError> {
        let capture = self.capture.clone();
        self.try_start(spawn)
            .inspect_err(|_| capture.iter().for_each(|capture| capture.give_up()))
    }

    fn try_start(
        mut self,
        spawn: impl FnOnce(Command, &Request) -> Result<Spawned, SpawnError>,
    ) -> Result<Launched, LaunchError> {
        let admission = self.scope.as_ref().map(|scope| scope.admit());
        let admission = admission
            .map(|it| it.ok_or(LaunchError::Closed))
            .transpose()?;
        // Only the monitor can notice that the keeper of a tree that nobody waits for was killed.
        let monitored = self.capture.is_some() || admission.is_some() && !self.attended;
        if monitored {
            Os::start_monitor()?;
        }
        let mut connection = Os::connect(&mut self.command, self.streams, self.pipe_size)?;
        let (mut files, mut logging) = (Default::default(), None);
        if let Some(capture) = &self.capture {
            if let Some(log) = &self.options.log {
                (capture.start_log(log)).map_err(|error| LaunchError::Log(error, log.clone()))?;
                logging = Some(capture);
            }
            capture.connect(&mut self.command, std::mem::take(&mut connection.ours))?;
            if self.options.idle_timeout.is_some() {
                files = capture.output_files(&self.streams)?;
            }
        }
        let request = Request {
            policy: self.options.policy,
            containment: self.options.containment,
            attended: self.attended,
            announce: !self.attended,
        };
        let spawned = spawn(self.command, &request).map_err(LaunchError::Spawn)?;
        drop(connection.theirs);

        let (backend, root, shares_group) = (spawned.backend, spawned.root, spawned.shares_group);
        let tree = Tree::new(backend, root, shares_group, self.options, self.attended);
        if let Some(admission) = admission {
            admission.add(&tree, logging);
        }
        if let Some(capture) = &self.capture {
            capture.follow(&tree, files);
        }
        if monitored {
            tree.leave_to_monitor();
        }
        Ok(Launched {
            tree,
            pipes: connection.ours,
            root_handle: spawned.root_handle,
            shortfall: spawned.shortfall,
        })
    }
}
