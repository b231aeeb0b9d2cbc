//! The client against a made-up keeper. That has no id and names no root, so no walk can begin.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, mpsc};

use proctree_core::Ending;

use super::super::descriptor::CheckedFd;
use super::*;
use crate::lock;

struct Fake {
    health: Mutex<Health>,
    calls: Mutex<Vec<&'static str>>,
}

impl Process for Fake {
    fn pid(&self) -> Pid {
        panic!("a walk was about to begin")
    }
    fn health(&self) -> Health {
        *lock(&self.health)
    }
    fn resume(&self) {
        lock(&self.calls).push("resume");
    }
    fn exit(&self) -> Option<Waitable> {
        None
    }
}

struct FakeLease(Arc<Fake>, Waitable, Option<Box<dyn Lease>>);

impl Lease for FakeLease {
    fn link(&self) -> Link {
        Link {
            process: self.0.clone(),
            channel: self.1.clone(),
            memory: None,
        }
    }
    fn give_back(self: Box<Self>) {
        lock(&self.0.calls).push("give_back");
    }
    fn replace(self: Box<Self>) -> Replacement {
        let (sender, replacement) = mpsc::channel();
        self.2.into_iter().for_each(|it| sender.send(it).unwrap());
        replacement
    }
}

/// A keeper, its end of the channel, and a lease on it that `next` can replace.
fn keeper(health: Health, next: Option<Box<dyn Lease>>) -> (Arc<Fake>, UnixStream, Box<dyn Lease>) {
    let (ours, theirs) = UnixStream::pair().unwrap();
    _ = [&ours, &theirs].map(|it| it.set_nonblocking(true).unwrap());
    let (health, calls) = (health.into(), Mutex::default());
    let fake = Arc::new(Fake { health, calls });
    let channel = Arc::new(CheckedFd::new(ours.into()).unwrap());
    (
        fake.clone(),
        theirs,
        Box::new(FakeLease(fake, channel, next)),
    )
}

fn advance(client: &mut KeeperClient) -> Vec<Notice> {
    let mut notices = Vec::new();
    for _ in 0..2 {
        if !client.is_finished() {
            client.advance(&mut |it| notices.push(it));
        }
    }
    notices
}

#[test]
fn a_keeper_is_reused_unless_a_late_order_could_reach_its_next_tree() {
    let (empty, rest) = (true, Ending::default());
    let ended = Notice::Ended(Ending { empty, ..rest });
    for is_late in [false, true] {
        let (fake, mut channel, lease) = keeper(Health::Running, None);
        let mut client = KeeperClient::leased(lease, Policy::default());
        channel.write_all(&ended.encode()[..3]).unwrap();
        assert_eq!(advance(&mut client), []);
        channel.write_all(&ended.encode()[3..]).unwrap();
        if is_late {
            client.obey(Order::KillRoot, &mut |_| {});
            // However slow this test is, the keeper has time left to exit.
            client.leaving = Some(Instant::now() + Duration::from_secs(600));
            assert_eq!(advance(&mut client), []);
            *lock(&fake.health) = Health::Gone { by_itself: true };
        }
        assert_eq!(advance(&mut client), [ended]);
        assert!(client.is_finished() && lock(&fake.calls).is_empty());
        drop(client);
        assert_eq!(*lock(&fake.calls) == ["give_back"], !is_late);
    }
}

#[test]
fn a_replacement_gets_the_unanswered_orders_and_is_resumed_to_obey_them() {
    let (fake, mut channel, next) = keeper(Health::Suspended, None);
    let (_, _, lease) = keeper(Health::Gone { by_itself: false }, Some(next));
    let mut client = KeeperClient::leased(lease, Policy::default());
    client.obey(Order::Terminate, &mut |_| {});
    assert_eq!(advance(&mut client), []);
    let mut bytes = [0; 2 * FRAME];
    let count = channel.read(&mut bytes).unwrap();
    assert_eq!(bytes[..count], Order::Terminate.encode());
    assert_eq!(*lock(&fake.calls), ["resume"]);
}

#[test]
fn a_keeper_that_dies_before_it_lets_a_root_go_fails_the_start() {
    let (fake, _, lease) = keeper(Health::Gone { by_itself: false }, None);
    let mut client = KeeperClient::leased(lease, Policy::default());
    let (stage, code) = (Stage::Keeper, libc::ECANCELED);
    let failed = Notice::Failed(Failure { stage, code });
    assert_eq!(advance(&mut client), [failed]);
    assert!(client.is_finished());
    drop(client);
    assert!(lock(&fake.calls).is_empty());
}
