"""Builds or installs each program of the comparison for an MPI library, when it is first needed."""

import functools
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import patterns

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent.parent


class JobFailed(Exception):
    """A program could not be built, or did not run to its end."""


def run(command: list[str], env: dict[str, str] | None = None, seconds: int = 60) -> str:
    done = subprocess.run(
        ["timeout", "--foreground", "-k", "2", str(seconds), *command],
        stdin=subprocess.DEVNULL,
        env=env,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        cause = f"no end in {seconds} s" if done.returncode == 124 else f"exit {done.returncode}"
        raise JobFailed(f"{cause} from {shlex.join(command)}\n{done.stderr.strip()[-1000:]}")
    return done.stdout


@functools.cache
def installed(script: str, *names: str) -> Path:
    """The folder that one of the install scripts fills."""
    installer = subprocess.run([REPOSITORY / "scripts" / script, *names], stdout=subprocess.PIPE)
    if installer.returncode:
        raise JobFailed(f"{shlex.join([f'scripts/{script}', *names])} failed")
    return Path(os.fsdecode(installer.stdout.strip()))


def linked(home: Path, *libraries: str) -> list[str]:
    """The flags for libraries under `home`. LD_LIBRARY_PATH still chooses among them."""
    search = [f"-I{home}/include", f"-L{home}/lib", f"-Wl,--enable-new-dtags,-rpath,{home}/lib"]
    return search + [f"-l{name}" for name in libraries]


@functools.cache
def build(source: str, folder: Path, *flags: str) -> str:
    folder.mkdir(exist_ok=True)
    output = str(folder / Path(source).stem)
    compiler = ["gfortran", f"-J{folder}"] if source.endswith(".f90") else ["cc"]
    run([*compiler, "-O2", str(HERE / source), "-o", output, *flags])
    return output


@functools.cache
def crate_program(name: str) -> str:
    """Built from this checkout, since an installed tree has no crate."""
    manifest = f"--manifest-path={REPOSITORY}/Cargo.toml"
    run(["cargo", "build", manifest, "--release", "-p", "ringway-bench", "--bin", name], None, 1800)
    return os.path.join(os.environ.get("CARGO_TARGET_DIR", REPOSITORY / "target"), "release", name)


@dataclass(frozen=True)
class Programs:
    """The commands that one library runs."""

    work: Path
    # The library's own tree.
    home: Path
    is_open_mpi: bool = False
    is_ringway: bool = False

    @property
    def _abi(self) -> Path:
        """The library that C programs are built against, so that all of one ABI run one binary."""
        return self.home if self.is_open_mpi else installed("install-peers") / "mpich"

    def _c(self, source: str, *flags: str) -> str:
        return build(source, self.work / self._abi.name, *flags, *linked(self._abi, "mpi"))

    def probe(self) -> list[str]:
        return [self._c("probe.c", "-pthread")]

    def teams(self, way: str) -> list[str]:
        """The collectives through `mpi`, or through a team in `c` or in `rust`."""
        if way == "mpi":
            return [self._c("teams/harness.c")]
        flags = ["-DWITHOUT_MAIN", "-shared", "-fPIC", *linked(self._abi, "mpi")]
        harness = build("teams/harness.c", self.work / "teams", *flags)
        if way == "rust":
            return [crate_program("crate_teams"), harness]
        return [self._c("teams/c_api.c", harness, *linked(self.home, "ringway"))]

    def spawn(self) -> list[str]:
        return [self._c("spawn.c")]

    def imb(self, suite: str) -> list[str]:
        binary = f"{installed('install-peers')}/impi/bin/{suite}"
        if suite != "IMB-P2P":
            return [binary]
        preloaded = Path(self._c("imb_distance.c", "-shared", "-fPIC"))
        # LD_PRELOAD cannot hold a path with a space in it.
        return ["env", "-C", str(preloaded.parent), f"LD_PRELOAD=./{preloaded.name}", binary]

    def patterns(self, way: str, names: list[str]) -> list[str]:
        if way in patterns.OWN_APIS and not self.is_ringway:
            way = "warm"
        if way in patterns.MODES:
            return [self._c("patterns/main.c"), way, *names]
        return ["env", f"PROBE_CASES={' '.join(names)}", *self._interface(way)]

    def _interface(self, way: str) -> list[str]:
        harness = self._c("interfaces/harness.c", "-shared", "-fPIC")
        if way == "rust":
            return [crate_program("crate_patterns"), harness]
        if way == "c_api":
            return [self._c("interfaces/c_api.c", harness, *linked(self.home, "ringway"))]
        if way == "fortran":
            name = "ringway_mpifort" if self.is_ringway else "mpifort"
            libraries = linked(self.home, "mpi_mpifh" if self.is_open_mpi else name, "mpi")
            folder = self.work / self.home.name
            return [build("interfaces/fortran.f90", folder, harness, *libraries)]
        python = installed("install-programs", "mpi4py") / "bin/python"
        abi = f"MPI4PY_MPIABI={'openmpi' if self.is_open_mpi else 'mpich'}"
        script = HERE / "interfaces/through_mpi4py.py"
        return [abi, "OPENBLAS_NUM_THREADS=1", str(python), str(script), way, harness]

    def application(self, name: str) -> list[str]:
        home = installed("install-programs", name + "_ompi" * self.is_open_mpi)
        if name == "lammps":
            script = HERE / "applications/liquid.lammps"
            # The wheel's own bin/lmp would start Python first.
            binary = next(home.glob("lib/python*/site-packages/lammps/lmp"), home / "bin/lmp")
            command = [str(binary), "-log", "none", "-nocite", "-in", str(script)]
        else:
            libraries = linked(home, "petsc", "mpi")
            command = [build("applications/poisson.c", self.work / home.name, *libraries)]
        # conda-forge's binaries have an RPATH to their own MPI, which `ringway run` overrides by
        # itself. A peer is preloaded, by a relative path since LD_PRELOAD cannot hold a space.
        found = [self.home / "lib" / name for name in ["libmpi.so.12", "libmpifort.so.12"]]
        preloaded = [f"./{path.name}" for path in found if path.exists() and not self.is_ringway]
        env = ["OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", f"LD_PRELOAD={' '.join(preloaded)}"]
        return ["env", "-C", str(self.home / "lib" if preloaded else self.work), *env, *command]
