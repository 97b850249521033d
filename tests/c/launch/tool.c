/* A PMPI tool, to be linked ahead of the MPI library. */
#include <mpi.h>
#include <stdio.h>

int MPI_Finalize(void) {
    printf("the tool saw MPI_Finalize\n");
    return PMPI_Finalize();
}
