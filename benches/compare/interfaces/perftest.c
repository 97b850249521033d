/* Usage: perftest TEST SIZE ITERATIONS, or perftest distance
 * The work of one of ucx_perftest's tests, through Ringway's C API, between two bound processes. It prints the
 * microseconds of one message: half a round trip, or the time between two of a stream. `distance` prints instead the
 * nanoseconds in which a bare cache line crosses between the same two CPUs. */
#define _GNU_SOURCE
#include <ringway.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OK(call) ((call) == RINGWAY_OK ? (void)0 : fail(#call, ringway_last_error()))
/* As in ucx_perftest: the requests in flight in a stream; and about the longest active message that its handler does
 * not have to move to the receive buffer. */
enum { WINDOW = 32, UNTOUCHED = 8 << 10, LONGEST_SHORT = 64 << 10, TAG = 7, KEY_TAG = 8 };

static struct {
    _Alignas(128) atomic_long line;
    _Alignas(128) atomic_long arrivals;
    struct { size_t len; char bytes[RINGWAY_ADDRESS_MAX]; } addresses[2];
} *shared;
static int rank;
static size_t size;
static unsigned char *out, *in;
static ringway_device *device;
static ringway_peer peer;
static ringway_remote *remote;
static long handled, awaited;

static void fail(const char *what, const char *why) {
    fprintf(stderr, "perftest: %s: %s\n", what, why);
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* ucx_perftest reads the processor's counter after each iteration, and keeps the differences. */
static inline void tick(long nth) {
    static volatile unsigned long long times[2048], last;
#ifdef __x86_64__
    unsigned long long time = __builtin_ia32_rdtsc();
#else
    unsigned long long time;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(time));
#endif
    times[nth % 2048] = time - last, last = time;
    (void)times;
}

static void barrier(void) {
    static long passed;
    passed += 2, shared->arrivals++;
    while (shared->arrivals < passed)
        if (device) OK(ringway_progress(device));
}

static void tag_lat(long count) {
    for (long nth = 0; nth < count; tick(nth++)) {
        if (!rank) OK(ringway_send(device, peer, TAG, 0, out, size));
        OK(ringway_receive(device, RINGWAY_ANY_PEER, TAG, 0, in, size, NULL));
        if (rank) OK(ringway_send(device, peer, TAG, 0, out, size));
    }
}

/* Keeps up to WINDOW requests in flight. */
static inline void stream(long count, int (*start)(long nth, ringway_request *)) {
    ringway_request pending[WINDOW];
    unsigned long started = 0, ended = 0;
    for (long nth = 0; nth < count; tick(nth++)) {
        if (started - ended == WINDOW) OK(ringway_wait(device, pending[ended++ % WINDOW], NULL));
        OK(start(nth, &pending[started % WINDOW]));
        started += pending[started % WINDOW] != RINGWAY_DONE;
    }
    while (ended < started) OK(ringway_wait(device, pending[ended++ % WINDOW], NULL));
}

static int start_send(long nth, ringway_request *request) {
    return (void)nth, ringway_start_send(device, peer, TAG, 0, out, size, request);
}

static int start_receive(long nth, ringway_request *request) {
    return (void)nth, ringway_start_receive(device, RINGWAY_ANY_PEER, TAG, 0, in, size, request);
}

static void tag_bw(long count) { rank ? stream(count, start_receive) : stream(count, start_send); }

static void on_landed(ringway_device *own, int code, const ringway_status *status, void *context) {
    (void)own, (void)status, (void)context;
    OK(code);
    handled++;
}

static void on_active(ringway_device *own, const ringway_status *status, const void *payload, ringway_message message,
                      void *context) {
    ringway_request request;
    if (message == RINGWAY_NO_MESSAGE) {
        if (status->len > UNTOUCHED) memcpy(in, payload, status->len);
        handled++;
    } else {
        OK(ringway_start_receive_claimed(own, message, in, size, &request));
        OK(ringway_on_end(own, request, on_landed, context));
    }
}

static int start_active(long nth, ringway_request *request) {
    (void)nth;
    return (size > LONGEST_SHORT ? ringway_start_active_long : ringway_start_active)(device, peer, TAG, 0, out, size, request);
}

static inline void await_active(void) {
    for (awaited++; handled < awaited;) OK(ringway_progress(device));
}

static void ucp_am_lat(long count) {
    int (*send)(ringway_device *, ringway_peer, uint64_t, uint32_t, const void *, size_t) =
        size > LONGEST_SHORT ? ringway_send_active_long : ringway_send_active;
    for (long nth = 0; nth < count; tick(nth++)) {
        if (!rank) OK(send(device, peer, TAG, 0, out, size));
        await_active();
        if (rank) OK(send(device, peer, TAG, 0, out, size));
    }
}

static void ucp_am_bw(long count) {
    if (!rank) stream(count, start_active);
    for (long nth = 0; rank && nth < count; tick(nth++)) await_active();
}

static int start_put(long nth, ringway_request *request) {
    out[size - 1] = (unsigned char)nth;
    return ringway_start_put(remote, 0, out, size, request);
}

/* The last byte of each put is a sequence number, on which the target polls. */
static void ucp_put_lat(long count) {
    ringway_request request;
    for (long nth = 0; nth < count; tick(nth++)) {
        unsigned char number = (unsigned char)++awaited;
        if (!rank) OK(start_put(number, &request));
        while (((volatile unsigned char *)in)[size - 1] != number) OK(ringway_progress(device));
        if (rank) OK(start_put(number, &request));
        if (request != RINGWAY_DONE) OK(ringway_wait(device, request, NULL));
    }
}

static void ucp_put_bw(long count) {
    if (rank) return;
    stream(count, start_put);
    OK(ringway_flush(device, peer));
}

static void distance(long count) {
    for (long nth = 0; nth < count; nth++, awaited += 2) {
        while (rank && shared->line < awaited + 1) {}
        atomic_store_explicit(&shared->line, awaited + 1 + rank, memory_order_release);
        while (!rank && shared->line < awaited + 2) {}
    }
}

/* Both buffers are the library's, as ucx_perftest's come from ucp_mem_map. */
static void join(int has_window) {
    ringway_setup *setup;
    ringway_window *window;
    ringway_status status;
    char key[RINGWAY_KEY_MAX];
    size_t len = sizeof key;
    OK(ringway_pre_init(RINGWAY_THREAD_SINGLE, (const char *[]){"fabrics=shm", NULL}, NULL, &setup));
    OK(ringway_init(setup, &(ringway_job){.size = sizeof(ringway_job), .launcher_pid = rank ? getppid() : getpid()}, &device));
    shared->addresses[rank].len = RINGWAY_ADDRESS_MAX;
    OK(ringway_address(device, shared->addresses[rank].bytes, &shared->addresses[rank].len));
    barrier();
    OK(ringway_add_peer(device, shared->addresses[!rank].bytes, shared->addresses[!rank].len, &peer));
    OK(ringway_on_active_tag(device, TAG, 0, on_active, NULL));
    OK(ringway_allocate(device, size, (void **)&out));
    memset(out, 1, size);
    if (!has_window) {
        OK(ringway_allocate(device, size, (void **)&in));
        return;
    }
    OK(ringway_expose(device, size, RINGWAY_ATOMICS_PROCESSOR, (void **)&in, &window));
    OK(ringway_key_for(window, peer, key, &len));
    OK(ringway_send(device, peer, KEY_TAG, 0, key, len));
    OK(ringway_receive(device, peer, KEY_TAG, 0, key, sizeof key, &status));
    OK(ringway_attach(device, peer, key, status.len, &remote));
}

/* Binds this process to the first or the second of its CPUs. */
static void bind_to_cpu(void) {
    cpu_set_t set;
    int cpu = -1;
    if (sched_getaffinity(0, sizeof set, &set) || CPU_COUNT(&set) < 2) fail("binding", "it needs two CPUs");
    for (int seen = 0; seen <= rank; seen += CPU_ISSET(cpu, &set)) cpu++;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set)) fail("binding", "it was refused");
}

int main(int count, char **words) {
    static const struct { const char *name; void (*run)(long); } tests[] = {
        {"distance", distance},     {"tag_lat", tag_lat},         {"tag_bw", tag_bw},         {"ucp_am_lat", ucp_am_lat},
        {"ucp_am_bw", ucp_am_bw},   {"ucp_put_lat", ucp_put_lat}, {"ucp_put_bw", ucp_put_bw}, {0}};
    int nth = 0, status;
    while (count > 1 && tests[nth].name && strcmp(tests[nth].name, words[1])) nth++;
    long iterations = count == 4 ? atol(words[3]) : 2000;
    size = count == 4 ? atol(words[2]) : 1;
    if (!tests[nth].name || count != (nth ? 4 : 2) || !size || iterations < 1) fail("usage", "perftest TEST SIZE ITERATIONS");
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (shared == MAP_FAILED || child < 0) fail("starting", "the system refused");
    rank = !child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    bind_to_cpu();
    if (nth) join(strstr(words[1], "put") != NULL);
    tests[nth].run(iterations / 10 + 1);
    barrier();
    double start = now();
    tests[nth].run(iterations);
    barrier();
    double seconds = (now() - start) / iterations / (strstr(words[1], "_bw") ? 1 : 2);
    if (rank) return 0;
    if (waitpid(child, &status, 0) < 0 || status) fail("the other process", "it failed");
    printf("%.6g\n", seconds * (nth ? 1e6 : 1e9));
}
