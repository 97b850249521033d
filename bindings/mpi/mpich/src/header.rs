//! Generates `mpi.h` and the coverage page, and tests that the committed ones are current.

use std::path::Path;

use ringway_mpi::abi::{Abi, Builtin, Class, Kind};
use ringway_mpi::{environment, table};

use crate::Mpich;
use crate::values::{CLASSES, DATATYPES, ERRHANDLERS, FIRST_OP, KEYS, OPS};

const OPENING: &str = r#"/* Ringway's MPI, with MPICH's ABI.
 * Generated from bindings/mpi/ by `UPDATE_DOCS=1 cargo test -p ringway-mpich`. */
#ifndef RINGWAY_MPI_H
#define RINGWAY_MPI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef long MPI_Aint;
typedef long long MPI_Count;
typedef long long MPI_Offset;
typedef int MPI_Fint;

typedef struct MPI_Status {
    int ringway_private[2];
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
} MPI_Status;

typedef struct {
    MPI_Fint ringway_private[2];
    MPI_Fint MPI_SOURCE;
    MPI_Fint MPI_TAG;
    MPI_Fint MPI_ERROR;
} MPI_F08_status;

extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;

typedef struct ADIOI_FileD *MPI_File;
#define MPI_FILE_NULL ((MPI_File)0)
typedef int MPI_Session;
#define MPI_SESSION_NULL ((MPI_Session)0x38000000)
"#;

const CALLBACKS: &str = "
typedef void MPI_Comm_errhandler_function(MPI_Comm *comm, int *code, ...);
typedef void MPI_Win_errhandler_function(MPI_Win *win, int *code, ...);
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn, MPI_Handler_function;
typedef MPI_Win_errhandler_function MPI_Win_errhandler_fn;
typedef void MPI_User_function(void *invec, void *inoutvec, int *len, MPI_Datatype *datatype);
typedef void MPI_User_function_c(void *invec, void *inoutvec, MPI_Count *len, MPI_Datatype *datatype);
typedef int MPI_Grequest_query_function(void *extra_state, MPI_Status *status);
typedef int MPI_Grequest_free_function(void *extra_state);
typedef int MPI_Grequest_cancel_function(void *extra_state, int complete);

extern int *const MPI_UNWEIGHTED;
extern int *const MPI_WEIGHTS_EMPTY;
int MPIR_Dup_fn(MPI_Comm comm, int keyval, void *extra_state, void *in, void *out, int *flag);
";

const CLOSING: &str = "
#ifdef __cplusplus
}
#endif

#endif
";

#[derive(Default)]
struct Header(String);

impl Header {
    fn section(&mut self, title: &str) {
        self.0 += &format!("\n/* {title} */\n");
    }

    fn define(&mut self, name: &str, value: impl std::fmt::Display) {
        let value = value.to_string();
        self.0 += &match value.starts_with('-') {
            true => format!("#define {name} ({value})\n"),
            false => format!("#define {name} {value}\n"),
        };
    }

    fn handle(&mut self, name: &str, kind: Kind, value: u32) {
        self.define(name, format!("((MPI_{kind:?}){value:#010x})"));
    }

    fn handles(&mut self) {
        for &kind in Kind::ALL {
            let (name, short) = (format!("MPI_{kind:?}"), format!("MPI_{kind:?}"));
            let short = short.replace("Datatype", "Type");
            self.0 += &format!("\ntypedef int {name};\n");
            self.handle(kind.null_name(), kind, Mpich::null(kind));
            self.define(&format!("{short}_c2f(handle)"), "((MPI_Fint)(handle))");
            self.define(
                &format!("{short}_f2c(number)"),
                format!("(({name})(number))"),
            );
        }
        self.0 += CALLBACKS;
        self.attribute_callbacks();

        self.section("Predefined objects");
        self.handle("MPI_COMM_WORLD", Kind::Comm, Mpich::handle(Kind::Comm, 0));
        self.handle("MPI_COMM_SELF", Kind::Comm, Mpich::handle(Kind::Comm, 1));
        self.handle(
            "MPI_GROUP_EMPTY",
            Kind::Group,
            Mpich::handle(Kind::Group, 0),
        );
        self.handle("MPI_INFO_ENV", Kind::Info, Mpich::INFO_ENV);
        self.handle("MPI_MESSAGE_NO_PROC", Kind::Message, Mpich::MESSAGE_NO_PROC);
        for &(handler, value) in ERRHANDLERS {
            self.handle(handler.name(), Kind::Errhandler, value);
        }
        for (op, value) in OPS.iter().zip(FIRST_OP..) {
            self.handle(op.name(), Kind::Op, value);
        }
        for &(builtin, value) in DATATYPES {
            self.handle(builtin.name(), Kind::Datatype, value);
        }
        self.define("MPI_LONG_LONG", Builtin::LongLongInt.name());
        self.define("MPI_C_COMPLEX", Builtin::CFloatComplex.name());
    }

    fn attribute_callbacks(&mut self) {
        for (handle, prefix, copy, delete) in [
            ("Comm", "", "Copy", "Delete"),
            ("Comm", "COMM_", "Comm_copy_attr", "Comm_delete_attr"),
            ("Datatype", "TYPE_", "Type_copy_attr", "Type_delete_attr"),
            ("Win", "WIN_", "Win_copy_attr", "Win_delete_attr"),
        ] {
            let [copy, delete] = [copy, delete].map(|it| format!("MPI_{it}_function"));
            self.0 += &format!(
                "\ntypedef int {copy}(MPI_{handle}, int, void *, void *, void *, int *);\n\
                 typedef int {delete}(MPI_{handle}, int, void *, void *);\n\
                 #define MPI_{prefix}NULL_COPY_FN (({copy} *)0)\n\
                 #define MPI_{prefix}NULL_DELETE_FN (({delete} *)0)\n\
                 #define MPI_{prefix}DUP_FN (({copy} *)MPIR_Dup_fn)\n"
            );
        }
    }

    fn numbers(&mut self) {
        self.section("Special arguments and results");
        self.define("MPI_VERSION", environment::STANDARD.0);
        self.define("MPI_SUBVERSION", environment::STANDARD.1);
        self.define("MPI_ANY_SOURCE", Mpich::ANY_SOURCE);
        self.define("MPI_ANY_TAG", Mpich::ANY_TAG);
        self.define("MPI_PROC_NULL", Mpich::PROC_NULL);
        self.define("MPI_ROOT", Mpich::ROOT);
        self.define("MPI_UNDEFINED", Mpich::UNDEFINED);
        let automatic = format!("((void *){})", Mpich::BUFFER_AUTOMATIC);
        self.define("MPI_BUFFER_AUTOMATIC", automatic);
        self.define("MPI_BSEND_OVERHEAD", 96);
        self.define("MPI_BOTTOM", "((void *)0)");
        self.define("MPI_IN_PLACE", format!("((void *){})", Mpich::IN_PLACE));
        for name in ["MPI_STATUS_IGNORE", "MPI_STATUSES_IGNORE"] {
            self.define(name, format!("((MPI_Status *){})", Mpich::STATUS_IGNORE));
        }
        let levels = ["SINGLE", "FUNNELED", "SERIALIZED", "MULTIPLE"];
        for (name, value) in levels.iter().zip(Mpich::THREAD_LEVELS) {
            self.define(&format!("MPI_THREAD_{name}"), value);
        }
        let comparisons = ["MPI_IDENT", "MPI_CONGRUENT", "MPI_SIMILAR", "MPI_UNEQUAL"];
        for (name, value) in comparisons.iter().zip(Mpich::COMPARISONS) {
            self.define(name, value);
        }
        for (name, value) in ["CART", "GRAPH", "DIST_GRAPH"]
            .iter()
            .zip(Mpich::TOPOLOGIES)
        {
            self.define(&format!("MPI_{name}"), value);
        }
        for (prefix, names, values) in [
            (
                "WIN_FLAVOR",
                "CREATE ALLOCATE DYNAMIC SHARED",
                &Mpich::WIN_FLAVORS[..],
            ),
            ("WIN", "SEPARATE UNIFIED", &Mpich::WIN_MODELS),
            (
                "MODE",
                "NOCHECK NOSTORE NOPUT NOPRECEDE NOSUCCEED",
                &Mpich::WIN_MODES,
            ),
            ("LOCK", "EXCLUSIVE SHARED", &Mpich::LOCK_TYPES),
        ] {
            for (name, value) in names.split(' ').zip(values) {
                self.define(&format!("MPI_{prefix}_{name}"), value);
            }
        }
        let splits = ["SHARED", "HW_GUIDED", "HW_UNGUIDED", "RESOURCE_GUIDED"];
        for (name, value) in splits.iter().zip(Mpich::SPLIT_TYPES) {
            self.define(&format!("MPI_COMM_TYPE_{name}"), value);
        }
        self.define(
            "MPI_KEYVAL_INVALID",
            format!("{:#x}", Mpich::KEYVAL_INVALID),
        );
        for (choice, value) in Mpich::CHOICES {
            self.define(choice.name(), value);
        }
        for (key, value) in KEYS {
            self.define(key.name(), format!("{value:#x}"));
        }

        self.section("Sizes of strings");
        for (name, value) in [
            ("ERROR_STRING", Mpich::MAX_ERROR_STRING),
            ("INFO_KEY", Mpich::MAX_INFO_KEY),
            ("INFO_VAL", Mpich::MAX_INFO_VAL),
            ("STRINGTAG_LEN", Mpich::MAX_STRINGTAG_LEN),
            ("LIBRARY_VERSION_STRING", Mpich::MAX_LIBRARY_VERSION_STRING),
            ("OBJECT_NAME", Mpich::MAX_OBJECT_NAME),
            ("PROCESSOR_NAME", Mpich::MAX_PROCESSOR_NAME),
        ] {
            self.define(&format!("MPI_MAX_{name}"), value);
        }

        self.section("Error classes");
        self.define("MPI_SUCCESS", 0);
        for (class, value) in CLASSES {
            self.define(class.name(), value);
        }
        self.define("MPI_ERR_LASTCODE", format!("{:#x}", Mpich::LAST_CODE));
    }
}

fn assert_current(file: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../..")
        .join(file);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).is_ok_and(|committed| committed == text),
        "{file} is out of date; run `UPDATE_DOCS=1 cargo test -p ringway-mpich`"
    );
}

#[test]
fn the_committed_header_is_current() {
    let mut header = Header::default();
    header.handles();
    header.numbers();
    let text = [OPENING, &header.0, &table::prototypes(true), CLOSING].concat();
    assert_current("bindings/mpi/include/mpi.h", &text);
}

#[test]
fn the_committed_coverage_page_is_current() {
    assert_current("docs/mpi-coverage.md", &table::coverage());
}

#[test]
fn every_datatype_and_class_has_one_value_that_leads_back_to_it() {
    assert_eq!(DATATYPES.len(), Builtin::ALL.len());
    for &(builtin, handle) in DATATYPES {
        assert_eq!(Mpich::builtin(handle), Some(builtin));
        assert_eq!(DATATYPES.iter().filter(|it| it.0 == builtin).count(), 1);
    }
    let known = |handle| DATATYPES.iter().any(|it| it.1 == handle);
    for handle in [0, 0x0c00_0000, 0x4c00_0000, 0x8c00_0000].map(|base| base..base + 0x4000) {
        for handle in handle {
            assert_eq!(Mpich::builtin(handle).is_some(), known(handle));
        }
    }
    for class in Class::ALL {
        assert_eq!(CLASSES.iter().filter(|it| it.0 == *class).count(), 1);
    }
}
