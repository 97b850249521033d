/* Times calls that do next to nothing, and a ping-pong. Rank 0 prints the nanoseconds of each batch. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

enum { BATCHES = 12, CALLS = 4096, TRIPS = 1024 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(void) {
    int rank;
    long sent = 0, got = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* Batch 0 warms up. */
    for (int batch = 0; batch <= BATCHES; batch++) {
        double start = now();
        for (int call = 0; rank == 0 && call < CALLS; call++) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        double asked = now();
        for (int call = 0; rank == 0 && call < CALLS; call += 2) {
            sent++;
            MPI_Send(&sent, 1, MPI_LONG, 0, 0, MPI_COMM_SELF);
            MPI_Recv(&got, 1, MPI_LONG, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
            if (got != sent) MPI_Abort(MPI_COMM_WORLD, 1);
        }
        double looped = now(), met = 0;
        for (long trip = -16; trip < TRIPS; trip++) {
            if (trip == 0) met = now();
            if (rank == 0) MPI_Send(&trip, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD);
            MPI_Recv(&got, 1, MPI_LONG, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            if (rank == 1) MPI_Send(&got, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD);
            if (got != trip) MPI_Abort(MPI_COMM_WORLD, 1);
        }
        double end = now();
        if (rank == 0 && batch > 0)
            printf("[%f, %f, %f]\n", (asked - start) / CALLS, (looped - asked) / CALLS, (end - met) / (2 * TRIPS));
    }
    return MPI_Finalize();
}
