//! Start-up, inquiries, memory and errors.

#[doc(hidden)]
#[macro_export]
macro_rules! environment_functions {
    ($each:ident) => {
        $each! {
            "Start-up and environment"

            fn Init(argc: Out<int>, argv: Arguments) = library::init::<A>;
            /// Grants at most `MPI_THREAD_SERIALIZED`.
            fn Init_thread(argc: Out<int>, argv: Arguments, required: int, provided: Out<int>)
                = library::init_thread::<A>;
            fn Initialized(flag: Out<int>) = library::initialized;
            fn Query_thread(provided: Out<int>) = library::query_thread::<A>;
            fn Is_thread_main(flag: Out<int>) = library::is_thread_main;
            fn Finalize() = library::finalize;
            fn Finalized(flag: Out<int>) = library::finalized;
            /// Ends the whole job, whatever the communicator.
            fn Abort(comm: MPI_Comm, errorcode: int) = library::abort;
            fn Get_version(version: Out<int>, subversion: Out<int>) = environment::version;
            fn Get_library_version(version: Text, resultlen: Out<int>)
                = environment::library_version::<A>;
            fn Get_processor_name(name: Text, resultlen: Out<int>)
                = environment::processor_name::<A>;
            fn Wtime() -> double = environment::time;
            fn Wtick() -> double = environment::tick;
            /// Does nothing; it is there for tools to intercept.
            fn Pcontrol(level: int) [...] = environment::pcontrol;
            /// Peers map this memory, so a large message from it is copied once.
            fn Alloc_mem(size: MPI_Aint, info: MPI_Info, baseptr: Out<Address>) = memory::allocate;
            fn Free_mem(base: Buffer) = memory::free;
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! error_functions {
    ($each:ident) => {
        $each! {
            "Errors"

            fn Comm_create_errhandler(comm_errhandler_fn: ErrhandlerFunction,
                errhandler: Out<MPI_Errhandler>) = errhandler::create;
            fn Comm_set_errhandler(comm: MPI_Comm, errhandler: MPI_Errhandler) = errhandler::set;
            fn Comm_get_errhandler(comm: MPI_Comm, errhandler: Out<MPI_Errhandler>)
                = errhandler::get;
            fn Comm_call_errhandler(comm: MPI_Comm, errorcode: int) = errhandler::call;
            fn Errhandler_free(errhandler: Out<MPI_Errhandler>) = errhandler::free;
            fn Error_class(errorcode: int, errorclass: Out<int>) = errhandler::class::<A>;
            /// Includes the message of the latest error of that class.
            fn Error_string(errorcode: int, string: Text, resultlen: Out<int>)
                = errhandler::string::<A>;
        }
    };
}
