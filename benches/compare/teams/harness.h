/* What the programs that time collectives share. MPI is used around the timed calls, whatever makes those. */
#pragma once

#include <stdint.h>

enum { BARRIER, BROADCAST, REDUCE, ALLREDUCE, GATHER, ALLGATHER, SCATTER, ALLTOALL, STARTED_ALLREDUCE, KINDS };

/* Makes one collective on blocks of `words` 64-bit integers, with rank 0 as its root, and returns 0 if that
 * succeeds. Broadcasts and sums are in place in `output`. */
typedef int (*Collective)(int kind, const int64_t *input, int64_t *output, long words);

/* Starts MPI, and gives the number of ranks and whether they outnumber the CPUs. */
void harness_start(int *ranks, int *is_crowded);

/* Gives every rank's 64 bytes, in rank order. */
void harness_exchange(const void *own, void *all);

/* Times the cases in PROBE_CASES, each KIND:BYTES, and ends MPI. */
void harness_time(Collective collective);
