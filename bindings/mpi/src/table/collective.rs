//! Collectives.

#[doc(hidden)]
#[macro_export]
macro_rules! collective_functions {
    ($each:ident) => {
        $each! {
            "Collectives"

            fn Barrier(comm: MPI_Comm) = collective::barrier;
            fn Bcast(buffer: Buffer, count: int, datatype: MPI_Datatype, root: int, comm: MPI_Comm)
                = collective::bcast;
            fn Reduce(sendbuf: ConstBuffer, recvbuf: Buffer, count: int, datatype: MPI_Datatype,
                op: MPI_Op, root: int, comm: MPI_Comm) = collective::reduce;
            fn Allreduce(sendbuf: ConstBuffer, recvbuf: Buffer, count: int, datatype: MPI_Datatype,
                op: MPI_Op, comm: MPI_Comm) = collective::allreduce;
            fn Reduce_local(inbuf: ConstBuffer, inoutbuf: Buffer, count: int,
                datatype: MPI_Datatype, op: MPI_Op) = op::reduce_local;
            fn Gather(sendbuf: ConstBuffer, sendcount: int, sendtype: MPI_Datatype,
                recvbuf: Buffer, recvcount: int, recvtype: MPI_Datatype, root: int, comm: MPI_Comm)
                = collective::gather;
            fn Scatter(sendbuf: ConstBuffer, sendcount: int, sendtype: MPI_Datatype,
                recvbuf: Buffer, recvcount: int, recvtype: MPI_Datatype, root: int, comm: MPI_Comm)
                = collective::scatter;
            fn Allgather(sendbuf: ConstBuffer, sendcount: int, sendtype: MPI_Datatype,
                recvbuf: Buffer, recvcount: int, recvtype: MPI_Datatype, comm: MPI_Comm)
                = collective::allgather;
            fn Alltoall(sendbuf: ConstBuffer, sendcount: int, sendtype: MPI_Datatype,
                recvbuf: Buffer, recvcount: int, recvtype: MPI_Datatype, comm: MPI_Comm)
                = collective::alltoall;
        }
    };
}
