/* A server whose clients come and go. Each client uploads a long active message, and gets its sum back in a vectored one.
 * cc server.c $(pkg-config --cflags --libs ringway) && ./a.out */
#include <ringway.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define OK(call) ((call) == RINGWAY_OK ? (void)0 : (fprintf(stderr, "%s\n", ringway_last_error()), exit(1)))
enum { CLIENTS = 3, SIZE = 1 << 20, UPLOAD = 1, ANSWER };

static ringway_device *open_device(void) {
    ringway_setup *setup;
    ringway_device *device;
    OK(ringway_pre_init(RINGWAY_THREAD_SINGLE, NULL, NULL, &setup));
    OK(ringway_init(setup, NULL, &device));
    return device;
}

static void client(const char *address, size_t len, int byte) {
    static char bytes[SIZE];
    ringway_device *device = open_device();
    ringway_peer server;
    long sum;
    char text[7];
    struct iovec parts[] = {{&sum, sizeof sum}, {text, sizeof text}};
    memset(bytes, byte, SIZE);
    OK(ringway_add_peer(device, address, len, &server));
    OK(ringway_send_active_long(device, server, UPLOAD, 0, bytes, SIZE));
    OK(ringway_receive_vectored(device, server, ANSWER, 0, parts, 2, NULL));
    printf("%s, and the sum is %ld\n", text, sum);
    OK(ringway_close(device));
}

static void on_landed(ringway_device *device, int code, const ringway_status *status, void *bytes) {
    long sum = 0;
    char text[] = "stored";
    struct iovec parts[] = {{&sum, sizeof sum}, {text, sizeof text}};
    OK(code);
    for (size_t at = 0; at < status->len; at++) sum += ((char *)bytes)[at];
    free(bytes);
    OK(ringway_send_vectored(device, status->peer, ANSWER, 0, parts, 2));
}

/* Says where the payload lands, and does not wait for it. */
static void on_upload(ringway_device *device, const ringway_status *status, const void *payload, ringway_message message,
                      void *uploads) {
    ringway_request request;
    if (payload) return;
    void *bytes = malloc(status->len);
    OK(ringway_start_receive_claimed(device, message, bytes, status->len, &request));
    OK(ringway_count(device, request, (ringway_counter *)uploads));
    OK(ringway_on_end(device, request, on_landed, bytes));
}

typedef struct { ringway_device *device; int gone; } clients;

/* A client is lost once it has closed its device, or been killed. */
static int are_all_gone(void *context) {
    clients *all = (clients *)context;
    ringway_peer peer;
    for (; ringway_next_lost(all->device, &peer) == RINGWAY_OK; all->gone++) OK(ringway_remove_peer(all->device, peer));
    return all->gone == CLIENTS;
}

int main(void) {
    ringway_device *device = open_device();
    ringway_counter *uploads;
    char address[RINGWAY_ADDRESS_MAX];
    size_t len = sizeof address;
    clients all = {device, 0};
    OK(ringway_address(device, address, &len));
    for (int nth = 1; nth <= CLIENTS; nth++) {
        if (fork() != 0) continue;
        client(address, len, nth);
        return 0;
    }
    OK(ringway_make_counter(&uploads));
    OK(ringway_on_active_tag(device, UPLOAD, 0, on_upload, uploads));
    OK(ringway_wait_counter(device, uploads, CLIENTS));
    OK(ringway_wait_until(device, are_all_gone, &all));
    while (wait(NULL) > 0) {}
    printf("Ringway %s served %d clients\n", ringway_version(NULL, NULL, NULL), all.gone);
    ringway_free_counter(uploads);
    OK(ringway_close(device));
    return 0;
}
