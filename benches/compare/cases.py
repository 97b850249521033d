"""The names of the cases, and what each asks for."""

import re
from dataclasses import dataclass

DEFAULT = [
    "latency_8B",
    "latency_1KiB",
    "exchange_8B",
    "burst_then_compute",
    "rate_8B",
    "stream_16KiB",
    "stream_4MiB",
    "stream_4MiB_alloc_mem",
    "fresh_64KiB",
    "fresh_4MiB",
    "vector_256KiB_in_8B",
    "vector_256KiB_in_1KiB",
    "match_4096_deep",
    "allreduce_8B",
    "allreduce_1MiB",
    "allreduce_8B@8",
    "startup",
]
# IMB's binary does not load on Open MPI, which the probe's kinds bring in.
SWEEP = ["imb_PingPong", "imb_PingPing", "imb_Unirandom", "stream", "fresh"]
SWEEP_SIZES = "8B..4MiB"

IMB_RMA = ["Unidir_put", "Unidir_get", "Fetch_and_op"]
# Each of those has a second table, with one flush for a whole loop and not one for each call.
AGGREGATE = "_aggregate"
# Intel's benchmarks, by the binary that has them. Those in IMB_UNSIZED give one figure.
IMB_SUITES = {
    "IMB-P2P": ["PingPong", "PingPing", "Unirandom", "Birandom", "Corandom", "SendRecv_Replace"],
    "IMB-MPI1": ["Barrier", "Bcast", "Reduce", "Allreduce", "Allgather", "Alltoall"],
    "IMB-RMA": [x + mode for x in IMB_RMA for mode in ["", AGGREGATE]],
}
IMB_UNSIZED = ["Barrier", "Fetch_and_op", "Fetch_and_op" + AGGREGATE]
IMB = [name for names in IMB_SUITES.values() for name in names if name not in IMB_UNSIZED]
# A name for all of one binary's, at the sizes that IMB itself would choose.
GROUPS = {"imb_collectives": "IMB-MPI1", "imb_one_sided": "IMB-RMA"}
GROUP_SIZES = ",".join(str(8 << shift) for shift in range(20))

PLAIN = ["burst_then_compute", "match_4096_deep", "startup"] + [f"imb_{x}" for x in IMB_UNSIZED]
SIZED = ["latency", "exchange", "rate", "stream", "fresh", "vector", "allreduce"]
SIZED += [f"imb_{x}" for x in IMB]
THREADS = ["_1thread", "_2threads", "_4threads", "_2threads_2comms", "_4threads_4comms"]
BLOCKS = {"_in_8B": 8, "_in_1KiB": 1 << 10}
SUFFIXES = {"stream": ["_alloc_mem"], "latency": THREADS[:1], "rate": THREADS}
UNITS = {"MiB": 1 << 20, "KiB": 1 << 10, "B": 1}
SMALLEST, LARGEST, MOST_RANKS = 8, 64 << 20, 256
GRAMMAR = f"""A case is {", ".join(PLAIN)}, KIND_SIZES, or a bare KIND, which takes --sizes.
{" or ".join(GROUPS)} stands for several, at the powers of two from 8B to 4MiB.
KIND is one of {", ".join(SIZED)}.
SIZES are from 8B to 64MiB, with commas between, such as 3000B,3KiB. A range such as 1KiB..64KiB
means its ends, the powers of two between them, and the sizes halfway between those.
stream_SIZES_alloc_mem uses MPI_Alloc_mem's buffers, and allreduce_SIZES@N runs on N ranks, at most
{MOST_RANKS}. Under MPI_THREAD_MULTIPLE there are latency_SIZES_1thread, and rate_SIZES followed by
one of {", ".join(THREADS)}.
vector_SIZES must be followed by its blocks' length, {" or ".join(BLOCKS)}, and takes those of the
sizes that are whole blocks."""

# In reverse, a kind comes before any other that it starts with.
_KINDS = "|".join(sorted(SIZED, reverse=True))
_NAME = re.compile(rf"({_KINDS})(?:_(\d[^_@t]*))?(_[^@]+)?(?:@(\d+))?")


@dataclass(frozen=True, order=True)
class Case:
    kind: str
    suffix: str = ""
    ranks: int = 2
    size: int = 0

    @property
    def imb(self) -> str | None:
        """The name of Intel's benchmark, if this is one."""
        return self.kind.removeprefix("imb_") if self.kind.startswith("imb_") else None

    @property
    def is_threaded(self) -> bool:
        return self.suffix in THREADS

    @property
    def suite(self) -> str | None:
        """The binary that has Intel's benchmark."""
        return next((suite for suite, names in IMB_SUITES.items() if self.imb in names), None)

    @property
    def job(self) -> tuple[str | None, int, bool, bool]:
        """What the cases that run in one job have in common."""
        program = self.imb if self.suite == "IMB-P2P" else self.suite
        return program, self.ranks, self.kind == "startup", self.is_threaded

    @property
    def argument(self) -> str:
        """The name that probe.c knows."""
        return f"{self.kind}_{show_size(self.size)}{self.suffix}" if self.size else self.kind

    @property
    def series(self) -> str:
        """The name without the size."""
        return self.kind + self.suffix + self._on_ranks

    @property
    def _on_ranks(self) -> str:
        return f"@{self.ranks}" if self.ranks != 2 else ""

    def __str__(self) -> str:
        return self.argument + self._on_ranks


def show_size(size: int) -> str:
    unit = next(unit for unit, worth in UNITS.items() if size % worth == 0)
    return f"{size // UNITS[unit]}{unit}"


def _size(text: str) -> int:
    if match := re.fullmatch(r"(\d+) *(?:([km])i?)?b?", text.strip(), re.IGNORECASE):
        size = int(match[1]) << {"": 0, "k": 10, "m": 20}[(match[2] or "").lower()]
        if SMALLEST <= size <= LARGEST:
            return size
    raise ValueError(f"{text!r} is not a size from 8B to 64MiB, such as 3000B or 3KiB")


def parse_sizes(text: str) -> list[int]:
    sizes: set[int] = set()
    for part in text.split(","):
        first, last = (_size(end) for end in (part.split("..", 1) * 2)[:2])
        if first > last:
            raise ValueError(f"the range {part!r} runs backwards")
        steps = (base << shift for base in (2, 3) for shift in range(last.bit_length()))
        sizes |= {first, last, *(size for size in steps if first < size < last)}
    return sorted(sizes)


def parse(name: str, sizes: str = SWEEP_SIZES) -> list[Case]:
    """The cases that a name stands for. Raises ValueError if there are none."""
    if name in PLAIN:
        return [Case(name)]
    if name in GROUPS:
        return [case for x in IMB_SUITES[GROUPS[name]] for case in parse(f"imb_{x}", GROUP_SIZES)]
    if match := _NAME.fullmatch(name):
        kind, own_sizes, suffix, ranks = match.groups("")
        ranks_fit = not ranks or (kind == "allreduce" and 1 <= int(ranks) <= MOST_RANKS)
        suffixes = list(BLOCKS) if kind == "vector" else ["", *SUFFIXES.get(kind, [])]
        chosen = [it for it in parse_sizes(own_sizes or sizes) if it % BLOCKS.get(suffix, 1) == 0]
        if ranks_fit and suffix in suffixes and chosen:
            return [Case(kind, suffix, int(ranks or 2), size) for size in chosen]
    raise ValueError(f"there is no case {name!r}.\n{GRAMMAR}")
