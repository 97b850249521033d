/* The collectives of a team, through ringway.h. */
#include <ringway.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "harness.h"

#define SUM RINGWAY_TYPE_INT64, RINGWAY_OP_SUM

static ringway_device *device;
static ringway_team *team;

static void check(int code) {
    if (code != RINGWAY_OK) ringway_abort(1, ringway_last_error());
}

static int through_team(int kind, const int64_t *in, int64_t *out, long count) {
    ringway_request request;
    switch (kind) {
    case BARRIER: return ringway_barrier(team);
    case BROADCAST: return ringway_broadcast(team, out, 8 * count, 0);
    case REDUCE: return ringway_reduce(team, out, out, count, SUM, 0);
    case ALLREDUCE: return ringway_allreduce(team, out, out, count, SUM);
    case GATHER: return ringway_gather(team, in, out, 8 * count, 0);
    case ALLGATHER: return ringway_allgather(team, in, out, 8 * count);
    case SCATTER: return ringway_scatter(team, in, out, 8 * count, 0);
    case ALLTOALL: return ringway_alltoall(team, in, out, 8 * count);
    default: return ringway_start_allreduce(team, out, out, count, SUM, &request) || ringway_wait(device, request, NULL);
    }
}

int main(void) {
    ringway_job job = {sizeof job, RINGWAY_HOSTS_ONE, 0, getppid()};
    ringway_setup *setup;
    int ranks;
    harness_start(&ranks, &job.is_crowded);
    char own[RINGWAY_ADDRESS_MAX], all[ranks][RINGWAY_ADDRESS_MAX];
    ringway_peer peers[ranks];
    size_t len = sizeof own;
    check(ringway_pre_init(RINGWAY_THREAD_SINGLE, NULL, NULL, &setup));
    check(ringway_init(setup, &job, &device));
    check(ringway_address(device, own, &len));
    harness_exchange(own, all);
    for (int rank = 0; rank < ranks; rank++) check(ringway_add_peer(device, all[rank], len, &peers[rank]));
    check(ringway_form_team(device, peers, ranks, 0, &team));
    harness_time(through_team);
    return ringway_free_team(team) || ringway_close(device);
}
