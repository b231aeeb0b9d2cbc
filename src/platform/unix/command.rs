//! A command, and its form as the arrays that `execve` takes.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use proctree_core::Name;
use proctree_keeper::baseline::Baseline;
use proctree_keeper::copies::Copies;
use proctree_keeper::os::{self, Mask};
use proctree_keeper::root::{RootSpec, Settings, Strings, Target};
use proctree_keeper::switch_user::{self, Identity};
use rustix::io::{Errno, fcntl_dupfd_cloexec};

use super::descriptor::borrow;
use super::environment::own_environment;

/// C strings, one after another. Copies share them, since a batch has one environment.
#[derive(Clone, Default)]
pub struct CStrings(Arc<Joined>);

#[derive(Clone, Default)]
struct Joined {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Joined {
    fn push(&mut self, parts: &[&[u8]]) {
        self.starts.push(self.bytes.len());
        parts.iter().for_each(|part| self.bytes.extend(*part));
        self.bytes.push(0);
    }
}

impl CStrings {
    /// Adds the string that `parts` make together. The caller has checked that none holds a NUL.
    pub fn push(&mut self, parts: &[&[u8]]) {
        Arc::make_mut(&mut self.0).push(parts);
    }

    /// A copy of this process's environment. The caller holds off `putenv`.
    pub fn environment() -> Self {
        let mut texts = Joined {
            bytes: Vec::with_capacity(4096),
            starts: Vec::with_capacity(64),
        };
        for variable in own_environment().into_iter().flat_map(Strings::iter) {
            texts.push(&[variable.to_bytes()]);
        }
        Self(Arc::new(texts))
    }

    /// All of them, each with its NUL.
    pub(super) fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// The strings.
    pub fn iter(&self) -> impl Iterator<Item = &CStr> {
        let string = |&start: &usize| CStr::from_bytes_until_nul(&self.0.bytes[start..]).ok();
        self.0.starts.iter().filter_map(string)
    }

    fn pointers(&self) -> impl Iterator<Item = *const c_char> {
        self.0
            .starts
            .iter()
            .map(|&start| self.0.bytes[start..].as_ptr().cast())
    }
}

/// What to run, and how.
#[derive(Clone)]
pub struct Command {
    /// The places where the program may be, in order.
    pub paths: CStrings,
    /// Its arguments, the first included.
    pub arguments: CStrings,
    /// Its whole environment.
    pub environment: CStrings,
    /// The environment is a copy of the owner's, and not one that the caller gave.
    pub inherits_environment: bool,
    /// What it starts from, in place of the owner's present state.
    pub baseline: Baseline,
    /// Its directory, if that is not the owner's.
    pub directory: Option<CString>,
    /// The descriptors that it inherits whatever their flags.
    pub pass_fds: Vec<RawFd>,
    /// Who it runs as.
    pub identity: Identity,
    /// The rest.
    pub settings: Settings,
}

impl Command {
    /// Makes the command's user the owner of a pipe or terminal that was made for it. Otherwise
    /// Linux would not let it open `/dev/stderr`. Whoever may not do this cannot change user either.
    pub(super) fn give_to_user(&self, stream: impl AsFd) {
        if self.identity.user.is_some() {
            let _ = std::os::unix::fs::fchown(stream, self.identity.user, None);
        }
    }

    /// The same for each standard stream that the caller has made a new pipe for.
    pub fn give_pipes_to_user(&self, is_new: [bool; 3]) {
        for (number, is_new) in std::iter::zip(self.settings.stdio, is_new) {
            if let (Some(number @ 0..), true) = (number, is_new) {
                // SAFETY: it is not -1, and the caller keeps it open until the spawn.
                self.give_to_user(unsafe { BorrowedFd::borrow_raw(number) });
            }
        }
    }

    /// The owner's descriptors that the root is given.
    pub(super) fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        self.pass_fds.iter().copied().chain(self.settings.sources())
    }

    /// A number for `fd` that neither a stream nor a placement overwrites in the root. It may be that
    /// of one of the new `copies`, which must be open for the clone.
    pub(super) fn make_way(
        &self,
        mut fd: RawFd,
        copies: &mut Vec<OwnedFd>,
    ) -> rustix::io::Result<RawFd> {
        while fd < 3 || self.settings.targets().any(|target| target == fd) {
            let copy = fcntl_dupfd_cloexec(borrow(fd.into())?, 3)?;
            fd = copy.as_raw_fd();
            copies.push(copy);
        }
        Ok(fd)
    }

    /// Has the source of each placement [make way](Self::make_way), and gives the copies.
    pub(super) fn separate_placements(&mut self) -> rustix::io::Result<Vec<OwnedFd>> {
        let (mut placements, mut copies) = (self.settings.placements, Vec::new());
        for placement in placements.iter_mut().flatten() {
            placement.source = self.make_way(placement.source, &mut copies)?;
        }
        self.settings.placements = placements;
        Ok(copies)
    }

    /// The owner's descriptors that its program or directory is reached through.
    pub(super) fn named_descriptors(&self) -> impl Iterator<Item = RawFd> {
        const FOLDERS: [&str; 3] = ["/dev/fd/", "/proc/self/fd/", "/proc/thread-self/fd/"];
        let paths = self.paths.iter().chain(self.directory.as_deref());
        paths.filter_map(|path| {
            let inside = |folder: &&str| path.to_bytes().strip_prefix(folder.as_bytes());
            let name = FOLDERS
                .iter()
                .find_map(inside)?
                .split(|&byte| byte == b'/')
                .next()?;
            str::from_utf8(name).ok()?.parse().ok()
        })
    }

    /// A number that is not open now might be one of our own descriptors by the time of the exec.
    pub(super) fn check_descriptors(&self) -> rustix::io::Result<()> {
        // SAFETY: F_GETFD only reads a flag, and any number is a valid question.
        let is_open = |fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } >= 0;
        let all_open = self.descriptors().all(is_open);
        all_open.then_some(()).ok_or(Errno::BADF)
    }

    pub(super) fn shares_group(&self) -> bool {
        let is_ours = |group| group != 0 && os::group_of(0) == Ok(group);
        !self.settings.new_session && self.settings.process_group.is_none_or(is_ours)
    }

    /// Whether it is one of a pool's commands.
    #[cfg(target_os = "linux")]
    pub(super) fn is_pooled(&self) -> bool {
        self.baseline.directory.is_some()
    }

    pub(super) fn changes_identity(&self) -> bool {
        self.identity != Identity::default()
    }
}

/// A command that a child can execute without allocating.
pub(super) struct Image {
    pub command: Command,
    /// The keeper's file, if it is to switch the user.
    switcher: Option<RawFd>,
    report: RawFd,
    /// What the root needs until its exec, and what it has to the very last.
    needed: Vec<RawFd>,
    spared: Vec<RawFd>,
    /// The paths, the arguments and the environment, each ended by a null.
    arrays: [Vec<*const c_char>; 3],
    #[cfg_attr(
        not(target_os = "linux"),
        expect(dead_code, reason = "`arrays` points into it")
    )]
    switch_arguments: CStrings,
}

// SAFETY: the pointers lead only into heap memory that the image owns and never changes.
unsafe impl Send for Image {}
// SAFETY: as above.
unsafe impl Sync for Image {}

impl Image {
    pub fn new(command: Command, report: RawFd, switcher: Option<RawFd>) -> Self {
        let mut switch = CStrings::default();
        if let Some(file) = switcher {
            switch.push(&[Name::KEEPER.to_bytes()]);
            switch.push(&[switch_user::FLAG.to_bytes()]);
            switch.push(&[file.to_string().as_bytes()]);
            for argument in command
                .identity
                .arguments(report, command.paths.0.starts.len())
            {
                switch.push(&[argument.as_bytes()]);
            }
        }
        let array = |parts: &[&CStrings]| {
            let mut array = Vec::with_capacity(parts.iter().map(|it| it.0.starts.len() + 1).sum());
            array.extend(parts.iter().flat_map(|part| part.pointers()));
            array.push(std::ptr::null());
            array
        };
        let arguments = match switcher {
            Some(_) => array(&[&switch, &command.paths, &command.arguments]),
            None => array(&[&command.arguments]),
        };
        let mut spared = command.pass_fds.clone();
        spared.extend([report].into_iter().chain(switcher));
        let mut needed = spared.clone();
        spared.extend(command.settings.targets());
        spared.sort_unstable();
        spared.dedup();
        needed.extend(command.descriptors().chain(command.named_descriptors()));
        needed.extend(command.baseline.directory);
        needed.sort_unstable();
        Self {
            arrays: [
                array(&[&command.paths]),
                arguments,
                array(&[&command.environment]),
            ],
            command,
            switcher,
            report,
            needed,
            spared,
            switch_arguments: switch,
        }
    }

    /// What the root's exec is given as arguments, each with its NUL.
    #[cfg(target_os = "linux")]
    pub fn argument_bytes(&self) -> Vec<u8> {
        let paths = self
            .switcher
            .map_or(&[][..], |_| self.command.paths.bytes());
        [
            self.switch_arguments.bytes(),
            paths,
            self.command.arguments.bytes(),
        ]
        .concat()
    }

    /// `closed` counts the processes that have closed theirs, for an owner that waits.
    pub fn copies<'a>(&'a self, closed: Option<&'a AtomicU32>) -> Copies<'a> {
        let settings = &self.command.settings;
        Copies {
            needed: &self.needed,
            close_fds: settings.close_fds,
            replaced: settings.stdio.map(|source| source.is_some()),
            closed,
        }
    }

    pub fn spec(&self, mask: Mask) -> RootSpec<'_> {
        // SAFETY: `new` ended each array with a null, and its strings live as long as `self`.
        let strings = |index: usize| unsafe { Strings::new(self.arrays[index].as_ptr()) };
        RootSpec {
            target: self
                .switcher
                .map_or(Target::Paths(strings(0)), Target::SwitchUser),
            arguments: strings(1),
            environment: strings(2),
            baseline: &self.command.baseline,
            directory: self.command.directory.as_deref(),
            pass_fds: &self.command.pass_fds,
            spared: &self.spared,
            report: self.report,
            settings: self.command.settings,
            mask,
        }
    }
}
