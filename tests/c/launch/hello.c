/* Prints "RANK of SIZE sum SUM from LIBRARY", where LIBRARY is the file that holds MPI. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank, size, sum;
    Dl_info library;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    dladdr(dlsym(RTLD_DEFAULT, "PMPI_Init"), &library);
    printf("%d of %d sum %d from %s\n", rank, size, sum, library.dli_fname);
    MPI_Finalize();
    return 0;
}
