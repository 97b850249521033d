/* Endpoints that each have a domain to themselves, so that no call on one makes progress on another. */
#define _GNU_SOURCE
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <sched.h>

#include "check.h"

#define OK(call) CHECK((call) == 0)
#define RETRY(call) for (ssize_t result; (result = (call)); sched_yield()) CHECK(result == -FI_EAGAIN)
#define VERSION FI_VERSION(1, 17)

typedef struct {
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_ep *ep;
    struct fid_cq *cq;
    struct fid_cntr *received;
    char name[256];
    size_t name_len;
} End;
typedef struct fi_cq_msg_entry Entry;

static struct fi_info *hints;

static inline void make_hints(uint64_t caps) {
    hints = fi_allocinfo();
    hints->caps = caps;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->fabric_attr->prov_name = strdup("ringway");
}

static inline struct fi_info *ask(const char *node, const char *service, uint64_t flags) {
    struct fi_info *info;
    OK(fi_getinfo(VERSION, node, service, flags, hints, &info));
    return info;
}

static inline End open_end(struct fi_info *info, enum fi_wait_obj wait) {
    End end = {.name_len = sizeof end.name};
    OK(fi_fabric(info->fabric_attr, &end.fabric, NULL));
    OK(fi_domain(end.fabric, info, &end.domain, NULL));
    OK(fi_av_open(end.domain, &(struct fi_av_attr){0}, &end.av, NULL));
    OK(fi_cq_open(end.domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_MSG, .wait_obj = wait}, &end.cq, NULL));
    OK(fi_cntr_open(end.domain, &(struct fi_cntr_attr){.wait_obj = wait}, &end.received, NULL));
    OK(fi_endpoint(end.domain, info, &end.ep, NULL));
    OK(fi_ep_bind(end.ep, &end.av->fid, 0) || fi_ep_bind(end.ep, &end.cq->fid, FI_SEND | FI_RECV));
    OK(fi_ep_bind(end.ep, &end.received->fid, FI_RECV) || fi_enable(end.ep));
    OK(fi_getname(&end.ep->fid, end.name, &end.name_len));
    return end;
}

static inline void close_end(End end) {
    OK(fi_close(&end.ep->fid) || fi_close(&end.cq->fid) || fi_close(&end.received->fid));
    OK(fi_close(&end.av->fid) || fi_close(&end.domain->fid) || fi_close(&end.fabric->fid));
}

static inline fi_addr_t insert(End end, const void *name) {
    fi_addr_t at;
    CHECK(fi_av_insert(end.av, name, 1, &at, 0, NULL) == 1);
    return at;
}

static inline Entry next(End end) {
    Entry entry;
    CHECK(fi_cq_sread(end.cq, &entry, 1, NULL, -1) == 1);
    return entry;
}
