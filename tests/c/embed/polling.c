/* Usage: polling CASE
 * A program that polls a domain's only endpoint, whose short receives the provider may leave unposted. */
#include "ends.h"

#define CONTEXT(number) ((void *)(uintptr_t)(number))

static End receiver, senders[2];
static unsigned char out[8192], in[64][4096];

/* Polls until there is an entry, and returns its error number. */
static int poll_one(struct fi_cq_err_entry *entry, fi_addr_t *source) {
    ssize_t result;
    *entry = (struct fi_cq_err_entry){0};
    for (int polls = 1; (result = fi_cq_readfrom(receiver.cq, entry, 1, source)) == -FI_EAGAIN; polls++)
        for (int nth = 0; polls % 64 == 0 && nth < 2; nth++) fi_cq_read(senders[nth].cq, NULL, 0);
    CHECK(result == 1 || (result == -FI_EAVAIL && fi_cq_readerr(receiver.cq, entry, 0) == 1));
    return entry->err;
}

/* Polls of an idle endpoint. */
static void settle(void) {
    for (int polls = 0; polls < 40; polls++) CHECK(fi_cq_read(receiver.cq, &(Entry){0}, 1) == -FI_EAGAIN);
}

static void post(int slot, size_t capacity, fi_addr_t from, uint64_t tag) {
    OK(fi_trecv(receiver.ep, in[slot], capacity, NULL, from, tag, 0, CONTEXT(slot + 1)));
}

static void send_from(int sender, size_t len, uint64_t tag, int seed) {
    fill(out, len, seed);
    RETRY(fi_tinject(senders[sender].ep, out, len, 0, tag));
}

/* Receives for one or two senders, with some wildcards, and messages that come in any order. */
static void matching(void) {
    static const size_t lens[] = {0, 8, 16, 17, 100, 1000, 4096};
    uint64_t total = 0;
    for (int round = 0; round < 1500; round++) {
        uint64_t choice = scramble(round + 1);
        int count = 1 + choice % (round % 4 ? 4 : 64), kind = choice / 64 % 8, done[64] = {0};
        size_t len = lens[choice / 512 % COUNT_OF(lens)];
        /* With one tag, only the order of posting decides. */
#define SENDER(slot) (kind == 1 ? (slot) % 2 : round % 2)
#define TAG(slot) (kind == 2 ? (slot) : 0)
        settle();
        for (int slot = 0; slot < count; slot++)
            post(slot, sizeof in[0], kind == 3 && slot == count / 2 ? FI_ADDR_UNSPEC : (fi_addr_t)SENDER(slot), TAG(slot));
        if (kind == 4) settle();
        for (int nth = 0; nth < count; nth++) {
            int slot = kind == 2 ? count - 1 - nth : nth;
            send_from(SENDER(slot), len, TAG(slot), round + slot);
        }
        for (int nth = 0; nth < count; nth++) {
            struct fi_cq_err_entry got;
            fi_addr_t source;
            OK(poll_one(&got, &source));
            int slot = (uintptr_t)got.op_context - 1;
            CHECK(!done[slot]++ && got.flags == (FI_RECV | FI_TAGGED) && source == (fi_addr_t)SENDER(slot));
            CHECK(got.len == len && holds(in[slot], len, round + slot));
        }
        total += count;
    }
    CHECK(fi_cntr_read(receiver.received) == total);
}

static void interruptions(void) {
    struct fi_cq_err_entry got;
    for (int round = 0; round < 20; round++) {
        settle(), post(0, 4, 0, 1), post(1, 8, 0, 1), post(2, 8, 0, 1);
        OK(fi_cancel(&receiver.ep->fid, CONTEXT(2)));
        CHECK(poll_one(&got, NULL) == FI_ECANCELED && got.op_context == CONTEXT(2));
        send_from(0, 4, 1, 1), send_from(0, 8, 1, 2);
        CHECK(!poll_one(&got, NULL) && !poll_one(&got, NULL) && holds(in[2], 8, 2));

        settle(), post(0, 4, 0, 1), send_from(0, 8, 1, 3);
        CHECK(poll_one(&got, NULL) == FI_ETRUNC && got.olen == 4);

        /* A peek does not see what an earlier receive has taken. */
        settle(), post(0, 8, 0, 1), send_from(0, 8, 1, 4);
        OK(fi_trecvmsg(receiver.ep, &(struct fi_msg_tagged){.tag = 1, .context = CONTEXT(9)}, FI_PEEK));
        CHECK(poll_one(&got, NULL) + poll_one(&got, NULL) == FI_ENOMSG && holds(in[0], 8, 4));

        /* Another peer is served meanwhile, and a blocking read sees the receive. */
        settle(), post(0, 8, 0, 1);
        struct fi_msg_tagged call = {&(struct iovec){out, 8}, NULL, 1, 0, 2, 0, NULL, 0};
        OK(fi_tsendmsg(senders[1].ep, &call, FI_DELIVERY_COMPLETE));
        while (fi_cq_read(senders[1].cq, &(Entry){0}, 1) != 1) CHECK(fi_cq_read(receiver.cq, &(Entry){0}, 1) == -FI_EAGAIN);
        post(1, 8, 1, 2), send_from(0, 8, 1, 5);
        next(receiver), next(receiver);
        settle(), post(0, 8, 0, 1), send_from(0, 8, 1, 6);
        CHECK(next(receiver).len == 8 && holds(in[0], 8, 6));
    }
    settle(), post(0, 8, 0, 1);
    close_end(senders[0]);
    senders[0] = open_end(ask(NULL, NULL, 0), FI_WAIT_UNSPEC);
    CHECK(poll_one(&got, NULL) == FI_ECONNRESET);
}

int main(int count, char **words) {
    static const Case cases[] = {CASE(matching), CASE(interruptions), {0}};
    make_hints(FI_TAGGED | FI_DIRECTED_RECV | FI_SOURCE | FI_LOCAL_COMM);
    receiver = open_end(ask(NULL, NULL, 0), FI_WAIT_UNSPEC);
    for (int nth = 0; nth < 2; nth++) {
        senders[nth] = open_end(ask(NULL, NULL, 0), FI_WAIT_UNSPEC);
        insert(senders[nth], receiver.name), insert(receiver, senders[nth].name);
    }
    run_case(cases, count, words);
    close_end(receiver), close_end(senders[0]), close_end(senders[1]);
    puts("passed");
}
