#!/usr/bin/env python3
"""Times a team's collectives, in C and in Rust, beside the same calls through MPI libraries.

The libraries take turns case by case, and the method is compare.py's.
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import jobs
import tables
import turns
from cases import Case
from programs import JobFailed
from results import OURS, Results

SIZED = [
    "broadcast",
    "reduce",
    "allreduce",
    "gather",
    "allgather",
    "scatter",
    "alltoall",
    "start_allreduce",
]
TEAMS = {"team-c": "c", "team-rust": "rust"}
# MPICH never yields its CPU.
YIELDING = ["ompi-sm", "intel"]


@dataclass
class Way(jobs.Library):
    """A library, and whether the timed calls go through `mpi`, `c` or `rust`."""

    way: str = "mpi"

    def command(self, cases: list[Case]) -> list[str]:
        names, cpus = " ".join(case.argument for case in cases), len(os.sched_getaffinity(0))
        return ["env", f"PROBE_CASES={names}", f"PROBE_CPUS={cpus}", *self.programs.teams(self.way)]


def table(results: Results, peers: list[str]) -> Iterator[list[str]]:
    """Each row's times, and each team's speed over that of Ringway's MPI and of the best peer."""
    ratios = [f"{team[5:]}/{other}" for other in ["MPI", "peer"] for team in TEAMS]
    yield ["case", "CPUs", *TEAMS, "Ringway's MPI", "best peer", "its time", *ratios]
    all_leads = []
    for row in results.rows():
        if not row.missing:
            times = row.medians
            best = min(peers, key=times.__getitem__)
            leads = [times[other] / times[team] for other in [OURS, best] for team in TEAMS]
            all_leads.append(leads)
            ours = [tables.figure(times[name]) for name in [*TEAMS, OURS]]
            theirs = [best, tables.figure(times[best])]
            yield [str(row.case), row.distance, *ours, *theirs, *(f"{it:.2f}x" for it in leads)]
    means = map(statistics.geometric_mean, zip(*all_leads, strict=True))
    if all_leads:
        yield ["geometric mean", *[""] * 6, *(f"{it:.2f}x" for it in means)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--prefix", metavar="DIR", type=Path, required=True, help="Ringway's tree")
    add("-n", dest="ranks", metavar="N", type=int, default=2, help="ranks (%(default)s)")
    add("--sizes", metavar="BYTES", type=int, nargs="+", default=[8, 200_000], help="of a block")
    add("--calls", metavar="NAME", nargs="+", choices=["barrier", *SIZED], help="only these")
    add("--peers", metavar="NAME", nargs="+", choices=jobs.PEERS, help="only these")
    add("--rounds", metavar="N", type=int, default=3, help="turns for each way (%(default)s)")
    add("--near-ns", metavar="NS", type=float, default=100, help="where far begins (%(default)s)")
    args = parser.parse_args()
    if args.rounds < 1 or args.ranks < 2 or any(size < 8 or size % 8 for size in args.sizes):
        parser.error("give a round or more, two ranks or more, and sizes that are multiples of 8")
    is_crowded = args.ranks > len(os.sched_getaffinity(0))
    peers = args.peers or (YIELDING if is_crowded else jobs.PEERS)
    chosen = [
        Case(kind, ranks=args.ranks, size=size, way="warm")
        for kind in args.calls or ["barrier", *SIZED]
        for size in ([0] if kind == "barrier" else args.sizes)
    ]
    with tempfile.TemporaryDirectory() as work:
        found = jobs.libraries(args.prefix.resolve(), Path(work), {}, tcp=False)
        ways = {name: Way(**vars(found[name])) for name in [OURS, *peers]}
        ways |= {name: replace(ways[OURS], way=way) for name, way in TEAMS.items()}
        for way in ways.values():
            way.command(chosen)
        results = Results(args.near_ns, list(ways))
        for _ in range(args.rounds):
            for name, batches in turns.measure({**ways}, chosen).items():
                for batch in batches:
                    results.add(name, batch)
    print(tables.render(list(table(results, peers)), markdown=False))
    print(f"Times are in microseconds. {jobs.machine()}")


if __name__ == "__main__":
    try:
        main()
    except JobFailed as error:
        sys.exit(f"teams: {error}")
