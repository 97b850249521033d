/* Usage: loans CASE
 * Zero-copy messages through the C API, between real processes. */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <ringway.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../adapter/simulated.h"
#include "check.h"

#define OK(call) CHECK((call) == RINGWAY_OK || !fputs(ringway_last_error(), stderr))
#define FAILS(call, code, words) CHECK((call) == RINGWAY_ERR_##code && strstr(ringway_last_error(), words))

enum { KIB = 1 << 10, MIB = 1 << 20, SIGNAL = 1000 };
static const size_t LENS[] = {0, 1, 16, 129, 4096, 70001, 600000, 3 * MIB};

static ringway_device *device;
static ringway_status status;
static ringway_request request;

typedef struct { ringway_peer peer; pid_t pid; int socket; } Other;

static ringway_device *open_device(const char *setting) {
    ringway_setup *setup;
    ringway_device *opened;
    OK(ringway_pre_init(RINGWAY_THREAD_SINGLE, (const char *[]){setting, NULL}, NULL, &setup));
    OK(ringway_init(setup, &(ringway_job){.size = sizeof(ringway_job), .hosts = RINGWAY_HOSTS_ONE}, &opened));
    return opened;
}

static ringway_peer meet(int socket) {
    char address[RINGWAY_ADDRESS_MAX];
    size_t len = sizeof address;
    ringway_peer peer;
    OK(ringway_address(device, address, &len));
    CHECK(write(socket, address, len) > 0);
    OK(ringway_add_peer(device, address, read(socket, address, sizeof address), &peer));
    return peer;
}

/* Starts a process that runs `run` once `meet` has been called for it. Call it before opening a device. */
static Other spawn(void (*run)(Other), const char *setting) {
    int sockets[2];
    CHECK(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets));
    pid_t pid = fork();
    close(sockets[!pid]);
    if (pid) return (Other){0, pid, sockets[1]};
    CHECK(!prctl(PR_SET_PDEATHSIG, SIGKILL));
    device = open_device(setting);
    run((Other){meet(sockets[0]), getppid(), sockets[0]});
    OK(ringway_close(device));
    _exit(0);
}

static Other with(void (*run)(Other), const char *setting) {
    Other other = spawn(run, setting);
    device = open_device(setting);
    other.peer = meet(other.socket);
    return other;
}

static int end_of(pid_t pid) {
    int ending;
    CHECK(waitpid(pid, &ending, 0) == pid);
    return ending;
}

static void signal_to(Other other) { OK(ringway_send(device, other.peer, SIGNAL, 0, NULL, 0)); }
static void await(Other other) { OK(ringway_receive(device, other.peer, SIGNAL, 0, NULL, 0, NULL)); }

static void send_filled(Other to, size_t len, uint32_t name) {
    void *loan;
    OK(ringway_loan(device, to.peer, len, &loan));
    fill(loan, len, name);
    OK(ringway_send_loan(device, 0, name, loan, len));
}

static const void *receive_checked(Other from, size_t len, uint32_t name) {
    const void *message;
    OK(ringway_receive_in_place(device, from.peer, 0, 0, &message, &status));
    CHECK(status.peer == from.peer && status.data == name && status.len == len && holds(message, len, name));
    CHECK((uintptr_t)message % 128 == 0);
    return message;
}

/* How many ranges of loan segments this process has mapped. */
static int mappings(void) {
    char line[4096];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) count += !!strstr(line, "ringway-loans");
    fclose(maps);
    return count;
}

static void send_in_every_way(Other to) {
    static unsigned char plain[3 * MIB];
    for (int nth = 0; nth < 3 * 4 * COUNT_OF(LENS); nth++) {
        size_t len = LENS[nth / 12];
        void *loan;
        if (nth % 3 == 0) {
            send_filled(to, len, nth);
        } else if (nth % 3 == 1) {
            OK(ringway_start_loan(device, to.peer, 2 * len, &loan, &request) || ringway_wait(device, request, &status));
            CHECK(status.peer == to.peer && status.len == 2 * len && (uintptr_t)loan % 128 == 0);
            fill(loan, len, nth);
            OK(ringway_start_send_loan(device, 0, nth, loan, len, &request) || ringway_wait(device, request, NULL));
        } else {
            fill(plain, len, nth);
            OK(ringway_send(device, to.peer, 0, nth, plain, len));
        }
    }
    await(to);
}

static void forms(void) {
    static unsigned char plain[3 * MIB];
    Other other = with(send_in_every_way, NULL);
    for (int nth = 0; nth < 3 * 4 * COUNT_OF(LENS); nth++) {
        size_t len = LENS[nth / 12];
        const void *message = NULL;
        ringway_message claimed;
        ringway_request reported;
        DOING("message %d", nth);
        if (nth % 4 == 0) {
            message = receive_checked(other, len, nth);
        } else if (nth % 4 == 1) {
            OK(ringway_start_receive_in_place(device, RINGWAY_ANY_PEER, 0, 0, &message, &request));
            OK(ringway_report(device, request));
            while (ringway_next_reported(device, &reported) == RINGWAY_AGAIN) OK(ringway_progress(device));
            CHECK(reported == request && holds(message, len, nth));
            OK(ringway_wait(device, request, &status));
        } else if (nth % 4 == 2) {
            while (ringway_claim(device, other.peer, 0, 0, NULL, &claimed) == RINGWAY_AGAIN) {}
            OK(ringway_start_receive_claimed_in_place(device, claimed, &message, &request));
            OK(ringway_wait(device, request, &status));
        } else {
            OK(ringway_receive(device, other.peer, 0, 0, plain, sizeof plain, &status));
        }
        CHECK(status.len == len && status.data == nth && holds(nth % 4 == 3 ? plain : message, len, nth));
        OK(ringway_give_back(device, message));
    }
    signal_to(other);
    CHECK(end_of(other.pid) == 0);
}

static void send_one_and_stay(Other to) {
    send_filled(to, MIB, 1);
    await(to);
}

static void misuse(void) {
    Other other = with(send_one_and_stay, "loan.limit=2MiB");
    void *loan, *second = &loan, *message = (void *)receive_checked(other, MIB, 1);
    FAILS(ringway_loan(device, 77, 1, &second), ARGUMENT, "no peer 77");
    CHECK(!second);
    FAILS(ringway_loan(device, other.peer, 1, NULL), ARGUMENT, "`buffer` is NULL");
    FAILS(ringway_loan(device, other.peer, -1, &loan), SYSTEM, "use less memory");
    FAILS(ringway_receive_in_place(device, other.peer, 0, 0, NULL, NULL), ARGUMENT, "`buffer` is NULL");
    FAILS(ringway_start_receive_claimed_in_place(device, 5, &(const void *){0}, &request), ARGUMENT, "claimed");
    FAILS(ringway_send_loan(device, 0, 0, message, 1), ARGUMENT, "not the start of a loan");
    FAILS(ringway_send_loan(device, 0, 0, &status, 1), ARGUMENT, "not the start of a loan");
    FAILS(ringway_give_back(device, (char *)message + 1), ARGUMENT, "not the start");
    CHECK(holds(message, MIB, 1));
    OK(ringway_give_back(device, message) || ringway_give_back(device, NULL));
    FAILS(ringway_give_back(device, message), ARGUMENT, "given back");

    OK(ringway_try_loan(device, other.peer, 2 * MIB, &loan));
    FAILS(ringway_send_loan(device, 0, 0, loan, 2 * MIB + 1), ARGUMENT, "take a longer one");
    FAILS(ringway_start_send_loan(device, 0, 0, loan, 1, NULL), ARGUMENT, "`request` is NULL");
    CHECK(ringway_try_loan(device, other.peer, 1, &second) == RINGWAY_AGAIN);
    FAILS(ringway_loan(device, other.peer, 1, &second), RANGE, "raise loan.limit");
    OK(ringway_start_loan(device, other.peer, 1, &second, &request) || ringway_cancel(device, request));
    FAILS(ringway_wait(device, request, NULL), CANCELLED, "cancelled");
    CHECK(!second);
    OK(ringway_start_loan(device, other.peer, 1, &second, &request));
    CHECK(ringway_test(device, request, NULL) == RINGWAY_AGAIN);
    OK(ringway_give_back(device, loan) || ringway_wait(device, request, NULL));
    OK(ringway_send_loan(device, SIGNAL, 0, second, 0));
    FAILS(ringway_send_loan(device, 0, 0, second, 0), ARGUMENT, "has been sent");
    CHECK(end_of(other.pid) == 0);
}

static void send_and_hang(Other to) {
    for (int nth = 0; nth < COUNT_OF(LENS); nth++) send_filled(to, LENS[nth], nth);
    send_filled(to, 100, 99);
    signal_to(to);
    for (;;) pause();
}

static void killed_sender(void) {
    Other other = with(send_and_hang, NULL);
    const void *held[COUNT_OF(LENS)], *none = &other;
    for (int nth = 0; nth < COUNT_OF(LENS); nth++) held[nth] = receive_checked(other, LENS[nth], nth);
    await(other);
    CHECK(!kill(other.pid, SIGKILL) && WIFSIGNALED(end_of(other.pid)));
    FAILS(ringway_receive_in_place(device, other.peer, 5, 0, &none, &status), PEER_LOST, "is lost");
    CHECK(!none && status.peer == other.peer);
    OK(ringway_give_back(device, receive_checked(other, 100, 99)));
    for (int nth = 0; nth < COUNT_OF(LENS); nth++) {
        CHECK(holds(held[nth], LENS[nth], nth));
        OK(ringway_give_back(device, held[nth]));
    }
}

static void hold_four(Other from) {
    for (int nth = 0; nth < 4; nth++) receive_checked(from, MIB, nth);
    signal_to(from);
    for (;;) pause();
}

static void take_fifty(Other from) {
    for (int nth = 0; nth < 50; nth++) OK(ringway_give_back(device, receive_checked(from, MIB, nth)));
    await(from);
}

/* Over a network, a loan is back once it has been sent, so this one is left unsent. */
static void killed_receiver(void) {
    Other good = spawn(take_fifty, NULL), holder = with(hold_four, "loan.limit=5MiB");
    good.peer = meet(good.socket);
    void *unsent, *more;
    for (int nth = 0; nth < 4; nth++) send_filled(holder, MIB, nth);
    await(holder);
    OK(ringway_loan(device, holder.peer, MIB, &unsent));
    OK(ringway_start_loan(device, holder.peer, 5 * MIB, &more, &request));
    ringway_request waiting = request;
    int of_holder = mappings();

    for (int nth = 0; nth < 50; nth++) send_filled(good, MIB, nth);
    CHECK(ringway_test(device, waiting, NULL) == RINGWAY_AGAIN);
    int of_both = mappings();
    CHECK(!kill(holder.pid, SIGKILL) && WIFSIGNALED(end_of(holder.pid)));
    FAILS(ringway_wait(device, waiting, NULL), PEER_LOST, "is lost");
    FAILS(ringway_try_loan(device, holder.peer, 1, &more), PEER_LOST, "is lost");
    fill(unsent, MIB, 0);
    FAILS(ringway_send_loan(device, 0, 0, unsent, MIB), PEER_LOST, "is lost");
    CHECK(of_holder > 0 && mappings() == of_both - of_holder);
    signal_to(good);
    CHECK(end_of(good.pid) == 0);
}

/* The cases below are for shared memory. */

static void send_with_room_for_one(Other to) {
    send_filled(to, MIB, 1);
    await(to);
    CHECK(ringway_try_loan(device, to.peer, MIB, &(void *){0}) == RINGWAY_AGAIN);
    signal_to(to);
    for (int name = 2; name < 8; name++) send_filled(to, MIB, name);
    receive_checked(to, MIB, 20);
}

static void forks(void) {
    Other other = with(send_with_room_for_one, "loan.limit=1MiB");
    const void *held = receive_checked(other, MIB, 1);
    void *loan;
    int ends[2];
    OK(ringway_loan(device, other.peer, MIB, &loan));
    fill(loan, MIB, 20);

    /* One child scribbles on its loan, and closes the device, which drops the message. */
    pid_t child = fork();
    if (!child) {
        CHECK(holds(held, MIB, 1) && holds(loan, MIB, 20) && mappings() == 0);
        fill(loan, MIB, 21);
        _exit(ringway_close(device));
    }
    CHECK(end_of(child) == 0);
    signal_to(other);
    await(other);

    /* Another reads its message once the sender has reused the buffer. */
    CHECK(!pipe(ends));
    if (!(child = fork())) {
        close(ends[1]);
        _exit(read(ends[0], &(char){0}, 1) != 1 || !holds(held, MIB, 1));
    }
    OK(ringway_give_back(device, held));
    for (int name = 2; name < 8; name++) OK(ringway_give_back(device, receive_checked(other, MIB, name)));
    CHECK(write(ends[1], "", 1) == 1 && end_of(child) == 0);
    OK(ringway_send_loan(device, 0, 20, loan, MIB));
    CHECK(end_of(other.pid) == 0);
}

static void scribble(Other from) {
    CHECK(!setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
    *(volatile char *)receive_checked(from, 100, 1) = 0;
}

static void read_only(void) {
    Other other = with(scribble, NULL);
    send_filled(other, 100, 1);
    CHECK(WTERMSIG(end_of(other.pid)) == SIGSEGV);
}

/* With no shared memory to be had, loans are copied. */
static void send_under_a_file_limit(Other to) {
    signal_to(to);
    await(to);
    CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}));
    for (int nth = 0; nth < COUNT_OF(LENS); nth++) send_filled(to, LENS[nth], nth);
    CHECK(mappings() == 0);
}

static void file_limit(void) {
    Other other = with(send_under_a_file_limit, NULL);
    await(other);
    signal_to(other);
    for (int nth = 0; nth < COUNT_OF(LENS); nth++) receive_checked(other, LENS[nth], nth);
    CHECK(end_of(other.pid) == 0);
}

static void pass_to_self(Other self, int messages) {
    for (int nth = 0; nth < messages; nth++) {
        size_t len = LENS[1 + nth % (COUNT_OF(LENS) - 1)];
        void *loan;
        const void *message;
        OK(ringway_loan(device, self.peer, len, &loan));
        ((char *)loan)[0] = ((char *)loan)[len - 1] = nth;
        OK(ringway_send_loan(device, 0, 0, loan, len));
        OK(ringway_receive_in_place(device, self.peer, 0, 0, &message, NULL));
        CHECK(((const char *)message)[len - 1] == (char)nth);
        OK(ringway_give_back(device, message));
    }
}

#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void warm(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(getrusage), ALLOW(write), ALLOW(exit_group), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    char address[RINGWAY_ADDRESS_MAX];
    size_t len = sizeof address;
    struct rusage before, after;
    Other self;
    device = open_device(NULL);
    OK(ringway_address(device, address, &len) || ringway_add_peer(device, address, len, &self.peer));
    pass_to_self(self, 20000);
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(steps), steps}));
    getrusage(RUSAGE_SELF, &before);
    pass_to_self(self, 100000);
    getrusage(RUSAGE_SELF, &after);
    /* The kernel may move a page of its own accord. */
    CHECK(after.ru_minflt - before.ru_minflt < 1000);
    _exit(write(1, "passed\n", 7) != 7);
}

/* For the simulated adapter. Each end's buffers are registered once, and long messages are read. */
static void bounce(Other other, int is_first) {
    long registered = 0, bytes_read = 0;
    for (int nth = 0; nth < 30; nth++) {
        if (nth == 5) registered = count_of("registered_bytes"), bytes_read = count_of("read_bytes");
        if (is_first) send_filled(other, MIB, nth);
        OK(ringway_give_back(device, receive_checked(other, MIB, nth)));
        if (!is_first) send_filled(other, MIB, nth);
    }
    registered = count_of("registered_bytes") - registered, bytes_read = count_of("read_bytes") - bytes_read;
    DOING("%ld more bytes registered, and %ld read", registered, bytes_read);
    /* The link may have registered a little for itself meanwhile. */
    CHECK(registered < MIB && bytes_read >= 25 * MIB);
}

static void bounce_back(Other other) { bounce(other, 0); }

static void registered(void) {
    Other other = with(bounce_back, NULL);
    bounce(other, 1);
    CHECK(end_of(other.pid) == 0);
}

int main(int count, char **words) {
    static const Case cases[] = {CASE(forms), CASE(misuse), CASE(killed_sender), CASE(killed_receiver), CASE(forks),
                                 CASE(read_only), CASE(file_limit), CASE(warm), CASE(registered), {0}};
    run_case(cases, count, words);
    OK(ringway_close(device));
    CHECK(mappings() == 0);
    puts("passed");
}
