//! Finding installed MPIs, and building C programs with them.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use crate::Watched;

/// The root of the source tree.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Cargo's target folder, found from the running test: `TARGET/PROFILE/deps/TEST`.
pub fn target_dir() -> PathBuf {
    let test = env::current_exe().unwrap();
    test.ancestors().nth(3).unwrap().to_owned()
}

/// Builds the workspace's example `name`, and returns the folder of the examples.
pub fn build_example(name: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    // The whole workspace, or other features would be chosen and everything built again.
    cargo.args(["build", "--workspace", "--example", name, "--target-dir"]);
    cargo.arg(target_dir()).current_dir(repository());
    cargo.run_within(Duration::from_secs(900)).succeeded();
    target_dir().join("debug/examples")
}

/// The dynamic symbols of `library` that `nm` lists with `flag`.
pub fn symbols(flag: &str, library: &Path) -> BTreeSet<String> {
    let mut nm = Command::new("nm");
    let listing = nm.args(["-D", "-j", flag]).arg(library).run().succeeded();
    listing.stdout.lines().map(String::from).collect()
}

/// An installed MPI: Ringway's staged tree, or a peer.
#[derive(Clone, Debug)]
pub struct Mpi {
    name: String,
    prefix: PathBuf,
}

impl Mpi {
    /// Variables that keep MPICH's own library to shared memory and loopback.
    pub const LOCAL_ONLY: [(&str, &str); 3] = [
        ("UCX_TLS", "self,sm"),
        ("FI_PROVIDER", "tcp"),
        ("FI_TCP_IFACE", "lo"),
    ];

    /// The tree that `make stage` installed, or the one that `TEST_PREFIX` names.
    pub fn ringway() -> Mpi {
        let prefix = env::var_os("TEST_PREFIX").map_or(target_dir().join("stage"), PathBuf::from);
        Mpi::at("ringway", prefix, "make stage")
    }

    /// `mpich`, `mpich4`, `ompi` or `impi`, under `PEERS` or `~/.cache/ringway-peers`.
    pub fn peer(name: &str) -> Mpi {
        let usual = || env::home_dir().unwrap().join(".cache/ringway-peers");
        let peers = env::var_os("PEERS").map_or_else(usual, PathBuf::from);
        Mpi::at(name, peers.join(name), "scripts/install-peers")
    }

    fn at(name: &str, prefix: PathBuf, remedy: &str) -> Mpi {
        assert!(
            prefix.join("bin/mpiexec").exists(),
            "this test cannot run: {name} is not installed in {}; run `{remedy}`",
            prefix.display()
        );
        let name = name.to_owned();
        Mpi { name, prefix }
    }

    /// The folder of the header and the flags of the ABI that `TEST_ABI` asks of Ringway.
    fn abi(&self) -> (&'static str, &'static [&'static str]) {
        match env::var("TEST_ABI")
            .ok()
            .filter(|_| self.name == "ringway")
            .as_deref()
        {
            None => ("", &[]),
            Some("standard") => ("mpi_abi", &["-mpi-abi"]),
            Some("openmpi") => ("openmpi", &["-openmpi-abi"]),
            Some(other) => panic!("TEST_ABI is {other:?}, but must be standard or openmpi"),
        }
    }

    /// The number of the error class `MPI_ERR_{name}` in the programs that Ringway builds.
    pub fn error_class(name: &str) -> i32 {
        let mpi = Mpi::ringway();
        let header = mpi.prefix.join("include").join(mpi.abi().0).join("mpi.h");
        let (text, start) = (
            std::fs::read_to_string(header),
            format!("#define MPI_ERR_{name} "),
        );
        let text = text.unwrap();
        let value = text.lines().find_map(|line| line.strip_prefix(&start));
        value.unwrap().parse().unwrap()
    }

    /// The folder that holds `bin`, `include` and `lib`.
    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// A program of this installation, in an environment free of the user's own settings.
    pub fn command(&self, program: &str) -> Command {
        self.tool(self.prefix.join("bin").join(program))
    }

    /// Any program, in an environment free of the user's own settings.
    pub fn tool(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            let prefixes = "RINGWAY_ I_MPI_ OMPI_MCA_ PRTE_MCA_ HYDRA_ MPIR_CVAR_ LD_AUDIT";
            let is_its = |prefix: &str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
            if prefixes.split(' ').any(is_its) {
                command.env_remove(name);
            }
        }
        command.env_remove("LD_LIBRARY_PATH");
        command.env_remove("MPIEXEC_TIMEOUT");
        // In a batch job, the launcher would take the scheduler's hosts.
        for name in [
            "SLURM_JOB_ID",
            "SLURM_JOBID",
            "PBS_NODEFILE",
            "LSB_MCPU_HOSTS",
            "PE_HOSTFILE",
        ] {
            command.env_remove(name);
        }
        // Away from the profile that `ringway tune` may have written.
        command.env("XDG_CONFIG_HOME", target_dir().join("test-config"));
        if self.name == "impi" {
            command.env("I_MPI_ROOT", &self.prefix);
        }
        command
    }

    /// [`Mpi::tool`], in a network namespace that has nothing but loopback.
    pub fn isolated(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.tool("unshare");
        command
            .args(["--map-root-user", "--net", "sh", "-c"])
            .arg(r#"PATH=$PATH:/usr/sbin ip link set lo up && exec "$0" "$@""#)
            .arg(program);
        command
    }

    /// This installation's launcher, ready for the program of `ranks` ranks, and kept to loopback.
    pub fn mpiexec(&self, ranks: usize) -> Command {
        let mut command = self.command("mpiexec");
        match self.name.as_str() {
            "ringway" => {}
            // Open MPI uses loopback only if there is nothing else, so it gets a network namespace.
            "ompi" => {
                command = self.isolated(self.prefix.join("bin/mpiexec"));
                command.args(["--allow-run-as-root", "--oversubscribe"]);
            }
            _ => {
                command.args(["-localhost", "127.0.0.1"]);
            }
        }
        command.args(["-n", &ranks.to_string()]);
        command
    }

    /// [`Mpi::mpiexec`] for a program that is to load this installation's own library.
    pub fn mpiexec_with_own_library(&self, ranks: usize) -> Command {
        let mut job = self.mpiexec(ranks);
        job.env("LD_LIBRARY_PATH", self.prefix.join("lib"));
        job.envs(Mpi::LOCAL_ONLY);
        job
    }

    /// A value for `PATH` with this installation's programs first.
    pub fn search_path(&self) -> OsString {
        let (bin, path) = (self.prefix.join("bin"), env::var_os("PATH").unwrap());
        env::join_paths([bin].into_iter().chain(env::split_paths(&path))).unwrap()
    }

    /// Builds `source`, a path under `tests/c`, with `mpicc` (`mpicxx` for `.cpp`), and returns
    /// the result's path. `flags` follow the source. Warnings are errors. A process builds each
    /// program once.
    pub fn compile(&self, source: impl AsRef<Path>, flags: &[&str]) -> PathBuf {
        static BUILT: Mutex<BTreeMap<PathBuf, Arc<OnceLock<()>>>> = Mutex::new(BTreeMap::new());
        let source = repository().join("tests/c").join(source);
        // The last flag that names an ABI counts.
        let flags = &[self.abi().1, flags].concat();
        let folder = target_dir().join("test-programs");
        std::fs::create_dir_all(&folder).unwrap();
        let mut key = DefaultHasher::new();
        (&self.prefix, &source, flags).hash(&mut key);
        let stem = source.file_stem().unwrap().display();
        let program = folder.join(format!("{stem}-{:08x}", key.finish() as u32));
        let built = (BUILT.lock().unwrap().entry(program.clone()).or_default()).clone();
        built.get_or_init(|| self.build(&source, flags, &program));
        program
    }

    /// [`Mpi::compile`] for a program of `ringway.h`, which then finds the library by itself.
    pub fn compile_with_c_api(&self, source: impl AsRef<Path>) -> PathBuf {
        let run_path = format!("-Wl,-rpath,{}", self.prefix.join("lib").display());
        self.compile(source, &["-DWITH_C_API", "-lringway", &run_path])
    }

    fn build(&self, source: &Path, flags: &[&str], program: &Path) {
        // Built aside and renamed, since another process may be running the same program.
        let aside = tempfile::tempdir_in(program.parent().unwrap()).unwrap();
        let built = aside.path().join("program");
        let is_cpp = source.extension().is_some_and(|it| it == "cpp");
        self.command(if is_cpp { "mpicxx" } else { "mpicc" })
            // The peers' wrappers name the compilers of the machines that built them.
            .envs(["MPICH_CC", "OMPI_CC", "I_MPI_CC"].map(|name| (name, "cc")))
            .envs(["MPICH_CXX", "OMPI_CXX", "I_MPI_CXX"].map(|name| (name, "c++")))
            .args(["-O1", "-g", "-Wall", "-Werror", "-o"])
            .args([&built, source])
            .args(flags)
            .run()
            .succeeded();
        std::fs::rename(built, program).unwrap();
    }
}
