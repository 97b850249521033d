/* Usage: provider CASE
 * The provider's edge cases, through libfabric's own interface. Endpoints share a process and a domain,
 * and each has a queue of its own. */
#define _GNU_SOURCE
#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "check.h"

#define ANY FI_ADDR_UNSPEC
#define CONTEXT(number) ((void *)(uintptr_t)(number))
#define OK(call) CHECK((call) == 0)
#define RETRY(call) for (ssize_t result; (result = (call));) CHECK(result == -FI_EAGAIN)

typedef struct { struct fid_ep *ep; struct fid_cq *cq; struct fid_cntr *sent, *received; fi_addr_t at; } Endpoint;
typedef struct fi_cq_tagged_entry Entry;

static struct fi_info *hints, *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static Endpoint a, b, c;
static uint64_t binding;
static uint32_t version = FI_VERSION(1, 17);
static unsigned char out[4 << 20], in[4 << 20];

static int ask(const struct fi_info *wanted, struct fi_info **answer) {
    return fi_getinfo(version, NULL, NULL, 0, wanted, answer);
}

static Endpoint open_endpoint(enum fi_cq_format format) {
    Endpoint end;
    char name[FI_NAME_MAX];
    size_t len = 0;
    struct fi_cntr_attr counting = {.wait_obj = FI_WAIT_UNSPEC};
    OK(fi_endpoint(domain, info, &end.ep, NULL));
    OK(fi_cq_open(domain, &(struct fi_cq_attr){.size = 1, .format = format, .wait_obj = FI_WAIT_UNSPEC}, &end.cq, NULL));
    OK(fi_cntr_open(domain, &counting, &end.sent, NULL));
    OK(fi_cntr_open(domain, &counting, &end.received, NULL));
    CHECK(fi_enable(end.ep) == -FI_ENOAV);
    OK(fi_ep_bind(end.ep, &av->fid, 0));
    CHECK(fi_enable(end.ep) == -FI_ENOCQ);
    OK(fi_ep_bind(end.ep, &end.cq->fid, FI_SEND | FI_RECV | binding));
    OK(fi_ep_bind(end.ep, &end.sent->fid, FI_SEND));
    OK(fi_ep_bind(end.ep, &end.received->fid, FI_RECV));
    CHECK(fi_recv(end.ep, NULL, 0, NULL, ANY, NULL) == -FI_EOPBADSTATE);
    OK(fi_enable(end.ep));
    CHECK(fi_getname(&end.ep->fid, NULL, &len) == -FI_ETOOSMALL && len <= sizeof name);
    OK(fi_getname(&end.ep->fid, name, &len));
    CHECK(fi_av_insert(av, name, 1, &end.at, 0, NULL) == 1);
    return end;
}

static void close_endpoint(Endpoint *end) {
    if (!end->ep) return;
    CHECK(fi_close(&end->cq->fid) == -FI_EBUSY);
    OK(fi_close(&end->ep->fid));
    OK(fi_close(&end->cq->fid));
    OK(fi_close(&end->sent->fid));
    OK(fi_close(&end->received->fid));
    end->ep = NULL;
}

static void open_all(void) {
    OK(ask(hints, &info));
    OK(fi_fabric(info->fabric_attr, &fabric, NULL));
    OK(fi_domain(fabric, info, &domain, NULL));
    OK(fi_av_open(domain, &(struct fi_av_attr){.type = info->domain_attr->av_type}, &av, NULL));
    a = open_endpoint(FI_CQ_FORMAT_TAGGED), b = open_endpoint(FI_CQ_FORMAT_TAGGED), c = open_endpoint(FI_CQ_FORMAT_TAGGED);
}

static void close_all(void) {
    CHECK(fi_close(&av->fid) == -FI_EBUSY && fi_close(&domain->fid) == -FI_EBUSY);
    close_endpoint(&a), close_endpoint(&b), close_endpoint(&c);
    OK(fi_close(&av->fid));
    CHECK(fi_close(&fabric->fid) == -FI_EBUSY);
    OK(fi_close(&domain->fid));
    OK(fi_close(&fabric->fid));
    fi_freeinfo(info);
}

static Entry next(Endpoint end) {
    Entry entry;
    CHECK(fi_cq_sread(end.cq, &entry, 1, NULL, -1) == 1);
    return entry;
}

static struct fi_cq_err_entry next_error(Endpoint end, int number, void *context) {
    struct fi_cq_err_entry error = {0};
    CHECK(fi_cq_sread(end.cq, &(Entry){0}, 1, NULL, -1) == -FI_EAVAIL);
    CHECK(fi_cq_readerr(end.cq, &error, 0) == 1 && error.err == number && error.op_context == context);
    return error;
}

static int is_empty(Endpoint end) { return fi_cq_sread(end.cq, &(Entry){0}, 1, NULL, 20) == -FI_EAGAIN; }

static ssize_t post_tagged(Endpoint end, uint64_t tag, uint64_t flags, int context, size_t capacity) {
    struct fi_msg_tagged call = {&(struct iovec){in, capacity}, NULL, capacity > 0, ANY, tag, 0, CONTEXT(context), 0};
    return fi_trecvmsg(end.ep, &call, flags);
}

/* Returns once all that `from` has sent to `to` is there. */
static void flush(Endpoint from, Endpoint to) {
    RETRY(fi_tinject(from.ep, NULL, 0, to.at, 999));
    OK(fi_trecv(to.ep, NULL, 0, NULL, from.at, 999, 0, CONTEXT(999)));
    CHECK(next(to).op_context == CONTEXT(999));
}

#define REFUSED(change)                                                                         \
    do {                                                                                        \
        struct fi_info *it = fi_dupinfo(hints), *answer;                                        \
        it->change;                                                                             \
        CHECK(ask(it, &answer) == -FI_ENODATA);                                                 \
        fi_freeinfo(it);                                                                        \
    } while (0)

static void refusals(void) {
    open_all();
    CHECK(!strcmp(info->fabric_attr->prov_name, "ringway") && !info->next && !info->mode);
    REFUSED(caps |= FI_HMEM);
    REFUSED(caps |= FI_TRIGGER);
    REFUSED(ep_attr->type = FI_EP_MSG);
    REFUSED(ep_attr->type = FI_EP_DGRAM);
    REFUSED(ep_attr->mem_tag_format = UINT64_MAX);
    REFUSED(addr_format = FI_SOCKADDR_IN);
    REFUSED(tx_attr->msg_order = FI_ORDER_WAS);
    REFUSED(tx_attr->comp_order = FI_ORDER_STRICT);
    REFUSED(tx_attr->op_flags = FI_COMMIT_COMPLETE);
    REFUSED(tx_attr->inject_size = info->tx_attr->inject_size + 1);
    REFUSED(rx_attr->iov_limit = info->rx_attr->iov_limit + 1);
    REFUSED(domain_attr->cq_data_size = 8);
    REFUSED(domain_attr->max_ep_tx_ctx = 2);
    REFUSED(domain_attr->name = strdup("another"));

    struct fi_info *again;
    OK(ask(info, &again));
    CHECK(again->caps == info->caps);
    fi_freeinfo(again);

    struct fid_mr *region;
    struct fid_cq *queue;
    CHECK(fi_write(a.ep, out, 8, NULL, b.at, 0, 0, NULL) == -FI_EOPNOTSUPP);
    OK(fi_mr_reg(domain, out, 8, FI_SEND, 0, 0, 0, &region, NULL));
    OK(fi_close(&region->fid));
    CHECK(fi_cq_open(domain, &(struct fi_cq_attr){.wait_obj = FI_WAIT_MUTEX_COND}, &queue, NULL) == -FI_ENOSYS);
    CHECK(fi_tsend(a.ep, out, 8, NULL, b.at, 1ull << 62, NULL) == -FI_EINVAL);
    CHECK(fi_tsend(a.ep, out, 8, NULL, 77, 0, NULL) == -FI_EINVAL);
    CHECK(fi_tinject(a.ep, out, info->tx_attr->inject_size + 1, b.at, 0) == -FI_EMSGSIZE);
    CHECK(fi_tsend(a.ep, out, -1, NULL, b.at, 0, NULL) == -FI_EMSGSIZE);
    CHECK(fi_sendv(a.ep, (struct iovec[]){{out, -1}, {out, 9}}, NULL, 2, b.at, NULL) == -FI_EMSGSIZE);
    CHECK(post_tagged(a, 0, FI_CLAIM, 5, 0) == -FI_EINVAL && post_tagged(a, 0, FI_FENCE, 5, 0) == -FI_EBADFLAGS);
    CHECK(is_empty(a) && is_empty(b));
}

static void messages(void) {
    static const size_t lens[] = {0, 1, 17, 113, 4096, 16385, 70001, sizeof out};
    open_all();
    for (int nth = 0; nth < 2 * COUNT_OF(lens); nth++) {
        size_t len = lens[nth / 2];
        Endpoint to = nth % 2 ? a : b;
        uint64_t tag = (1ull << 62) - 1 - nth;
        fill(out, len, nth);
        OK(fi_trecv(to.ep, in, sizeof in, NULL, a.at, tag & ~0xffull, 0xff, CONTEXT(1)));
        OK(fi_tsenddata(a.ep, out, len, NULL, 0xfedcba98, to.at, tag, CONTEXT(2)));
        Entry got = next(to), sent = next(a);
        if (got.op_context == CONTEXT(2)) { Entry first = got; got = sent, sent = first; }
        CHECK(sent.op_context == CONTEXT(2) && sent.flags == (FI_SEND | FI_TAGGED));
        CHECK(got.op_context == CONTEXT(1) && got.flags == (FI_RECV | FI_TAGGED | FI_REMOTE_CQ_DATA));
        CHECK(got.len == len && got.tag == tag && got.data == 0xfedcba98 && holds(in, len, nth));

        /* The two ends cut the message at different places. */
        struct iovec from[] = {{out, len / 3}, {NULL, 0}, {out + len / 3, len - len / 3}};
        struct iovec into[] = {{in, len / 2}, {in + len / 2, len - len / 2}};
        memset(in, 0, len);
        OK(fi_sendv(a.ep, from, NULL, 3, c.at, CONTEXT(3)));
        OK(fi_recvv(c.ep, into, NULL, 2, ANY, CONTEXT(4)));
        memset(from, 0, sizeof from), memset(into, 0, sizeof into);
        fi_addr_t source;
        CHECK(fi_cq_sreadfrom(c.cq, &got, 1, &source, NULL, -1) == 1 && source == a.at);
        CHECK(got.flags == (FI_RECV | FI_MSG) && got.len == len && holds(in, len, nth));
        CHECK(next(a).flags == (FI_SEND | FI_MSG));
    }
    CHECK(fi_cntr_read(a.sent) == 4 * COUNT_OF(lens) && fi_cntr_read(c.received) == 2 * COUNT_OF(lens));

    /* Neither a receive of the other kind nor one for another peer takes a message. */
    OK(fi_trecv(b.ep, in, 8, NULL, ANY, 0, UINT64_MAX, CONTEXT(5)));
    OK(fi_recv(b.ep, in, 8, NULL, c.at, CONTEXT(6)));
    OK(fi_recv(b.ep, in, 8, NULL, a.at, CONTEXT(7)));
    RETRY(fi_injectdata(a.ep, out, 8, 0, b.at));
    Entry got = next(b);
    CHECK(got.op_context == CONTEXT(7) && got.flags & FI_REMOTE_CQ_DATA && is_empty(b) && is_empty(a));
}

static void flood(void) {
    enum { COUNT = 5000 };
    setenv("RINGWAY_UNEXPECTED_BUDGET", "64KiB", 1);
    open_all();
    for (int nth = 0; nth < COUNT; nth++) {
        fill(out, nth % 4097, nth);
        RETRY(fi_tinject(a.ep, out, nth % 4097, b.at, 7));
    }
    for (int nth = 0; nth < COUNT; nth++) {
        OK(fi_trecv(b.ep, in, 4096, NULL, ANY, 7, 0, NULL));
        CHECK(next(b).len == nth % 4097u && holds(in, nth % 4097, nth));
    }
    OK(fi_cntr_wait(a.sent, COUNT, -1));
    CHECK(is_empty(a));
}

static void errors(void) {
    char text[200];
    open_all();
    for (size_t len = 100; len <= 1000000; len *= 100) {
        fill(out, len, len);
        memset(in, UNTOUCHED, len);
        OK(fi_trecv(b.ep, in, 10, NULL, ANY, 3, 0, CONTEXT(1)));
        OK(fi_tsenddata(a.ep, out, len, NULL, 9, b.at, 3, NULL));
        struct fi_cq_err_entry error = next_error(b, FI_ETRUNC, CONTEXT(1));
        CHECK(error.len == 10 && error.olen == len - 10 && error.tag == 3 && error.data == 9);
        CHECK(holds(in, 10, len) && untouched(in + 10, len - 10) && next(a).flags & FI_SEND);
        CHECK(strstr(fi_cq_strerror(b.cq, error.prov_errno, error.err_data, text, sizeof text), "does not fit"));
    }
    CHECK(fi_cntr_readerr(b.received) == 3 && fi_cq_readerr(b.cq, &(struct fi_cq_err_entry){0}, 0) == -FI_EAGAIN);

    OK(fi_trecv(b.ep, in, 8, NULL, ANY, 4, 0, CONTEXT(2)));
    OK(fi_trecv(b.ep, in, 8, NULL, ANY, 4, 0, CONTEXT(3)));
    OK(fi_cancel(&b.ep->fid, CONTEXT(2)));
    next_error(b, FI_ECANCELED, CONTEXT(2));
    RETRY(fi_tinject(a.ep, out, 8, b.at, 4));
    CHECK(next(b).op_context == CONTEXT(3));
    OK(fi_cancel(&b.ep->fid, CONTEXT(3)));
    CHECK(is_empty(b));

    flush(c, b);
    OK(fi_trecv(b.ep, in, 8, NULL, c.at, 5, 0, CONTEXT(4)));
    close_endpoint(&c);
    CHECK(fi_cntr_wait(b.received, 1000, -1) == -FI_EAVAIL);
    next_error(b, FI_ECONNRESET, CONTEXT(4));
    CHECK(strstr(fi_cq_strerror(b.cq, 0, NULL, NULL, 0), "is lost"));
    flush(a, b);
}

static void peeking(void) {
    open_all();
    OK(post_tagged(b, 1, FI_PEEK, 1, 0));
    next_error(b, FI_ENOMSG, CONTEXT(1));
    fill(out, 200000, 1);
    for (int nth = 0; nth < 4; nth++) OK(fi_tsenddata(a.ep, out, 200000 - nth, NULL, nth, b.at, 1, NULL));
    flush(a, b);
    static const uint64_t flags[] = {0, FI_CLAIM, FI_DISCARD, FI_CLAIM, FI_REMOTE_CQ_DATA};
    static const size_t found[] = {0, 0, 1, 2, 3};
    for (int nth = 0; nth < COUNT_OF(flags); nth++) {
        OK(post_tagged(b, 1, FI_PEEK | flags[nth], 10 + nth, 0));
        Entry got = next(b);
        CHECK(got.op_context == CONTEXT(10 + nth) && got.data == found[nth] && got.len == 200000 - found[nth]);
    }
    OK(post_tagged(b, 1, FI_CLAIM | FI_DISCARD, 13, 0));
    CHECK(next(b).op_context == CONTEXT(13));
    OK(post_tagged(b, 1, FI_REMOTE_CQ_DATA, 20, sizeof in));
    CHECK(next(b).data == 3);
    memset(in, 0, 200000);
    OK(post_tagged(b, 1, FI_CLAIM, 11, sizeof in));
    CHECK(next(b).len == 200000 && holds(in, 200000, 1));
    for (int nth = 0; nth < 4; nth++) CHECK(next(a).flags & FI_SEND);
    OK(post_tagged(b, 1, FI_PEEK | FI_CLAIM, 1, 0));
    next_error(b, FI_ENOMSG, CONTEXT(1));
}

static void post_multi(int nth, size_t capacity) {
    struct fi_msg call = {&(struct iovec){in + nth * capacity, capacity}, NULL, 1, ANY, CONTEXT(nth + 1), 0};
    OK(fi_recvmsg(b.ep, &call, FI_MULTI_RECV));
}

static size_t len_of(uint64_t nth) { return scramble(nth + 1) % (nth % 8 ? 300 : 100000); }

static void multi_receive(void) {
    enum { CAPACITY = 200000, BURST = 20, COUNT = 2000 };
    size_t least = 1000, len = sizeof least;
    static char seen[COUNT];
    open_all();
    OK(fi_setopt(&b.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least, len));
    least = 0;
    OK(fi_getopt(&b.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least, &len));
    CHECK(least == 1000);
    post_multi(0, CAPACITY), post_multi(1, CAPACITY);
    int releases = 0;
    for (int first = 0; first < COUNT; first += BURST) {
        for (int nth = first; nth < first + BURST; nth++) {
            unsigned char *bytes = out + nth % BURST * 100000;
            fill(bytes, len_of(nth), nth);
            OK(fi_senddata(nth % 3 ? a.ep : c.ep, bytes, len_of(nth), NULL, nth, b.at, NULL));
        }
        for (int left = BURST; left;) {
            Entry got = next(b);
            int buffer = (uintptr_t)got.op_context - 1;
            if (got.flags & FI_RECV) {
                size_t offset = (unsigned char *)got.buf - (in + buffer * CAPACITY);
                CHECK(got.len == len_of(got.data) && offset + got.len <= CAPACITY && offset + least <= CAPACITY);
                CHECK(holds(got.buf, got.len, got.data) && !seen[got.data]++);
                left--;
            }
            /* Clearing the buffer would corrupt a message that was still arriving. */
            if (got.flags & FI_MULTI_RECV) memset(in + buffer * CAPACITY, 0, CAPACITY), post_multi(buffer, CAPACITY), releases++;
        }
        for (int nth = first; nth < first + BURST; nth++) next(nth % 3 ? a : c);
    }
    CHECK(releases > 30);

    /* A plain receive waits behind the buffers, until they are cancelled. */
    OK(fi_recv(b.ep, in + 3 * CAPACITY, 8, NULL, ANY, CONTEXT(9)));
    RETRY(fi_inject(a.ep, out, 0, b.at));
    CHECK(next(b).op_context != CONTEXT(9));
    for (int nth = 1; nth <= 2; nth++) {
        OK(fi_cancel(&b.ep->fid, CONTEXT(nth)));
        CHECK(next_error(b, FI_ECANCELED, CONTEXT(nth)).flags & FI_MULTI_RECV);
    }
    RETRY(fi_inject(a.ep, out, 8, b.at));
    CHECK(next(b).op_context == CONTEXT(9));

    post_multi(0, 2000);
    RETRY(fi_inject(a.ep, out, 3000, b.at));
    struct fi_cq_err_entry error = next_error(b, FI_ETRUNC, CONTEXT(1));
    CHECK(error.olen == 1000 && error.flags & FI_MULTI_RECV);
}

static void completions(void) {
    binding = FI_SELECTIVE_COMPLETION;
    hints->rx_attr->op_flags = FI_COMPLETION;
    open_all();
    struct fi_msg_tagged call = {&(struct iovec){out, 8}, NULL, 1, b.at, 1, 0, CONTEXT(1), 0};
    OK(fi_tsend(a.ep, out, 8, NULL, b.at, 1, CONTEXT(2)));
    OK(fi_tsendmsg(a.ep, &call, 0));
    OK(fi_cntr_wait(a.sent, 2, -1));
    CHECK(is_empty(a) && fi_cntr_wait(a.sent, 3, 10) == -FI_ETIMEDOUT);
    OK(fi_tsendmsg(a.ep, &call, FI_COMPLETION | FI_MATCH_COMPLETE));
    OK(post_tagged(b, 1, 0, 3, 8));
    OK(post_tagged(b, 1, 0, 4, 8));
    OK(fi_cntr_wait(b.received, 2, -1));
    CHECK(is_empty(b) && is_empty(a));
    OK(fi_trecv(b.ep, in, 8, NULL, ANY, 1, 0, CONTEXT(5)));
    CHECK(next(b).op_context == CONTEXT(5) && next(a).op_context == CONTEXT(1));
    OK(fi_cntr_set(a.sent, 40) || fi_cntr_add(a.sent, 2) || fi_cntr_seterr(a.sent, 1) || fi_cntr_adderr(a.sent, 1));
    CHECK(fi_cntr_read(a.sent) == 42 && fi_cntr_readerr(a.sent) == 2);

    /* A read of no entries makes progress, though the queue has one. */
    fill(out, sizeof out, 6);
    OK(fi_tsendmsg(a.ep, &call, FI_COMPLETION));
    OK(fi_cntr_wait(a.sent, 43, -1));
    OK(post_tagged(b, 6, FI_COMPLETION, 6, sizeof in));
    OK(fi_tsend(a.ep, out, sizeof out, NULL, b.at, 6, NULL));
    while (!holds(in, sizeof in, 6)) CHECK(fi_cq_read(a.cq, NULL, 0) == 0);
    CHECK(next(b).op_context == CONTEXT(6) && next(a).op_context == CONTEXT(1));

    uint64_t flags = FI_SEND | FI_COMPLETION;
    static const size_t words[] = {[FI_CQ_FORMAT_CONTEXT] = 1, [FI_CQ_FORMAT_MSG] = 3, [FI_CQ_FORMAT_DATA] = 5};
    for (int format = FI_CQ_FORMAT_CONTEXT; format <= FI_CQ_FORMAT_DATA; format++) {
        Endpoint end = open_endpoint(format);
        void *entries[12] = {0};
        OK(fi_control(&end.ep->fid, FI_SETOPSFLAG, &flags));
        for (int nth = 1; nth <= 3; nth++) OK(fi_send(end.ep, out, 8, NULL, b.at, CONTEXT(nth)));
        OK(fi_cntr_wait(end.sent, 3, -1));
        CHECK(fi_cq_read(end.cq, entries, 2) == 2 && entries[0] == CONTEXT(1));
        CHECK(entries[words[format]] == CONTEXT(2) && !entries[2 * words[format]]);
        close_endpoint(&end);
    }
}

static void delivery(void) {
    static const size_t lens[] = {0, 8, 300, 16000, 100000, sizeof out};
    open_all();
    /* Another domain's endpoint makes no progress until its own queue is read. */
    struct fid_domain *first = domain;
    struct fid_av *vector = av;
    char name[FI_NAME_MAX];
    OK(fi_domain(fabric, info, &domain, NULL));
    OK(fi_av_open(domain, &(struct fi_av_attr){0}, &av, NULL));
    Endpoint far = open_endpoint(FI_CQ_FORMAT_TAGGED);
    OK(fi_getname(&far.ep->fid, name, &(size_t){sizeof name}));
    CHECK(fi_av_insert(vector, name, 1, &far.at, 0, NULL) == 1);
    int is_remote = !strcmp(getenv("RINGWAY_FABRICS"), "tcp");
    for (int nth = 0; nth < 4 * COUNT_OF(lens); nth++) {
        size_t len = lens[nth / 4];
        uint64_t level = nth % 2 ? FI_TRANSMIT_COMPLETE : FI_DELIVERY_COMPLETE;
        struct iovec parts[] = {{out, nth & 2 ? len / 2 : len}, {out + len / 2, len - len / 2}};
        struct fi_msg_tagged call = {parts, NULL, nth & 2 ? 2 : 1, far.at, 1, 0, CONTEXT(1), 0};
        int is_eager = len <= 16000, has_arrived = 0;
        fill(out, len, nth);
        if (!is_eager) OK(post_tagged(far, 1, 0, 2, sizeof in));
        OK(fi_tsendmsg(a.ep, &call, level));
        if (level == FI_DELIVERY_COMPLETE || is_remote) CHECK(is_empty(a));
        /* An eager message needs no posted receive. A receiver that has its message makes no more calls. */
        while (fi_cq_read(a.cq, &(Entry){0}, 1) != 1)
            if (!has_arrived) has_arrived = fi_cq_read(far.cq, &(Entry){0}, 1) == 1;
        if (!is_eager && level == FI_DELIVERY_COMPLETE) CHECK(holds(in, len, nth));
        if (is_eager) OK(post_tagged(far, 1, 0, 2, sizeof in));
        CHECK((has_arrived || next(far).len == len) && holds(in, len, nth));
    }
    close_endpoint(&far);
    OK(fi_close(&av->fid) || fi_close(&domain->fid));
    domain = first, av = vector;
}

/* What libfabric 2 has added, by number, since the headers may be those of version 1. */
static void versions(void) {
    const uint64_t tagged_directed = 1ull << 45, exact_directed = 1ull << 48;
    struct fi_info *answer;
    CHECK(fi_getinfo(FI_VERSION(1, 4), NULL, NULL, 0, hints, &answer) == -FI_ENODATA);
    REFUSED(caps |= exact_directed);
    if (fi_version() >= FI_VERSION(2, 0)) {
        version = FI_VERSION(2, 0);
        hints->domain_attr->data_progress = 3;
        for (int format = 1; format <= 2; format++) {
            uint64_t cap = format == 1 ? tagged_directed : exact_directed;
            hints->caps = FI_MSG | FI_TAGGED | FI_LOCAL_COMM | cap;
            hints->ep_attr->mem_tag_format = format;
            open_all();
            CHECK(info->rx_attr->caps & cap && info->ep_attr->mem_tag_format == (uint64_t)format);
            CHECK(info->domain_attr->data_progress == 3);
            /* In MPI's format, a payload id lies above a tag of 32 bits. */
            OK(fi_trecv(b.ep, in, 8, NULL, c.at, 0xffffffffff, 0, CONTEXT(1)));
            OK(fi_trecv(b.ep, in, 8, NULL, a.at, 0xffffffffff, 0, CONTEXT(2)));
            RETRY(fi_tinject(a.ep, out, 8, b.at, 0xffffffffff));
            CHECK(next(b).op_context == CONTEXT(2));
            OK(fi_recv(b.ep, in, 8, NULL, c.at, CONTEXT(3)));
            OK(fi_recv(b.ep, in, 8, NULL, a.at, CONTEXT(4)));
            RETRY(fi_inject(a.ep, out, 8, b.at));
            CHECK(next(b).op_context == CONTEXT(cap == exact_directed ? 4 : 3));
            close_all();
        }
    }
    open_all();
    const void *tables[] = {fabric->ops, domain->ops, domain->mr, av->ops, a.cq->ops, a.sent->ops,
                            a.ep->fid.ops, a.ep->ops, a.ep->cm, a.ep->msg, a.ep->tagged};
    for (int nth = 0; nth < COUNT_OF(tables); nth++) {
        int (*const *appended)(void) = (const void *)((const char *)tables[nth] + *(const size_t *)tables[nth]);
        for (int slot = 0; slot < 16; slot++) CHECK(appended[slot]() == -FI_ENOSYS);
    }
}

static void vectors(void) {
    for (int type = FI_AV_MAP; type <= FI_AV_TABLE; type++) {
        char names[2][FI_NAME_MAX] = {0}, text[128];
        size_t len = FI_NAME_MAX, capacity = sizeof text;
        fi_addr_t at[2], source;
        int failures[2];
        hints->domain_attr->av_type = type;
        open_all();
        CHECK(info->domain_attr->av_type == (enum fi_av_type)type && a.at == 0 && c.at == 2);
        flush(a, b);
        OK(fi_av_lookup(av, c.at, names[1], &len));
        CHECK(strstr(fi_av_straddr(av, names[1], text, &capacity), "ringway://") && capacity == strlen(text) + 1);
        OK(fi_av_remove(av, (fi_addr_t[]){b.at, c.at}, 2, 0));
        CHECK(fi_tinject(a.ep, out, 0, b.at, 1) == -FI_EINVAL && fi_av_lookup(av, b.at, text, &capacity) == -FI_EINVAL);

        /* A sender need not be in the vector. */
        RETRY(fi_tinject(c.ep, out, 0, a.at, 2));
        OK(post_tagged(a, 2, 0, 1, 0));
        CHECK(fi_cq_sreadfrom(a.cq, &(Entry){0}, 1, &source, NULL, -1) == 1 && source == FI_ADDR_NOTAVAIL);

        /* The first name is damaged, and the second takes the place that was another's. */
        CHECK(fi_av_insert(av, names, 2, at, FI_SYNC_ERR, failures) == 1);
        CHECK(at[0] == FI_ADDR_NOTAVAIL && failures[0] && at[1] == b.at && !failures[1]);
        c.at = at[1];
        flush(a, c);
        if (type == FI_AV_MAP) close_all();
    }
}

enum { PAIRS = 3, TRIPS = 300 };

/* Pauses send the other threads to sleep. Partners are neighbours, the first at an odd address. */
static void *ping_pong(void *argument) {
    Endpoint *end = argument, *other = end + (end->at % 2 ? 1 : -1);
    for (int trip = 0, ball; trip < TRIPS; trip++) {
        if (trip % 2 == (int)end->at % 2) {
            if (trip % 3 == 0) usleep(1000);
            RETRY(fi_tinject(end->ep, &trip, sizeof trip, other->at, 1));
        } else {
            OK(fi_trecv(end->ep, &ball, sizeof ball, NULL, other->at, 1, 0, NULL));
            CHECK(next(*end).len == sizeof ball && ball == trip);
        }
    }
    return NULL;
}

static void *await_signal(void *unused) {
    double before = cpu_seconds();
    CHECK(fi_cq_sread(a.cq, &(Entry){0}, 1, NULL, -1) == -FI_EAGAIN);
    CHECK(cpu_seconds() - before < 0.1);
    return unused;
}

static void threads(void) {
    Endpoint ends[2 * PAIRS];
    pthread_t running[2 * PAIRS], waiting;
    hints->domain_attr->threading = FI_THREAD_SAFE;
    open_all();
    for (int nth = 0; nth < 2 * PAIRS; nth++) ends[nth] = open_endpoint(FI_CQ_FORMAT_TAGGED);
    for (int nth = 0; nth < 2 * PAIRS; nth++) OK(pthread_create(&running[nth], NULL, ping_pong, &ends[nth]));
    for (int nth = 0; nth < 2 * PAIRS; nth++) OK(pthread_join(running[nth], NULL));
    for (int nth = 0; nth < 2 * PAIRS; nth++) close_endpoint(&ends[nth]);
    OK(pthread_create(&waiting, NULL, await_signal, NULL));
    usleep(500000);
    OK(fi_cq_signal(a.cq));
    OK(pthread_join(waiting, NULL));
}

static void reopening(void) {
    Resources before;
    for (int round = 0; round < 30; round++) {
        if (round) close_all();
        if (round == 2) before = resources_held();
        if (round == 29) CHECK(holds_no_more_than(before));
        hints->domain_attr->threading = round % 2 ? FI_THREAD_SAFE : FI_THREAD_DOMAIN;
        open_all();
        flush(a, b), flush(b, c);
        OK(fi_trecv(a.ep, in, 8, NULL, ANY, 1, 0, NULL));
    }
}

static void any_host(void) {
    hints->caps |= FI_REMOTE_COMM;
    open_all();
    flush(a, b);
}

int main(int count, char **words) {
    static const Case cases[] = {CASE(refusals), CASE(messages), CASE(flood), CASE(errors), CASE(peeking),
                                 CASE(multi_receive), CASE(completions), CASE(vectors), CASE(threads), CASE(reopening),
                                 CASE(delivery), CASE(versions), CASE(any_host), {0}};
    hints = fi_allocinfo();
    hints->caps = FI_MSG | FI_TAGGED | FI_DIRECTED_RECV | FI_MULTI_RECV | FI_SOURCE | FI_LOCAL_COMM;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->fabric_attr->prov_name = strdup("ringway");
    run_case(cases, count, words);
    close_all();
    puts("passed");
}
