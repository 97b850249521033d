/* Rank 0 asks for a number, with no newline and no fflush, and every rank prints it. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank, number = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        printf("Number? ");
        if (scanf("%d", &number) != 1) MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Bcast(&number, 1, MPI_INT, 0, MPI_COMM_WORLD);
    printf("rank %d has %d\n", rank, number);
    MPI_Finalize();
    return 0;
}
