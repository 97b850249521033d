/* What the tests of the provider's RMA and atomics share. Each end has a domain of its own, so that it
 * makes progress only when a test says so. */
#define _GNU_SOURCE
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <sched.h>

#include "check.h"

#define CONTEXT(number) ((void *)(uintptr_t)(number))
#define OK(call) CHECK((call) == 0)
#define RETRY(call) for (ssize_t result_; (result_ = (call)); pump()) CHECK(result_ == -FI_EAGAIN)
#define BOTH (FI_REMOTE_READ | FI_REMOTE_WRITE)

enum { READS, WRITES, REMOTE_READS, REMOTE_WRITES, EVENTS };

typedef struct {
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_ep *ep;
    struct fid_cq *cq;
    struct fid_cntr *counters[EVENTS];
    char name[FI_NAME_MAX];
} End;
typedef struct fi_cq_data_entry Entry;

static struct fi_info *hints, *info;
static struct fid_fabric *fabric;
static End origin, target;
static fi_addr_t to;

static inline void make_hints(void) {
    hints = fi_allocinfo();
    hints->caps = FI_RMA | FI_ATOMIC | FI_TAGGED | FI_RMA_EVENT | FI_SOURCE;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->fabric_attr->prov_name = strdup("ringway");
}

/* `domain` may be null, for a new one. */
static inline End open_end(struct fid_domain *domain) {
    static const uint64_t events[EVENTS] = {FI_READ, FI_WRITE, FI_REMOTE_READ, FI_REMOTE_WRITE};
    End end = {domain};
    if (!info) OK(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
    if (!fabric) OK(fi_fabric(info->fabric_attr, &fabric, NULL));
    if (!domain) OK(fi_domain(fabric, info, &end.domain, NULL));
    OK(fi_av_open(end.domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &end.av, NULL));
    OK(fi_cq_open(end.domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_DATA}, &end.cq, NULL));
    OK(fi_endpoint(end.domain, info, &end.ep, NULL));
    OK(fi_ep_bind(end.ep, &end.av->fid, 0));
    OK(fi_ep_bind(end.ep, &end.cq->fid, FI_TRANSMIT | FI_RECV));
    for (int nth = 0; nth < EVENTS; nth++) {
        OK(fi_cntr_open(end.domain, &(struct fi_cntr_attr){.wait_obj = FI_WAIT_UNSPEC}, &end.counters[nth], NULL));
        OK(fi_ep_bind(end.ep, &end.counters[nth]->fid, events[nth]));
    }
    OK(fi_enable(end.ep));
    OK(fi_getname(&end.ep->fid, end.name, &(size_t){sizeof end.name}));
    return end;
}

static inline void close_end(End *end, int with_domain) {
    OK(fi_close(&end->ep->fid));
    for (int nth = 0; nth < EVENTS; nth++) OK(fi_close(&end->counters[nth]->fid));
    OK(fi_close(&end->cq->fid));
    OK(fi_close(&end->av->fid));
    if (with_domain) OK(fi_close(&end->domain->fid));
    end->ep = NULL;
}

static inline fi_addr_t address_at(End end, const char *name) {
    fi_addr_t address;
    CHECK(fi_av_insert(end.av, name, 1, &address, 0, NULL) == 1);
    return address;
}

static inline void open_both(void) {
    origin = open_end(NULL), target = open_end(NULL);
    to = address_at(origin, target.name);
}

static inline void close_both(void) {
    close_end(&origin, 1), close_end(&target, 1);
    fi_freeinfo(info), info = NULL;
}

static inline void pump(void) {
    if (target.ep) fi_cq_read(target.cq, NULL, 0);
    if (origin.ep) fi_cq_read(origin.cq, NULL, 0);
}

/* Returns 1 with an entry, or -FI_EAVAIL. */
static inline ssize_t await_entry(End end, Entry *entry) {
    ssize_t result;
    for (int polls = 1; (result = fi_cq_read(end.cq, entry, 1)) == -FI_EAGAIN; polls++) {
        pump();
        if (polls % 16 == 0) sched_yield();
    }
    return result;
}

static inline void completes(int context, uint64_t flags) {
    Entry entry;
    CHECK(await_entry(origin, &entry) == 1);
    CHECK(entry.op_context == CONTEXT(context) && entry.flags == flags);
}

static inline void fails(int context, int number, const char *words) {
    struct fi_cq_err_entry error = {0};
    CHECK(await_entry(origin, &(Entry){0}) == -FI_EAVAIL && fi_cq_readerr(origin.cq, &error, 0) == 1);
    CHECK(error.op_context == CONTEXT(context) && error.err == number);
    CHECK(strstr(fi_cq_strerror(origin.cq, error.prov_errno, error.err_data, NULL, 0), words));
}

static inline void await_count(End end, int event, uint64_t count) {
    while (fi_cntr_read(end.counters[event]) < count) pump(), sched_yield();
    CHECK(fi_cntr_read(end.counters[event]) == count);
}

static inline int is_empty(End end) { return fi_cq_read(end.cq, &(Entry){0}, 1) == -FI_EAGAIN; }

static inline struct fid_mr *expose(void *start, size_t len, uint64_t rights, uint64_t key) {
    struct fid_mr *region;
    OK(fi_mr_reg(target.domain, start, len, rights, 0, key, 0, &region, NULL));
    return region;
}
