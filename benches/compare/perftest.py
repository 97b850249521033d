#!/usr/bin/env python3
"""Runs ucx_perftest, and the same work through Ringway's C API, in turns over shared memory.

Each turn is a fresh pair of bound processes. The whole run is in a network namespace that has only
loopback, since ucx_perftest listens on every interface.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cases
import jobs
import tables
from cases import Case
from programs import HERE, JobFailed, installed, linked, run
from results import OURS, Batch, Results

TESTS = ["tag_lat", "tag_bw", "ucp_am_lat", "ucp_am_bw", "ucp_put_lat", "ucp_put_bw"]
PEER = "ucx"
PORT = 13337


def iterations(case: Case) -> int:
    """Enough for some tens of milliseconds, so that the CPUs seldom move during a turn."""
    nanoseconds = 400 if case.kind.endswith("_lat") else 20 if "put" in case.kind else 60
    return max(50, int(20e6 / (nanoseconds + case.size / 20)))


def is_listening() -> bool:
    """A connection would count as the client's, so this reads the kernel's table."""
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    return any(row[1].endswith(f":{PORT:04X}") and row[3] == "0A" for row in rows)


def ucx_microseconds(perftest: Path, case: Case) -> float:
    env = os.environ | {"UCX_TLS": "self,sm"}
    count = iterations(case)
    options = f"-p {PORT} -t {case.kind} -s {case.size} -n {count} -w {count // 10 + 1}".split()
    first, second = map(str, sorted(os.sched_getaffinity(0))[:2])
    with ThreadPoolExecutor(1) as pool:
        server = pool.submit(run, [str(perftest), "-p", str(PORT), "-c", second], env)
        while not (is_listening() or server.done()):
            time.sleep(0.002)
        output = run([str(perftest), "127.0.0.1", "-c", first, "-f", "-v", *options], env)
        server.result()
    # The last column is the overall rate, which has more digits than the latency.
    return 1e6 / float(output.split()[-1].split(",")[-1])


def batch_of(case: Case, microseconds: float, crossings: tuple[float, float]) -> Batch:
    if case.kind.endswith("_lat"):
        return Batch(case, microseconds, "us", crossings)
    return Batch(case, 1 / microseconds, "M/s", crossings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--prefix", metavar="DIR", type=Path, required=True, help="Ringway's tree")
    add("--sizes", default="8", help="such as 8,3000,64KiB..1MiB (%(default)s)")
    add("--rounds", metavar="N", type=int, default=15, help="turns for each (%(default)s)")
    add("--near-ns", metavar="NS", type=float, default=100, help="where far begins (%(default)s)")
    add("tests", metavar="TEST", nargs="*", default=TESTS, help=f"of {' '.join(TESTS)}")
    args = parser.parse_intermixed_args()
    if args.rounds < 1 or not set(args.tests) <= set(TESTS):
        parser.error(f"--rounds must be above 0, and each test one of {' '.join(TESTS)}")
    sizes = cases.parse_sizes(args.sizes, smallest=1)
    perftest = installed("install-peers") / "ompi/bin/ucx_perftest"
    if "IS_ISOLATED" not in os.environ:
        command = [*jobs.LOOPBACK_ONLY, sys.executable, *sys.argv]
        os.execvpe(command[0], command, os.environ | {"IS_ISOLATED": "1"})
    version = run([str(perftest.with_name("ucx_info")), "-v"]).split("\n")[0].split()[-1]
    results = Results(args.near_ns, [PEER, OURS], [f"UCX is {version}. {jobs.machine()}"])
    with tempfile.TemporaryDirectory() as work:
        ours, source = f"{work}/perftest", str(HERE / "interfaces/perftest.c")
        run(["cc", "-O2", source, "-o", ours, *linked(args.prefix.resolve(), "ringway")])
        turns: dict[str, Callable[[Case], float]] = {
            PEER: lambda it: ucx_microseconds(perftest, it),
            OURS: lambda it: float(run([ours, it.kind, str(it.size), str(iterations(it))])),
        }
        after = float(run([ours, "distance"]))
        for case in [Case(test, size=size) for test in args.tests for size in sizes] * args.rounds:
            for name, turn in turns.items():
                before, microseconds, after = after, turn(case), float(run([ours, "distance"]))
                results.add(name, batch_of(case, microseconds, (before, after)))
    print(tables.report(results, sweep=False, markdown=False))


if __name__ == "__main__":
    try:
        main()
    except (JobFailed, ValueError) as error:
        sys.exit(f"perftest: {error}")
