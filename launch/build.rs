//! Compiles what a debugger looks for, with the debug info that describes it, in every profile.

fn main() {
    let source = "src/launcher/mpir.c";
    println!("cargo::rerun-if-changed={source}");
    cc::Build::new()
        .file(source)
        .debug(true)
        // Link-time optimisation, should CFLAGS ask for it, would drop the breakpoint's call.
        .flag("-fno-lto")
        .compile("mpir");
}
