#!/usr/bin/env python3
"""Runs stock MPI libraries with and without Ringway's libfabric provider, in turns.

Under MPICH 4.3 it stands beside libfabric's own shm provider. Open MPI does not accept that one, so
there it stands beside Open MPI's own shared memory. The method is compare.py's.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import cases
import jobs
import tables
from programs import JobFailed
from results import OURS, Results

DEFAULT_CASES = [
    "latency_8B",
    "latency_1KiB",
    "rate_8B",
    "stream_16KiB",
    "stream_4MiB",
    "fresh_4MiB",
]
# Open MPI's windows do not use the provider.
MPICH_CASES = ["put_flush:8", "get_flush:8", "fetch_add"]


def configurations(prefix: Path, work: Path) -> dict[str, dict[str, jobs.Library]]:
    """Each MPI, with and without the provider. Neither can reach more than loopback."""
    stock = jobs.libraries(None, work, {}, tcp=False)
    mpich, ompi = stock["mpich4"], stock["ompi-sm"]

    def start(library: jobs.Library, *words: str) -> jobs.Library:
        return replace(library, launch=[*jobs.LOOPBACK_ONLY, *words, *library.launch])

    # Variables lose to the options that choose Open MPI's own path.
    unchosen = replace(ompi, launch=ompi.launch[: ompi.launch.index("--mca")])
    env = [f"{prefix}/bin/ringway", "env"]
    return {
        "mpich": {
            "ofi-shm": start(mpich, *env, "mpich", "env", "FI_PROVIDER=shm"),
            OURS: start(mpich, *env, "mpich"),
        },
        "openmpi": {"ompi-sm": start(ompi), OURS: start(unchosen, *env, "openmpi")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=cases.GRAMMAR)
    add = parser.add_argument
    add("--prefix", metavar="DIR", type=Path, required=True, help="Ringway's tree")
    add("--host", choices=["mpich", "openmpi"], help="only this one")
    add("--rounds", metavar="N", type=int, default=9, help="turns for each way (%(default)s)")
    add("--near-ns", metavar="NS", type=float, default=100, help="where far begins (%(default)s)")
    add(
        "names",
        metavar="CASE",
        nargs="*",
        help=f"by default {' '.join(DEFAULT_CASES)}, and under MPICH {' '.join(MPICH_CASES)}",
    )
    args = parser.parse_intermixed_args()
    if args.rounds < 1:
        parser.error("--rounds must be above 0")
    with tempfile.TemporaryDirectory() as work:
        for host, ways in configurations(args.prefix.resolve(), Path(work)).items():
            if args.host in (None, host):
                names = args.names or DEFAULT_CASES + MPICH_CASES * (host == "mpich")
                chosen = [case for name in names for case in cases.parse(name)]
                if any(not case.takes_turns or case.ranks != 2 for case in chosen):
                    parser.error(
                        "only the probe's cases and patterns, on two ranks, can be compared"
                    )
                groups = [
                    [case for case in chosen if case.job == job]
                    for job in dict.fromkeys(case.job for case in chosen)
                ]
                results = Results(args.near_ns, list(ways), [f"Under {host}. {jobs.machine()}"])
                for name in list(ways) * args.rounds:
                    for group in groups:
                        for batch in ways[name].measure(group):
                            results.add(name, batch)
                print(tables.report(results, sweep=False, markdown=False))


if __name__ == "__main__":
    try:
        main()
    except (JobFailed, ValueError) as error:
        sys.exit(f"embedded: {error}")
