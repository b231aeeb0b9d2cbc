//! A batch's queue. Each command, job and result is its own number.

use super::*;

fn ended(result: u64, is_failure: bool, size: usize) -> Ended<u64> {
    Ended {
        result,
        is_failure,
        size,
    }
}

#[test]
fn any_schedule_keeps_the_slots_and_the_order_and_returns_each_result_once() {
    for mut seed in 0..400_u64 {
        let (jobs, ordered, keep_going) = (1 + seed as usize % 3, seed & 1 > 0, seed & 2 > 0);
        let mut below = |count: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) as usize % count.max(1)
        };
        let mut queue = Queue::new(jobs, ordered, keep_going);
        let [mut waiting, mut starting, mut running, mut delivering] = [const { Vec::new() }; 4];
        let (mut count, mut closed, mut finished, mut taken) = (0, false, vec![], vec![]);
        for _ in 0..3000 {
            let (step, fails) = (below(8), below(20) == 0);
            let mut pick =
                |from: &mut Vec<u64>| (!from.is_empty()).then(|| from.remove(below(from.len())));
            match step {
                0 if count == 30 => queue.end_input(),
                0 if queue.has_reached(BatchGoal::Room) => {
                    queue.push(count);
                    waiting.extend((!closed).then_some(count));
                    count += 1;
                }
                1 => {
                    let is_free = !closed && starting.len() + running.len() < jobs;
                    let next = waiting.iter().copied().min().filter(|_| is_free);
                    assert_eq!(queue.start(), next.zip(next));
                    waiting.retain(|&it| Some(it) != next);
                    starting.extend(next);
                }
                2 => {
                    waiting.extend(pick(&mut starting).inspect(|&it| queue.put_back(it, Some(it))))
                }
                3 if fails => finished.extend(pick(&mut starting).inspect(|&it| {
                    queue.not_started(it, ended(it, true, 0));
                    closed |= !keep_going;
                })),
                3 => running.extend(pick(&mut starting).inspect(|&it| queue.started(it, it))),
                4 => delivering.extend(pick(&mut running).inspect(|&it| {
                    queue.ended(it, ended(it, fails, 9));
                    closed |= fails && !keep_going;
                })),
                5 => finished.extend(pick(&mut delivering).inspect(|&it| queue.delivered(it))),
                6 => taken.extend(queue.take()),
                _ => queue.over |= queue.is_idle_for_good(),
            }
            assert_eq!(queue.closed, closed);
            assert!(closed || count as usize - finished.len() <= jobs * LOOK_AHEAD);
        }
        assert!(queue.has_reached(BatchGoal::Done) && (closed || finished.len() == 30));
        finished.sort_by_key(|&it| ordered.then_some(it));
        assert_eq!(taken, Vec::from_iter(finished.iter().map(|&it| (it, it))));
        assert_eq!(queue.held, 0);
    }
}

#[test]
fn results_that_are_not_taken_hold_up_the_input() {
    for (size, most) in [(0, MOST_UNRETURNED), (MOST_HELD / 4, 4)] {
        let mut queue = Queue::<u64, u64, u64>::new(1, true, true);
        for _ in 0..most {
            assert!(queue.has_reached(BatchGoal::Room));
            let number = queue.start_here().unwrap();
            queue.not_started(number, ended(number, true, size));
        }
        assert!(!queue.has_reached(BatchGoal::Room));
        assert!(queue.take().is_some() && queue.has_reached(BatchGoal::Room));
    }
}

#[test]
fn a_command_that_the_caller_starts_waits_its_turn_and_keeps_its_number() {
    let mut queue = Queue::<u64, u64, u64>::new(2, true, true);
    queue.push(0);
    assert!(queue.start_here().is_none() && !queue.has_reached(BatchGoal::Room));
    assert!(queue.start().is_some() && queue.has_reached(BatchGoal::Room));
    assert_eq!(queue.start_here(), Some(1));
    queue.put_back(1, None);
    queue.is_starved = true;
    assert!(!queue.has_reached(BatchGoal::Room));
    queue.started(0, 0);
    queue.ended(0, ended(0, false, 0));
    assert_eq!(queue.start_here(), Some(1));
}
