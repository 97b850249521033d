/* Usage: reverse COUNT
 * Nonblocking sends of 1 KB, each with its own tag, received last first. Rank 0 prints the CPU time
 * of both ranks for each message, in nanoseconds. */
#include "usage.h"

int main(int argc, char **argv) {
    const long count = atol(argv[1]), len = 1000;
    start();
    unsigned char *bytes = fresh_pages(count * len);
    MPI_Request *requests = malloc(count * sizeof *requests);
    for (long i = 0; i < count; i++) fill(bytes + i * len, len, rank ? i : count);
    MPI_Barrier(WORLD);
    double own = -cpu_seconds(), both;
    if (rank == 1) {
        for (long i = 0; i < count; i++) MPI_Isend(bytes + i * len, len, MPI_BYTE, 0, i, WORLD, &requests[i]);
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    } else {
        /* The first waits until all have come. The rest do not wait for each other's round trips. */
        MPI_Probe(1, count - 1, WORLD, MPI_STATUS_IGNORE);
        for (long i = count - 1; i >= 0; i--) MPI_Irecv(bytes + i * len, len, MPI_BYTE, 1, i, WORLD, &requests[i]);
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    }
    own += cpu_seconds();
    for (long i = 0; i < count; i++) CHECK(holds(bytes + i * len, len, i));
    MPI_Reduce(&own, &both, 1, MPI_DOUBLE, MPI_SUM, 0, WORLD);
    if (rank == 0) printf("cost %.0f\n", both / count * 1e9);
    return finish();
}
