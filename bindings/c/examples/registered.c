/* A window over a static array. The child fills a histogram in its parent by nonblocking atomics, and
 * reads the parent's title with a get.
 *
 *   cc registered.c $(pkg-config --cflags --libs ringway) && ./a.out */
#include <ringway.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BINS = 4, SAMPLES = 1000 };

static struct histogram {
    char title[16];
    double longest;
    uint32_t bins[BINS];
} histogram = {"remainders", 0, {0}};

static void check(int code) {
    if (code >= 0) return;
    fprintf(stderr, "%s: %s\n", ringway_code_text(code), ringway_last_error());
    exit(1);
}

static void fill(ringway_device *device, int from_parent) {
    char bytes[RINGWAY_KEY_MAX + RINGWAY_ADDRESS_MAX], title[sizeof histogram.title];
    ringway_peer owner;
    ringway_status status;
    ringway_remote *remote;
    check(ringway_add_peer(device, bytes, read(from_parent, bytes, sizeof bytes), &owner));
    check(ringway_send(device, owner, 0, 0, NULL, 0));
    check(ringway_receive(device, owner, 0, 0, bytes, sizeof bytes, &status));
    check(ringway_attach(device, owner, bytes, status.len, &remote));

    ringway_request requests[SAMPLES];
    for (uint32_t sample = 0, one = 1; sample < SAMPLES; sample++) {
        size_t bin = offsetof(struct histogram, bins) + sample * sample % BINS * sizeof one;
        check(ringway_start_atomic(remote, bin, RINGWAY_TYPE_UINT32, RINGWAY_OP_SUM, &one, NULL, NULL, &requests[sample]));
    }
    for (int nth = 0; nth < SAMPLES; nth++) check(ringway_wait(device, requests[nth], NULL));
    double length = 2.5, before;
    check(ringway_atomic(remote, offsetof(struct histogram, longest), RINGWAY_TYPE_DOUBLE, RINGWAY_OP_MAX, &length, NULL, &before));
    check(ringway_get(remote, 0, title, sizeof title));
    printf("%s: the longest was %g\n", title, before);
    fflush(stdout);

    check(ringway_detach(remote));
    check(ringway_send(device, owner, 0, 0, NULL, 0));
}

static void own(ringway_device *device, int to_child) {
    char bytes[RINGWAY_KEY_MAX + RINGWAY_ADDRESS_MAX];
    size_t len = sizeof bytes;
    ringway_status status;
    ringway_window *window;
    check(ringway_register(device, &histogram, sizeof histogram, RINGWAY_ATOMICS_PROCESSOR, &window));
    check(ringway_address(device, bytes, &len));
    if (write(to_child, bytes, len) < 0) exit(1);
    check(ringway_receive(device, RINGWAY_ANY_PEER, 0, 0, NULL, 0, &status));
    len = sizeof bytes;
    check(ringway_key_for(window, status.peer, bytes, &len));
    check(ringway_send(device, status.peer, 0, 0, bytes, len));

    /* This memory cannot be mapped, so the atomics are carried out here, during the wait. */
    check(ringway_receive(device, status.peer, 0, 0, NULL, 0, NULL));
    check(ringway_withdraw(window));
    for (int bin = 0; bin < BINS; bin++) printf("%u ", (unsigned)histogram.bins[bin]);
    printf("and the longest is %g\n", histogram.longest);
}

int main(void) {
    int ends[2], status = 0;
    if (pipe(ends)) return 1;
    int is_parent = fork() != 0;
    close(ends[!is_parent]);

    ringway_setup *setup;
    ringway_device *device;
    check(ringway_pre_init(RINGWAY_THREAD_SINGLE, NULL, NULL, &setup));
    check(ringway_init(setup, NULL, &device));
    (is_parent ? own : fill)(device, ends[is_parent]);
    check(ringway_close(device));
    if (is_parent) wait(&status);
    return status != 0;
}
