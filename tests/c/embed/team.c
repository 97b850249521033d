/* Usage: team CASE
 * Joining a job, and teams, through the C API. Each rank prints that it passed. */
#define _GNU_SOURCE
#include <poll.h>
#include <ringway.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "check.h"

#define OK(call) CHECK((call) == RINGWAY_OK || !fputs(ringway_last_error(), stderr))
#define FAILS(call, code, words) CHECK((call) == RINGWAY_ERR_##code && strstr(ringway_last_error(), words))
#define U32_SUM RINGWAY_TYPE_UINT32, RINGWAY_OP_SUM

static ringway_device *device;
static ringway_team *all;
static ringway_request request;

static ringway_setup *new_setup(void) {
    ringway_setup *setup;
    OK(ringway_pre_init(RINGWAY_THREAD_SINGLE, NULL, NULL, &setup));
    return setup;
}

static void join(void) {
    uint32_t own, count;
    OK(ringway_join(new_setup(), &device, &all, &own, &count));
    rank = own, size = count;
}

static ringway_peer peer_of(int other) {
    ringway_peer peer;
    OK(ringway_team_peer(all, other, &peer));
    return peer;
}

static void note_end(ringway_device *unused, int code, const ringway_status *status, void *code_out) { *(int *)code_out = code; }

/* Ends `request` in each of the ways that a program has, in turn. */
static int end(int started) {
    static unsigned turn;
    ringway_request reported;
    struct pollfd news = {.events = POLLIN};
    int code, timeout;
    OK(started);
    ringway_counter *counter;
    switch (turn++ % 5) {
    case 3:
        code = RINGWAY_AGAIN;
        OK(ringway_on_end(device, request, note_end, &code));
        while (code == RINGWAY_AGAIN) OK(ringway_progress(device));
        return code;
    case 4:
        OK(ringway_make_counter(&counter));
        OK(ringway_count(device, request, counter));
        OK(ringway_wait_counter(device, counter, 1));
        ringway_free_counter(counter);
        code = ringway_test(device, request, NULL);
        CHECK(code != RINGWAY_AGAIN);
        return code;
    case 0:
        OK(ringway_descriptor(device, &news.fd));
        while ((code = ringway_test(device, request, NULL)) == RINGWAY_AGAIN) {
            OK(ringway_arm(device, &timeout));
            poll(&news, 1, timeout);
        }
        return code;
    case 1:
        OK(ringway_report(device, request));
        while (ringway_next_reported(device, &reported) == RINGWAY_AGAIN) OK(ringway_progress(device));
        CHECK(reported == request);
    }
    return ringway_wait(device, request, NULL);
}

#define CALL(name, ...) OK(waits ? ringway_##name(__VA_ARGS__) : end(ringway_start_##name(__VA_ARGS__, &request)))

static uint32_t value(int from, int to, size_t index) { return index * 1009 + from * 31 + to; }

/* `own` and `ranks` are this device's rank in the team, and its size. */
static void every_collective(ringway_team *team, int own, int ranks, size_t count, int waits, int in_place) {
    size_t len = 4 * count;
    int root = (count + waits) % ranks;
    uint32_t *sent = malloc(ranks * len + 1), *out = malloc(ranks * len + 4), *block = out + own * count;
    uint32_t *in = in_place ? out : sent, *one = in_place ? block : sent;
#define EACH(blocks) for (int r = 0; r < (blocks); r++) for (size_t i = 0; i < count; i++)
    DOING("%zu values, waits %d, in place %d", count, waits, in_place);
    out[ranks * count] = 77;
    CALL(barrier, team);

    EACH(1) out[i] = value(own, 0, i);
    CALL(broadcast, team, out, len, root);
    EACH(1) CHECK(out[i] == value(root, 0, i));

    uint32_t offset = 31 * ranks * (ranks - 1) / 2;
    EACH(1) in[i] = value(own, 0, i);
    CALL(reduce, team, in, own == root ? out : NULL, count, U32_SUM, root);
    EACH(own == root) CHECK(out[i] == ranks * value(0, 0, i) + offset);
    EACH(1) in[i] = value(own, 1, i);
    CALL(allreduce, team, in, out, count, U32_SUM);
    EACH(1) CHECK(out[i] == ranks * value(0, 1, i) + offset);

    EACH(1) one[i] = value(own, 2, i);
    CALL(gather, team, one, own == root ? out : NULL, len, root);
    EACH(own == root ? ranks : 0) CHECK(out[r * count + i] == value(r, 2, i));
    EACH(1) one[i] = value(own, 3, i);
    CALL(allgather, team, one, out, len);
    EACH(ranks) CHECK(out[r * count + i] == value(r, 3, i));

    EACH(ranks) in[r * count + i] = value(own, r, i + 1);
    CALL(scatter, team, own == root ? in : NULL, block, len, root);
    EACH(1) CHECK(block[i] == value(root, own, i + 1));
    EACH(ranks) in[r * count + i] = value(own, r, i);
    CALL(alltoall, team, in, out, len);
    EACH(ranks) CHECK(out[r * count + i] == value(r, own, i));
    CHECK(out[ranks * count] == 77);
    free(sent), free(out);
}

static void every_form(ringway_team *team, int own, int ranks) {
    const size_t counts[] = {20000, 3, 0, 1, 2000, 50, 300000 / ranks};
    for (int n = 0; n < COUNT_OF(counts); n++)
        for (int waits = 0; waits < 2; waits++) every_collective(team, own, ranks, counts[n], waits, (n + waits) % 2);
}

/* A wildcard stays posted throughout. Then every other rank forms a team, in reverse order. */
static void collectives(void) {
    ringway_request wildcard;
    ringway_status status;
    ringway_team *half;
    uint32_t sender, found, members = 0;
    join();
    OK(ringway_start_receive(device, RINGWAY_ANY_PEER, 0, UINT64_MAX, &sender, 4, &wildcard));
    every_form(all, rank, size);
    OK(ringway_send(device, peer_of((rank + size / 2) % size), 5, 0, &rank, 4));
    OK(ringway_wait(device, wildcard, &status));
    OK(ringway_team_rank(all, status.peer, &found));
    CHECK(status.tag == 5 && found == sender && (sender + size / 2) % size == rank);

    ringway_peer peers[size];
    for (int other = size - 1; other >= 0; other--)
        if (other % 2 == rank % 2) peers[members++] = peer_of(other);
    OK(ringway_form_team(device, peers, members, 0, &half));
    OK(ringway_team_rank(half, peer_of(rank), &found));
    every_form(half, found, members);
    OK(ringway_free_team(half));
    OK(ringway_leave(all));
}

static void misuse(void) {
    uint32_t values[8] = {0}, found;
    ringway_team *own;
    ringway_peer peer;
    FAILS(ringway_join(NULL, &device, &all, NULL, NULL), ARGUMENT, "`setup` is NULL");
    FAILS(ringway_join(new_setup(), &device, NULL, NULL, NULL), ARGUMENT, "`team` is NULL");
    join();
    CHECK(size == 2);
    FAILS(ringway_join(new_setup(), &(ringway_device *){0}, &own, NULL, NULL), UNREACHABLE, "already joined");
    FAILS(ringway_barrier(NULL), ARGUMENT, "`team` is NULL");
    FAILS(ringway_team_peer(all, 2, &peer), RANGE, "no rank 2");
    FAILS(ringway_team_rank(all, 9, &found), ARGUMENT, "no peer 9");
    FAILS(ringway_broadcast(all, values, 4, 2), RANGE, "no rank 2");
    FAILS(end(ringway_start_broadcast(all, values, 4, 2, &request)), RANGE, "no rank 2");
    FAILS(ringway_start_barrier(all, NULL), ARGUMENT, "`request` is NULL");
    FAILS(ringway_allreduce(all, values, values, 1, 0, RINGWAY_OP_SUM), ARGUMENT, "RINGWAY_TYPE_");
    FAILS(ringway_allreduce(all, values, values, 1, RINGWAY_TYPE_INT8, RINGWAY_OP_SWAP), ARGUMENT, "`op`");
    FAILS(ringway_allreduce(all, values, values, 1, RINGWAY_TYPE_FLOAT, RINGWAY_OP_OR), RANGE, "integers");
    FAILS(ringway_allreduce(all, values, values + 1, 2, U32_SUM), ARGUMENT, "overlap");
    FAILS(ringway_allgather(all, values + 1 - rank, values, 4), ARGUMENT, "overlap");
    FAILS(ringway_alltoall(all, values, values + 4, SIZE_MAX / 2 + 2), ARGUMENT, "no buffer has");
    FAILS(ringway_allreduce(all, values, values, 1 + rank, U32_SUM), MISMATCH, "same root and length");

    /* One rank's mistake ends the other's call too. */
    if (rank == 0) {
        FAILS(ringway_allreduce(all, NULL, values, 1, U32_SUM), ARGUMENT, "is NULL");
        FAILS(ringway_start_allreduce(all, NULL, values, 1, U32_SUM, &request), ARGUMENT, "is NULL");
    } else {
        FAILS(ringway_allreduce(all, values, values, 1, U32_SUM), MISMATCH, "rank 0");
        FAILS(end(ringway_start_allreduce(all, values, values, 1, U32_SUM, &request)), MISMATCH, "rank 0");
    }
    every_form(all, rank, size);

    peer = peer_of(1 - rank);
    FAILS(ringway_form_team(device, &peer, 1, 0, &own), RANGE, "lacks this device");
    OK(ringway_form_team(device, &(ringway_peer){peer_of(rank)}, 1, 0, &own));
    FAILS(ringway_team_rank(own, peer, &found), RANGE, "not in the team");
    FAILS(ringway_leave(own), ARGUMENT, "not a job's");
    FAILS(ringway_leave(all), BUSY, "other teams");
    FAILS(ringway_free_team(all), ARGUMENT, "ringway_leave");
    OK(ringway_free_team(own));
    OK(ringway_free_team(NULL));
    FAILS(ringway_close(device), BUSY, "teams");
    OK(ringway_leave(all));
}

/* Teams that come and go, each long enough to get its segments. */
static void reforming(void) {
    Resources before = resources_held(), between;
    join();
    ringway_peer peers[size];
    for (int other = 0; other < size; other++) peers[other] = peer_of(other);
    for (int round = 0; round < 8; round++) {
        ringway_team *team;
        OK(ringway_form_team(device, peers, size, 0, &team));
        for (int n = 0; n < 6; n++) every_collective(team, rank, size, 1, n % 2, 0);
        int with_team = resources_held().shared_mappings;
        OK(ringway_free_team(team));
        CHECK(resources_held().shared_mappings <= with_team - 2);
        if (round == 0) between = resources_held();
    }
    /* A link may have made its spill queues since. */
    CHECK(resources_held().shared_mappings <= between.shared_mappings + 2);
    OK(ringway_leave(all));
    CHECK(holds_no_more_than(before));
}

static void aborting(void) {
    join();
    ringway_barrier(all);
    if (rank == 1) ringway_abort(7, "the mesh is torn");
    ringway_barrier(all);
    pause();
}

static void unleft(void) {
    join();
    ringway_barrier(all);
    if (rank == 1) exit(0);
    ringway_barrier(all);
    pause();
}

/* The ranks FIRST and FIRST + 1 meet, in a job whose other ranks are played. */
static void neighbours(void) {
    int first = atoi(getenv("FIRST")), other;
    join();
    ringway_peer peer = peer_of(2 * first + 1 - rank);
    OK(ringway_send(device, peer, 0, 0, &rank, sizeof rank));
    OK(ringway_receive(device, peer, 0, 0, &other, sizeof other, NULL));
    CHECK(other == 2 * first + 1 - rank);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("kib %ld\npassed\n", usage.ru_maxrss);
    fflush(stdout);
    pause();
}

enum { FORKED = 4 };
static struct { char addresses[FORKED][RINGWAY_ADDRESS_MAX]; _Atomic int opened, under_way, failed; } *board;

static int have_all_failed(void *unused) { return board->failed == FORKED - 1; }

static void reduce_until_lost(size_t count) {
    size_t len = RINGWAY_ADDRESS_MAX;
    ringway_peer peers[FORKED];
    uint32_t *values = calloc(count, 4);
    int code;
    OK(ringway_init(new_setup(), &(ringway_job){sizeof(ringway_job), RINGWAY_HOSTS_ONE, 1}, &device));
    OK(ringway_address(device, board->addresses[rank], &len));
    for (board->opened++; board->opened < FORKED;) usleep(1000);
    for (int other = 0; other < FORKED; other++) OK(ringway_add_peer(device, board->addresses[other], len, &peers[other]));
    OK(ringway_form_team(device, peers, FORKED, 0, &all));
    for (int n = 0; !(code = ringway_allreduce(all, values, values, count, U32_SUM)); n++) board->under_way += n == 40;
    /* A rank may see another leave the call before it hears why. */
    CHECK(code == RINGWAY_ERR_PEER_LOST || code == RINGWAY_ERR_MISMATCH);
    CHECK(end(ringway_start_barrier(all, &request)) == RINGWAY_ERR_PEER_LOST);
    board->failed++;
    OK(ringway_wait_until(device, have_all_failed, NULL));
    OK(ringway_free_team(all));
    OK(ringway_close(device));
}

/* With no launcher, which would end the survivors. One process is killed wherever it happens to be. */
static void killed(void) {
    for (size_t count = 1; count < 200000; count *= 300) {
        pid_t children[FORKED];
        int status;
        board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        for (rank = 0; rank < FORKED; rank++)
            if (!(children[rank] = fork())) reduce_until_lost(count), _exit(0);
        while (board->under_way < FORKED) usleep(1000);
        kill(children[1], SIGKILL);
        for (int n = 0; n < FORKED; n++) CHECK(waitpid(children[n], &status, 0) > 0 && (n == 1 || status == 0));
    }
    rank = 0, size = 1;
}

int main(int count, char **words) {
    static const Case cases[] = {CASE(collectives), CASE(misuse),     CASE(reforming), CASE(aborting),
                                 CASE(unleft),      CASE(neighbours), CASE(killed),    {0}};
    run_case(cases, count, words);
    printf("rank %d of %d passed\n", rank, size);
    return 0;
}
