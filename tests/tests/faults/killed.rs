//! A rank that is killed at a random moment. The programs check every byte that they are given.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use ringway_tests::{Mpi, Watched};
use rustix::time::{ClockId, clock_gettime};

use crate::{ENDURE, FABRICS, Fabric, assert_says, bare, endure, number_after, program};

const KINDS: [&str; 7] = [
    "tiny",
    "writes",
    "rendezvous",
    "flood",
    "collectives",
    "locks",
    "accumulates",
];
const RANKS: usize = 3;
/// Most of a trial is spent asleep.
const AT_ONCE: usize = 6;
const SECOND: i64 = 1_000_000;

/// Runs numbered trials on each fabric. They give the microseconds from a kill to its being known.
/// A busy machine may delay any one of them, so the bound is on the median.
fn trials(count: usize, trial: impl Fn(&Fabric, usize) -> Vec<i64> + Sync) {
    for name in FABRICS {
        let next = AtomicUsize::new(0);
        let work = || {
            // Relaxed: it only deals out numbers.
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let numbers = numbers.take_while(|&it| it < count);
            Vec::from_iter(numbers.flat_map(|number| trial(&Fabric::new(name), number)))
        };
        let mut delays: Vec<i64> = thread::scope(|scope| {
            let workers = [(); AT_ONCE].map(|()| scope.spawn(work));
            workers
                .into_iter()
                .flat_map(|it| it.join().unwrap())
                .collect()
        });
        delays.sort_unstable();
        let (median, worst) = (delays[delays.len() / 2], delays[delays.len() - 1]);
        println!(
            "{name}: {} delays, median {median} us, worst {worst} us",
            delays.len()
        );
        assert!(delays[0] >= 0 && median < SECOND && worst < 30 * SECOND);
    }
}

/// A trial's victim, and the arguments of `endure` but the last.
fn plan(number: usize) -> (usize, String) {
    let (kind, victim) = (KINDS[number % KINDS.len()], number % RANKS);
    (victim, format!("{kind} {victim} {number}"))
}

fn with_errors_returned(fabric: &Fabric, number: usize) -> Vec<i64> {
    let (victim, arguments) = plan(number);
    let mut rank = Mpi::ringway().tool(&*ENDURE);
    fabric.choose(rank.args(arguments.split(' ')).arg("kill"));
    let ranks = bare::start(RANKS, &mut rank, String::into_bytes);
    let survivors = ranks.iter().enumerate().filter(|it| it.0 != victim);
    let errors = survivors.map(|(_, rank)| rank.await_stdout(|it| it.ends_with('\n')));
    let delay = |error: String| {
        let error = format!("{}, {arguments}: {error}", fabric.name);
        assert_says(&error, &[&format!("lost rank {victim} of MPI_COMM_WORLD")]);
        number_after("after", &error)
    };
    errors.map(delay).collect()
}

fn under_the_launcher(fabric: &Fabric, number: usize) -> Vec<i64> {
    let (victim, arguments) = plan(number);
    let mut job = Mpi::ringway().mpiexec(RANKS);
    endure(fabric.choose(&mut job), &arguments).arg("killed-fatally");
    // It returns only once no process has the job's output open.
    let ended = job.run().exited_with(137);
    let now = clock_gettime(ClockId::Monotonic);
    assert_says(&ended.stderr, &[&format!("rank {victim} was killed")]);
    assert_eq!(fabric.files(), 0);
    vec![now.tv_sec * SECOND + now.tv_nsec / 1000 - number_after("at", &ended.stdout)]
}

fn on_the_c_api(servers: usize, peers: usize) {
    let mpi = Mpi::ringway();
    let server: &Path = &mpi.compile("faults/outlive.c", &["-lringway"]);
    trials(servers, |fabric, number| {
        let mut command = mpi.tool(server);
        command.args([peers, number * peers].map(|it| it.to_string()));
        let stdout = fabric.choose(&mut command).run().succeeded().stdout;
        assert_eq!((stdout.lines().count(), fabric.files()), (peers, 0));
        stdout.lines().map(|it| number_after("after", it)).collect()
    });
}

#[test]
fn every_survivor_gets_an_error_that_names_it() {
    trials(2 * KINDS.len(), with_errors_returned);
}

#[test]
fn no_survivor_hangs_in_making_a_communicator() {
    let mut rank = Mpi::ringway().tool(program("bereft"));
    for survivor in &bare::start(4, &mut rank, String::into_bytes)[..3] {
        survivor.await_stdout(|it| it == "passed\n");
    }
}

#[test]
fn nobody_reads_a_buffer_that_a_failed_call_had_lent() {
    let mut rank = Mpi::ringway().tool(program("lender"));
    for survivor in &bare::start(RANKS, &mut rank, String::into_bytes)[..2] {
        let error = survivor.await_stdout(|it| it.ends_with('\n'));
        assert_says(&error, &["lost rank 2 of MPI_COMM_WORLD"]);
    }
}

#[test]
fn the_launcher_names_it_and_leaves_nothing() {
    trials(KINDS.len(), under_the_launcher);
}

#[test]
fn a_server_outlives_its_peers_and_keeps_nothing_of_them() {
    on_the_c_api(3, 2);
}

#[test]
#[ignore = "takes a minute or two"]
fn all_that_holds_more_than_a_thousand_times_over() {
    trials(210, with_errors_returned);
    trials(42, under_the_launcher);
    on_the_c_api(AT_ONCE, 25);
}
