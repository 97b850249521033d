/* Rank 0 waits in a reduction for rank 1, its neighbour, until it loses rank 2 on another host. Rank 1
 * never comes, as if it had failed over that loss in a call of another kind. */
#include "../mpi/check.h"

int main(void) {
    char text[MPI_MAX_ERROR_STRING];
    int len, flag;
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    /* Enough for the communicator to set its board up. */
    for (int nth = 0; nth < 17; nth++) MPI_Barrier(WORLD);
    if (rank == 0) {
        puts("waiting");
        fflush(stdout);
        MPI_Error_string(MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_MAX, WORLD), text, &len);
        puts(text);
        fflush(stdout);
    }
    for (;; usleep(5000)) MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
}
