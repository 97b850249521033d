/* Times collectives for teams.py: MPI's own, or with WITHOUT_MAIN those of the program that links this. */
#include "../timing.h"

#include "harness.h"

static const char *NAMES[KINDS] = {"barrier",   "broadcast", "reduce",   "allreduce",      "gather",
                                   "allgather", "scatter",   "alltoall", "start_allreduce"};

static Collective timed;
static int kind;
static long words;
static int64_t *input, *output, turn;

/* Each call has a new first word, which shows in its result. */
static void take_steps(long steps) {
    int is_right = 1;
    for (long step = 0; step < steps; step++) {
        input[0] = ++turn, input[(size - 1) * words] = turn;
        int is_summed = kind == REDUCE || kind == ALLREDUCE || kind == STARTED_ALLREDUCE;
        if (is_summed || (kind == BROADCAST && !rank)) output[0] = turn;
        is_right &= !timed(kind, input, output, words);
        if (kind == BARRIER || (rank && (kind == REDUCE || kind == GATHER))) continue;
        if (kind == GATHER || kind == ALLGATHER) is_right &= output[(size - 1) * words] == turn;
        else if (kind != SCATTER && kind != ALLTOALL) is_right &= output[0] == turn * (is_summed ? size : 1);
        else if (rank == size - 1) is_right &= output[0] == turn;
    }
    require(is_right, NAMES[kind]);
}

void harness_start(int *ranks, int *is_crowded) {
    MPI_Init(NULL, NULL);
    start_timing();
    *ranks = size, *is_crowded = size > atoi(getenv("PROBE_CPUS"));
}

void harness_exchange(const void *own, void *all) { MPI_Allgather(own, 64, MPI_BYTE, all, 64, MPI_BYTE, WORLD); }

void harness_time(Collective collective) {
    timed = collective;
    for (char *name = strtok(strdup(getenv("PROBE_CASES")), " "); name; name = strtok(NULL, " ")) {
        size_t letters = strcspn(name, ":");
        for (kind = 0; kind < KINDS && (strlen(NAMES[kind]) != letters || strncmp(name, NAMES[kind], letters));) kind++;
        require(kind < KINDS, name);
        words = name[letters] ? atol(name + letters + 1) / 8 : 1;
        input = aligned_alloc(4096, size * words * 8 + 4096), output = aligned_alloc(4096, size * words * 8 + 4096);
        memset(input, 1, size * words * 8), memset(output, 1, size * words * 8);
        await_turn();
        /* A team and a communicator both get their shared segments within these. */
        take_steps(20);
        record_batches(take_steps, steps_in_batch(take_steps), BATCHES);
        print_batches(name, BATCHES, step_us, "us");
        free(input), free(output);
    }
    await_turn();
    MPI_Finalize();
}

#ifndef WITHOUT_MAIN
static int through_mpi(int which, const int64_t *in, int64_t *out, long count) {
    MPI_Datatype type = MPI_INT64_T;
    MPI_Request request;
    switch (which) {
    case BARRIER: return MPI_Barrier(WORLD);
    case BROADCAST: return MPI_Bcast(out, count, type, 0, WORLD);
    case REDUCE: return MPI_Reduce(rank ? out : MPI_IN_PLACE, rank ? NULL : out, count, type, MPI_SUM, 0, WORLD);
    case ALLREDUCE: return MPI_Allreduce(MPI_IN_PLACE, out, count, type, MPI_SUM, WORLD);
    case GATHER: return MPI_Gather(in, count, type, out, count, type, 0, WORLD);
    case ALLGATHER: return MPI_Allgather(in, count, type, out, count, type, WORLD);
    case SCATTER: return MPI_Scatter(in, count, type, out, count, type, 0, WORLD);
    case ALLTOALL: return MPI_Alltoall(in, count, type, out, count, type, WORLD);
    default: return MPI_Iallreduce(MPI_IN_PLACE, out, count, type, MPI_SUM, WORLD, &request) || MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

int main(void) {
    int ranks, is_crowded;
    harness_start(&ranks, &is_crowded);
    harness_time(through_mpi);
    return 0;
}
#endif
