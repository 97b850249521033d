/* A profiling tool: it counts the calls that it sees, and prints that at the end. */
#include <mpi.h>
#include <stdio.h>

static int isends, recvs, allreduces, barriers;

int MPI_Isend(const void *buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm, MPI_Request *request) {
    isends++;
    return PMPI_Isend(buf, count, type, dest, tag, comm, request);
}

int MPI_Recv(void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    recvs++;
    return PMPI_Recv(buf, count, type, source, tag, comm, status);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    allreduces++;
    return PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Barrier(MPI_Comm comm) {
    barriers++;
    return PMPI_Barrier(comm);
}

int MPI_Finalize(void) {
    int code = PMPI_Finalize();
    printf("saw %d Isend, %d Recv, %d Allreduce, %d Barrier\n", isends, recvs, allreduces, barriers);
    return code;
}
