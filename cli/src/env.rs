//! `ringway env`: the variables that give programs Ringway's MPI library under any launcher, or
//! that make another MPI use Ringway's libfabric provider.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

use ringway_launch::launcher::tree::{self, Environment, installed};

use crate::{Outcome, fail, failure, show};

pub const HELP: &str = "\
Usage: ringway env [HOST] [COMMAND [ARGS...]]

Gives Ringway's library to programs that were built for Open MPI, MPICH or Intel MPI, under any launcher,
and puts Ringway's mpicc and mpiexec first on PATH.

With HOST, it instead makes a stock MPI send everything through Ringway's libfabric provider.
HOST is mpich, openmpi or intel; or libfabric, for any other program.

With COMMAND, it runs that with the variables set. Without, it prints them for a POSIX shell.

Examples:
  eval \"$(ringway env)\"
  srun -n 4 ringway env python solver.py
  ringway env mpich mpiexec -n 4 ./program
  eval \"$(ringway env openmpi)\"
";

type Variables = &'static [(&'static str, &'static str)];

pub const HOSTS: [(&str, Variables); 4] = [
    (
        "mpich",
        &[
            ("MPIR_CVAR_CH4_NETMOD", "ofi"),
            // Otherwise ranks of one host use MPICH's own shared memory.
            ("MPIR_CVAR_NOLOCAL", "1"),
        ],
    ),
    (
        "openmpi",
        &[
            ("OMPI_MCA_pml", "cm"),
            ("OMPI_MCA_mtl", "ofi"),
            ("OMPI_MCA_mtl_ofi_provider_include", "ringway"),
            // The `ofi` BTL would take windows from Open MPI's shared memory, and open a second endpoint.
            ("OMPI_MCA_btl", "^ofi"),
        ],
    ),
    (
        "intel",
        &[
            ("I_MPI_FABRICS", "ofi"),
            // With those fabrics, its RMA on a shared window uses keys that it has never set.
            ("MPIR_CVAR_CH4_OFI_ENABLE_RMA", "0"),
        ],
    ),
    ("libfabric", &[]),
];

/// The variables that list what Open MPI's launchers pass to other hosts: names, and files of options.
const PASSED_BY_5: &str = "PMIX_MCA_pmdl_ompi_include_envars";
const PASSED_BY_4: &str = "OMPI_MCA_mca_base_envar_file_prefix";
const LIBRARY_FILE: &str = "share/ringway/openmpi.conf";

fn provider_folder() -> Result<PathBuf, String> {
    let mut folder = installed("lib/libfabric/libringway-fi.so")?;
    folder.pop();
    match folder.as_os_str().as_bytes().contains(&b':') {
        true => Err(format!(
            "libfabric cannot load from {folder:?}; move Ringway to a path with no colon"
        )),
        false => Ok(folder),
    }
}

/// The module file, `scripts/modulefile.in`, sets the same.
fn for_library(environment: &mut Environment) -> Result<Vec<OsString>, String> {
    tree::put_first(environment, true)?;
    tree::prepend(environment, "PATH", &installed("bin")?);
    tree::prepend(environment, "PKG_CONFIG_PATH", &installed("lib/pkgconfig")?);
    let defaults = [
        // Otherwise `srun` leaves ranks waiting for one that has died before `MPI_Init`.
        ("SLURM_KILL_BAD_EXIT", "1".into()),
        // Open MPI's launcher passes only its own variables to other hosts: version 5, and 4.
        (PASSED_BY_5, "OMPI_*,OPAL_*,LD_AUDIT".into()),
        (PASSED_BY_4, installed(LIBRARY_FILE)?.into()),
    ];
    let lists = ["PATH", "PKG_CONFIG_PATH", "LD_LIBRARY_PATH", "LD_AUDIT"];
    let mut names = Vec::from(lists.map(OsString::from));
    for (name, value) in defaults {
        environment.entry(name.into()).or_insert(value);
        names.push(name.into());
    }
    Ok(names)
}

fn for_provider(environment: &mut Environment, own: Variables) -> Result<Vec<OsString>, String> {
    let folder = provider_folder()?;
    let earlier = environment.clone();
    // Otherwise the stock MPI would not be loaded at all.
    tree::take_out(environment);
    let changed = earlier
        .into_iter()
        .filter(|(name, value)| environment.get(name) != Some(value));
    let mut names = Vec::from_iter(changed.map(|(name, _)| name));
    let texts = [("FI_PROVIDER", "ringway")].iter().chain(own);
    let texts = texts.map(|&(name, value)| (name, value.into()));
    for (name, value) in [("FI_PROVIDER_PATH", folder.into())]
        .into_iter()
        .chain(texts)
    {
        environment.insert(name.into(), value);
        names.push(name.into());
    }
    if own.iter().any(|it| it.0.starts_with("OMPI_")) {
        // Open MPI's launcher passes only its own variables to other hosts: version 5, and 4. The
        // parameter `mca_base_env_list` would do for both, but version 4 then refuses `-x`.
        let file = installed("share/ringway/openmpi-provider.conf")?;
        for (name, default, added) in [
            (PASSED_BY_5, Some("OMPI_*,OPAL_*"), "FI_PROVIDER*".as_ref()),
            (PASSED_BY_4, None, file.as_os_str()),
        ] {
            let earlier = environment.get(OsStr::new(name)).map(|it| it.as_bytes());
            let earlier = earlier.or(default.map(str::as_bytes)).unwrap_or_default();
            // With no audit library, the file of plain `ringway env` would cause a warning.
            let is_kept = |it: &&[u8]| {
                !it.is_empty() && *it != added.as_bytes() && !it.ends_with(LIBRARY_FILE.as_bytes())
            };
            let kept = earlier.split(|&byte| byte == b',').filter(is_kept);
            let list = Vec::from_iter(kept.chain([added.as_bytes()])).join(&b',');
            environment.insert(name.into(), OsString::from_vec(list));
            names.push(name.into());
        }
    }
    Ok(names)
}

/// The shell's command that gives a variable this value, or none.
fn export(name: &OsStr, value: Option<&OsString>) -> Vec<u8> {
    let Some(value) = value else {
        return [b"unset ", name.as_bytes(), b"\n"].concat();
    };
    let quoted = shlex::bytes::try_quote(value.as_bytes()).expect("no variable holds a NUL");
    [b"export ", name.as_bytes(), b"=", &quoted, b"\n"].concat()
}

pub fn main(args: Vec<OsString>) -> Outcome {
    let first = args.first().map(|it| it.to_string_lossy().to_lowercase());
    if matches!(first.as_deref(), Some("-h" | "--help")) {
        return show(HELP);
    }
    let name = first.unwrap_or_default().replace([' ', '-', '_'], "");
    let mut environment = Environment::from_iter(env::vars_os());
    let (names, command) = match HOSTS.iter().find(|known| known.0 == name) {
        Some((_, own)) => (for_provider(&mut environment, own), &args[1..]),
        None => (for_library(&mut environment), &args[..]),
    };
    let names = names.map_err(failure)?;
    let command = command.strip_prefix(&["--".into()]).unwrap_or(command);
    let Some((program, rest)) = command.split_first() else {
        let lines = names.iter().flat_map(|it| export(it, environment.get(it)));
        return show(Vec::from_iter(lines));
    };
    let error = Command::new(program)
        .args(rest)
        .env_clear()
        .envs(environment)
        .exec();
    Err(match error.kind() {
        io::ErrorKind::NotFound if command.len() == args.len() && !name.contains('/') => {
            let known = HOSTS.map(|it| it.0).join(", ");
            fail(
                127,
                format!("{program:?} is not a program on PATH, nor one of {known}"),
            )
        }
        io::ErrorKind::NotFound => fail(127, format!("cannot run {program:?}: {error}")),
        _ => fail(126, format!("cannot run {program:?}: {error}")),
    })
}
