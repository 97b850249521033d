//! Finding and loading the tools that the settings list.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use ringway::Settings;
use rustix::fs::{MemfdFlags, memfd_create};

use super::function::{Code, Function};
use super::object::Object;
use super::order::{self, Declared, MOST_TOOLS};
use super::watch::Hooks;
use super::{Refusal, qmpi};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BuiltIn {
    Profile,
    Trace,
}

const BUILT_IN: [(&str, BuiltIn); 2] = [("profile", BuiltIn::Profile), ("trace", BuiltIn::Trace)];

/// Where MPICH's users list their QMPI tools, with colons between.
const MPICH_LISTS: [&str; 2] = ["MPIR_CVAR_QMPI_TOOL_LIST", "MPICH_QMPI_TOOL_LIST"];

/// What becomes of a name that nothing has registered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strangers {
    Refused,
    /// The program is not loaded, and may register it.
    Assumed,
}

/// One place in the chain.
#[derive(Default)]
pub(super) struct Tool {
    /// As the user wrote it.
    pub listed: String,
    pub declared: Declared,
    pub built_in: Option<BuiltIn>,
    pub qmpi: Option<qmpi::Init>,
    /// None for a tool that came with the program, or is built in.
    pub library: Option<Arc<Library>>,
}

impl Tool {
    pub fn kind(&self) -> String {
        let library = self.library.as_deref();
        let kinds = [
            ("built in", self.built_in.is_some()),
            ("hooks", library.is_some_and(|it| it.start().is_some())),
            ("QMPI", self.qmpi.is_some()),
            (
                "PMPI",
                library.is_some_and(|it| it.wrappers().next().is_some()),
            ),
        ];
        match Vec::from_iter(kinds.iter().filter(|it| it.1).map(|it| it.0)) {
            kinds if kinds.is_empty() => "QMPI, if the program registers it".into(),
            kinds => kinds.join(" and "),
        }
    }
}

/// A tool's file. It is never unloaded.
pub(super) struct Library {
    pub handle: *mut c_void,
    /// The file itself, and then the libraries that it brought in.
    pub objects: Vec<Object>,
}

// SAFETY: the loader's handles may be used from any thread.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

/// The start of the loader's `struct link_map`.
#[repr(C)]
struct LinkMap {
    base: usize,
    path: *const c_char,
    dynamic: usize,
}

/// `dlsym`, which leaves no error behind for the program to find.
pub(super) fn look_up(handle: *mut c_void, name: *const c_char) -> Option<usize> {
    // SAFETY: the callers pass a handle of the loader's, and a string.
    unsafe {
        let found = libc::dlsym(handle, name);
        libc::dlerror();
        (!found.is_null()).then(|| found.expose_provenance())
    }
}

/// This library's handle. From now on its symbols are visible to tools that do not link it, even if
/// an interpreter has loaded it for one module.
pub(super) fn own_handle() -> *mut c_void {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_GLOBAL;
    // SAFETY: this code is in a loaded file, so `dladdr` names that.
    unsafe {
        libc::dladdr(own_handle as *const c_void, info.as_mut_ptr());
        libc::dlopen(info.assume_init().dli_fname, flags)
    }
}

impl Library {
    /// Also returns the path at which the loader found it, if it had been loaded already.
    fn open(path: &str) -> Result<(Library, Option<&'static Path>), String> {
        let name = CString::new(path).map_err(|error| error.to_string())?;
        let (earlier, mut map) = (Object::all(), std::ptr::null::<LinkMap>());
        // SAFETY: the user has asked for this file's code to run. A handle has a link map, which
        // lasts as long as the file is loaded.
        let (handle, map, path) = unsafe {
            let handle = libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
            if handle.is_null() {
                return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into());
            }
            libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
            (handle, &*map, CStr::from_ptr((*map).path))
        };
        let own = Object::containing(map.dynamic).expect("it is loaded");
        let again = earlier
            .contains(&own)
            .then(|| Path::new(OsStr::from_bytes(path.to_bytes())));
        let mut objects = vec![own.clone()];
        objects.extend(
            Object::all()
                .into_iter()
                .filter(|it| *it != own && !earlier.contains(it)),
        );
        Ok((Library { handle, objects }, again))
    }

    /// Another instance of a loaded file. The loader makes one only of another file.
    fn copy_of(path: &Path) -> Result<Library, String> {
        let copy = || {
            let mut copy = File::from(memfd_create("ringway-tool", MemfdFlags::CLOEXEC)?);
            io::copy(&mut File::open(path)?, &mut copy)?;
            // Left open, or the next copy would have the same name.
            io::Result::Ok(copy.into_raw_fd())
        };
        let descriptor =
            copy().map_err(|error| format!("cannot copy it to use it twice: {error}"))?;
        Ok(Library::open(&format!("/proc/self/fd/{descriptor}"))?.0)
    }

    pub fn contains(&self, address: usize) -> bool {
        self.objects.iter().any(|it| it.contains(address))
    }

    /// A symbol of the file itself.
    fn symbol(&self, name: &CStr) -> Option<usize> {
        look_up(self.handle, name.as_ptr()).filter(|&it| self.objects[0].contains(it))
    }

    fn text(&self, name: &CStr) -> Option<String> {
        // SAFETY: `ringway_tool.h` declares these symbols as strings.
        let text = unsafe { CStr::from_ptr(std::ptr::with_exposed_provenance(self.symbol(name)?)) };
        Some(text.to_string_lossy().trim().into())
    }

    fn declared(&self, usual_name: &str) -> Declared {
        let list = |name| {
            let text = self.text(name).unwrap_or_default();
            text.split(',')
                .flat_map(str::split_whitespace)
                .map(String::from)
                .collect()
        };
        Declared {
            name: self.text(c"ringway_tool_name").unwrap_or(usual_name.into()),
            needs: list(c"ringway_tool_needs"),
            before: list(c"ringway_tool_before"),
            after: list(c"ringway_tool_after"),
        }
    }

    pub fn start(&self) -> Option<extern "C" fn(&mut Hooks) -> c_int> {
        let address = self.symbol(c"ringway_tool_start")?;
        // SAFETY: that is how `ringway_tool.h` declares it.
        Some(unsafe { Code(std::ptr::with_exposed_provenance(address)).cast() })
    }

    /// Its own `MPI_` form of a function.
    pub fn wrapper(&self, function: &Function) -> Option<Code> {
        let address = look_up(self.handle, function.c_name()).filter(|&it| self.contains(it))?;
        Some(Code(std::ptr::with_exposed_provenance(address)))
    }

    pub fn wrappers(&self) -> impl Iterator<Item = (&'static Function, Code)> {
        Function::public().filter_map(|function| Some((function, self.wrapper(function)?)))
    }
}

/// The tools of the chain, the nearest to the program first.
pub(super) fn tools(settings: &Settings, strangers: Strangers) -> Result<Vec<Tool>, Refusal> {
    let theirs = MPICH_LISTS
        .iter()
        .find_map(|name| std::env::var(name).ok())
        .unwrap_or_default();
    let theirs = theirs.split(':').map(str::trim).filter(|it| !it.is_empty());
    let mut tools = Vec::new();
    for listed in settings.tools.iter().map(String::as_str).chain(theirs) {
        let found = find(listed, &tools, strangers)?;
        tools.extend(found);
        if tools.len() > MOST_TOOLS {
            return Err(format!(
                "a chain can have at most {MOST_TOOLS} tools; list fewer"
            ));
        }
    }
    let order = order::settle(&Vec::from_iter(tools.iter().map(|it| &it.declared)))?;
    Ok(order
        .into_iter()
        .map(|it| std::mem::take(&mut tools[it]))
        .collect())
}

fn find(listed: &str, earlier: &[Tool], strangers: Strangers) -> Result<Vec<Tool>, Refusal> {
    let mut tool = Tool {
        listed: listed.into(),
        ..Tool::default()
    };
    tool.declared.name = listed.into();
    if let Some(&(name, which)) = BUILT_IN.iter().find(|it| it.0.eq_ignore_ascii_case(listed)) {
        if earlier.iter().any(|it| it.built_in == Some(which)) {
            return Err(format!("the tool {name:?} is listed twice; list it once"));
        }
        (tool.declared.name, tool.built_in) = (name.into(), Some(which));
    } else if let Some((_, init)) = qmpi::registered().into_iter().find(|it| it.0 == listed) {
        tool.qmpi = Some(init);
        tool.library = library_with(init as usize, earlier);
        if let Some(library) = &tool.library {
            tool.declared = library.declared(listed);
        }
    } else if !listed.contains('/') && Path::new(listed).is_file() {
        return from_file(listed, &format!("./{listed}"), earlier);
    } else if listed.contains('/') || listed.contains(".so") {
        return from_file(listed, listed, earlier);
    } else if strangers == Strangers::Refused {
        return Err(format!(
            "there is no tool {listed:?}; name `profile`, `trace`, a shared library such as \
             ./libtool.so, or a QMPI tool that the program links"
        ));
    }
    Ok(vec![tool])
}

fn library_with(address: usize, tools: &[Tool]) -> Option<Arc<Library>> {
    let mut libraries = tools.iter().filter_map(|it| it.library.as_ref());
    libraries.find(|it| it.contains(address)).cloned()
}

/// One tool, or one for each name that the file registers through QMPI.
fn from_file(listed: &str, path: &str, earlier: &[Tool]) -> Result<Vec<Tool>, Refusal> {
    let cannot = |why| format!("cannot load the tool {listed:?}: {why}");
    own_handle();
    let (mut library, again) = Library::open(path).map_err(cannot)?;
    if look_up(library.handle, c"PMPI_Init".as_ptr()).is_some_and(|it| !Object::own().contains(it))
    {
        return Err(cannot(
            "it is linked with another MPI library than the program; build it with the program's mpicc".into(),
        ));
    }
    let mut registered = qmpi::registered();
    registered.retain(|it| library.contains(it.1 as usize));
    // A QMPI tool has storage for each of its places. Any other has only its variables.
    if let Some(path) = again.filter(|_| registered.is_empty()) {
        library = Library::copy_of(path).map_err(cannot)?;
    }
    let shared = registered
        .first()
        .and_then(|it| library_with(it.1 as usize, earlier));
    let library = shared.unwrap_or(Arc::new(library));
    let tool = |name: &str, qmpi| Tool {
        listed: listed.into(),
        declared: library.declared(name),
        built_in: None,
        qmpi,
        library: Some(library.clone()),
    };
    if !registered.is_empty() {
        return Ok(registered
            .iter()
            .map(|(name, init)| tool(name, Some(*init)))
            .collect());
    } else if library.start().is_none() && library.wrappers().next().is_none() {
        return Err(cannot(
            "it exports no MPI_ function and no ringway_tool_start, and registers no name with QMPI".into(),
        ));
    }
    let file = path.rsplit('/').next().unwrap_or(path);
    let stem = file.split(".so").next().unwrap_or(file);
    Ok(vec![tool(stem.strip_prefix("lib").unwrap_or(stem), None)])
}
