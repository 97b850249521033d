/* Usage: messages FABRIC
 * Vectored and active messages, completion, and removing a peer, through the C API. One thread drives all the devices,
 * so nothing depends on timing. Each case runs without a lock and with one, and most also from a device to itself. */
#define _GNU_SOURCE
#include <ringway.h>

#include "check.h"

#define OK(call) CHECK((call) == RINGWAY_OK || !fputs(ringway_last_error(), stderr))
#define FAILS(call, code, words) CHECK((call) == RINGWAY_ERR_##code && strstr(ringway_last_error(), words))
#define UNTIL(condition) while (!(condition)) progress()

enum { LONG = 3 << 20 };
static const char *fabric;
static int level;
static ringway_device *here, *there;
static ringway_peer to_there, to_here;
static unsigned char out[LONG], in[LONG];
static ringway_status status;
static ringway_request request;

static ringway_device *open_device(void) {
    char setting[40];
    ringway_setup *setup;
    ringway_device *device;
    snprintf(setting, sizeof setting, "fabrics=%s", fabric);
    OK(ringway_pre_init(level, (const char *[]){setting, NULL}, NULL, &setup));
    OK(ringway_init(setup, &(ringway_job){.size = sizeof(ringway_job), .hosts = RINGWAY_HOSTS_ONE}, &device));
    return device;
}

static int try_add(ringway_device *device, ringway_device *other, ringway_peer *peer) {
    char address[RINGWAY_ADDRESS_MAX];
    size_t len = sizeof address;
    OK(ringway_address(other, address, &len));
    return ringway_add_peer(device, address, len, peer);
}

static void progress(void) {
    OK(ringway_progress(here));
    if (there) OK(ringway_progress(there));
}

static int finish_on(ringway_device *device, ringway_request awaited) {
    int code;
    UNTIL((code = ringway_test(device, awaited, &status)) != RINGWAY_AGAIN);
    return code;
}

/* Sends a message from `here`, and returns once it is received. */
static void pass(ringway_peer to, size_t len) {
    ringway_request send;
    fill(out, len, len);
    OK(ringway_start_receive(there, RINGWAY_ANY_PEER, 99, 0, in, len, &request));
    OK(ringway_start_send(here, to, 99, 0, out, len, &send));
    OK(finish_on(here, send) || finish_on(there, request));
    CHECK(holds(in, len, len));
}

static void version_and_fabric(void) {
    int numbers[3];
    char text[40];
    const char *name, *version = ringway_version(&numbers[0], &numbers[1], &numbers[2]);
    snprintf(text, sizeof text, "%d.%d.%d", RINGWAY_VERSION_MAJOR, RINGWAY_VERSION_MINOR, RINGWAY_VERSION_PATCH);
    CHECK(!strncmp(version, text, strlen(text)) && version == ringway_version(NULL, NULL, NULL));
    CHECK(numbers[0] == RINGWAY_VERSION_MAJOR && numbers[1] == RINGWAY_VERSION_MINOR && numbers[2] == RINGWAY_VERSION_PATCH);
    pass(to_there, 8);
    OK(ringway_fabric_of(here, to_there, &name));
    CHECK(!strcmp(name, fabric) || here == there);
    FAILS(ringway_fabric_of(here, 77, &name), ARGUMENT, "no peer 77");
}

/* Cuts a buffer into parts of up to `most` bytes, of which some are empty, and lays them out from its end. */
static size_t cut(struct iovec *parts, unsigned char *buffer, size_t len, int most, uint64_t seed) {
    size_t count = 0;
    for (size_t part; len; len -= part) {
        part = below(&seed, 5) ? below(&seed, most + 1) : 0;
        part = part < len ? part : len;
        parts[count++] = (struct iovec){part ? buffer + len - part : NULL, part};
    }
    return count;
}

static void vectored(void) {
    static const struct { size_t len; int most; } shapes[] = {
        {0, 1}, {16, 5}, {300, 1}, {5000, 700}, {40000, 30}, {200000, 90000}, {LONG, 1 << 20}, {LONG, 5000}};
    static struct iovec sent[8000], received[8000];
    static unsigned char whole[LONG];
    for (int nth = 0; nth < COUNT_OF(shapes) * 3; nth++) {
        size_t len = shapes[nth / 3].len, at = 0;
        int sends_parts = nth % 3 != 0, receives_parts = nth % 3 != 1;
        size_t count = cut(sent, out, len, shapes[nth / 3].most, nth);
        size_t places = cut(received, in, len, shapes[nth / 3].most, 1000 + nth);
        ringway_request send;
        DOING("%zu bytes from %zu parts to %zu", len, sends_parts ? count : 1, receives_parts ? places : 1);
        fill(whole, len, nth);
        for (size_t part = 0; part < count; at += sent[part++].iov_len)
            if (sent[part].iov_len) memcpy(sent[part].iov_base, whole + at, sent[part].iov_len);
        OK(sends_parts ? ringway_start_send_vectored(here, to_there, 5, 6, sent, count, &send)
                       : ringway_start_send(here, to_there, 5, 6, whole, len, &send));
        memset(sent, 0xff, count * sizeof *sent);
        if (nth % 2) UNTIL(ringway_probe(there, to_here, 5, 0, NULL) == RINGWAY_OK);
        OK(receives_parts ? ringway_start_receive_vectored(there, to_here, 5, 0, received, places, &request)
                          : ringway_start_receive(there, to_here, 5, 0, in, len, &request));
        OK(finish_on(here, send) || finish_on(there, request));
        CHECK(status.len == len && status.tag == 5 && status.data == 6 && status.peer == to_here);
        at = 0;
        for (size_t part = 0; receives_parts && part < places; at += received[part++].iov_len)
            CHECK(!received[part].iov_len || !memcmp(received[part].iov_base, whole + at, received[part].iov_len));
        CHECK(receives_parts || holds(in, len, nth));
    }

    char first[3] = "", second[4] = "";
    struct iovec words[] = {{"ab", 2}, {"cdefgh", 6}}, places[] = {{first, 2}, {second, 3}};
    OK(ringway_send_vectored(here, to_there, 1, 0, words, 2));
    UNTIL(ringway_probe(there, to_here, 1, 0, NULL) == RINGWAY_OK);
    FAILS(ringway_receive_vectored(there, to_here, 1, 0, places, 2, &status), TRUNCATED, "does not fit in 5");
    CHECK(status.len == 8 && !strcmp(first, "ab") && !strcmp(second, "cde"));
    FAILS(ringway_send_vectored(here, to_there, 1, 0, NULL, 2), ARGUMENT, "`parts` is NULL");
    FAILS(ringway_send_vectored(here, to_there, 1, 0, words, -1), ARGUMENT, "negative");
    FAILS(ringway_send_vectored(here, to_there, 1, 0, &(struct iovec){NULL, 1}, 1), ARGUMENT, "is NULL");
    words[0].iov_len = words[1].iov_len = SIZE_MAX / 2;
    FAILS(ringway_send_vectored(here, to_there, 1, 0, words, 2), ARGUMENT, "add up");
}

typedef struct { int calls, code; ringway_status status; } Ended;

static void note_end(ringway_device *device, int code, const ringway_status *ended, void *context) {
    Ended *note = context;
    *note = (Ended){note->calls + 1, code, *ended};
    FAILS(ringway_close(device), BUSY, "callbacks");
}

static int has_counted(ringway_counter *counter, uint64_t ended, uint64_t failed) {
    uint64_t counts[2];
    OK(ringway_read_counter(counter, &counts[0], &counts[1]));
    return counts[0] == ended && counts[1] == failed;
}

static void completion(void) {
    ringway_counter *counter;
    ringway_request send, reported, next;
    Ended done = {0}, sent = {0}, received = {0}, cancelled = {0};
    OK(ringway_make_counter(&counter));
    OK(ringway_count(here, RINGWAY_DONE, counter) || ringway_on_end(here, RINGWAY_DONE, note_end, &done));
    CHECK(has_counted(counter, 1, 0) && !done.calls);
    OK(ringway_progress(here));
    CHECK(done.calls == 1 && done.code == RINGWAY_OK && done.status.peer == RINGWAY_ANY_PEER);

    /* Callbacks and counters leave the queue of reports alone. */
    fill(out, LONG, 1);
    OK(ringway_start_receive(there, to_here, 2, 0, NULL, 0, &reported));
    OK(ringway_report(there, reported) || ringway_count(there, reported, counter));
    OK(ringway_start_receive(there, to_here, 1, 0, in, LONG, &request));
    OK(ringway_count(there, request, counter) || ringway_on_end(there, request, note_end, &received));
    FAILS(ringway_wait(there, request, NULL), ARGUMENT, "no request");
    OK(ringway_start_send(here, to_there, 1, 7, out, LONG, &send));
    OK(ringway_count(here, send, counter) || ringway_on_end(here, send, note_end, &sent));
    OK(ringway_start_send(here, to_there, 2, 0, NULL, 0, &send) || ringway_release(here, send));
    UNTIL(sent.calls && received.calls && has_counted(counter, 4, 0));
    CHECK(received.code == RINGWAY_OK && received.status.len == LONG && received.status.data == 7 && holds(in, LONG, 1));
    OK(ringway_next_reported(there, &next));
    CHECK(next == reported && ringway_next_reported(there, &next) == RINGWAY_AGAIN);
    OK(ringway_count(there, reported, counter) || ringway_wait(there, reported, NULL));
    OK(ringway_wait_counter(here, counter, 5));

    OK(ringway_start_receive(there, to_here, 3, 0, in, 8, &request) || ringway_count(there, request, counter));
    OK(ringway_on_end(there, request, note_end, &cancelled) || ringway_cancel(there, request));
    UNTIL(cancelled.calls);
    CHECK(cancelled.code == RINGWAY_ERR_CANCELLED && has_counted(counter, 6, 1) && sent.calls + received.calls == 2);
    FAILS(ringway_cancel(there, request), ARGUMENT, "no request");
    FAILS(ringway_on_end(there, RINGWAY_DONE, NULL, NULL), ARGUMENT, "`callback` is NULL");

    /* Neither the counter nor the device waits for these. */
    OK(ringway_start_receive(there, to_here, 3, 0, in, 8, &request) || ringway_count(there, request, counter));
    OK(ringway_on_end(there, request, note_end, &cancelled));
    ringway_free_counter(counter);
}

/* Drives `there` from within a wait of `here`, by a chain of callbacks, until it is told to stop. */
static void drive_there(ringway_device *device, int code, const ringway_status *ended, void *goes_on) {
    if (device != there) OK(ringway_progress(there));
    if (*(int *)goes_on) OK(ringway_on_end(device, RINGWAY_DONE, drive_there, goes_on));
}

static void flush(void) {
    static int goes_on;
    ringway_request held, send;
    ringway_counter *counter;
    OK(ringway_make_counter(&counter) || ringway_flush(here, RINGWAY_ANY_PEER));
    fill(out, LONG, 2);
    for (int nth = 0; nth < 3; nth++)
        OK(ringway_start_receive(there, to_here, 1, 0, in + nth * (LONG / 3), LONG / 3, &request) || ringway_release(there, request));
    OK(ringway_start_receive(here, to_there, 50, 0, NULL, 0, &request));
    for (int nth = 0; nth < 3; nth++) {
        OK(ringway_start_send_sync(here, to_there, 1, 0, out + nth * (LONG / 3), LONG / 3, &held) || ringway_count(here, held, counter));
        if (nth < 2) OK(ringway_release(here, held));
    }
    for (int nth = 0; nth < 100; nth++)
        OK(ringway_start_active(here, to_there, 1, 0, out, 60000, &send) || ringway_count(here, send, counter) || ringway_release(here, send));
    goes_on = 1;
    OK(ringway_on_end(here, RINGWAY_DONE, drive_there, &goes_on) || ringway_flush(here, to_there));
    goes_on = 0;
    CHECK(has_counted(counter, 103, 0));
    OK(ringway_test(here, held, NULL));
    UNTIL(holds(in, LONG, 2));
    ringway_free_counter(counter);
}

/* What the handlers have seen, and the long messages that they have put off. */
static struct { int count, landed, put_off; ringway_message messages[8]; char order[400]; } seen;

static void on_landed(ringway_device *device, int code, const ringway_status *ended, void *buffer) {
    CHECK(code == RINGWAY_OK && holds(buffer, ended->len, 4));
    free(buffer);
    seen.landed++;
}

static void on_tag(ringway_device *device, const ringway_status *from, const void *payload, ringway_message message, void *name) {
    ringway_request receive;
    CHECK(from->peer == to_here && (payload == NULL) == (message != RINGWAY_NO_MESSAGE));
    CHECK(from->data == (uint32_t)seen.count || from->data == UINT32_MAX);
    seen.order[seen.count++] = *(char *)name;
    if (payload) {
        CHECK((uintptr_t)payload % 16 == 0 && holds(payload, from->len, 4));
        /* More messages arrive meanwhile, and the payload stays. */
        for (int nth = 0; nth < 3; nth++) progress();
        CHECK(holds(payload, from->len, 4));
    } else if (*(char *)name == 'p') {
        seen.messages[seen.put_off++] = message;
    } else {
        void *buffer = malloc(from->len + 1);
        OK(ringway_start_receive_claimed(device, message, buffer, from->len, &receive));
        OK(ringway_on_end(device, receive, on_landed, buffer));
    }
}

static void on_other(ringway_device *device, const ringway_status *from, const void *payload, void *name) {
    on_tag(device, from, payload, RINGWAY_NO_MESSAGE, name);
}

static void start_active(int is_long, uint64_t tag, uint32_t data, size_t len) {
    OK((is_long ? ringway_start_active_long : ringway_start_active)(here, to_there, tag, data, out, len, &request));
    OK(ringway_release(here, request));
}

static void active(void) {
    static const size_t lens[] = {0, 8, 100, 5000, 64 << 10, 70001, 1 << 20};
    memset(&seen, 0, sizeof seen);
    fill(out, LONG, 4);
    OK(ringway_on_active_tag(there, 0x100, 0xff, on_tag, "x") || ringway_on_active_tag(there, 0x1ff, 0xff, on_tag, "r"));
    OK(ringway_on_active_tag(there, 0x105, 0, on_tag, "e"));
    /* These two have no handler yet, and hold up no other. */
    start_active(0, 7, UINT32_MAX, 10), start_active(1, 7, UINT32_MAX, 10);
    start_active(0, 0x105, 0, 10), start_active(0, 0x106, 1, 10);
    UNTIL(seen.count == 2);
    OK(ringway_on_active(there, on_other, "f"));
    UNTIL(seen.count == 3);
    OK(ringway_on_active_tag(there, 7, 0, on_tag, "l"));
    UNTIL(seen.landed == 1);
    CHECK(!strcmp(seen.order, "erfl"));

    /* Short and long ones keep one order, over all handlers. No receive finds them. */
    int longs = 1;
    uint64_t seed = 1;
    OK(ringway_start_receive(there, RINGWAY_ANY_PEER, 0, UINT64_MAX, in, LONG, &request));
    ringway_request wildcard = request;
    for (int nth = 4; nth < 200; nth++) {
        size_t len = lens[below(&seed, COUNT_OF(lens))];
        int is_long = len > 64 << 10 || !below(&seed, 4);
        start_active(is_long, is_long || nth % 2 ? 0x104 + nth % 3 : 9, nth, len);
        longs += is_long;
    }
    UNTIL(seen.count == 200 && seen.landed == longs);
    OK(ringway_cancel(there, wildcard));
    FAILS(ringway_wait(there, wildcard, NULL), CANCELLED, "cancelled");

    /* A payload stays at its sender until it is given a place, or is discarded. */
    ringway_request sends[2];
    OK(ringway_on_active_tag(there, 8, 0, on_tag, "p"));
    for (int nth = 0; nth < 2; nth++) OK(ringway_start_active_long(here, to_there, 8, 200 + nth, out, LONG, &sends[nth]));
    UNTIL(seen.put_off == 2);
    CHECK(ringway_test(here, sends[0], NULL) == RINGWAY_AGAIN && ringway_test(here, sends[1], NULL) == RINGWAY_AGAIN);
    OK(ringway_start_receive_claimed(there, seen.messages[1], in, LONG, &request));
    OK(finish_on(there, request) || finish_on(here, sends[1]));
    CHECK(holds(in, LONG, 4));
    OK(ringway_start_receive_claimed(there, seen.messages[0], NULL, 0, &request) || ringway_release(there, request));
    OK(finish_on(here, sends[0]));
    FAILS(ringway_start_active(here, to_there, 0, 0, out, (64 << 10) + 1, &request), RANGE, "long active message");
    FAILS(ringway_on_active_tag(there, 0, 0, NULL, NULL), ARGUMENT, "`handler` is NULL");
}

/* Leaves requests of every kind pending with `there`, which has a long active message of `here`'s put off. */
static void start_all_kinds(ringway_request *pending, Ended *ended, ringway_counter *counter) {
    memset(&seen, 0, sizeof seen);
    OK(ringway_on_active_tag(there, 8, 0, on_tag, "p"));
    OK(ringway_start_active_long(here, to_there, 8, 0, out, LONG, &pending[0]));
    UNTIL(seen.put_off == 1);
    OK(ringway_start_receive(here, to_there, 1, 0, in, 8, &pending[1]));
    OK(ringway_start_send_sync(here, to_there, 1, 0, out, 8, &pending[2]));
    OK(ringway_start_send(here, to_there, 1, 0, out, LONG, &pending[3]));
    OK(ringway_start_send_vectored(here, to_there, 1, 0, (struct iovec[]){{out, 9}, {out, LONG}}, 2, &pending[4]));
    OK(ringway_start_receive(here, to_there, 2, 0, in, 8, &request) || ringway_on_end(here, request, note_end, ended));
    OK(ringway_start_send_sync(here, to_there, 1, 0, out, 8, &request) || ringway_count(here, request, counter));
    OK(ringway_release(here, request));
}

static void check_all_kinds_fail(ringway_request *pending, Ended *ended, ringway_counter *counter, const char *words) {
    for (int nth = 0; nth < 5; nth++) {
        FAILS(finish_on(here, pending[nth]), PEER_LOST, words);
        CHECK(status.peer == to_there);
    }
    UNTIL(ended->calls && has_counted(counter, 1, 1));
    CHECK(ended->code == RINGWAY_ERR_PEER_LOST && ended->status.peer == to_there);
    ringway_free_counter(counter);
}

static void loss(void) {
    ringway_request pending[5];
    ringway_counter *counter;
    Ended ended = {0};
    OK(ringway_make_counter(&counter));
    start_all_kinds(pending, &ended, counter);
    pass(to_there, 8);
    OK(ringway_close(there));
    there = NULL;
    check_all_kinds_fail(pending, &ended, counter, "is lost");
    /* The request that was released fails the next flush, and only that. */
    FAILS(ringway_flush(here, RINGWAY_ANY_PEER), PEER_LOST, "is lost");
    OK(ringway_flush(here, to_there) || ringway_remove_peer(here, to_there));
}

static void check_stale(ringway_peer stale) {
    const char *name;
    FAILS(ringway_check_peer(here, stale), PEER_LOST, "has removed it");
    FAILS(ringway_send(here, stale, 99, 0, out, 8), PEER_LOST, "has removed it");
    FAILS(ringway_send(here, stale, 99, 0, out, 1000), PEER_LOST, "has removed it");
    FAILS(ringway_send_vectored(here, stale, 99, 0, (struct iovec[]){{out, 1}, {out, 1}}, 2), PEER_LOST, "has removed it");
    FAILS(ringway_send_active(here, stale, 99, 0, out, 8), PEER_LOST, "has removed it");
    FAILS(ringway_send_active_long(here, stale, 99, 0, out, 8), PEER_LOST, "has removed it");
    FAILS(ringway_receive(here, stale, 0, UINT64_MAX, in, 8, NULL), PEER_LOST, "has removed it");
    FAILS(ringway_probe(here, stale, 0, UINT64_MAX, NULL), PEER_LOST, "has removed it");
    FAILS(ringway_fabric_of(here, stale, &name), PEER_LOST, "has removed it");
    OK(ringway_remove_peer(here, stale));
}

static void removal(void) {
    ringway_request pending[5];
    ringway_counter *counter;
    Ended ended = {0};
    OK(ringway_make_counter(&counter));
    start_all_kinds(pending, &ended, counter);
    pass(to_there, 8);
    OK(ringway_send(there, to_here, 7, 0, "unwanted", 8));
    UNTIL(ringway_probe(here, to_there, 7, 0, NULL) == RINGWAY_OK);
    OK(ringway_send(there, to_here, 7, 0, "too late", 8) || ringway_send(here, to_there, 6, 0, "farewell", 8));
    OK(ringway_remove_peer(here, to_there));
    FAILS(ringway_test(here, pending[1], NULL), PEER_LOST, "has removed it");
    OK(ringway_start_receive(here, to_there, 1, 0, in, 8, &pending[1]));
    check_all_kinds_fail(pending, &ended, counter, "has removed it");
    CHECK(ringway_probe(here, RINGWAY_ANY_PEER, 0, UINT64_MAX, NULL) == RINGWAY_AGAIN);
    UNTIL(ringway_check_peer(there, to_here) != RINGWAY_OK);
    FAILS(ringway_check_peer(there, to_here), PEER_LOST, "has removed this device");
    OK(ringway_receive(there, to_here, 6, 0, in, 8, NULL));
    CHECK(!memcmp(in, "farewell", 8));
    OK(ringway_start_receive_claimed(there, seen.messages[0], in, LONG, &request));
    FAILS(finish_on(there, request), PEER_LOST, "has removed this device");

    /* The two meet again and again, under numbers that never repeat, and with no growth. */
    ringway_peer stale[12];
    Resources before;
    for (int round = 0; round < COUNT_OF(stale); round++) {
        stale[round] = to_there;
        UNTIL(ringway_check_peer(there, to_here) != RINGWAY_OK);
        OK(ringway_remove_peer(there, to_here));
        UNTIL(try_add(there, here, &to_here) == RINGWAY_OK);
        UNTIL(try_add(here, there, &to_there) == RINGWAY_OK);
        CHECK((to_there & RINGWAY_PEER_INDEX) < 2);
        pass(to_there, round % 2 ? 8 : LONG);
        CHECK(status.peer == to_here);
        /* The new peer has the index of old ones, and a message waits that they must not find. */
        OK(ringway_send(there, to_here, 5, 0, "for you", 8));
        for (int nth = 0; nth <= round; nth++) check_stale(stale[nth]);
        OK(ringway_start_receive(here, to_there, 5, 0, in, 8, &request) || finish_on(here, request));
        CHECK(status.peer == to_there && ringway_probe(there, RINGWAY_ANY_PEER, 0, UINT64_MAX, NULL) == RINGWAY_AGAIN);
        if (round == 3) before = resources_held();
        CHECK(round < 3 || holds_no_more_than(before));
        OK(ringway_remove_peer(here, to_there));
    }
    FAILS(ringway_send(here, to_there + (5 << 24), 0, 0, out, 8), ARGUMENT, "no peer");
}

int main(int count, char **words) {
    static const Case cases[] = {CASE(version_and_fabric), CASE(vectored), CASE(completion), CASE(flush), CASE(active), CASE(loss), CASE(removal), {0}};
    CHECK(count == 2);
    fabric = words[1];
    for (int way = 0; way < 3; way++)
        for (const Case *it = cases; it->name; it++) {
            int is_alone = way == 2;
            if (is_alone && (it->run == loss || it->run == removal)) continue;
            DOING("%s, way %d", it->name, way);
            level = way == 1 ? RINGWAY_THREAD_MULTIPLE : RINGWAY_THREAD_SINGLE;
            here = open_device(), there = is_alone ? here : open_device();
            OK(try_add(here, there, &to_there) || try_add(there, here, &to_here));
            pass(to_there, 0);
            it->run();
            /* Closing waits until the other end's host has what was sent. */
            for (int nth = 0; nth < 100; nth++) progress();
            OK(ringway_close(is_alone ? NULL : there) || ringway_close(here));
        }
    puts("passed");
}
