//! Teams of real devices, one in each thread of this process. `tests/tests/embed/teams.rs` has jobs.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{mem, thread};

use futures_executor::{ThreadPool, block_on};
use ringway::diagnostics::{Counter, Diagnostics};
use ringway::{Address, Device, Error, Filter, Peer, Prepared, Settings, ThreadLevel};
use ringway_teams::{Op, SharedTeam, Team};

const FABRICS: [&str; 2] = ["shm", "tcp"];
/// More calls than a team makes before it has a shared segment.
const WARM: usize = 18;

fn prepared(level: ThreadLevel, changes: &[(&str, &str)]) -> Prepared {
    let mut settings = Settings::default();
    (changes.iter()).for_each(|(key, value)| settings.set(key, value).unwrap());
    (ringway::pre_init_with(level, settings).across_hosts(false)).crowded(true)
}

/// Runs `body` on each of `devices` in a thread of its own, under a watchdog.
fn on_each<D: Send + 'static>(devices: Vec<D>, body: impl Fn(usize, D) + Send + Sync + 'static) {
    let (body, (done, results)) = (Arc::new(body), mpsc::channel());
    let count = devices.len();
    for (rank, device) in devices.into_iter().enumerate() {
        let (body, done) = (body.clone(), done.clone());
        thread::spawn(move || {
            let work = std::panic::AssertUnwindSafe(|| body(rank, device));
            done.send(std::panic::catch_unwind(work).is_ok())
        });
    }
    for _ in 0..count {
        let result = results.recv_timeout(Duration::from_secs(120));
        assert_ne!(result, Err(RecvTimeoutError::Timeout));
        assert_eq!(result, Ok(true), "a rank has panicked");
    }
}

fn peers_at(device: &Device, addresses: &[Address]) -> Vec<Peer> {
    Vec::from_iter(addresses.iter().map(|it| device.add_peer(it).unwrap()))
}

/// Gives `body` a rank, its device, and the peers of all ranks.
fn on_devices(
    (size, fabric): (usize, &str),
    body: impl Fn(usize, Device, Vec<Peer>) + Send + Sync + 'static,
) {
    let open = |_| ringway::init(prepared(ThreadLevel::Single, &[("fabrics", fabric)])).unwrap();
    let devices = Vec::from_iter((0..size).map(open));
    let addresses = Vec::from_iter(devices.iter().map(Device::address));
    on_each(devices, move |rank, device| {
        let peers = peers_at(&device, &addresses);
        body(rank, device, peers);
    });
}

/// Each rank closes its device as soon as `body` returns.
fn on_team(shape: (usize, &str), body: impl Fn(&Team, &Device) + Send + Sync + 'static) {
    on_devices(shape, move |_, device, peers| {
        body(&Team::new(&device, &peers, 0).unwrap(), &device);
    });
}

/// Keeps a device open, and answering, until `left` more have come here.
fn stay(device: &Device, left: &AtomicUsize) {
    // Relaxed: the count guards no data.
    left.fetch_sub(1, Ordering::Relaxed);
    device.wait_until(|| left.load(Ordering::Relaxed) == 0);
}

fn warm(team: &Team) {
    for _ in 0..WARM {
        team.barrier().unwrap();
        team.start_barrier().wait().0.unwrap();
    }
}

/// The block that one rank has for another.
fn block(from: usize, to: usize, len: usize) -> Vec<u32> {
    Vec::from_iter((0..len).map(|index| (index * 1009 + from * 31 + to) as u32))
}

const CALLS: usize = 7;

/// Makes the collective `which` on blocks of `len` values, and checks the result if it succeeds.
fn call(team: &Team, (which, waits): (usize, bool), len: usize, root: usize) -> Result<(), Error> {
    let (rank, size) = (team.rank(), team.size());
    let row = |block: &dyn Fn(usize) -> Vec<u32>| Vec::from_iter((0..size).flat_map(block));
    let at_root = |values: Vec<u32>| if rank == root { values } else { Vec::new() };
    let (own, received) = (block(rank, 0, len), row(&|from| block(from, 0, len)));
    let sum = Vec::from_iter((0..len).map(|it| {
        let column = received.iter().skip(it).step_by(len);
        column.fold(0_u32, |sum, &it| sum.wrapping_add(it))
    }));
    let (sent, unset) = (row(&|to| block(rank, to, len)), vec![7; size * len]);
    let (input, mut output, expected) = match which {
        0 => (vec![], own, block(root, 0, len)),
        1 => (vec![], own.clone(), if rank == root { sum } else { own }),
        2 => (vec![], own, sum),
        3 => (own, at_root(unset), at_root(received)),
        4 => (own, unset, received),
        5 => (at_root(sent), vec![7; len], block(root, rank, len)),
        _ => (sent, unset, row(&|from| block(from, rank, len))),
    };
    let second = |(result, (_, output))| (result, output);
    if waits {
        match which {
            0 => team.broadcast(&mut output, root),
            1 => team.reduce(&mut output, Op::Sum, root),
            2 => team.allreduce(&mut output, Op::Sum),
            3 => team.gather(&input, &mut output, root),
            4 => team.allgather(&input, &mut output),
            5 => team.scatter(&input, &mut output, root),
            _ => team.alltoall(&input, &mut output),
        }?;
    } else {
        let result;
        (result, output) = match which {
            0 => team.start_broadcast(output, root).wait(),
            1 => block_on(team.start_reduce(output, Op::Sum, root).into_future()),
            2 => block_on(team.start_allreduce(output, Op::Sum).into_future()),
            3 => second(team.start_gather(input, output, root).wait()),
            4 => second(team.start_allgather(input, output).wait()),
            5 => second(team.start_scatter(input, output, root).wait()),
            _ => second(team.start_alltoall(input, output).wait()),
        };
        result?;
    }
    assert!(output == expected, "call {which} on {len}, root {root}");
    Ok(())
}

fn forms() -> impl Iterator<Item = (usize, bool)> {
    (0..CALLS).flat_map(|which| [(which, true), (which, false)])
}

/// The first lengths go by messages, and come again once the team has its segments.
fn every_collective(team: &Team, longest: usize) {
    let lens = [longest, 1, 0, 2, 61, 300, 3000, 1, longest];
    for (nth, len) in lens.into_iter().enumerate() {
        for form in forms() {
            call(team, form, len, (nth + form.0) % team.size()).unwrap();
        }
    }
}

#[test]
fn every_collective_gives_the_serial_result_blocking_and_awaited() {
    for fabric in FABRICS {
        for size in [1, 2, 3, 5] {
            on_team((size, fabric), |team, _| every_collective(team, 70_000));
        }
    }
    on_team((24, "shm"), |team, _| every_collective(team, 5000));
}

#[test]
fn each_operation_acts_on_its_type() {
    on_team((3, "shm"), |team, _| {
        fn reduced<T: ringway::Element>(team: &Team, values: [T; 3], op: Op) -> Result<T, Error> {
            let mut own = [values[team.rank()]];
            team.allreduce(&mut own, op).map(|()| own[0])
        }
        assert_eq!(reduced(team, [200_u8, 100, 1], Op::Sum).unwrap(), 45);
        assert_eq!(reduced(team, [-2_i16, 3, 5], Op::Product).unwrap(), -30);
        assert_eq!(reduced(team, [-2_i8, 3, 5], Op::Min).unwrap(), -2);
        assert_eq!(reduced(team, [u64::MAX, 3, 5], Op::Max).unwrap(), u64::MAX);
        assert_eq!(reduced(team, [7_u16, 6, 12], Op::And).unwrap(), 4);
        assert_eq!(reduced(team, [1_i32, 3, 8], Op::Or).unwrap(), 11);
        assert_eq!(reduced(team, [1_i64, 3, 8], Op::Xor).unwrap(), 10);
        assert_eq!(reduced(team, [0.5_f32, -1.0, 4.0], Op::Min).unwrap(), -1.0);
        let refused = reduced(team, [0.5_f64; 3], Op::Xor);
        assert!(matches!(refused, Err(Error::OutOfRange(text)) if text.contains("integers")));
        assert_eq!(reduced(team, [0.5_f64, 1.0, 4.0], Op::Sum).unwrap(), 5.5);
    });
}

#[test]
fn a_teams_messages_and_the_programs_never_meet() {
    for fabric in FABRICS {
        on_devices((3, fabric), |rank, device, peers| {
            let wildcard = device.start_receive(Filter::any(), vec![0; 8]);
            let team = Team::new(&device, &peers, 0).unwrap();
            every_collective(&team, 70_000);
            assert!(!wildcard.is_done());
            wildcard.cancel();
            assert!(matches!(wildcard.wait().0, Err(Error::Cancelled)));
            team.barrier().unwrap();

            // The very tags that the next team forms with, and has for its first calls.
            let tags = [0, 3 << 32, 3 << 32 | 1, 3 << 32 | 1 << 28];
            for (&peer, tag) in peers.iter().flat_map(|it| tags.map(|tag| (it, tag))) {
                device.send(peer, tag.into(), &[rank as u8]).unwrap();
            }
            let next = Team::new(&device, &peers, 0).unwrap();
            every_collective(&next, 10);
            for _ in 0..tags.len() * peers.len() {
                let mut byte = [9];
                let status = device.receive(Filter::any(), &mut byte).unwrap();
                assert_eq!(team.rank_of(status.peer), Some(byte[0].into()));
            }
            assert!(device.try_probe(Filter::any()).unwrap().is_none());
            team.barrier().unwrap();
        });
    }
}

#[test]
fn overlapping_teams_keep_their_collectives_apart() {
    for fabric in FABRICS {
        on_devices((4, fabric), |rank, device, peers| {
            let lists = [[0, 1, 2], [2, 1, 3], [0, 1, 2], [3, 2, 1]];
            let mut teams = Vec::new();
            for (nth, list) in (1..).zip(lists).filter(|it| it.1.contains(&rank)) {
                teams.push((
                    nth,
                    Team::new(&device, &list.map(|it| peers[it]), 0).unwrap(),
                ));
            }
            // The ranks start the teams' calls in different orders.
            let turn = rank % teams.len();
            teams.rotate_left(turn);
            let starts = teams.iter().flat_map(|(nth, team)| {
                (0..100).map(move |it| (nth * it, team.start_allreduce(vec![nth * it; 9], Op::Sum)))
            });
            for (value, request) in Vec::from_iter(starts).into_iter().rev() {
                let (result, sums) = request.wait();
                assert_eq!((result.unwrap().len, sums), (0, vec![3 * value; 9]));
            }
        });
    }
}

#[test]
fn a_collective_whose_request_is_dropped_or_forgotten_goes_on() {
    for fabric in FABRICS {
        on_team((3, fabric), |team, _| {
            for round in 0..WARM + 3 {
                let request = team.start_allreduce(vec![1_u64; 40_000], Op::Sum);
                match (team.rank() + round) % 3 {
                    0 => drop(request),
                    1 => mem::forget(request),
                    _ => {
                        request.cancel();
                        assert!(request.wait().1 == [3; 40_000]);
                    }
                }
            }
        });
    }
}

#[test]
fn a_collective_is_counted_and_calls_back_like_any_request() {
    on_team((3, "shm"), |team, device| {
        let (counter, (sender, sums)) = (ringway::Counter::new(), mpsc::channel());
        for value in 0..2 * WARM as u64 {
            let (request, sender) = (team.start_allreduce(vec![value], Op::Sum), sender.clone());
            request.count(&counter);
            request.on_end(move |_, result, sum| sender.send(result.map(|_| sum[0])).unwrap());
        }
        device.wait_counter(&counter, 2 * WARM as u64);
        let mut all = Vec::new();
        device.wait_until(|| {
            all.extend(sums.try_iter().map(Result::unwrap));
            all.len() == 2 * WARM
        });
        all.sort_unstable();
        assert!((0..).step_by(3).take(2 * WARM).eq(all));
    });
}

#[test]
fn a_device_that_moves_away_from_a_forgotten_team_goes_on_without_it() {
    on_devices((2, "shm"), |rank, device, peers| {
        let team = Team::new(&device, &peers, 0).unwrap();
        if rank == 0 {
            drop(team.start_broadcast(vec![0_u8; 1 << 20], 1));
            mem::forget(team);
            let moved = Box::new(device);
            moved.send(peers[1], 0.into(), &[]).unwrap();
            moved.receive(Filter::any(), &mut []).unwrap();
        } else {
            device.receive(Filter::any(), &mut []).unwrap();
            team.start_broadcast(vec![1_u8; 1 << 20], 1)
                .wait()
                .0
                .unwrap();
            device.send(peers[0], 0.into(), &[]).unwrap();
        }
    });
}

/// Makes a call in which `odd` differs, and that some rank must report. No rank makes another until all
/// have returned, so none is freed by a later call.
fn disagree(team: &Team, device: &Device, call: impl FnOnce() -> Result<(), Error>) {
    let result = call();
    assert!(
        matches!(result, Ok(()) | Err(Error::Mismatch(_))),
        "{result:?}"
    );
    let peers = (0..team.size()).map(|it| team.peer(it).unwrap());
    let label = ringway::Label::from(u64::from(result.is_err()));
    (peers.clone()).for_each(|it| device.send(it, label, &[]).unwrap());
    let from = |peer| Filter {
        from: Some(peer),
        ..Filter::any()
    };
    let failures = peers.map(|it| device.receive(from(it), &mut []).unwrap().tag);
    assert_ne!(failures.sum::<u64>(), 0);
}

/// Each pair has lengths whose algorithms differ, or that have one algorithm.
fn disagree_on_lengths(fabric: &'static str, is_warm: bool, pairs: &'static [(usize, usize)]) {
    thread::scope(|scope| {
        for form in forms() {
            scope.spawn(move || {
                on_devices((5, fabric), move |_, device, peers| {
                    for (&(usual, odd), odd_rank) in pairs.iter().zip([2, 0, 2, 3, 1]) {
                        let team = &Team::new(&device, &peers, 0).unwrap();
                        is_warm.then(|| warm(team));
                        let len = if team.rank() == odd_rank { odd } else { usual };
                        disagree(team, &device, || call(team, form, len, 0));
                        call(team, form, usual, 0).unwrap();
                    }
                });
            });
        }
    });
}

#[test]
fn ranks_that_disagree_on_a_length_get_an_error_and_can_go_on() {
    const PAIRS: &[(usize, usize)] = &[(40_000, 2), (0, 3), (2, 40_000), (2, 3), (300, 2)];
    disagree_on_lengths("shm", true, PAIRS);
    disagree_on_lengths("tcp", false, PAIRS);
}

#[test]
fn ranks_that_each_wait_for_the_other_as_root_get_an_error() {
    for (fabric, waits) in [("shm", true), ("tcp", false)] {
        on_team((2, fabric), move |team, device| {
            disagree(team, device, || call(team, (0, waits), 1, 1 - team.rank()));
            team.barrier().unwrap();
        });
    }
}

#[test]
fn wrong_arguments_on_one_rank_fail_the_ranks_that_wait_for_it() {
    on_team((3, "shm"), |team, _| {
        for _ in 0..2 {
            let mut all = vec![0_u8; if team.rank() == 1 { 2 } else { 3 }];
            let started = team
                .start_allgather(vec![1], all.clone())
                .wait()
                .0
                .map(drop);
            for result in [started, team.allgather(&[1], &mut all)] {
                match (team.rank(), result.unwrap_err()) {
                    (1, Error::OutOfRange(text)) => assert!(text.contains("each of the 3 ranks")),
                    (0 | 2, Error::Mismatch(_)) => {}
                    other => panic!("{other:?}"),
                }
            }
            let beyond = team.broadcast(&mut all, 3);
            assert!(matches!(beyond, Err(Error::OutOfRange(text)) if text.contains("no rank 3")));
            warm(team);
        }
    });
}

#[test]
fn a_member_that_is_lost_fails_the_collective_on_all_the_others() {
    let cases = [("shm", false), ("shm", true), ("tcp", false)];
    let calls = [(2, 1), (2, 70_000), (4, 1), (6, 3000)];
    thread::scope(|scope| {
        for ((fabric, is_warm), waits) in cases.iter().flat_map(|&it| [(it, true), (it, false)]) {
            scope.spawn(move || {
                for (which, len) in calls {
                    // The survivors stay, so that each learns of the first loss and of no other.
                    let (ready, survivors) = (AtomicUsize::new(5), AtomicUsize::new(4));
                    on_team((5, fabric), move |team, device| {
                        is_warm.then(|| warm(team));
                        stay(device, &ready);
                        if team.rank() == 3 {
                            return;
                        }
                        for _ in 0..2 {
                            match call(team, (which, waits), len, 0) {
                                Err(Error::PeerLost { peer, .. }) => {
                                    assert_eq!(team.rank_of(peer), Some(3));
                                }
                                other => panic!("{other:?}"),
                            }
                        }
                        stay(device, &survivors);
                    });
                }
            });
        }
    });
}

#[test]
fn a_root_that_runs_ahead_of_a_lost_reader_fails() {
    for waits in [true, false] {
        on_team((2, "shm"), move |team, _| {
            warm(team);
            if team.rank() == 0 {
                let error = (0..).find_map(|_| call(team, (0, waits), 1, 0).err());
                assert!(matches!(error, Some(Error::PeerLost { .. })), "{error:?}");
            }
        });
    }
}

#[test]
fn a_member_that_has_done_its_part_and_closed_fails_nobody() {
    for is_warm in [false, true] {
        on_team((3, "shm"), move |team, device| {
            is_warm.then(|| warm(team));
            if team.rank() == 2 {
                // Rank 0 waits here until well after it has seen rank 1 go.
                device
                    .receive(Filter::exactly(team.peer(1).unwrap(), 0), &mut [])
                    .unwrap_err();
                thread::sleep(Duration::from_millis(300));
            }
            call(team, (3, true), 1, 0).unwrap();
        });
    }
}

#[test]
fn a_list_that_is_no_team_is_refused() {
    on_devices((2, "shm"), |rank, device, peers| {
        let refusal = |list: &[Peer]| Team::new(&device, list, 0).unwrap_err().to_string();
        assert!(refusal(&[]).contains("lacks this device"));
        assert!(refusal(&[peers[1 - rank]]).contains("lacks this device"));
        assert!(refusal(&[peers[0], peers[1], peers[0]]).contains("twice"));
        assert!(refusal(&[peers[rank], peers[1 - rank]]).contains("lists differ"));
        Team::new(&device, &peers, 0).unwrap().barrier().unwrap();
    });
    let lists = ["bcast:tree", "bcast:scatter"].map(|it| [("collectives.algorithms", it)]);
    let devices = lists.map(|it| ringway::init(prepared(ThreadLevel::Single, &it)).unwrap());
    let addresses = devices.each_ref().map(Device::address);
    on_each(devices.into(), move |_, device| {
        let error = Team::new(&device, &peers_at(&device, &addresses), 0).unwrap_err();
        assert!(error.to_string().contains("collectives.algorithms differs"));
    });
}

#[test]
fn forming_a_team_with_a_lost_peer_fails_on_all_the_others() {
    let survivors = AtomicUsize::new(4);
    on_devices((5, "shm"), move |rank, device, peers| {
        if rank != 3 {
            Team::new(&device, &peers, 0).unwrap_err();
            stay(&device, &survivors);
        }
    });
}

#[test]
fn a_team_forms_of_peers_that_took_the_places_of_removed_ones() {
    let open = |_| ringway::init(prepared(ThreadLevel::Single, &[])).unwrap();
    let devices = Vec::from_iter((0..3).map(open));
    let addresses = Vec::from_iter(devices.iter().map(Device::address));
    // No member sends to another before that has made its places free.
    let are_added = Barrier::new(3);
    on_each(devices, move |_, device| {
        let strangers = [0, 1].map(|it| open(it).address());
        let removed = peers_at(&device, &strangers);
        removed.iter().for_each(|&it| device.remove_peer(it));
        let peers = peers_at(&device, &addresses);
        assert!(peers.iter().any(|it| it.number() as usize != it.index()));
        are_added.wait();
        every_collective(&Team::new(&device, &peers, 0).unwrap(), 10);
    });
}

#[test]
fn a_dropped_team_leaves_no_message_and_no_request_on_its_device() {
    on_devices((3, "shm"), |rank, device, peers| {
        let team = Team::new(&device, &peers, 0).unwrap();
        warm(&team);
        disagree(&team, &device, || call(&team, (2, true), 1 + rank, 0));
        drop(team);
        let is_empty = || device.page().counts()[Counter::UnexpectedQueue] == 0;
        device.wait_until(|| is_empty() && device.raw().is_idle());
    });
}

#[test]
fn tasks_on_a_pool_await_the_collectives_of_teams_that_threads_formed_at_once() {
    for (fabric, has_thread) in [("shm", "false"), ("shm", "true"), ("tcp", "true")] {
        let changes = [("fabrics", fabric), ("progress.thread", has_thread)];
        let open = |_| ringway::init_shared(prepared(ThreadLevel::Multiple, &changes)).unwrap();
        let devices = Vec::from_iter((0..3).map(open));
        let addresses = Vec::from_iter(devices.iter().map(|it| it.with(Device::address)));
        on_each(devices, move |_, shared| {
            // A pool's tasks borrow nothing.
            let shared = &*Box::leak(Box::new(shared));
            let peers = &shared.with(|device| peers_at(device, &addresses));
            let teams = thread::scope(|scope| {
                let form = |key| scope.spawn(move || SharedTeam::new(shared, peers, key).unwrap());
                [0, 1, 2].map(form).map(|it| it.join().unwrap())
            });
            let (pool, (done, ended)) = (ThreadPool::new().unwrap(), mpsc::channel());
            for (nth, team) in (1_u64..).zip(teams) {
                let done = done.clone();
                pool.spawn_ok(async move {
                    for len in (0..2 * WARM).map(|it| 1 << (it % 18)) {
                        let sum = team.start(|it| it.start_allreduce(vec![nth; len], Op::Sum));
                        let (result, sums) = sum.await;
                        assert!(result.is_ok() && sums == vec![3 * nth; len]);
                    }
                    done.send(team).unwrap();
                });
            }
            drop(done);
            let teams = Vec::from_iter(ended);
            assert_eq!(teams.len(), 3);
            thread::scope(|scope| {
                for team in &teams {
                    let calls = (0..WARM * CALLS).map(|it| ((it % CALLS, true), it * it));
                    let make = move |(form, len)| team.with(|it| call(it, form, len, 1)).unwrap();
                    scope.spawn(move || calls.for_each(make));
                }
            });
        });
    }
}

#[test]
fn a_second_blocking_call_on_a_team_is_refused() {
    let open = |_| ringway::init_shared(prepared(ThreadLevel::Multiple, &[])).unwrap();
    let devices = Vec::from_iter((0..2).map(open));
    let addresses = Vec::from_iter(devices.iter().map(|it| it.with(Device::address)));
    let refused = Barrier::new(2);
    on_each(devices, move |rank, shared| {
        let peers = shared.with(|device| peers_at(device, &addresses));
        let team = SharedTeam::new(&shared, &peers, 0).unwrap();
        if rank == 1 {
            refused.wait();
            return team.with(|it| it.barrier()).unwrap();
        }
        let try_barrier = || {
            let result = team.with(|it| it.barrier());
            result.inspect_err(|_| _ = refused.wait()).err()
        };
        let errors =
            thread::scope(|it| [(); 2].map(|()| it.spawn(try_barrier)).map(|it| it.join()));
        let errors = Vec::from_iter(errors.into_iter().filter_map(Result::unwrap));
        assert!(errors.len() == 1 && errors[0].to_string().contains("already in"));
    });
}
