/* Usage: api CASE
 * The C API, between two devices of one process. A thread drives the second while the first waits. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <ringway.h>
#include <stdatomic.h>

#include "check.h"

#define OK(call) CHECK((call) == RINGWAY_OK || !fputs(ringway_last_error(), stderr))
#define FAILS(call, code, words) CHECK((call) == RINGWAY_ERR_##code && strstr(ringway_last_error(), words))

static ringway_device *here, *there;
static ringway_peer to_there, to_here;
static unsigned char out[3 << 20], in[3 << 20];
static ringway_status status;
static ringway_request request;
static pthread_t driver;
static atomic_int is_ending;

static ringway_device *open_device(int level, const char *setting) {
    ringway_setup *setup;
    ringway_device *device;
    int granted = -1;
    OK(ringway_pre_init(level, (const char *[]){setting, NULL}, &granted, &setup));
    CHECK(granted >= level);
    OK(ringway_init(setup, &(ringway_job){.size = sizeof(ringway_job), .hosts = RINGWAY_HOSTS_ONE}, &device));
    return device;
}

static ringway_peer add(ringway_device *device, ringway_device *other) {
    char address[RINGWAY_ADDRESS_MAX];
    size_t len = sizeof address;
    ringway_peer peer;
    OK(ringway_address(other, address, &len));
    OK(ringway_add_peer(device, address, len, &peer));
    return peer;
}

static int is_set(void *flag) { return *(atomic_int *)flag; }

static void *drive(void *unused) {
    OK(ringway_wait_until(there, is_set, &is_ending));
    return unused;
}

static void open_both(void) {
    here = open_device(RINGWAY_THREAD_FUNNELED, NULL), there = open_device(RINGWAY_THREAD_MULTIPLE, NULL);
    to_there = add(here, there), to_here = add(there, here);
    is_ending = 0;
    CHECK(!pthread_create(&driver, NULL, drive, NULL));
}

static void close_there(void) {
    if (!there) return;
    is_ending = 1;
    OK(ringway_progress(there));
    CHECK(!pthread_join(driver, NULL));
    OK(ringway_close(there));
    there = NULL;
}

static void messages(void) {
    static const size_t lens[] = {0, 8, 100, 16384, 70001, sizeof out};
    ringway_request receive;
    ringway_message message;
    for (int nth = 0; nth < COUNT_OF(lens); nth++) {
        fill(out, lens[nth], nth);
        OK(ringway_start_receive(there, RINGWAY_ANY_PEER, 0xab00000000000000, 0xff, in, sizeof in, &receive));
        CHECK(ringway_test(there, receive, NULL) == RINGWAY_AGAIN);
        OK(ringway_send(here, to_there, 0xab00000000000000 + nth, 77, out, lens[nth]));
        OK(ringway_wait(there, receive, &status));
        CHECK(status.peer == to_here && status.tag == 0xab00000000000000 + nth && status.data == 77);
        CHECK(status.len == lens[nth] && holds(in, lens[nth], nth));

        memset(in, 0, lens[nth]);
        OK(ringway_start_send(there, to_here, 1, 0, out, lens[nth], &request));
        OK(ringway_receive(here, to_there, 1, 0, in, lens[nth], NULL));
        OK(ringway_wait(there, request, NULL));
        CHECK(holds(in, lens[nth], nth));
    }

    CHECK(ringway_probe(here, to_there, 2, 0, NULL) == RINGWAY_AGAIN);
    OK(ringway_start_send_sync(there, to_here, 2, 5, out, 10, &request));
    while (ringway_probe(here, to_there, 2, 0, &status) == RINGWAY_AGAIN) {}
    CHECK(status.len == 10 && ringway_test(there, request, NULL) == RINGWAY_AGAIN);
    OK(ringway_claim(here, to_there, 2, 0, NULL, &message));
    CHECK(ringway_claim(here, to_there, 2, 0, NULL, &message) == RINGWAY_AGAIN);
    OK(ringway_start_receive_claimed(here, message, in, 4, &receive));
    FAILS(ringway_wait(here, receive, &status), TRUNCATED, "does not fit in 4");
    CHECK(status.len == 10 && status.data == 5);
    OK(ringway_wait(there, request, NULL));

    OK(ringway_start_receive(here, to_there, 3, 0, NULL, 0, &request));
    OK(ringway_cancel(here, request));
    FAILS(ringway_wait(here, request, NULL), CANCELLED, "cancelled");

    OK(ringway_check_peer(here, to_there));
    close_there();
    FAILS(ringway_receive(here, to_there, 3, 0, NULL, 0, &status), PEER_LOST, "is lost");
    CHECK(status.peer == to_there && ringway_check_peer(here, to_there) == RINGWAY_ERR_PEER_LOST);
}

static void echo(ringway_device *device, const ringway_status *from, const void *payload, void *context) {
    CHECK(device == there && context == &there);
    FAILS(ringway_close(device), BUSY, "callbacks");
    OK(ringway_send_active(device, from->peer, from->tag + 1, from->data, payload, from->len));
}

static void take(ringway_device *device, const ringway_status *from, const void *payload, void *flag) {
    CHECK(device == here && from->tag == from->len + 1 && from->data == 3 && holds(payload, from->len, 1));
    *(atomic_int *)flag = 1;
}

static void active(void) {
    static atomic_int has_come;
    fill(out, 1 << 16, 1);
    OK(ringway_on_active(there, echo, &there));
    OK(ringway_on_active(here, take, &has_come));
    for (size_t len = 1; len <= 1 << 16; len *= 4) {
        has_come = 0;
        OK(ringway_send_active(here, to_there, len, 3, out, len));
        OK(ringway_wait_until(here, is_set, &has_come));
    }
    FAILS(ringway_send_active(here, to_there, 0, 0, out, (1 << 16) + 1), RANGE, "at most 65536");
}

static void one_sided(void) {
    char key[RINGWAY_KEY_MAX];
    size_t len = sizeof key;
    uint64_t old;
    void *start, *memory;
    ringway_window *window;
    ringway_remote *remote;
    OK(ringway_expose(there, sizeof out, RINGWAY_ATOMICS_PROCESSOR, &start, &window));
    OK(ringway_key_for(window, to_here, key, &len));
    OK(ringway_attach(here, to_there, key, len, &remote));
    OK(ringway_fetch_add(remote, 8, 5, &old));
    CHECK(old == 0);
    OK(ringway_compare_swap(remote, 8, 5, 9, &old));
    CHECK(old == 5 && ((uint64_t *)start)[1] == 9);

    fill(out, sizeof out - 3, 2);
    OK(ringway_start_put(remote, 3, out, sizeof out - 3, &request));
    OK(ringway_wait(here, request, NULL));
    CHECK(holds((unsigned char *)start + 3, sizeof out - 3, 2));
    OK(ringway_allocate(here, sizeof out, &memory));
    OK(ringway_start_get(remote, 3, memory, sizeof out - 3, &request));
    OK(ringway_wait(here, request, NULL));
    CHECK(holds(memory, sizeof out - 3, 2));
    OK(ringway_free(here, memory));

    FAILS(ringway_free(here, memory), ARGUMENT, "is free");
    FAILS(ringway_start_put(remote, 4, out, sizeof out - 3, &request), RANGE, "not within");
    FAILS(ringway_fetch_add(remote, 4, 1, &old), RANGE, "multiple of 8");
    FAILS(ringway_close(here), BUSY, "windows");
    OK(ringway_detach(remote));
    OK(ringway_withdraw(window));
}

static void registered(void) {
    static struct { int64_t number; float real; uint16_t shorts[2]; } memory = {-1, 1.5f, {6, 7}};
    char key[RINGWAY_KEY_MAX], unaligned[9];
    size_t len = sizeof key;
    void *start = key;
    ringway_window *window;
    ringway_remote *remote;
    OK(ringway_register(there, &memory, sizeof memory, RINGWAY_ATOMICS_PROCESSOR, &window));
    OK(ringway_key_for(window, to_here, key, &len));
    OK(ringway_attach(here, to_there, key, len, &remote));
    OK(ringway_describe_remote(remote, &start, &len) || ringway_describe_remote(remote, NULL, NULL));
    CHECK(!start && len == sizeof memory);

    static const struct { int op; int64_t value, after; } steps[] = {
        {RINGWAY_OP_LOAD, 0, -1}, {RINGWAY_OP_MAX, 3, 3}, {RINGWAY_OP_SUM, 4, 7}, {RINGWAY_OP_PRODUCT, 2, 14},
        {RINGWAY_OP_AND, 7, 6}, {RINGWAY_OP_OR, 3, 7}, {RINGWAY_OP_XOR, 2, 5}, {RINGWAY_OP_COMPARE_SWAP, 9, 9},
        {RINGWAY_OP_COMPARE_SWAP, 1, 9}, {RINGWAY_OP_MIN, -2, -2}, {RINGWAY_OP_SWAP, 8, 8}};
    for (int nth = 0; nth < COUNT_OF(steps); nth++) {
        int64_t before = memory.number;
        OK(ringway_start_atomic(remote, 0, RINGWAY_TYPE_INT64, steps[nth].op, &steps[nth].value, &(int64_t){5}, unaligned + 1, &request));
        OK(ringway_wait(here, request, NULL));
        CHECK(!memcmp(unaligned + 1, &before, sizeof before) && memory.number == steps[nth].after);
    }
    OK(ringway_atomic(remote, 8, RINGWAY_TYPE_FLOAT, RINGWAY_OP_SUM, &(float){1}, NULL, NULL));
    OK(ringway_put(remote, 14, &(uint16_t){9}, 2) || ringway_get(remote, 12, unaligned, 4));
    CHECK(memory.real == 2.5f && !memcmp(unaligned, (uint16_t[]){6, 9}, 4));

    FAILS(ringway_atomic(remote, 0, RINGWAY_OP_SUM, RINGWAY_TYPE_INT8, key, NULL, NULL), ARGUMENT, "`type`");
    FAILS(ringway_atomic(remote, 0, RINGWAY_TYPE_INT8, 0, key, NULL, NULL), ARGUMENT, "`op`");
    FAILS(ringway_atomic(remote, 0, RINGWAY_TYPE_INT8, RINGWAY_OP_COMPARE_SWAP, key, NULL, NULL), ARGUMENT, "`expected`");
    FAILS(ringway_atomic(remote, 10, RINGWAY_TYPE_FLOAT, RINGWAY_OP_LOAD, NULL, NULL, key), RANGE, "multiple of 4");
    FAILS(ringway_atomic(remote, 16, RINGWAY_TYPE_INT8, RINGWAY_OP_LOAD, NULL, NULL, key), RANGE, "not within");
    FAILS(ringway_register(there, NULL, 1, RINGWAY_ATOMICS_PROCESSOR, &window), ARGUMENT, "is NULL");
    OK(ringway_withdraw(window));
    FAILS(ringway_put(remote, 0, key, 8), RANGE, "withdrawn");
    CHECK(memory.number == 8);
    OK(ringway_detach(remote));
}

enum { MANY = 50 };

static void *send_backwards(void *unused) {
    for (int tag = MANY - 1; tag >= 0; tag--, usleep(1000)) OK(ringway_send(there, to_here, tag, 0, NULL, 0));
    return unused;
}

static void event_loop(void) {
    struct pollfd readable = {.events = POLLIN};
    ringway_request requests[MANY];
    pthread_t sender;
    OK(ringway_descriptor(here, &readable.fd));
    OK(ringway_start_send_sync(here, to_there, 0, 0, NULL, 0, &requests[0]));
    OK(ringway_start_receive(there, to_here, 0, 0, NULL, 0, &request));
    OK(ringway_wait(here, requests[0], NULL) || ringway_wait(there, request, NULL));
    for (int tag = 0; tag < MANY; tag++) {
        OK(ringway_start_receive(here, to_there, tag, 0, NULL, 0, &requests[tag]));
        OK(ringway_report(here, requests[tag]));
    }
    CHECK(!pthread_create(&sender, NULL, send_backwards, NULL));
    for (int tag = MANY - 1, timeout; tag >= 0; tag--) {
        while (ringway_next_reported(here, &request) == RINGWAY_AGAIN) {
            OK(ringway_arm(here, &timeout));
            /* With no timeout, only the descriptor can signal a completion. */
            if (timeout) poll(&readable, 1, -1);
        }
        CHECK(request == requests[tag]);
        OK(ringway_wait(here, request, NULL));
    }
    CHECK(!pthread_join(sender, NULL));
}

static void misuse(void) {
    ringway_setup *setup;
    ringway_device *device;
    ringway_peer peer;
    size_t len = 3;
    FAILS(ringway_pre_init(4, NULL, NULL, &setup), ARGUMENT, "RINGWAY_THREAD_");
    FAILS(ringway_pre_init(-1, NULL, NULL, &setup), ARGUMENT, "RINGWAY_THREAD_");
    FAILS(ringway_pre_init(0, (const char *[]){"fabrics", NULL}, NULL, &setup), ARGUMENT, "KEY=VALUE");
    FAILS(ringway_pre_init(0, (const char *[]){"shm.eager_limit = much", NULL}, NULL, &setup), SETTINGS, "shm.eager_limit");
    FAILS(ringway_init(setup, NULL, &device), ARGUMENT, "`setup` is NULL");
    OK(ringway_pre_init(0, NULL, NULL, &setup));
    ringway_discard(setup);

    /* A program that was built for a later release, which has one more field. */
    struct { ringway_job job; long later; } newer = {{.size = sizeof newer}, 0};
    OK(ringway_pre_init(0, NULL, NULL, &setup) || ringway_init(setup, &newer.job, &device) || ringway_close(device));
    newer.later = 1;
    OK(ringway_pre_init(0, NULL, NULL, &setup));
    FAILS(ringway_init(setup, &newer.job, &device), ARGUMENT, "this release lacks");
    OK(ringway_close(device) || ringway_pre_init(0, NULL, NULL, &setup));
    FAILS(ringway_init(setup, &(ringway_job){0}, &device), ARGUMENT, "sizeof(ringway_job)");

    FAILS(ringway_address(here, in, &len), ARGUMENT, "do not fit in 3");
    CHECK(len == RINGWAY_ADDRESS_MAX);
    OK(ringway_address(here, in, &len));
    FAILS(ringway_add_peer(here, in, 3, &peer), UNREACHABLE, "not 3");
    FAILS(ringway_progress(NULL), ARGUMENT, "`device` is NULL");
    FAILS(ringway_send(here, 9, 0, 0, out, 1), ARGUMENT, "no peer 9");
    FAILS(ringway_send(here, RINGWAY_ANY_PEER, 0, 0, out, 1), ARGUMENT, "no peer");
    FAILS(ringway_send(here, to_there, 0, 0, NULL, 1), ARGUMENT, "is NULL");
    FAILS(ringway_send(here, to_there, 0, 0, out, -1), ARGUMENT, "negative");
    FAILS(ringway_start_receive(here, to_there, 0, 0, in, 1, NULL), ARGUMENT, "`request` is NULL");
    FAILS(ringway_wait(here, 12345, NULL), ARGUMENT, "no request 12345");
    FAILS(ringway_start_receive_claimed(here, 0, in, 1, &request), ARGUMENT, "no claimed message");
    FAILS(ringway_on_active(here, NULL, NULL), ARGUMENT, "`handler` is NULL");
    FAILS(ringway_fetch_add(NULL, 0, 0, NULL), ARGUMENT, "`remote` is NULL");
    FAILS(ringway_allocate(here, SIZE_MAX / 4, &(void *){0}), SYSTEM, "");
    OK(ringway_wait(here, RINGWAY_DONE, NULL) || ringway_withdraw(NULL) || ringway_detach(NULL));
    for (int code = RINGWAY_ERR_INTERNAL; code <= RINGWAY_AGAIN; code++)
        CHECK(strcmp(ringway_code_text(code), ringway_code_text(99)));
    CHECK(ringway_probe(there, RINGWAY_ANY_PEER, 0, UINT64_MAX, NULL) == RINGWAY_AGAIN);
}

static void reopening(void) {
    Resources before;
    for (int round = 0; round < 10; round++) {
        one_sided();
        /* Closing frees it. */
        OK(ringway_allocate(here, 1 << 20, &(void *){0}) || ringway_descriptor(here, &(int){0}));
        close_there();
        OK(ringway_close(here) || ringway_close(open_device(RINGWAY_THREAD_SINGLE, "progress.thread=true")));
        if (round == 0) before = resources_held();
        CHECK(holds_no_more_than(before));
        open_both();
    }
}

int main(int count, char **words) {
    static const Case cases[] = {CASE(messages), CASE(active), CASE(one_sided), CASE(registered), CASE(event_loop), CASE(misuse), CASE(reopening), {0}};
    open_both();
    run_case(cases, count, words);
    close_there();
    OK(ringway_close(here));
    puts("passed");
}
