//! Sends, receives and probes, and the requests and statuses that they give.

#[doc(hidden)]
#[macro_export]
macro_rules! point_to_point_functions {
    ($each:ident) => {
        $each! {
            "Point to point"

            fn Send(buf: ConstBuffer, count: int, datatype: MPI_Datatype, dest: int, tag: int,
                comm: MPI_Comm) = point_to_point::send;
            fn Ssend(buf: ConstBuffer, count: int, datatype: MPI_Datatype, dest: int, tag: int,
                comm: MPI_Comm) = point_to_point::ssend;
            /// The same as `MPI_Send`.
            fn Rsend(buf: ConstBuffer, count: int, datatype: MPI_Datatype, dest: int, tag: int,
                comm: MPI_Comm) = point_to_point::send;
            fn Isend(buf: ConstBuffer, count: int, datatype: MPI_Datatype, dest: int, tag: int,
                comm: MPI_Comm, request: Out<MPI_Request>) = point_to_point::isend;
            fn Issend(buf: ConstBuffer, count: int, datatype: MPI_Datatype, dest: int, tag: int,
                comm: MPI_Comm, request: Out<MPI_Request>) = point_to_point::issend;
            /// The same as `MPI_Isend`.
            fn Irsend(buf: ConstBuffer, count: int, datatype: MPI_Datatype, dest: int, tag: int,
                comm: MPI_Comm, request: Out<MPI_Request>) = point_to_point::isend;
            fn Recv(buf: Buffer, count: int, datatype: MPI_Datatype, source: int, tag: int,
                comm: MPI_Comm, status: StatusOut) = point_to_point::recv;
            fn Irecv(buf: Buffer, count: int, datatype: MPI_Datatype, source: int, tag: int,
                comm: MPI_Comm, request: Out<MPI_Request>) = point_to_point::irecv;
            fn Sendrecv(sendbuf: ConstBuffer, sendcount: int, sendtype: MPI_Datatype, dest: int,
                sendtag: int, recvbuf: Buffer, recvcount: int, recvtype: MPI_Datatype, source: int,
                recvtag: int, comm: MPI_Comm, status: StatusOut) = point_to_point::sendrecv;
            fn Sendrecv_replace(buf: Buffer, count: int, datatype: MPI_Datatype, dest: int,
                sendtag: int, source: int, recvtag: int, comm: MPI_Comm, status: StatusOut)
                = point_to_point::sendrecv_replace;
            fn Probe(source: int, tag: int, comm: MPI_Comm, status: StatusOut)
                = point_to_point::probe;
            fn Iprobe(source: int, tag: int, comm: MPI_Comm, flag: Out<int>, status: StatusOut)
                = point_to_point::iprobe;
            fn Mprobe(source: int, tag: int, comm: MPI_Comm, message: Out<MPI_Message>,
                status: StatusOut) = point_to_point::mprobe;
            fn Improbe(source: int, tag: int, comm: MPI_Comm, flag: Out<int>,
                message: Out<MPI_Message>, status: StatusOut) = point_to_point::improbe;
            fn Mrecv(buf: Buffer, count: int, datatype: MPI_Datatype, message: Out<MPI_Message>,
                status: StatusOut) = point_to_point::mrecv;
            fn Imrecv(buf: Buffer, count: int, datatype: MPI_Datatype, message: Out<MPI_Message>,
                request: Out<MPI_Request>) = point_to_point::imrecv;
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! request_functions {
    ($each:ident) => {
        $each! {
            "Requests and statuses"

            fn Wait(request: Out<MPI_Request>, status: StatusOut) = request::wait;
            fn Waitall(count: int, array_of_requests: Array<MPI_Request>,
                array_of_statuses: StatusOut) = request::wait_all;
            fn Waitany(count: int, array_of_requests: Array<MPI_Request>, indx: Out<int>,
                status: StatusOut) = request::wait_any;
            fn Waitsome(incount: int, array_of_requests: Array<MPI_Request>, outcount: Out<int>,
                array_of_indices: Array<int>, array_of_statuses: StatusOut) = request::wait_some;
            fn Test(request: Out<MPI_Request>, flag: Out<int>, status: StatusOut) = request::test;
            fn Testall(count: int, array_of_requests: Array<MPI_Request>, flag: Out<int>,
                array_of_statuses: StatusOut) = request::test_all;
            fn Testany(count: int, array_of_requests: Array<MPI_Request>, indx: Out<int>,
                flag: Out<int>, status: StatusOut) = request::test_any;
            fn Testsome(incount: int, array_of_requests: Array<MPI_Request>, outcount: Out<int>,
                array_of_indices: Array<int>, array_of_statuses: StatusOut) = request::test_some;
            fn Request_get_status(request: MPI_Request, flag: Out<int>, status: StatusOut)
                = request::get_status;
            fn Start(request: Out<MPI_Request>) = request::start;
            fn Startall(count: int, array_of_requests: Array<MPI_Request>) = request::start_all;
            fn Request_free(request: Out<MPI_Request>) = request::free;
            fn Cancel(request: Out<MPI_Request>) = request::cancel;
            fn Test_cancelled(status: ConstStatus, flag: Out<int>) = status::test_cancelled;
            fn Get_count(status: ConstStatus, datatype: MPI_Datatype, count: Out<int>)
                = status::count;
            fn Get_elements(status: ConstStatus, datatype: MPI_Datatype, count: Out<int>)
                = status::elements;
        }
    };
}
