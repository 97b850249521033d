//! The path of messages, puts and atomics.

use ringway_tests::{Ended, Mpi, assert_says};

use crate::cluster::Cluster;

const NO_SPIN: (&str, &str) = ("RINGWAY_PROGRESS_SPIN", "0");

/// Runs a program under `tests/c` on a rank of each of two hosts.
fn run(profile: &str, line: &str, settings: &[(&str, &str)]) -> (Cluster, Ended) {
    let (cluster, mut words) = (Cluster::new(2, profile), line.split(' '));
    let program = Mpi::ringway().compile(format!("{}.c", words.next().unwrap()), &[]);
    let mut job = cluster.mpiexec(&[1, 1]);
    let job = job.arg(program).args(words).envs(settings.iter().copied());
    let ended = cluster.run(job).passed(2);
    let total = cluster.total();
    assert_eq!((total.qps, total.pinned), (0, 0), "{total:?}");
    (cluster, ended)
}

#[test]
fn a_hot_peers_short_messages_are_rdma_writes_with_no_receive_and_few_completions() {
    let total = run("mlx5", "adapter/data_path ring", &[]).0.total();
    assert_eq!(total.extended_requests, total.work_requests);
    assert_eq!(total.extended_completions, total.completions);
}

#[test]
fn cells_and_sends_keep_their_order_however_their_bytes_are_placed() {
    for profile in ["mlx5,delay=20", "hns", "e810", "basic,mlx5_queues=0"] {
        let profile = format!("{profile},reorder=1");
        let (cluster, _) = run(&profile, "adapter/data_path order", &[]);
        assert!(cluster.total().reordered > 0, "{profile}");
    }
}

#[test]
fn a_sleeper_is_woken_by_a_message_in_its_ring() {
    for profile in ["mlx5", "mlx5,delay=100,reorder=1"] {
        run(profile, "adapter/data_path wake", &[NO_SPIN]);
    }
}

#[test]
fn a_sleeper_with_a_ring_stays_asleep_while_nothing_comes() {
    run("mlx5", "adapter/data_path rest", &[]);
}

#[test]
fn the_adapter_is_polled_in_every_call_however_long_it_has_been_idle() {
    run("mlx5", "adapter/data_path idle", &[]);
}

#[test]
fn a_rank_with_an_adapter_polls_for_longer_unless_the_setting_says_otherwise() {
    for (spin, shown) in [("auto", "poll for 20ms"), ("1ms", "poll for 1ms")] {
        let settings = [("RINGWAY_PROGRESS_SPIN", spin), ("RINGWAY_LOG", "debug")];
        let log = run("mlx5", "adapter/data_path idle", &settings).1.stderr;
        let last = log.lines().rfind(|it| it.contains("waiters poll"));
        assert_says(last.unwrap_or(&log), &[shown]);
    }
}

#[test]
fn the_first_sends_of_a_burst_leave_at_once_and_the_rest_share_doorbells() {
    run("mlx5", "adapter/data_path burst", &[]);
}

#[test]
fn short_puts_behind_another_are_unsignalled() {
    for profile in ["mlx5", "basic,delay=20,reorder=1"] {
        run(profile, "adapter/puts", &[]);
    }
}

#[test]
fn puts_gets_and_atomics_need_no_call_at_the_windows_owner() {
    for profile in ["mlx5,delay=20,reorder=1", "hns", "two-rails,speed=128"] {
        let cluster = Cluster::new(2, profile);
        let program = env!("CARGO_BIN_EXE_adapter_windows");
        cluster.run(cluster.mpiexec(&[1, 1]).arg(program)).passed(2);
        assert_eq!(cluster.total().atomics, 3);
        cluster
            .run(cluster.mpiexec(&[1, 1]).args([program, "registered"]))
            .passed(2);
    }
}

#[test]
fn a_long_message_is_striped_over_two_rails_and_over_two_queue_pairs_of_a_fast_port() {
    for (profile, rails, says) in [
        ("mlx5", "2", "1 reads: 1024 and 0 KiB"),
        ("two-rails", "1", "1 reads: 1024 and 0 KiB"),
        ("two-rails", "2", "2 reads: 512 and 512 KiB"),
        ("separate-rails,basic", "2", "2 reads: 512 and 512 KiB"),
        ("e810,rails=2", "2", "2 reads: 512 and 512 KiB"),
        ("mlx5,speed=128", "2", "2 reads: 1024 and 0 KiB"),
        ("two-rails,speed=128", "2", "4 reads: 512 and 512 KiB"),
    ] {
        let rails = [("RINGWAY_VERBS_RAILS", rails)];
        let (_, ended) = run(profile, "adapter/data_path stripes", &rails);
        assert_says(&ended.stdout, &[says]);
    }
}

#[test]
fn a_second_rail_that_does_not_reach_the_peer_is_left_out() {
    let cluster = Cluster::new(2, "two-rails,hurry=1000");
    cluster.inject("cut b:1");
    let program = Mpi::ringway().compile("adapter/data_path.c", &[]);
    let mut job = cluster.mpiexec(&[1, 1]);
    let job = job.arg(program).arg("stripes");
    let ended = cluster.run(job).passed(2);
    assert_says(&ended.stdout, &["1 reads: 1024 and 0 KiB"]);
}

#[test]
fn random_traffic_arrives_with_no_shared_receive_queue_a_small_inline_size_or_four_lanes() {
    let few = ("RINGWAY_VERBS_BUFFERS", "256KiB");
    for profile in ["e810", "hns", "two-rails,speed=128,delay=50,reorder=1"] {
        run(profile, "mpi/traffic 5 10", &[]);
        run(profile, "mpi/traffic 6 6", &[few, NO_SPIN]);
    }
}

#[test]
fn unread_cells_outlast_their_connection() {
    for profile in ["two-rails,delay=20,reorder=1", "e810"] {
        let cluster = Cluster::new(2, profile);
        let program = Mpi::ringway().compile("adapter/data_path.c", &[]);
        let mut job = cluster.mpiexec(&[1, 5]);
        job.arg(program).arg("reclaimed");
        cluster
            .run(job.env("RINGWAY_NETWORK_CONNECTIONS", "2"))
            .passed(6);
        let total = cluster.total();
        assert!(cluster.rank(0).qps_created > 5, "{total:?}");
        assert_eq!((total.qps, total.pinned), (0, 0), "{total:?}");
    }
}

#[test]
#[ignore = "repeats other tests with more seeds"]
fn random_traffic_arrives_for_many_seeds_on_every_path() {
    let profiles = [
        "two-rails,speed=128",
        "e810,rails=2",
        "hns",
        "separate-rails,basic",
    ];
    let settings: [&[_]; 3] = [
        &[],
        &[("RINGWAY_VERBS_BUFFERS", "256KiB"), NO_SPIN],
        &[
            ("RINGWAY_NETWORK_CONNECTIONS", "2"),
            ("RINGWAY_VERBS_BUFFERS", "32KiB"),
        ],
    ];
    let program = Mpi::ringway().compile("mpi/traffic.c", &[]);
    for seed in 0..48 {
        let delay = seed / 12 % 2 * 30;
        let profile = format!(
            "{},reorder=1,hurry=100,delay={delay},seed={seed}",
            profiles[seed % 4]
        );
        let cluster = Cluster::new(2, &profile);
        let mut job = cluster.mpiexec(&[3, 3]);
        job.arg(&program).args([&seed.to_string(), "12"]);
        cluster
            .run(job.envs(settings[seed % 3].iter().copied()))
            .passed(6);
    }
}

#[test]
fn a_connection_uses_the_address_that_its_port_has_by_then() {
    for profile in ["mlx5", "mlx5-roce"] {
        run(profile, "adapter/data_path moved", &[]);
    }
}

#[test]
fn an_adapter_that_fails_amid_short_messages_fails_the_job_with_its_name() {
    let cluster = Cluster::new(2, "mlx5");
    let program = Mpi::ringway().compile("adapter/data_path.c", &[]);
    let ended = cluster.run(cluster.mpiexec(&[1, 1]).arg(program).arg("fatal"));
    assert_says(&ended.stderr, &["mlx5_0 port 1 re"]);
    assert!(!ended.stderr.contains("panicked"), "{}", ended.stderr);
}

/// The bounds are for x86-64 and the release profile.
#[cfg(target_arch = "x86_64")]
mod instructions {
    use std::collections::BTreeMap;
    use std::fs;

    use super::*;

    /// About 5% above the counts that docs/verbs.md gives.
    const BOUNDS: [(&str, u64); 4] = [
        ("MPI_Send", 347),
        ("MPI_Recv", 734),
        ("MPI_Send by a ring", 230),
        ("MPI_Recv by a ring", 288),
    ];

    /// By the name of each of callgrind's dumps: the instructions in Ringway's own library.
    fn samples(dumps: &str) -> BTreeMap<&str, Vec<u64>> {
        let mut samples = BTreeMap::<_, Vec<_>>::new();
        for dump in dumps.split("desc: Trigger: Client Request: ").skip(1) {
            let (mut lines, mut is_own, mut count) = (dump.lines(), false, 0);
            let name = lines.next().unwrap();
            while let Some(line) = lines.next().filter(|it| !it.starts_with("totals:")) {
                if let Some(object) = line.strip_prefix("ob=") {
                    is_own = object.starts_with(Mpi::ringway().prefix().to_str().unwrap());
                } else if line.starts_with("calls=") {
                    // The next line has the cost of the callee.
                    lines.next();
                } else if is_own && line.starts_with(|it: char| it.is_ascii_digit()) {
                    count += line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
                }
            }
            samples.entry(name).or_default().push(count);
        }
        samples
    }

    #[test]
    fn a_send_and_a_receive_stay_within_their_instruction_bounds() {
        let cluster = Cluster::new(2, "mlx5");
        fs::write(cluster.folder().join("steps"), [0; 8]).unwrap();
        let rank = r#"[ "$PMI_RANK" = 0 ] && set -- valgrind -q --tool=callgrind \
            --collect-atstart=no --combine-dumps=yes --compress-strings=no --compress-pos=no \
            --callgrind-out-file=dumps "$@"; exec "$@" steps"#;
        let program = Mpi::ringway().compile("adapter/instructions.c", &[]);
        let mut job = cluster.mpiexec(&[1, 1]);
        let job = job.args(["sh", "-c", rank, "-"]).arg(program);
        cluster.run(job).passed(2);

        let dumps = fs::read_to_string(cluster.folder().join("dumps")).unwrap();
        let mut samples = samples(&dumps);
        let (mut report, mut is_within_bounds) = (String::new(), true);
        for (name, bound) in BOUNDS {
            let counts = samples.get_mut(name).unwrap();
            counts.sort_unstable();
            let count = counts[counts.len() / 2];
            report += &format!("\n{name} takes {count} instructions, and its bound is {bound}");
            is_within_bounds &= (bound / 2..=bound).contains(&count);
        }
        assert!(is_within_bounds, "a fast path has changed:{report}");
        println!("{report}");
    }
}
