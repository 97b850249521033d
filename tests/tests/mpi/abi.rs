//! The header and the library against MPICH's, and the profiling interface.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use ringway_tests::{Mpi, Watched, repository};

use crate::{assert_passes, program};

fn header() -> String {
    fs::read_to_string(Mpi::ringway().prefix().join("include/mpi.h")).unwrap()
}

fn prototypes(header: &str) -> impl Iterator<Item = &str> {
    let starts = ["int ", "double ", "MPI_Aint "];
    (header.lines()).filter(move |line| starts.iter().any(|it| line.starts_with(it)))
}

/// Builds C `text` with the header of `mpi`, and returns what it prints.
fn output_of(mpi: &Mpi, text: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("main.c"), folder.path().join("main"));
    fs::write(&source, text).unwrap();
    let mut cc = mpi.tool("cc");
    cc.arg("-I").arg(mpi.prefix().join("include"));
    cc.arg("-o").args([&program, &source]).run().succeeded();
    mpi.tool(program).run().succeeded().stdout
}

#[test]
fn every_constant_and_type_has_mpichs_value_and_size() {
    let header = header();
    let names = header
        .lines()
        .filter_map(|line| line.strip_prefix("#define "));
    let constants: Vec<&str> = (names.filter_map(|rest| rest.split(' ').next()))
        .filter(|name| name.starts_with("MPI_") && !name.contains('('))
        .filter(|name| !["MPI_VERSION", "MPI_SUBVERSION"].contains(name))
        .collect();
    assert!(constants.len() > 150);
    let types = (header.lines())
        .filter(|line| line.starts_with("typedef") && !line.contains('('))
        .filter_map(|line| line.strip_suffix(';')?.rsplit(' ').next());

    let mut text = String::from("#include <mpi.h>\n#include <stddef.h>\n#include <stdio.h>\n");
    text += "#define SHOW(x) printf(#x \" %ld %zu\\n\", (long)(x), sizeof(x));\nint main(void) {\n";
    text.extend(constants.iter().map(|name| format!("SHOW({name})\n")));
    text.extend(types.map(|name| format!("SHOW(({name})-1)\n")));
    for field in ["MPI_SOURCE", "MPI_TAG", "MPI_ERROR"] {
        text += &format!("SHOW(offsetof(MPI_Status, {field}))\n");
    }
    text += "SHOW(sizeof(MPI_Status))\n}\n";

    let [ours, theirs] = [Mpi::ringway(), Mpi::peer("mpich")].map(|mpi| output_of(&mpi, &text));
    assert_eq!(ours.lines().count(), theirs.lines().count());
    for (ours, theirs) in ours.lines().zip(theirs.lines()) {
        assert_eq!(ours, theirs);
    }
}

#[test]
fn every_prototype_is_compatible_with_mpichs() {
    let header = header();
    let mut text = String::from("#include <mpi.h>\nint main(void) {\n");
    for prototype in prototypes(&header) {
        // The first line fails if MPICH lacks the function, and the second if its type differs.
        text += &format!("(void)sizeof &{};\n{{ {prototype} }}\n", name_in(prototype));
    }
    assert!(text.contains("PMPI_Send"));
    output_of(&Mpi::peer("mpich"), &(text + "}\n"));
}

fn name_in(prototype: &str) -> &str {
    prototype.split([' ', '(']).nth(1).unwrap()
}

#[test]
fn the_library_exports_what_the_header_and_the_coverage_page_list_and_no_more() {
    let (mpi, header) = (Mpi::ringway(), header());
    let page = fs::read_to_string(repository().join("docs/mpi-coverage.md")).unwrap();
    let missing = (page.lines()).filter_map(|it| it.strip_prefix("- `")?.strip_suffix('`'));
    let mut listed = BTreeSet::from_iter(prototypes(&header).map(|it| name_in(it).to_owned()));
    listed.extend(missing.flat_map(|name| [name.to_owned(), format!("P{name}")]));

    let library = mpi.prefix().join("lib/libmpi.so.12");
    let inspect = |tool, flags: &[&str]| mpi.tool(tool).args(flags).arg(&library).run().succeeded();
    let symbols = inspect("nm", &["-D", "--defined-only"]).stdout;
    let exported = symbols.lines().filter_map(|line| line.rsplit(' ').next());
    assert_eq!(BTreeSet::from_iter(exported.map(String::from)), listed);
    assert!(
        inspect("readelf", &["-d"])
            .stdout
            .contains("[libmpi.so.12]")
    );
}

#[test]
fn a_program_built_by_mpich_behaves_the_same_under_both() {
    let mpich = Mpi::peer("mpich");
    let program = mpich.compile("mpi/semantics.c", &[]);
    assert_passes(3, Mpi::ringway().mpiexec(3).arg(&program));

    let mut job = mpich.mpiexec(3);
    job.env("LD_LIBRARY_PATH", mpich.prefix().join("lib"));
    assert_passes(3, job.envs(Mpi::LOCAL_ONLY).arg(&program));
}

/// Runs `hello.c` with `counter.c` in front of the library.
fn assert_counted(program: &Path, options: &[&str]) {
    let mut job = Mpi::ringway().mpiexec(2);
    let ended = job.args(options).arg(program).run().succeeded();
    let seen = "saw 1 Isend, 1 Recv, 1 Allreduce, 0 Barrier";
    let [first, second] = [0, 1].map(|rank| format!("Ringway: rank {rank} of 2, sum 1"));
    assert_eq!(ended.sorted_lines(), [&first, &second, seen, seen]);
}

#[test]
fn a_tool_sees_each_of_the_programs_calls_once_and_none_of_the_librarys() {
    let mpi = Mpi::ringway();
    let source = repository().join("tests/c/mpi/counter.c");
    let shared = mpi.compile(&source, &["-shared", "-fPIC"]);
    for tool in [&source, &shared] {
        assert_counted(&mpi.compile("mpi/hello.c", &[tool.to_str().unwrap()]), &[]);
    }
    let preload = ["-genv", "LD_PRELOAD", shared.to_str().unwrap()];
    assert_counted(&program("hello"), &preload);
}
