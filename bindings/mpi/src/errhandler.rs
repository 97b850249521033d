//! Error handlers, and the way from a failed call to one.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::abi::{Abi, CommHandle, ErrhandlerHandle, Out, Text, name_of, value_of};
use crate::error::{Class, Error, Result, error};
use crate::serial::{Serial, Slots};
use crate::{communicator, library};

/// How long a rank that has lost a peer waits for the launcher to report that peer's own end.
const GRACE: Duration = Duration::from_secs(1);

/// `MPI_Comm_errhandler_function`, whose first argument points to a handle.
pub type Function = unsafe extern "C" fn(*mut c_void, *mut c_int, ...);

/// A predefined error handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predefined {
    /// `MPI_ERRORS_ARE_FATAL`
    AreFatal,
    /// `MPI_ERRORS_ABORT`
    Abort,
    /// `MPI_ERRORS_RETURN`
    Return,
}

impl Predefined {
    /// Its name in C.
    pub fn name(self) -> &'static str {
        match self {
            Predefined::AreFatal => "MPI_ERRORS_ARE_FATAL",
            Predefined::Abort => "MPI_ERRORS_ABORT",
            Predefined::Return => "MPI_ERRORS_RETURN",
        }
    }
}

#[derive(Clone)]
pub(crate) enum Handler {
    Predefined(Predefined),
    User(Rc<User>),
}

pub(crate) struct User {
    function: Function,
    /// How many handles the program holds. It has a slot while there is one.
    handles: Cell<usize>,
    id: Cell<u32>,
}

static USERS: Serial<Slots<Rc<User>>> = Serial::new(Slots::new());

/// The latest message of each class. Codes are plain classes, because programs compare them
/// with `==`, so this is where `MPI_Error_string` finds the details, from any thread.
static LATEST: Mutex<BTreeMap<Class, String>> = Mutex::new(BTreeMap::new());

impl Handler {
    pub fn is_fatal(&self) -> bool {
        use Predefined::{Abort, AreFatal};
        matches!(self, Handler::Predefined(AreFatal | Abort))
    }

    fn find<A: Abi>(handle: ErrhandlerHandle<A>) -> Result<Handler> {
        library::device()?;
        let predefined = name_of(A::ERRHANDLERS, handle.0).map(Handler::Predefined);
        let found = predefined.or_else(|| USERS.get(handle.id()).map(Handler::User));
        found.ok_or_else(|| handle.invalid("errhandler"))
    }

    fn new_handle<A: Abi>(&self) -> ErrhandlerHandle<A> {
        match self {
            Handler::Predefined(it) => ErrhandlerHandle(value_of(A::ERRHANDLERS, *it)),
            Handler::User(user) => {
                if user.handles.replace(user.handles.get() + 1) == 0 {
                    user.id.set(USERS.insert(user.clone()));
                }
                ErrhandlerHandle::new(user.id.get())
            }
        }
    }

    fn invoke<A: Abi>(&self, mut comm: CommHandle<A>, mut code: c_int, message: &str) {
        match self {
            Handler::Predefined(Predefined::Return) => {}
            Handler::Predefined(_) => library::end_job(code, message),
            // SAFETY: the program gave this function for these arguments.
            Handler::User(user) => {
                library::call_out(|| unsafe { (user.function)((&raw mut comm).cast(), &mut code) })
            }
        }
    }
}

/// Whether `error` will end the job, so that there is no use in finishing the call.
pub(crate) fn is_fatal(error: &Error) -> bool {
    communicator::handler_for(error.context()).is_none_or(|(_, handler)| handler.is_fatal())
}

/// Keeps the message of `error` for `MPI_Error_string`, and returns its code.
pub(crate) fn record<A: Abi>(call: &str, error: &Error) -> c_int {
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    latest.insert(error.class(), format!("{call}: {}", error.message()));
    value_of(A::CLASSES, error.class())
}

/// Passes the failure of `call` to its handler and, if that returns, gives the code for C.
#[cold]
#[inline(never)]
pub(crate) fn raise<A: Abi>(call: &str, error: Error) -> c_int {
    let code = record::<A>(call, &error);
    let message = format!("{call}: {} ({})", error.message(), error.class().name());
    if error.class() == Class::ProcAborted && is_fatal(&error) {
        std::thread::sleep(GRACE);
    }
    match communicator::handler_for(error.context()) {
        Some((id, handler)) => handler.invoke(CommHandle::<A>::new(id), code, &message),
        None => library::end_job(code, &message),
    }
    code
}

pub fn create<A: Abi>(function: Option<Function>, handle: Out<ErrhandlerHandle<A>>) -> Result {
    library::device()?;
    let function = function.ok_or_else(|| error!(Arg, "comm_errhandler_fn is a null pointer"))?;
    let handle = handle.check("errhandler")?;
    let user = User {
        function,
        handles: Cell::new(0),
        id: Cell::new(0),
    };
    handle.set(Handler::User(Rc::new(user)).new_handle());
    Ok(())
}

pub fn set<A: Abi>(comm: CommHandle<A>, handle: ErrhandlerHandle<A>) -> Result {
    communicator::with(comm, |comm| {
        comm.errhandler.replace(Handler::find(handle)?);
        Ok(())
    })
}

pub fn get<A: Abi>(comm: CommHandle<A>, handle: Out<ErrhandlerHandle<A>>) -> Result {
    communicator::with(comm, |comm| {
        let handle = handle.check("errhandler")?;
        handle.set(comm.errhandler.borrow().new_handle());
        Ok(())
    })
}

pub fn free<A: Abi>(handle: Out<ErrhandlerHandle<A>>) -> Result {
    let handle = handle.check("errhandler")?;
    if let Handler::User(user) = Handler::find(handle.get())?
        && user.handles.replace(user.handles.get() - 1) == 1
    {
        USERS.remove(user.id.get());
    }
    handle.set(ErrhandlerHandle::null());
    Ok(())
}

pub fn call<A: Abi>(comm: CommHandle<A>, code: c_int) -> Result {
    let handler = communicator::with(comm, |comm| Ok(comm.errhandler.borrow().clone()))?;
    let message = format!("MPI_Comm_call_errhandler was called with code {code}");
    handler.invoke(comm, code, &message);
    Ok(())
}

/// The class of a code, or none for `MPI_SUCCESS`.
fn class_of<A: Abi>(code: c_int) -> Result<Option<Class>> {
    match name_of(A::CLASSES, code) {
        None if code != 0 => Err(error!(Arg, "errorcode is {code}, which is not a code")),
        class => Ok(class),
    }
}

pub fn class<A: Abi>(code: c_int, class: Out<c_int>) -> Result {
    class_of::<A>(code)?;
    class.set("errorclass", code)
}

pub fn string<A: Abi>(code: c_int, string: Text, len: Out<c_int>) -> Result {
    let text = class_of::<A>(code)?.map_or("MPI_SUCCESS: no error".into(), |class| {
        let latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
        let details = latest.get(&class).map_or(class.meaning(), String::as_str);
        format!("{}: {details}", class.name())
    });
    string.set("string", A::MAX_ERROR_STRING, text.as_bytes(), len)
}
