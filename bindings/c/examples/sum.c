/* Joins a job under any launcher, or none, and sums the squares of the ranks' numbers.
 *
 *     cc sum.c $(pkg-config --cflags --libs ringway) && ringway run -n 4 ./a.out
 */
#include <ringway.h>
#include <stdio.h>

static void check(int code) {
    if (code != RINGWAY_OK) ringway_abort(1, ringway_last_error());
}

int main(void) {
    ringway_setup *setup;
    ringway_device *device;
    ringway_team *all;
    ringway_request request;
    ringway_peer next;
    uint32_t rank, size, previous;
    int64_t square, sum;

    check(ringway_pre_init(RINGWAY_THREAD_SINGLE, NULL, NULL, &setup));
    check(ringway_join(setup, &device, &all, &rank, &size));

    square = (int64_t)rank * rank;
    check(ringway_start_allreduce(all, &square, &sum, 1, RINGWAY_TYPE_INT64, RINGWAY_OP_SUM, &request));

    /* The program's own messages go on meanwhile. No wildcard takes one of the team's. */
    check(ringway_team_peer(all, (rank + 1) % size, &next));
    check(ringway_send(device, next, 0, 0, &rank, sizeof rank));
    check(ringway_receive(device, RINGWAY_ANY_PEER, 0, UINT64_MAX, &previous, sizeof previous, NULL));

    check(ringway_wait(device, request, NULL));
    if (rank == 0) printf("%u ranks, the last is %u, and their squares sum to %ld\n", size, previous, (long)sum);
    check(ringway_leave(all));
    return 0;
}
