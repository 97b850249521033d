/* Usage: fatal MISTAKE
 * The last rank makes one mistake under the default error handler, while the others wait. */
#include <signal.h>

#include "check.h"

int main(int argc, char **argv) {
    int words[4] = {0};
#define IS(name) !strcmp(argv[1], name)
    if (IS("early")) MPI_Send(words, 1, MPI_INT, 0, 0, WORLD);
    start();
    int last = rank == size - 1;
    if (IS("late")) {
        MPI_Finalize();
        if (last) MPI_Comm_rank(WORLD, words);
        return 0;
    }
    if (IS("rank") && last) MPI_Send(words, 1, MPI_INT, size, 0, WORLD);
    if (IS("abort") && last) MPI_Abort(WORLD, 42);
    if (IS("short") && !last) MPI_Send(words, 4, MPI_INT, size - 1, 5, WORLD);
    if (IS("short") && last) {
        /* The second never completes, and must not hide the first one's failure. */
        MPI_Request requests[2];
        MPI_Irecv(words, 2, MPI_INT, 0, 5, WORLD, &requests[0]);
        MPI_Irecv(words + 2, 2, MPI_INT, 0, 6, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    if (IS("counts")) MPI_Bcast(words, last ? 4 : 2, MPI_INT, 0, WORLD);
    if (IS("killed")) {
        MPI_Barrier(WORLD);
        if (last) raise(SIGKILL);
        MPI_Recv(words, 1, MPI_INT, size - 1, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
    return finish();
}
