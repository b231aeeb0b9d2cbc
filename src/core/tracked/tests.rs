use super::model::{INIT, Kernel, Machine, OWNER, ROOT};
use super::tracker::Tracker;
use super::{Sighting, Tag, Tracked, tag};
use crate::{Members, Name, Pid, Reach, Signal};

fn start(kernel: Kernel) -> (Machine, Tracker) {
    let (machine, origin) = Machine::new(kernel, 0);
    (machine, Tracker::new(origin))
}

fn look(tracker: &mut Tracker, machine: &mut Machine) -> Vec<Pid> {
    machine.pause();
    tracker.look(machine, false);
    tracker.members().map(|member| member.info.pid).collect()
}

/// Starts a daemon by double fork, all between two looks.
fn daemon(machine: &mut Machine, from: Pid) -> Pid {
    let middle = machine.fork(from);
    machine.setsid(middle);
    let daemon = machine.fork(middle);
    machine.exit(middle);
    daemon
}

#[test]
fn a_member_that_was_seen_once_stays_one() {
    let (mut machine, mut tracker) = start(Kernel::LooseTag);
    let child = machine.fork(ROOT);
    machine.scrub(child);
    machine.setsid(child);
    assert_eq!(look(&mut tracker, &mut machine), [ROOT, child]);
    machine.exit(ROOT);
    assert_eq!(look(&mut tracker, &mut machine), [child]);
    machine.exit(child);
    assert_eq!(look(&mut tracker, &mut machine), []);
    assert!(tracker.is_surely_empty());
}

#[test]
fn without_a_keeper_the_roots_pid_may_be_a_strangers() {
    let (mut machine, mut origin) = Machine::new(Kernel::FirmTag, 0);
    origin.lost_root = Some(machine.at(ROOT).seen.id);
    assert_eq!(look(&mut Tracker::new(origin), &mut machine), [ROOT]);
    let ours = daemon(&mut machine, ROOT);
    machine.all.remove(&ROOT);
    machine.last_pid = ROOT - 1;
    assert_eq!(machine.fork(OWNER), ROOT);
    assert_eq!(look(&mut Tracker::new(origin), &mut machine), [ours]);
}

#[test]
fn the_tag_leads_to_a_daemon_and_not_to_a_sibling_trees() {
    let (mut machine, mut tracker) = start(Kernel::LooseTag);
    let (_, sibling) = machine.spawn_tree(OWNER);
    daemon(&mut machine, sibling);
    let ours = daemon(&mut machine, ROOT);
    machine.exit(ROOT);
    assert_eq!(look(&mut tracker, &mut machine), [ours]);
    machine.exit(ours);
    look(&mut tracker, &mut machine);
    assert!(tracker.is_surely_empty());
}

#[test]
fn a_nested_trees_daemon_is_a_member() {
    let (mut machine, mut tracker) = start(Kernel::FirmTag);
    let (keeper, inner) = machine.spawn_tree(ROOT);
    let ours = daemon(&mut machine, inner);
    machine.exit(inner);
    machine.exit(ROOT);
    assert_eq!(look(&mut tracker, &mut machine), [keeper, ours]);
}

#[test]
fn the_session_or_group_of_an_unreaped_root_leads_to_an_untagged_orphan() {
    for own_session in [true, false] {
        let (mut machine, mut tracker) = start(Kernel::LooseTag);
        if own_session {
            machine.setsid(ROOT);
        }
        machine.at(ROOT).seen.info.group = ROOT;
        let child = machine.fork(ROOT);
        machine.scrub(child);
        if own_session {
            machine.at(child).seen.info.group = child;
        }
        machine.exit(ROOT);
        assert_eq!(look(&mut tracker, &mut machine), [child]);
    }
}

#[test]
fn its_creator_leads_to_an_untagged_orphan() {
    for creator in [[Some(4), None], [None, Some(1 << 63)]] {
        let (mut machine, mut tracker) = start(Kernel::Creators);
        machine.at(ROOT).seen.alias = Some(1 << 63);
        let child = machine.fork(ROOT);
        machine.scrub(child);
        machine.at(child).seen = Sighting {
            creator,
            alias: None,
            ..machine.at(child).seen
        };
        machine.exit(ROOT);
        assert_eq!(look(&mut tracker, &mut machine), [child]);
    }
}

/// `(sleep 100 &)`, with no tag to be read. Its subshell lives only until two processes are read.
#[test]
fn newcomers_are_read_before_the_rest_of_a_crowded_machine() {
    for pids_have_wrapped in [false, true] {
        let (mut machine, mut tracker) = start(Kernel::Creators);
        machine.scrub(ROOT);
        machine.last_pid = 10;
        (0..20).for_each(|_| _ = machine.fork(INIT));
        look(&mut tracker, &mut machine);
        if pids_have_wrapped {
            machine.last_pid = ROOT;
        }
        let subshell = machine.fork(ROOT);
        let sleep = machine.fork(subshell);
        machine.leaving = Some((subshell, 2));
        look(&mut tracker, &mut machine);
        assert_eq!(look(&mut tracker, &mut machine), [ROOT, sleep]);
        assert!(machine.at(sleep).seen.orphan);
    }
}

#[test]
fn the_time_of_a_child_that_is_reaped_during_a_look_counts_once() {
    for reads in 0..12 {
        let (mut machine, mut tracker) = start(Kernel::FirmTag);
        let (child, second) = (machine.fork(ROOT), core::time::Duration::from_secs(1));
        machine.at(ROOT).seen.usage.user = second;
        machine.at(child).seen.usage.user = second;
        machine.leaving = Some((child, reads));
        look(&mut tracker, &mut machine);
        assert!(tracker.usage(&mut machine).user <= 2 * second, "{reads}");
        look(&mut tracker, &mut machine);
        assert_eq!(tracker.usage(&mut machine).user, 2 * second, "{reads}");
    }
}

#[test]
fn a_daemon_with_no_trace_is_left_alone_and_in_doubt() {
    let (mut machine, mut tracker) = start(Kernel::LooseTag);
    machine.scrub(ROOT);
    let lost = daemon(&mut machine, ROOT);
    machine.exit(ROOT);
    assert_eq!(look(&mut tracker, &mut machine), []);
    assert!(!tracker.is_surely_empty());
    machine.exit(lost);
    look(&mut tracker, &mut machine);
    assert!(tracker.is_surely_empty());
}

#[test]
fn an_orphan_in_another_old_session_raises_no_doubt() {
    let (mut machine, mut tracker) = start(Kernel::LooseTag);
    machine.fork(INIT);
    machine.exit(ROOT);
    assert_eq!(look(&mut tracker, &mut machine), []);
    assert!(tracker.is_surely_empty());
}

#[test]
fn a_group_that_a_stranger_joined_proves_nothing() {
    let (mut machine, mut tracker) = start(Kernel::LooseTag);
    machine.at(ROOT).seen.info.group = ROOT;
    let guest = machine.fork(OWNER);
    machine.at(guest).seen.info.group = ROOT;
    let middle = machine.fork(guest);
    machine.fork(middle);
    machine.exit(middle);
    assert_eq!(look(&mut tracker, &mut machine), [ROOT]);
}

#[test]
fn a_tag_that_a_server_passed_on_proves_nothing() {
    let (mut machine, mut tracker) = start(Kernel::LooseTag);
    let server = machine.fork(OWNER);
    let worker = machine.fork(server);
    machine.at(worker).tag = machine.at(ROOT).tag;
    assert_eq!(look(&mut tracker, &mut machine), [ROOT]);
}

#[test]
fn a_stranger_with_a_past_members_pid_and_session_is_not_taken() {
    let (mut machine, mut tracker) = start(Kernel::LooseTag);
    let member = machine.fork(ROOT);
    machine.setsid(member);
    assert_eq!(look(&mut tracker, &mut machine), [ROOT, member]);
    machine.exit(member);
    machine.pause();
    machine.last_pid = member - 1;
    assert_eq!(machine.fork(OWNER), member);
    machine.setsid(member);
    daemon(&mut machine, member);
    let child = machine.fork(member);
    machine.fork(child);
    machine.exit(child);
    assert_eq!(look(&mut tracker, &mut machine), [ROOT]);
}

#[test]
fn a_table_that_cannot_be_listed_keeps_its_members_and_proves_nothing() {
    let (mut machine, mut tracker) = start(Kernel::FirmTag);
    let child = machine.fork(ROOT);
    look(&mut tracker, &mut machine);
    machine.listable = false;
    machine.exit(ROOT);
    assert_eq!(look(&mut tracker, &mut machine), [child]);
    machine.exit(child);
    assert_eq!(look(&mut tracker, &mut machine), []);
    assert!(!tracker.is_surely_empty());
}

#[test]
fn an_inner_trees_orphan_is_left_to_its_own_keeper_to_ask() {
    let (mut machine, origin) = Machine::new(Kernel::FirmTag, 0);
    let (keeper, inner) = machine.spawn_tree(ROOT);
    machine.at(keeper).seen.info.name = Name::new(Name::KEEPER.to_bytes());
    let (theirs, ours) = (daemon(&mut machine, inner), daemon(&mut machine, ROOT));
    let members = Tracked::new(machine, origin).list(Reach::Full);
    let nested: Vec<_> = members.iter().map(|it| (it.info.pid, it.nested)).collect();
    let expected = [
        (ROOT, false),
        (keeper, false),
        (inner, true),
        (theirs, true),
        (ours, false),
    ];
    assert_eq!(nested, expected);
}

#[test]
fn a_tag_that_is_hidden_for_a_moment_does_not_lose_its_process() {
    let (mut machine, origin) = Machine::new(Kernel::LooseTag, 0);
    let executing = daemon(&mut machine, ROOT);
    let tag = core::mem::replace(&mut machine.at(executing).tag, Tag::Unknown);
    machine.exit(ROOT);
    let mut tree = Tracked::new(machine, origin);
    assert!(!tree.reap().empty && tree.look_again_in().is_some());
    tree.host().at(executing).tag = tag;
    assert!(!tree.reap().empty);
    assert_eq!(tree.list(Reach::Full)[0].info.pid, executing);
}

/// Random histories, with reused pids and with events in the middle of each look, then a kill.
/// The model panics if a stranger is signalled.
#[test]
fn no_stranger_is_ever_signalled_and_no_loss_is_silent() {
    for kernel in [Kernel::FirmTag, Kernel::LooseTag, Kernel::Creators] {
        let (mut clean, mut lost) = (0, 0);
        for seed in 0..400 {
            let (machine, origin) = Machine::new(kernel, seed);
            let mut tree = Tracked::new(machine, origin);
            for _ in 0..seed % 11 {
                tree.host().pass_time();
                tree.list(Reach::Full);
            }
            tree.host().pass_time();
            while !tree.reap().empty {
                tree.freeze();
                for member in tree.list(Reach::Quick) {
                    tree.signal(&member, Signal::Kill);
                }
            }
            let left = tree
                .host()
                .all
                .values()
                .any(|it| it.ours && !it.seen.info.zombie);
            assert!(!left || tree.may_have_lost(), "{kernel:?}, seed {seed}");
            clean += u32::from(!tree.may_have_lost());
            lost += u32::from(left);
        }
        // The histories must reach both outcomes.
        assert!(
            clean > 0 && lost > 0,
            "{kernel:?}: {clean} clean, {lost} lost"
        );
    }
}

#[test]
fn a_tag_survives_the_environment() {
    for id in [0, 1, 0xfedc_ba98_7654_3210] {
        let environment = [b"A=1\0", &tag::entry(id)[..], b"B=2\0"].concat();
        assert_eq!(tag::in_environment(&environment), Tag::Keeper(id));
    }
    let others: [&[u8]; 3] = [
        b"",
        b"PROCTREE_NATIVE_TREE=1\0",
        b"X_PROCTREE_NATIVE_TREE=0000000000000001\0",
    ];
    for environment in others {
        assert_eq!(tag::in_environment(environment), Tag::Unknown);
    }
}

#[test]
fn a_later_keeper_has_a_lower_limit() {
    assert!(tag::limit(8) < tag::limit(7));
    assert_eq!(tag::in_limit(tag::limit(7)), Tag::Keeper(7));
    assert_eq!(tag::in_limit(u64::MAX), Tag::Foreign);
}

#[test]
fn only_an_offset_beyond_any_file_is_a_tag() {
    assert_eq!(tag::in_offset(tag::offset(7)), Tag::Keeper(7));
    assert!(i64::try_from(tag::offset(1 << 61)).is_ok());
    for ordinary in [0, 7, 1 << 50, -1i64 as u64] {
        assert_eq!(tag::in_offset(ordinary), Tag::Unknown);
    }
}

#[test]
fn an_argument_that_looks_like_a_tag_is_not_one() {
    let (decoy, real) = (tag::entry(5), tag::entry(6));
    let hidden = [&2i32.to_ne_bytes()[..], b"/bin/echo\0\0\0echo\0", &decoy].concat();
    assert_eq!(tag::in_process_arguments(&hidden), Tag::Unknown);
    let shown = [&hidden[..], &real].concat();
    assert_eq!(tag::in_process_arguments(&shown), Tag::Keeper(6));
    for cut in 0..shown.len() - 1 {
        assert_eq!(tag::in_process_arguments(&shown[..cut]), Tag::Unknown);
    }
}
