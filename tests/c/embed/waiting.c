/* Usage: waiting CASE
 * The provider's wait objects and automatic progress. A lost wake-up hangs, since no poll has a timeout. */
#include "ends.h"

#include <poll.h>
#include <pthread.h>

static End a, b;
static unsigned char out[4 << 20], in[4 << 20];

/* Each end has the other at index 0. */
static void open_both(enum fi_wait_obj wait) {
    struct fi_info *info = ask(NULL, NULL, 0);
    a = open_end(info, wait), b = open_end(info, wait);
    insert(a, b.name), insert(b, a.name);
}

static int is_readable(struct fid *object, int ms) {
    struct pollfd wait = {.events = POLLIN};
    OK(fi_control(object, FI_GETWAIT, &wait.fd));
    return poll(&wait, 1, ms) == 1;
}

static int try_wait(End end, struct fid *object) { return fi_trywait(end.fabric, &object, 1); }

static void block_on(End end, struct fid *object) {
    int answer = try_wait(end, object);
    CHECK(answer == -FI_EAGAIN || (answer == 0 && is_readable(object, -1)));
}

static Entry next_by_descriptor(End end) {
    Entry entry;
    while (fi_cq_read(end.cq, &entry, 1) != 1) block_on(end, &end.cq->fid);
    return entry;
}

static double process_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

static void descriptors(void) {
    enum fi_wait_obj kind;
    open_both(FI_WAIT_FD);
    struct fid *queue = &b.cq->fid, *counter = &b.received->fid;
    CHECK(!fi_control(queue, FI_GETWAITOBJ, &kind) && kind == FI_WAIT_FD);
    OK(fi_trywait(b.fabric, (struct fid *[]){queue, counter}, 2));
    double before = process_seconds();
    CHECK(!is_readable(queue, 300) && !is_readable(counter, 0) && process_seconds() - before < 0.15);

    /* A message that matches nothing is no news. A receive that is posted after fi_trywait is. */
    OK(fi_send(a.ep, out, 8, NULL, 0, NULL));
    next(a);
    CHECK(!is_readable(queue, 20));
    OK(fi_recv(b.ep, in, 8, NULL, 0, NULL));
    CHECK(is_readable(queue, -1) && is_readable(counter, -1));
    CHECK(try_wait(b, queue) == -FI_EAGAIN && try_wait(b, counter) == -FI_EAGAIN && next(b).len == 8);
    OK(try_wait(b, queue) || try_wait(b, counter));
    CHECK(!is_readable(queue, 0) && !is_readable(counter, 0));

    OK(fi_cq_signal(b.cq) || fi_cntr_adderr(b.received, 1));
    CHECK(is_readable(queue, -1) && is_readable(counter, -1) && try_wait(b, queue) == -FI_EAGAIN);
    OK(try_wait(b, queue));

    /* A long message moves while its receiver is blocked. */
    fill(out, sizeof out, 1);
    OK(fi_recv(b.ep, in, sizeof in, NULL, 0, NULL) || try_wait(b, queue));
    OK(fi_send(a.ep, out, sizeof out, NULL, 0, NULL));
    next_by_descriptor(a);
    CHECK(is_readable(queue, -1) && holds(in, sizeof in, 1) && next(b).len == sizeof in);

    close_end(a), close_end(b);
    open_both(FI_WAIT_NONE);
    CHECK(fi_control(&a.cq->fid, FI_GETWAIT, &(int){0}) == -FI_ENODATA && try_wait(a, &a.cq->fid) == -FI_EINVAL);
}

/* The pauses sweep the moments at which a progress thread polls, arms and sleeps. */
static void *bounce(void *argument) {
    End end = *(End *)argument;
    uint64_t received = 0;
    for (int trip = 0, ball; trip < 1200; trip++) {
        if (trip % 2 == (argument == &a)) {
            if (trip % 7 < 3) usleep(scramble(trip) % (trip % 5 ? 200 : 1500));
            RETRY(fi_inject(end.ep, &trip, sizeof trip, 0));
            continue;
        }
        OK(fi_recv(end.ep, &ball, sizeof ball, NULL, 0, NULL));
        received++;
        while (trip % 3 == 0 && fi_cntr_read(end.received) < received) block_on(end, &end.received->fid);
        CHECK((trip % 3 == 1 ? next(end) : next_by_descriptor(end)).len == sizeof ball && ball == trip);
    }
    return NULL;
}

static void ping_pong(void) {
    pthread_t other;
    open_both(FI_WAIT_UNSPEC);
    OK(pthread_create(&other, NULL, bounce, &b));
    bounce(&a);
    OK(pthread_join(other, NULL));
}

static void lost_peer(void) {
    struct fi_cq_err_entry error = {0};
    open_both(FI_WAIT_FD);
    OK(fi_recv(b.ep, in, 8, NULL, 0, NULL) || fi_send(a.ep, out, 8, NULL, 0, NULL));
    next(a), next(b);
    OK(fi_recv(b.ep, in, 8, NULL, 0, NULL) || try_wait(b, &b.cq->fid));
    close_end(a);
    CHECK(is_readable(&b.cq->fid, -1) && fi_cq_readerr(b.cq, &error, 0) == 1 && error.err == FI_ECONNRESET);
    a = open_end(ask(NULL, NULL, 0), FI_WAIT_FD);
}

static void await_bytes(int seed) {
    while (!holds(in, sizeof in, seed)) usleep(1000);
}

static void moves_with_no_call(void) {
    struct fid_mr *region;
    open_both(FI_WAIT_UNSPEC);
    fill(out, sizeof out, 1);
    OK(fi_recv(b.ep, in, sizeof in, NULL, 0, NULL) || fi_send(a.ep, out, sizeof out, NULL, 0, NULL));
    await_bytes(1);
    next(a), next(b);

    OK(fi_mr_reg(b.domain, in, sizeof in, FI_REMOTE_WRITE | FI_REMOTE_READ, 0, 7, 0, &region, NULL));
    fill(out, sizeof out, 2);
    RETRY(fi_write(a.ep, out, sizeof out, NULL, 0, 0, 7, NULL));
    await_bytes(2);
    next(a);
    memset(out, 0, 100);
    RETRY(fi_read(a.ep, out, 100, NULL, 0, 0, 7, NULL));
    CHECK(next(a).flags & FI_READ && holds(out, 100, 2));
    OK(fi_close(&region->fid));
}

static void automatic(void) {
    CHECK(ask(NULL, NULL, 0)->domain_attr->data_progress == FI_PROGRESS_MANUAL);
    hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
    CHECK(ask(NULL, NULL, 0)->domain_attr->data_progress == FI_PROGRESS_AUTO);
    Resources before;
    for (int round = 0; round < 4; round++) {
        moves_with_no_call();
        close_end(a), close_end(b);
        if (round == 1) before = resources_held();
    }
    CHECK(holds_no_more_than(before));
    open_both(FI_WAIT_NONE);
}

static void by_setting(void) {
    setenv("RINGWAY_PROGRESS_THREAD", "true", 1);
    moves_with_no_call();
}

static void events(void) {
    struct fid_eq *queue;
    uint32_t kind;
    char text[8];
    open_both(FI_WAIT_NONE);
    OK(fi_eq_open(a.fabric, &(struct fi_eq_attr){.flags = FI_WRITE, .wait_obj = FI_WAIT_FD}, &queue, NULL));
    CHECK(!try_wait(a, &queue->fid) && !is_readable(&queue->fid, 0));
    CHECK(fi_eq_sread(queue, &kind, text, sizeof text, 1, 0) == -FI_EAGAIN && fi_eq_write(queue, 9, "news", 5, 0) == 5);
    CHECK(try_wait(a, &queue->fid) == -FI_EAGAIN && is_readable(&queue->fid, 0));
    CHECK(fi_eq_read(queue, &kind, text, 4, 0) == -FI_ETOOSMALL && fi_eq_read(queue, &kind, text, 8, FI_PEEK) == 5);
    CHECK(fi_eq_sread(queue, &kind, text, 8, -1, 0) == 5 && kind == 9 && !strcmp(text, "news"));
    CHECK(!is_readable(&queue->fid, 0) && !fi_close(&queue->fid));
}

int main(int count, char **words) {
    static const Case cases[] = {CASE(descriptors), CASE(ping_pong),  CASE(lost_peer), CASE(automatic),
                                 CASE(by_setting),  CASE(events), {0}};
    make_hints(FI_MSG | FI_RMA | FI_DIRECTED_RECV | FI_LOCAL_COMM);
    run_case(cases, count, words);
    close_end(a), close_end(b);
    puts("passed");
}
