//! Contestants take short turns, so that noise falls on all alike.

use std::time::{Duration, Instant};

const TURN: Duration = Duration::from_millis(1);
/// Workers that have slept need some milliseconds to be spread over the cores again.
const THREADED_TURN: Duration = Duration::from_millis(8);
const FEWEST_ROUNDS: usize = 5;

/// Scores the batch with the given index.
pub type Contestant<'a> = Box<dyn FnMut(usize) + 'a>;

/// Workers spin for a while after a call, and would take a core from the next contestant.
fn wait_for_workers() {
    let running = || {
        let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let states = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("stat")));
        states.filter(|state| state.contains(") R ")).count()
    };
    let start = Instant::now();
    while running() > 1 {
        assert!(start.elapsed().as_secs() < 10, "some workers never sleep");
    }
}

/// Seconds a call, for each contestant and round.
pub fn race(
    contestants: &mut [(String, Contestant)],
    batches: usize,
    seconds: f64,
    is_threaded: bool,
) -> Vec<Vec<f64>> {
    let mut next = (0..batches).cycle();
    let mut time = |contestant: &mut Contestant, calls: usize| {
        let start = Instant::now();
        next.by_ref().take(calls).for_each(contestant);
        start.elapsed()
    };
    let turn = if is_threaded { THREADED_TURN } else { TURN };
    let mut calls = vec![1; contestants.len()];
    for ((_, contestant), calls) in contestants.iter_mut().zip(&mut calls) {
        time(contestant, 1);
        while time(contestant, *calls) < turn {
            *calls *= 2;
        }
        wait_for_workers();
    }
    let mut times = vec![Vec::new(); contestants.len()];
    let mut order: Vec<usize> = (0..contestants.len()).collect();
    let start = Instant::now();
    while times[0].len() < FEWEST_ROUNDS || start.elapsed().as_secs_f64() < seconds {
        for &index in &order {
            let (contestant, calls) = (&mut contestants[index].1, calls[index]);
            time(contestant, calls.div_ceil(2)); // to refill the caches
            times[index].push(time(contestant, calls).as_secs_f64() / calls as f64);
            wait_for_workers();
        }
        order.reverse(); // so that nobody always follows the same rival
    }
    times
}
