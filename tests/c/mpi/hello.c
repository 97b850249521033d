/* Prints which library this is, after a little of each kind of communication. Valid C and C++. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int rank, size, len, previous, sum;
    MPI_Comm copy;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_rank(copy, &rank);
    MPI_Comm_size(copy, &size);
    MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, 0, copy, &request);
    MPI_Recv(&previous, 1, MPI_INT, MPI_ANY_SOURCE, 0, copy, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(&previous, &sum, 1, MPI_INT, MPI_SUM, copy);
    MPI_Get_library_version(library, &len);
    printf("%.7s: rank %d of %d, sum %d\n", library, rank, size, sum);
    return MPI_Finalize();
}
