/* Rank 0 marks a region and sends rank 1 a number. Tools print on rank 0 only, so their lines are in order. */
#include "../mpi/check.h"

int main(int argc, char **argv) {
    int number = 42;
    start();
    if (rank == 0) {
        MPI_Pcontrol(3, "region");
        CHECK(MPI_Send(&number, 1, MPI_INT, 1, 7, WORLD) == MPI_SUCCESS);
    } else {
        number = 0;
        CHECK(MPI_Recv(&number, 1, MPI_INT, 0, 7, WORLD, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    }
    CHECK(number == 42);
    PMPI_Barrier(WORLD);
    /* With an argument, rank 1 is late for this one. */
    if (argc > 1 && rank == 1) usleep(700000);
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
