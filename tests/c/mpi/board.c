/* Short collectives, before and after they move to shared memory.
 * Usage: board BARRIERS [more]. Without "more" it only makes that many barriers and ends. */
#include "check.h"

/* The sum is exact in no order, so it shows which one was used. */
static void the_bits_never_change(int count) {
    enum { MOST = 3000 };
    static double mine[MOST], first[2][MOST], sum[2][MOST];
    for (int i = 0; i < count; i++) mine[i] = (rank + i) % 2 ? 1.1 * rank : (rank + i) % 4 ? -1e16 : 1e16;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    for (int call = 0; call < 12; call++) {
        MPI_Allreduce(mine, sum[0], count, MPI_DOUBLE, MPI_SUM, comm);
        MPI_Reduce(mine, sum[1], count, MPI_DOUBLE, MPI_SUM, size / 2, comm);
        if (!call) memcpy(first, sum, sizeof sum);
        CHECK(!memcmp(first, sum, sizeof sum));
    }
    MPI_Comm_free(&comm);
}

/* The root fills all its slots while a reader is away. Then the others read its buffer in place. */
static void a_root_that_runs_ahead_overwrites_nothing(void) {
    unsigned char *bytes;
    MPI_Alloc_mem(40000, MPI_INFO_NULL, &bytes);
    if (rank == size - 1) usleep(20000);
    for (int call = 0; call < 200; call++) {
        int len = call < 190 ? 1 + call * call % 16384 : 40000;
        if (rank == 0) fill(bytes, len, call);
        MPI_Bcast(bytes, len, MPI_BYTE, 0, WORLD);
        CHECK(holds(bytes, len, call));
    }
    MPI_Free_mem(bytes);
}

static int boards_mapped(void) {
    char line[500];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) count += strstr(line, "ringway-region") != NULL;
    fclose(maps);
    return count;
}

static void busy_communicators_have_boards_up_to_a_limit(void) {
    MPI_Comm comms[70];
    for (int c = 0; c < COUNT_OF(comms); c++) {
        MPI_Comm_dup(WORLD, &comms[c]);
        for (int call = 0; call < 18; call++) MPI_Barrier(comms[c]);
    }
    CHECK(boards_mapped() == 64);
    for (int c = 0; c < COUNT_OF(comms); c++) MPI_Comm_free(&comms[c]);
    CHECK(boards_mapped() == 1);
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
        for (int count = 1; count < 3000; count *= 7) the_bits_never_change(count);
        a_root_that_runs_ahead_overwrites_nothing();
        if (size <= 4) busy_communicators_have_boards_up_to_a_limit();
        messages_move_for_a_rank_that_never_waits();
    }
    return finish();
}
