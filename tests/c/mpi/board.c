/* Barriers and short reductions, before and after they move to shared memory.
 * Usage: board BARRIERS [more]. Without "more" it only makes that many barriers and ends. */
#include "check.h"

/* The sum is exact in no order, so it shows which one was used. */
static void the_bits_never_change(void) {
    double mine = rank % 2 ? 1.1 * rank : rank % 4 ? -1e16 : 1e16, first, sum;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Allreduce(&mine, &first, 1, MPI_DOUBLE, MPI_SUM, comm);
    for (int call = 0; call < 40; call++) {
        MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, comm);
        CHECK(sum == first);
    }
    MPI_Comm_free(&comm);
}

/* Rank 0 comes last to every reduction, and makes no other call. */
static void messages_move_for_a_rank_that_never_waits(void) {
    int word = 0, done = 0, any = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) MPI_Irecv(&word, 1, MPI_INT, 1, 0, WORLD, &request);
    if (rank == 1) MPI_Issend(&word, 1, MPI_INT, 0, 0, WORLD, &request);
    while (!any) {
        if (rank == 0) usleep(20000);
        if (rank == 1) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Allreduce(&done, &any, 1, MPI_INT, MPI_MAX, WORLD);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    start();
    for (int call = 0; call < atoi(argv[1]); call++) MPI_Barrier(WORLD);
    if (argc > 2) {
        the_bits_never_change();
        messages_move_for_a_rank_that_never_waits();
    }
    return finish();
}
