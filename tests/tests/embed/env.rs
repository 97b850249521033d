//! `ringway env`.

use std::fs;

use ringway_tests::{Mpi, Watched};

use crate::installed;

#[test]
fn ringway_env_prints_valid_shell_wherever_the_tree_is() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let prefix = folder
        .path()
        .canonicalize()
        .unwrap()
        .join("it's $(here) \\ ");
    let print = |script| {
        let mut shell = Mpi::ringway().tool("sh");
        shell
            .args(["-c", script])
            .arg(prefix.join("bin/ringway"))
            .run()
    };
    let place = |file: &str| {
        fs::create_dir_all(prefix.join(file).parent().unwrap()).unwrap();
        // A file that this process has open for writing cannot be run by another thread's child.
        let mut copy = Mpi::ringway().tool("cp");
        copy.args([installed(file), prefix.join(file)])
            .run()
            .succeeded();
    };
    place("bin/ringway");
    let stderr = print(r#""$0" env mpich"#).exited_with(1).stderr;
    assert!(stderr.contains("libringway-fi.so\" is missing"), "{stderr}");

    place("lib/libfabric/libringway-fi.so");
    place("share/ringway/openmpi-provider.conf");
    let script =
        r#"eval "$("$0" env Open-MPI)" && printenv FI_PROVIDER_PATH OMPI_MCA_pml && fi_info"#;
    let stdout = print(script).succeeded().stdout;
    let start = format!(
        "{}/lib/libfabric\ncm\nprovider: ringway\n",
        prefix.display()
    );
    assert!(stdout.starts_with(&start), "{stdout}");
}

#[test]
fn ringway_env_refuses_unknown_libraries_and_passes_on_a_commands_status() {
    let run = |args: &[&str]| {
        Mpi::ringway()
            .command("ringway")
            .arg("env")
            .args(args)
            .run()
    };
    assert!(
        run(&["lam"])
            .exited_with(127)
            .stderr
            .contains("mpich, openmpi")
    );
    assert!(
        run(&["mpich", "./absent"])
            .exited_with(127)
            .stderr
            .contains("./absent")
    );
    run(&["mpich", "--", "sh", "-c", "exit $((MPIR_CVAR_NOLOCAL + 6))"]).exited_with(7);
}
