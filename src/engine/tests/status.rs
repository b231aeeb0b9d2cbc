//! What follows from a tree's notices.

use proctree_core::{Ending, Stage};
use proctree_platform::WALKED;

use super::TreeGoal::{Empty, Exited, Quiet, Settled, Started, Stopped};
use super::*;

const ALL: [TreeGoal; 6] = [Started, Exited, Settled, Quiet, Stopped, Empty];

fn running() -> Status {
    Status::new(Some(7), WALKED)
}

fn ended(empty: bool) -> Notice {
    Notice::Ended(Ending {
        empty,
        ..Ending::default()
    })
}

/// The goals that it has reached after these notices.
fn after(tree: &mut Status, notices: &[Notice]) -> Vec<TreeGoal> {
    notices.iter().for_each(|&notice| tree.absorb(notice));
    ALL.into_iter().filter(|&it| tree.has_reached(it)).collect()
}

#[test]
fn kept_leftovers_get_a_moment_to_pass_output_on() {
    let (mut tree, now) = (running(), Instant::now());
    assert_eq!(tree.tick(now), (false, None));
    after(&mut tree, &[Notice::Exited(0), Notice::Kept]);
    assert_eq!(tree.tick(now), (false, Some(TRAILING_OUTPUT)));
    assert_eq!(after(&mut tree, &[]), [Started, Exited, Settled]);
    assert_eq!(tree.tick(now + 2 * TRAILING_OUTPUT), (true, None));
    assert_eq!(after(&mut tree, &[]), [Started, Exited, Settled, Quiet]);
}

#[test]
fn a_killed_root_has_not_exited_until_the_stop_is_answered_and_has_ended() {
    let mut tree = running();
    tree.killed = true;
    tree.next_order(false);
    assert_eq!(
        after(&mut tree, &[Notice::Exited(9), ended(false)]),
        [Started]
    );
    assert_eq!(after(&mut tree, &[Notice::Done(0)]), ALL[..5]);
    assert_eq!(after(&mut tree, &[ended(true)]), ALL);
}

#[test]
fn a_failed_start_reaches_no_goal_until_the_tree_is_empty() {
    let (mut tree, stage) = (Status::new(None, WALKED), Stage::Exec);
    let failed = Notice::Failed(Failure { stage, code: 2 });
    assert_eq!(
        after(&mut tree, &[failed, Notice::Started(7), ended(false)]),
        []
    );
    assert_eq!((tree.ended_by(), tree.living_root()), ("error", None));
    assert_eq!(after(&mut tree, &[ended(true)]), ALL);
}

#[test]
fn the_first_stop_names_the_ending_and_a_motive_explains_only_an_order() {
    for (cause, word, limit) in [
        (Cause::Order, "idle", None),
        (Cause::Leftovers, "exit", None),
        (Cause::Memory, "memory", Some("memory")),
    ] {
        let mut tree = running();
        tree.motive = Some(Cause::Idle);
        after(&mut tree, &[cause, Cause::Timeout].map(Notice::Stopping));
        tree.absorb(ended(true));
        assert_eq!((tree.ended_by(), tree.report.unwrap().limit), (word, limit));
    }
}

#[test]
fn each_order_gets_its_own_answer_or_an_empty_one_if_the_tree_ends_first() {
    let mut tree = running();
    let [_, second, third] = [false, true, true].map(|it| tree.next_order(it));
    after(&mut tree, &[Notice::Listed(7), Notice::Done(0)]);
    after(&mut tree, &[Notice::Listed(8), Notice::Done(13)]);
    assert!(tree.is_answered(second) && !tree.is_answered(third));
    let Answer { code, pids } = tree.take_answer(second);
    assert_eq!((code, pids), (13, vec![8]));
    after(&mut tree, &[Notice::Listed(9), ended(true)]);
    assert!(tree.is_answered(third) && tree.take_answer(third).pids.is_empty());
}
