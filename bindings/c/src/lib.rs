//! Ringway's C API. `include/ringway.h` is generated from it, comments included, and opens with the
//! rules that all its calls share. In the safety notes, the *program* is the caller in C.

#![expect(non_camel_case_types, reason = "the names are C's")]
#![expect(clippy::missing_safety_doc, reason = "the header has the rules, once")]

pub mod active;
pub mod collective;
pub mod completion;
pub mod device;
pub mod element;
pub mod error;
pub mod loan;
pub mod message;
pub mod peer;
pub mod remote;
pub mod request;
pub mod start;
pub mod status;
pub mod team;
pub mod vectored;
pub mod version;
pub mod window;

#[global_allocator]
static ALLOCATOR: ringway::raw::Allocator = ringway::raw::Allocator;

#[cfg(test)]
#[test]
fn the_committed_header_is_current() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let builder = [
        "version",
        "error",
        "start",
        "device",
        "peer",
        "status",
        "message",
        "request",
        "vectored",
        "completion",
        "active",
        "element",
        "loan",
        "window",
        "remote",
        "team",
        "collective",
    ]
    .iter()
    .fold(
        cbindgen::Builder::new().with_config(config),
        |builder, module| builder.with_src(folder.join(format!("src/{module}.rs"))),
    );
    let mut text = Vec::new();
    builder.generate().unwrap().write(&mut text);
    let path = folder.join("include/ringway.h");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    assert!(
        std::fs::read(path).is_ok_and(|committed| committed == text),
        "ringway.h is out of date; run `UPDATE_DOCS=1 cargo test -p ringway-c`"
    );
}
