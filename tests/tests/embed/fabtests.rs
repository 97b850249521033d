//! libfabric's own tests, on loopback. Their script is not used, since it kills processes by name.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use ringway_tests::{Watched, repository};

use crate::{FABRICS, through_provider};

const LIMIT: Duration = Duration::from_secs(300);

const UNIT: &str = "fi_getinfo_test -s 127.0.0.1 127.0.0.1
    fi_dom_test -n 2
    fi_eq_test
    fi_cq_test
    fi_mr_test
    fi_cntr_test";

/// With no size, a program clears hundreds of megabytes as it starts.
const FUNCTIONAL: &str = "fi_rdm
    fi_rdm -U
    fi_av_xfer -e rdm
    fi_cq_data -e rdm
    fi_rdm_rma_event
    fi_rdm_tagged_peek
    fi_multi_mr -e rdm -V
    fi_multi_ep -e rdm -v
    fi_recv_cancel -e rdm -V
    fi_unexpected_msg -e rdm -I 10 -S 4096
    fi_msg_inject -e rdm -A inject -v -S 4096
    fi_msg_inject -e rdm -N -A inj_complete -v -S 4096
    fi_bw -e rdm -v -T 1 -U -S 65536
    fi_rdm_multi_client -C 3 -I 5 -S 4096
    fi_rdm_atomic -I 2 -o all -S 64
    fi_unmap_mem -I 5 -S 1048576
    fi_multi_recv -e rdm -I 5";

const BENCHMARKS: &str = "fi_rdm_pingpong -v
    fi_rdm_pingpong -v -U -c fd
    fi_rdm_tagged_pingpong -v -c sread
    fi_rdm_tagged_bw -v
    fi_rdm_tagged_bw -v -U
    fi_rdm_cntr_pingpong
    fi_rma_bw -e rdm -o write
    fi_rma_bw -e rdm -o read -U
    fi_rma_bw -e rdm -o writedata";

/// Starts the server, and the clients once it listens. `$0` has the clients' own arguments.
const TOGETHER: &str = r#""$@" & all=$!
    until PATH=$PATH:/usr/sbin ss -Htln | grep -q .; do kill -0 $all || exit; sleep 0.02; done
    for client in $(seq "$CLIENTS"); do "$@" $0 & all="$all $!"; done
    for each in $all; do wait $each || exit; done"#;

/// A program's line, with `clients` further processes that also get `more`. Returns all the output.
/// A program that finds no provider fails.
fn run(fabric: &str, line: &str, clients: usize, more: &str) -> String {
    let mut build = Command::new(repository().join("scripts/build-fabtests"));
    let home = PathBuf::from(build.run_within(LIMIT).succeeded().stdout.trim_end());
    let (mut words, mut command) = (line.split_whitespace(), through_provider("libfabric"));
    // The programs spin, so none may outlive the test.
    command.args(["unshare", "--pid", "--kill-child", "--mount-proc"]);
    if clients != 0 {
        command
            .args(["sh", "-c", TOGETHER, more])
            .env("CLIENTS", clients.to_string());
    }
    command
        .arg(home.join("bin").join(words.next().unwrap()))
        .args(words);
    command
        .env("RINGWAY_FABRICS", fabric)
        .run_within(LIMIT)
        .succeeded()
        .stdout
}

fn run_pairs(lines: &str, options: &str) {
    for line in lines.lines() {
        for fabric in FABRICS {
            run(
                fabric,
                &format!("{line} {options} -p ringway -s 127.0.0.1"),
                1,
                "127.0.0.1",
            );
        }
    }
}

#[test]
#[ignore = "builds fabtests"]
fn unit_tests_pass() {
    for line in UNIT.lines() {
        let output = run("shm", &format!("{line} -p ringway"), 0, "");
        assert!(!output.contains("FAIL"), "{output}");
    }
}

#[test]
#[ignore = "builds fabtests"]
fn functional_tests_pass() {
    run_pairs(FUNCTIONAL, "");
}

#[test]
#[ignore = "builds fabtests"]
fn benchmarks_pass_their_data_checks() {
    for size in [8, 20_000, 1 << 20] {
        run_pairs(BENCHMARKS, &format!("-I 5 -w 2 -W 4 -S {size}"));
    }
}

#[test]
#[ignore = "builds fabtests"]
fn multinode_tests_pass() {
    for (fabric, kind) in FABRICS.into_iter().zip(["msg", "rma"]) {
        let line = format!("fi_multinode -C {kind} -n 3 -I 2 -p ringway -s 127.0.0.1");
        let output = run(fabric, &line, 2, "");
        assert!(
            output.contains("passed") && !output.contains("failed"),
            "{output}"
        );
    }
}

/// The series has no vectored send. The program rounds the length of each part, and so may check
/// bytes that it has not sent; libfabric's `sockets` fails that too.
#[test]
#[ignore = "builds fabtests"]
fn ubertest_passes() {
    let series = repository().join("tests/c/embed/ubertest.conf");
    let output = run(
        "shm",
        "fi_ubertest -x",
        1,
        &format!("-u {} 127.0.0.1", series.display()),
    );
    for count in ["ENODATA: 0\n", "ENOSYS : 0\n", "ERROR  : 0\n"] {
        assert!(output.contains(count), "{output}");
    }
}
