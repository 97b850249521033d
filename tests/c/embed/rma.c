/* Usage: rma CASE
 * The provider's memory regions, reads and writes, through libfabric's own interface. */
#include "one_sided.h"

#include <signal.h>
#include <sys/wait.h>

enum { SHORT = 32 << 10, LONG = (1 << 20) + 24, ROOM = 3 << 20, KEY = 7 };
static unsigned char out[ROOM], in[ROOM], memory[ROOM];
static const size_t both_lens[] = {8, LONG};

static ssize_t write_with(uint64_t flags, const void *from, size_t len, uint64_t at, int context) {
    struct fi_msg_rma call = {&(struct iovec){(void *)from, len}, NULL, 1, to, &(struct fi_rma_iov){at, len, KEY}, 1, CONTEXT(context), 0};
    return fi_writemsg(origin.ep, &call, flags);
}

/* Cuts `len` bytes into `count` parts, with a gap of 3 bytes after each. */
static void cut(struct iovec *parts, int count, unsigned char *start, size_t len, uint64_t *seed) {
    for (int nth = 0; nth < count; nth++) {
        size_t here = nth == count - 1 ? len : (size_t)below(seed, len + 1);
        parts[nth] = (struct iovec){start, here};
        start += here + 3, len -= here;
    }
}

static unsigned char *byte_of(const struct iovec *parts, size_t at) {
    while (at >= parts->iov_len) at -= parts++->iov_len;
    return (unsigned char *)parts->iov_base + at;
}

static void every_length(void) {
    static const size_t lens[] = {0, 1, 8, 16, 17, 113, 4096, 4097, SHORT, SHORT + 1, 70001, 600000, ROOM - 6};
    static const int modes[] = {0, FI_MR_SCALABLE, FI_MR_BASIC, FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_LOCAL};
    for (int mode = 0; mode < COUNT_OF(modes); mode++) {
        hints->domain_attr->mr_mode = modes[mode];
        OK(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
        CHECK(info->domain_attr->mr_mode == (mode == 3 ? 0 : modes[mode]));
        info->domain_attr->mr_mode = modes[mode];
        open_both();
        /* The first key needs all 64 bits. */
        uint64_t wanted = mode ? 0x123456789 : UINT64_MAX - 1, at = (mode >= 2 ? (uintptr_t)memory : 0) + 5;
        struct fid_mr *region = expose(memory, ROOM, BOTH, wanted);
        uint64_t key = fi_mr_key(region);
        CHECK((key == wanted) == (modes[mode] != FI_MR_BASIC));
        for (int nth = 0; nth < COUNT_OF(lens); nth++) {
            size_t len = lens[nth];
            DOING("mode %d, %zu bytes", mode, len);
            memset(memory, UNTOUCHED, len + 6), memset(in, UNTOUCHED, len + 1), fill(out, len, nth);
            RETRY(fi_write(origin.ep, out, len, NULL, to, at, key, CONTEXT(1)));
            completes(1, FI_RMA | FI_WRITE);
            CHECK(untouched(memory, 5) && holds(memory + 5, len, nth) && untouched(memory + 5 + len, 1));
            RETRY(fi_read(origin.ep, in, len, NULL, to, at, key, CONTEXT(2)));
            completes(2, FI_RMA | FI_READ);
            CHECK(holds(in, len, nth) && untouched(in + len, 1));
        }
        await_count(origin, READS, COUNT_OF(lens)), await_count(origin, WRITES, COUNT_OF(lens));
        await_count(target, REMOTE_READS, COUNT_OF(lens)), await_count(target, REMOTE_WRITES, COUNT_OF(lens));
        CHECK(is_empty(target));
        OK(fi_close(&region->fid));
        close_both();
    }
}

/* Local buffers, a region's buffers and the ranges are all cut at random. */
static void vectors(void) {
    static unsigned char model[ROOM];
    uint64_t seed = 1;
    open_both();
    for (int round = 0; round < 60; round++) {
        size_t len = 1 + below(&seed, round % 3 ? 3000 : 150000), span = 2 * len + 100;
        int count = 1 + below(&seed, 16), buffer_count = 1 + below(&seed, 3), range_count = 1 + below(&seed, 4);
        struct iovec from[16], into[16], buffers[3], shape[4];
        struct fi_rma_iov ranges[4];
        struct fid_mr *region;
        DOING("round %d", round);
        cut(from, count, out, len, &seed), cut(into, count, in, len, &seed), cut(buffers, buffer_count, memory, span - 9, &seed);
        cut(shape, range_count, model + below(&seed, len), len, &seed);
        for (int nth = 0; nth < range_count; nth++) ranges[nth] = (struct fi_rma_iov){(unsigned char *)shape[nth].iov_base - model, shape[nth].iov_len, KEY};
        fill(out, span, round), memset(memory, UNTOUCHED, span), memset(model, UNTOUCHED, span), memset(in, 0, span);
        for (size_t at = 0; at < len; at++) model[byte_of(buffers, byte_of(shape, at) - model) - memory] = *byte_of(from, at);
        struct fi_mr_attr attributes = {.mr_iov = buffers, .iov_count = buffer_count, .access = BOTH, .requested_key = KEY};
        OK(round % 2 ? fi_mr_regattr(target.domain, &attributes, 0, &region) : fi_mr_regv(target.domain, buffers, buffer_count, BOTH, 0, KEY, 0, &region, NULL));

        struct fi_msg_rma call = {from, NULL, count, to, ranges, range_count, CONTEXT(1), 0};
        RETRY(range_count == 1 ? fi_writev(origin.ep, from, NULL, count, to, ranges->addr, KEY, CONTEXT(1)) : fi_writemsg(origin.ep, &call, 0));
        completes(1, FI_RMA | FI_WRITE);
        CHECK(!memcmp(memory, model, span));
        call.msg_iov = into;
        RETRY(range_count == 1 ? fi_readv(origin.ep, into, NULL, count, to, ranges->addr, KEY, CONTEXT(1)) : fi_readmsg(origin.ep, &call, 0));
        completes(1, FI_RMA | FI_READ);
        for (size_t at = 0; at < len; at++) CHECK(*byte_of(into, at) == *byte_of(from, at));
        OK(fi_close(&region->fid));
    }
    close_both();
}

static void refusals(void) {
    struct fid_mr *region;
    open_both();
    memset(memory, UNTOUCHED, ROOM), memset(in, UNTOUCHED, ROOM), fill(out, ROOM, 1);
    struct fid_mr *regions[] = {expose(memory + 8, 2 * LONG, BOTH, KEY), expose(memory, ROOM, FI_REMOTE_READ, 1),
                                expose(memory, ROOM, FI_REMOTE_WRITE, 2), expose(memory, ROOM, FI_SEND | FI_WRITE, 3)};
    for (int nth = 0; nth < 2; nth++) {
        size_t len = both_lens[nth];
        const struct { uint64_t at, key; int number; const char *words; } wrong[] = {
            {0, 99, FI_ENOKEY, "no region"},           {0, KEY | 1ull << 45, FI_ENOKEY, "no region"}, {0, 3, FI_ENOKEY, "no region"},
            {2 * LONG - len + 1, KEY, FI_EACCES, "range"}, {-4, KEY, FI_EACCES, "range"},             {1ull << 48, KEY, FI_EACCES, "range"}};
        for (int which = 0; which < COUNT_OF(wrong); which++) {
            DOING("%zu bytes, case %d", len, which);
            RETRY(fi_write(origin.ep, out, len, NULL, to, wrong[which].at, wrong[which].key, CONTEXT(1)));
            fails(1, wrong[which].number, wrong[which].words);
            RETRY(fi_read(origin.ep, in, len, NULL, to, wrong[which].at, wrong[which].key, CONTEXT(2)));
            fails(2, wrong[which].number, wrong[which].words);
        }
        RETRY(fi_writedata(origin.ep, out, len, NULL, 5, to, 0, 1, CONTEXT(3)));
        fails(3, FI_EACCES, "FI_REMOTE_WRITE");
        RETRY(fi_read(origin.ep, in, len, NULL, to, 0, 2, CONTEXT(4)));
        fails(4, FI_EACCES, "FI_REMOTE_READ");
        /* One bad range keeps the good one from being written. */
        struct fi_rma_iov ranges[] = {{0, len / 2, KEY}, {0, len / 2, 99}};
        RETRY(fi_writemsg(origin.ep, &(struct fi_msg_rma){&(struct iovec){out, len}, NULL, 1, to, ranges, 2, CONTEXT(5), 0}, 0));
        fails(5, FI_ENOKEY, "no region");
    }
    CHECK(untouched(memory, ROOM) && untouched(in, ROOM) && is_empty(target));
    CHECK(fi_cntr_readerr(origin.counters[WRITES]) == 16 && fi_cntr_readerr(origin.counters[READS]) == 14);

    /* A failure in a burst is its own access's alone, and an inject has no context. */
    for (int nth = 0; nth < 9; nth++) RETRY(fi_inject_write(origin.ep, out + nth, 1, to, nth, nth == 4 ? 99 : KEY));
    fails(0, FI_ENOKEY, "no region");
    await_count(origin, WRITES, 8);
    for (int nth = 0; nth < 9; nth++) CHECK(memory[8 + nth] == (nth == 4 ? UNTOUCHED : out[nth]));

    CHECK(fi_mr_reg(target.domain, in, 8, BOTH, 0, KEY, 0, &region, NULL) == -FI_ENOKEY);
    CHECK(fi_mr_reg(target.domain, in, 8, BOTH, 1, 50, 0, &region, NULL) == -FI_EINVAL);
    CHECK(fi_mr_reg(target.domain, in, SIZE_MAX, BOTH, 0, 50, 0, &region, NULL) == -FI_EINVAL);
    CHECK(fi_mr_reg(target.domain, in, 8, BOTH, 0, 50, FI_RMA_PMEM, &region, NULL) == -FI_EBADFLAGS);
    CHECK(fi_inject_write(origin.ep, out, info->tx_attr->inject_size + 1, to, 0, KEY) == -FI_EMSGSIZE);
    CHECK(fi_write(origin.ep, out, -1, NULL, to, 0, KEY, NULL) == -FI_EMSGSIZE);
    CHECK(fi_write(origin.ep, out, 8, NULL, 77, 0, KEY, NULL) == -FI_EINVAL);
    CHECK(write_with(FI_COMMIT_COMPLETE, out, 8, 0, 0) == -FI_EBADFLAGS);
    struct fi_msg_rma too_little = {&(struct iovec){out, 9}, NULL, 1, to, &(struct fi_rma_iov){0, 8, KEY}, 1, NULL, 0};
    CHECK(fi_writemsg(origin.ep, &too_little, 0) == -FI_EINVAL);

    /* An endpoint that did not ask for RMA neither starts it nor serves it. */
    info->caps = FI_TAGGED;
    End plain = open_end(target.domain);
    fi_addr_t at_plain = address_at(origin, plain.name);
    CHECK(fi_write(plain.ep, out, 8, NULL, address_at(plain, origin.name), 0, KEY, NULL) == -FI_EOPNOTSUPP);
    RETRY(fi_read(origin.ep, in, 8, NULL, at_plain, 0, KEY, CONTEXT(6)));
    fails(6, FI_EOPNOTSUPP, "endpoint");
    close_end(&plain, 0);
    for (int nth = 0; nth < COUNT_OF(regions); nth++) OK(fi_close(&regions[nth]->fid));
    close_both();
}

static void events(void) {
    struct fid_cntr *written;
    open_both();
    struct fid_mr *region = expose(memory, ROOM, BOTH, KEY);
    OK(fi_cntr_open(target.domain, &(struct fi_cntr_attr){0}, &written, NULL));
    CHECK(fi_mr_bind(region, &origin.counters[0]->fid, FI_REMOTE_WRITE) == -FI_EDOMAIN);
    OK(fi_mr_bind(region, &written->fid, FI_REMOTE_WRITE));
    OK(fi_mr_bind(region, &target.ep->fid, 0));
    OK(fi_mr_enable(region));
    fi_addr_t sender = address_at(target, origin.name), source;
    for (int nth = 0; nth < 3; nth++) {
        size_t len = both_lens[nth % 2];
        Entry entry;
        fill(out, len, nth);
        RETRY(nth == 2 ? fi_inject_writedata(origin.ep, out, len, 0xfffffff0 + nth, to, 0, KEY)
                       : fi_writedata(origin.ep, out, len, NULL, 0xfffffff0 + nth, to, 0, KEY, CONTEXT(1)));
        if (nth == 2) memset(out, 0, len);
        while (fi_cq_readfrom(target.cq, &entry, 1, &source) != 1) pump();
        CHECK(holds(memory, len, nth) && entry.data == 0xfffffff0 + nth && entry.len == len && source == sender);
        CHECK(entry.flags == (FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA) && !entry.op_context);
        if (nth < 2) completes(1, FI_RMA | FI_WRITE);
    }
    RETRY(fi_write(origin.ep, out, 8, NULL, to, 0, KEY, CONTEXT(2)));
    completes(2, FI_RMA | FI_WRITE);
    RETRY(fi_read(origin.ep, in, 8, NULL, to, 0, KEY, CONTEXT(3)));
    completes(3, FI_RMA | FI_READ);
    CHECK(fi_cntr_read(written) == 4 && fi_cntr_read(target.counters[REMOTE_WRITES]) == 4);

    /* Only the weakest level of completion needs no call at the target. */
    OK(write_with(FI_INJECT_COMPLETE, out, 8, 0, 4));
    CHECK(!is_empty(origin));
    RETRY(write_with(FI_DELIVERY_COMPLETE, out, 8, 0, 5));
    CHECK(is_empty(origin));
    completes(5, FI_RMA | FI_WRITE);
    await_count(origin, WRITES, 6);

    /* A region serves every endpoint of its domain, also a later one, and one that is its own origin. */
    uint64_t base, key;
    uint8_t raw[8];
    size_t key_size = 0;
    CHECK(fi_mr_raw_attr(region, &base, raw, &key_size, 0) == -FI_ETOOSMALL && key_size == 8);
    OK(fi_mr_raw_attr(region, &base, raw, &key_size, 0));
    End first = origin;
    origin = open_end(target.domain);
    OK(fi_mr_map_raw(origin.domain, base, raw, key_size, &key, 0));
    for (int nth = 0; nth < 2; nth++) {
        fill(memory, both_lens[nth], 9 + nth);
        fi_addr_t itself = address_at(origin, origin.name);
        RETRY(fi_read(origin.ep, in, both_lens[nth], NULL, itself, base, key, CONTEXT(6)));
        completes(6, FI_RMA | FI_READ);
        CHECK(holds(in, both_lens[nth], 9 + nth));
    }
    OK(fi_mr_unmap_key(origin.domain, key));
    close_end(&origin, 0), origin = first;

    CHECK(fi_close(&written->fid) == -FI_EBUSY);
    OK(fi_close(&region->fid));
    OK(fi_close(&written->fid));
    close_both();
}

/* A short write follows a long one to the same place, and then a send follows both. */
static void order(void) {
    for (int is_fenced = 0; is_fenced < 2; is_fenced++) {
        uint64_t flags = is_fenced ? FI_FENCE : 0, orders = FI_ORDER_RMA_WAW | FI_ORDER_RMA_RAW | FI_ORDER_SAW;
        hints->caps |= FI_FENCE;
        hints->tx_attr->msg_order = is_fenced ? 0 : orders;
        open_both();
        CHECK((info->tx_attr->msg_order & orders) == hints->tx_attr->msg_order && info->ep_attr->max_order_waw_size >= LONG);
        struct fid_mr *region = expose(memory, ROOM, BOTH, KEY);
        for (int round = 0; round < 4; round++) {
            static const char last[8] = "the last";
            fill(out, LONG, round), memset(memory, 0, LONG);
            OK(fi_trecv(target.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 1, 0, NULL));
            RETRY(write_with(0, out, LONG, 0, 1));
            if (round % 2) RETRY(write_with(flags, last, 8, LONG - 8, 2));
            RETRY(fi_tsendmsg(origin.ep, &(struct fi_msg_tagged){.addr = to, .tag = 1, .context = CONTEXT(3)}, flags));
            CHECK(await_entry(target, &(Entry){0}) == 1);
            CHECK(holds(memory, LONG - 8, round) && !memcmp(memory + LONG - 8, round % 2 ? last : (char *)out + LONG - 8, 8));
            completes(1, FI_RMA | FI_WRITE);
            if (round % 2) completes(2, FI_RMA | FI_WRITE);
            completes(3, FI_TAGGED | FI_SEND);
        }
        /* A fence also waits for a send, here until that has a receive. */
        RETRY(fi_tsend(origin.ep, out, LONG, NULL, to, 2, CONTEXT(4)));
        for (int tries = 0; tries < 100; tries++, pump()) CHECK(write_with(FI_FENCE, out, 8, 0, 5) == -FI_EAGAIN);
        OK(fi_trecv(target.ep, in, LONG, NULL, FI_ADDR_UNSPEC, 2, 0, NULL));
        RETRY(write_with(FI_FENCE, out, 8, 0, 5));
        completes(4, FI_TAGGED | FI_SEND), completes(5, FI_RMA | FI_WRITE);
        OK(fi_close(&region->fid));
        close_both();
    }
}

/* Short accesses keep their order, however many wait for a target that makes no call. */
static void flood(void) {
    enum { COUNT = 20000 };
    static uint64_t seen[COUNT];
    open_both();
    struct fid_mr *region = expose(memory, ROOM, BOTH, KEY);
    for (uint64_t nth = 0; nth < COUNT; nth++) {
        memcpy(out, &nth, 8);
        RETRY(fi_inject_write(origin.ep, out, nth % 50 ? 8 : 4096, to, 0, KEY));
        if (nth % 7 == 0) RETRY(fi_read(origin.ep, &seen[nth], 8, NULL, to, 0, KEY, NULL));
    }
    await_count(origin, WRITES, COUNT), await_count(origin, READS, (COUNT + 6) / 7);
    for (uint64_t nth = 0; nth < COUNT; nth += 7) CHECK(seen[nth] == nth);
    /* Transfers are not ordered, so each has its own place. */
    fill(out, ROOM, 1);
    for (size_t at = 0; at < ROOM; at += ROOM / 64) RETRY(write_with(0, out + at, ROOM / 64, at, 0));
    await_count(origin, WRITES, COUNT + 64);
    CHECK(holds(memory, ROOM, 1));
    OK(fi_close(&region->fid));
    close_both();
}

static void reused_key(void) {
    open_both();
    for (int nth = 0; nth < 2; nth++) {
        size_t len = both_lens[nth];
        memset(memory, UNTOUCHED, ROOM), fill(out, len, nth);
        struct fid_mr *region = expose(memory, len, BOTH, KEY);
        RETRY(fi_read(origin.ep, in, len, NULL, to, 0, KEY, CONTEXT(1)));
        completes(1, FI_RMA | FI_READ);
        await_count(target, REMOTE_READS, nth + 1);
        /* The target has not seen this write when it closes the region. */
        OK(write_with(0, out, len, 0, 2));
        OK(fi_close(&region->fid));
        fails(2, FI_ENOKEY, "no region");
        region = expose(memory + LONG, len, BOTH, KEY);
        RETRY(write_with(0, out, len, 0, 3));
        completes(3, FI_RMA | FI_WRITE);
        CHECK(untouched(memory, LONG) && holds(memory + LONG, len, nth));
        OK(fi_close(&region->fid));
    }
    close_both();
}

/* Closing waits for a transfer that has begun, and gives up if its origin makes no call. */
static void closing_midway(void) {
    open_both();
    struct fid_mr *region = expose(memory, ROOM, BOTH, KEY);
    fill(memory, LONG, 1);
    RETRY(write_with(0, out, 0, 0, 1));
    completes(1, FI_RMA | FI_WRITE);
    /* An origin has to take the bytes of a read in several parts itself. */
    OK(fi_readv(origin.ep, (struct iovec[]){{in, 8}, {in + 8, ROOM - 8}}, NULL, 2, to, 0, KEY, CONTEXT(2)));
    OK(fi_writedata(origin.ep, out, 0, NULL, 0, to, 0, KEY, CONTEXT(3)));
    while (is_empty(target)) sched_yield();
    CHECK(fi_close(&region->fid) == -FI_EBUSY);
    await_count(origin, READS, 1);
    OK(fi_close(&region->fid));
    CHECK(holds(in, LONG, 1));
    close_both();
}

/* Starts a target in another process, and returns that. */
static pid_t fork_target(char *name) {
    int names[2];
    OK(pipe(names));
    pid_t child = fork();
    if (!child) {
        target = open_end(NULL);
        expose(memory, ROOM, BOTH, KEY);
        CHECK(write(names[1], target.name, FI_NAME_MAX) == FI_NAME_MAX);
        for (;;) fi_cntr_wait(target.counters[REMOTE_READS], UINT64_MAX, -1);
    }
    CHECK(read(names[0], name, FI_NAME_MAX) == FI_NAME_MAX);
    return child;
}

static void lost_target(void) {
    char names[2][FI_NAME_MAX];
    pid_t children[] = {fork_target(names[0]), fork_target(names[1])};
    origin = open_end(NULL);
    for (int nth = 0; nth < 2; nth++) {
        size_t len = both_lens[nth];
        to = address_at(origin, names[nth]);
        RETRY(write_with(0, out, len, 0, 1));
        completes(1, FI_RMA | FI_WRITE);
        OK(kill(children[nth], SIGSTOP));
        CHECK(waitpid(children[nth], NULL, WUNTRACED) == children[nth]);
        /* The first two are pending when the target dies, and the others start after that is known. */
        for (int round = 0; round < 2; round++) {
            RETRY(fi_read(origin.ep, in, len, NULL, to, 0, KEY, CONTEXT(2)));
            RETRY(write_with(0, out, len, 0, 2));
            if (round == 0) {
                OK(kill(children[nth], SIGKILL));
                CHECK(waitpid(children[nth], NULL, 0) == children[nth]);
                CHECK(fi_cntr_wait(origin.counters[READS], 1, -1) == -FI_EAVAIL);
            }
            fails(2, FI_ECONNRESET, ""), fails(2, FI_ECONNRESET, "");
        }
    }
    CHECK(fi_cntr_readerr(origin.counters[READS]) == 4 && fi_cntr_readerr(origin.counters[WRITES]) == 4);
    close_end(&origin, 1);
}

/* The target has ended before the first access, which is an inject. */
static void absent_target(void) {
    char name[FI_NAME_MAX];
    pid_t child = fork_target(name);
    struct fi_cq_err_entry error = {0};
    OK(kill(child, SIGKILL));
    CHECK(waitpid(child, NULL, 0) == child);
    origin = open_end(NULL);
    to = address_at(origin, name);
    RETRY(fi_inject_write(origin.ep, out, 8, to, 0, KEY));
    CHECK(await_entry(origin, &(Entry){0}) == -FI_EAVAIL && fi_cq_readerr(origin.cq, &error, 0) == 1);
    CHECK(error.flags == (FI_RMA | FI_WRITE) && fi_cntr_readerr(origin.counters[WRITES]) == 1);
    close_end(&origin, 1);
}

/* With automatic progress, a target that makes no call serves accesses. */
static void idle_target(void) {
    hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
    open_both();
    struct fid_mr *region = expose(memory, ROOM, BOTH, KEY);
    End idle = target;
    target.ep = NULL;
    for (int nth = 0; nth < 2; nth++) {
        fill(out, both_lens[nth], nth);
        RETRY(write_with(0, out, both_lens[nth], 0, 1));
        completes(1, FI_RMA | FI_WRITE);
        RETRY(fi_read(origin.ep, in, both_lens[nth], NULL, to, 0, KEY, CONTEXT(2)));
        completes(2, FI_RMA | FI_READ);
        CHECK(holds(in, both_lens[nth], nth));
    }
    target = idle;
    OK(fi_close(&region->fid));
    close_both();
}

int main(int count, char **words) {
    static const Case cases[] = {CASE(every_length), CASE(vectors), CASE(refusals), CASE(events), CASE(order), CASE(flood),
                                 CASE(reused_key), CASE(closing_midway), CASE(lost_target), CASE(absent_target),
                                 CASE(idle_target), {0}};
    make_hints();
    run_case(cases, count, words);
    OK(fi_close(&fabric->fid));
    puts("passed");
}
