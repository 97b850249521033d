/* Usage: atomics CASE
 * The provider's atomics, against a model that is written from fi_atomic(3). */
#include "one_sided.h"

#include <complex.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { KEY = 7, ROOM = 16 << 10, TYPES = FI_UINT128 + 1 };
enum { BASE, FETCH, COMPARE };
static const uint64_t query_flags[] = {0, FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC};
static _Alignas(64) unsigned char memory[ROOM + 64], model[ROOM], before[ROOM], operands[ROOM], compared[ROOM], results[ROOM + 1];

#define EVERY_TYPE(a, b, c)                                                                     \
    case FI_SUM: a = a + b; break;                                                              \
    case FI_PROD: a = a * b; break;                                                             \
    case FI_LOR: a = a || b; break;                                                             \
    case FI_LAND: a = a && b; break;                                                            \
    case FI_LXOR: a = !a != !b; break;                                                          \
    case FI_ATOMIC_READ: break;                                                                 \
    case FI_ATOMIC_WRITE: a = b; break;                                                         \
    case FI_CSWAP: a = c == a ? b : a; break;                                                   \
    case FI_CSWAP_NE: a = c != a ? b : a; break;
#define COMPLEX(a, b, c) EVERY_TYPE(a, b, c)
#define REAL(a, b, c)                                                                           \
    EVERY_TYPE(a, b, c)                                                                         \
    case FI_MIN: a = b < a ? b : a; break;                                                      \
    case FI_MAX: a = b > a ? b : a; break;                                                      \
    case FI_CSWAP_LE: a = c <= a ? b : a; break;                                                \
    case FI_CSWAP_LT: a = c < a ? b : a; break;                                                 \
    case FI_CSWAP_GE: a = c >= a ? b : a; break;                                                \
    case FI_CSWAP_GT: a = c > a ? b : a; break;
#define INTEGER(a, b, c)                                                                        \
    REAL(a, b, c)                                                                               \
    case FI_BOR: a |= b; break;                                                                 \
    case FI_BAND: a &= b; break;                                                                \
    case FI_BXOR: a ^= b; break;                                                                \
    case FI_MSWAP: a = (b & c) | (a & ~c); break;

/* Small numbers, so that many are equal or zero; and a few that overflow, or are no number. */
#define SMALL(seed) (below(seed, 5) - 2)
#define INTEGER_VALUE(T, seed) (below(seed, 4) ? (T)SMALL(seed) : (T)((unsigned __int128)scramble(*seed) << 64 | scramble(~*seed)))
#define REAL_VALUE(T, seed) (below(seed, 9) ? (T)SMALL(seed) / (below(seed, 2) ? 2 : -2) : (T)NAN)
#define COMPLEX_VALUE(T, seed) ((T)(below(seed, 3) - 1) + (T)(below(seed, 3) - 1) * I)

#define TYPE_LIST(X)                                                                            \
    X(FI_INT8, int8_t, INTEGER) X(FI_UINT8, uint8_t, INTEGER) X(FI_INT16, int16_t, INTEGER)     \
    X(FI_UINT16, uint16_t, INTEGER) X(FI_INT32, int32_t, INTEGER) X(FI_UINT32, uint32_t, INTEGER) \
    X(FI_INT64, int64_t, INTEGER) X(FI_UINT64, uint64_t, INTEGER) X(FI_INT128, __int128, INTEGER) \
    X(FI_UINT128, unsigned __int128, INTEGER) X(FI_FLOAT, float, REAL) X(FI_DOUBLE, double, REAL) \
    X(FI_LONG_DOUBLE, long double, REAL) X(FI_FLOAT_COMPLEX, float complex, COMPLEX)            \
    X(FI_DOUBLE_COMPLEX, double complex, COMPLEX) X(FI_LONG_DOUBLE_COMPLEX, long double complex, COMPLEX)

#define DEFINE(NAME, T, CLASS)                                                                  \
    static void make_##NAME(void *into, uint64_t *seed) { memcpy(into, &(T){CLASS##_VALUE(T, seed)}, sizeof(T)); } \
    static int same_##NAME(const void *left, const void *right) {                               \
        T a, b;                                                                                 \
        memcpy(&a, left, sizeof a), memcpy(&b, right, sizeof b);                                \
        return a == b || (a != a && b != b);                                                    \
    }                                                                                           \
    static int apply_##NAME(int op, void *into, const void *operand, const void *compare) {     \
        T a, b, c;                                                                              \
        memcpy(&a, into, sizeof a), memcpy(&b, operand, sizeof b), memcpy(&c, compare, sizeof c); \
        switch (op) {                                                                           \
            CLASS(a, b, c)                                                                      \
        default: return 0;                                                                      \
        }                                                                                       \
        return memcpy(into, &a, sizeof a), 1;                                                   \
    }
TYPE_LIST(DEFINE)

#define ROW(NAME, T, CLASS) [NAME] = {sizeof(T), make_##NAME, same_##NAME, apply_##NAME},
static const struct {
    size_t size;
    void (*make)(void *, uint64_t *);
    int (*same)(const void *, const void *);
    /* Returns whether the type has the operation. */
    int (*apply)(int, void *, const void *, const void *);
} types[TYPES] = {TYPE_LIST(ROW)};

static int is_defined(int family, int type, int op) {
    int is_in_family = op >= FI_CSWAP ? family == COMPARE : op == FI_ATOMIC_READ ? family == FETCH : family != COMPARE;
    return is_in_family && types[type].apply(op, model, model, model);
}

/* `form` 0 is the plain call, 1 the vectored, 2 the one with a message, and 3 an inject. */
static ssize_t post(int family, int form, int type, int op, size_t count, uint64_t at) {
    size_t size = types[type].size, first = count / 3, second = count / 2;
    struct fi_ioc from[] = {{operands, first}, {operands + first * size, count - first}};
    struct fi_ioc with[] = {{compared, second}, {compared + second * size, count - second}};
    struct fi_ioc into[] = {{results, second}, {results + second * size, count - second}};
    struct fi_rma_ioc ranges[] = {{at, second, KEY}, {at + second * size, count - second, KEY}};
    struct fi_msg_atomic call = {from, NULL, 2, to, ranges, 2, type, op, CONTEXT(1), 0};
    void *source = op == FI_ATOMIC_READ ? NULL : operands;
    switch (family * 4 + form) {
    case 0: return fi_atomic(origin.ep, source, count, NULL, to, at, KEY, type, op, CONTEXT(1));
    case 1: return fi_atomicv(origin.ep, from, NULL, 2, to, at, KEY, type, op, CONTEXT(1));
    case 2: return fi_atomicmsg(origin.ep, &call, 0);
    case 3: return fi_inject_atomic(origin.ep, source, count, to, at, KEY, type, op);
    case 4: return fi_fetch_atomic(origin.ep, source, count, NULL, results, NULL, to, at, KEY, type, op, CONTEXT(1));
    case 5: return fi_fetch_atomicv(origin.ep, from, NULL, 2, into, NULL, 2, to, at, KEY, type, op, CONTEXT(1));
    case 6: case 7: return fi_fetch_atomicmsg(origin.ep, &call, into, NULL, 2, form == 3 ? FI_INJECT : 0);
    case 8: return fi_compare_atomic(origin.ep, source, count, NULL, compared, NULL, results, NULL, to, at, KEY, type, op, CONTEXT(1));
    case 9: return fi_compare_atomicv(origin.ep, from, NULL, 2, with, NULL, 2, into, NULL, 2, to, at, KEY, type, op, CONTEXT(1));
    default: return fi_compare_atomicmsg(origin.ep, &call, with, NULL, 2, into, NULL, 2, form == 3 ? FI_INJECT : 0);
    }
}

static void check_one(int family, int form, int type, int op, size_t count, size_t at) {
    static uint64_t seed, done[2];
    size_t size = types[type].size, len = count * size;
    DOING("family %d, form %d, type %d, op %d, %zu at %zu", family, form, type, op, count, at);
    memset(memory, UNTOUCHED, at + len + 1), memset(results, UNTOUCHED, len + 1);
    for (size_t it = 0; it < len; it += size) {
        types[type].make(before + it, &seed), types[type].make(operands + it, &seed), types[type].make(compared + it, &seed);
        memcpy(model + it, before + it, size);
        types[type].apply(op, model + it, operands + it, compared + it);
    }
    memcpy(memory + at, before, len);
    RETRY(post(family, form, type, op, count, at));
    if (form == 3) memset(operands, 0, len), memset(compared, 0, len);
    if (family != BASE || form != 3) completes(1, FI_ATOMIC | (family == BASE ? FI_WRITE : FI_READ));
    await_count(origin, family == BASE ? WRITES : READS, ++done[family == BASE]);
    await_count(target, family == BASE ? REMOTE_WRITES : REMOTE_READS, done[family == BASE]);
    for (size_t it = 0; it < len; it += size) CHECK(types[type].same(memory + at + it, model + it));
    CHECK(family == BASE || !memcmp(results, before, len));
    CHECK(untouched(memory, at) && untouched(memory + at + len, 1) && untouched(results + len, 1));
}

static void every_operation(void) {
    int (*const is_valid[])(struct fid_ep *, enum fi_datatype, enum fi_op, size_t *) = {fi_atomicvalid, fi_fetch_atomicvalid, fi_compare_atomicvalid};
    int defined = 0;
    open_both();
    struct fid_mr *region = expose(memory, sizeof memory, BOTH, KEY);
    for (int family = BASE; family <= COMPARE; family++)
        for (int type = 0; type < TYPES; type++)
            for (int op = 0; op <= FI_MSWAP; op++) {
                struct fi_atomic_attr attributes;
                size_t most;
                int expected = is_defined(family, type, op) ? 0 : -FI_EOPNOTSUPP;
                DOING("family %d, type %d, op %d", family, type, op);
                CHECK(is_valid[family](origin.ep, type, op, &most) == expected);
                CHECK(fi_query_atomic(origin.domain, type, op, &attributes, query_flags[family]) == expected);
                CHECK(post(family, 0, type, op, ROOM + 1, 0) == (expected ? expected : -FI_EMSGSIZE));
                if (expected) continue;
                CHECK(attributes.size == types[type].size && attributes.count == most && most * attributes.size == ROOM);
                check_one(family, 0, type, op, 1, 32);
                check_one(family, 0, type, op, defined % 16 ? 300 : most, 0);
                for (int form = 1; form < 4; form++) check_one(family, form, type, op, 45, form == 1 ? 3 : 32);
                defined++;
            }
    CHECK(defined == 414);
    OK(fi_close(&region->fid));
    close_both();
}

/* Only opens a domain of `shm`, and asks it. */
static void has_all_of_shms(void) {
    struct fi_info *theirs, *wanted = fi_allocinfo();
    struct fid_fabric *their_fabric;
    struct fid_domain *their_domain;
    int shared = 0;
    setenv("FI_PROVIDER", "ringway,shm", 1);
    wanted->caps = FI_ATOMIC, wanted->domain_attr->mr_mode = FI_MR_VIRT_ADDR, wanted->fabric_attr->prov_name = strdup("shm");
    OK(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, wanted, &theirs));
    OK(fi_fabric(theirs->fabric_attr, &their_fabric, NULL));
    OK(fi_domain(their_fabric, theirs, &their_domain, NULL));
    open_both();
    for (int family = BASE; family <= COMPARE; family++)
        for (int type = 0; type < 32; type++)
            for (int op = 0; op < 32; op++) {
                struct fi_atomic_attr own, other;
                DOING("family %d, type %d, op %d", family, type, op);
                if (fi_query_atomic(their_domain, type, op, &other, query_flags[family])) continue;
                OK(fi_query_atomic(origin.domain, type, op, &own, query_flags[family]));
                CHECK(own.size == other.size && own.count >= other.count);
                shared++;
            }
    CHECK(shared > 200);
    close_both();
}

static void refusals(void) {
    struct fid_mr *region;
    open_both();
    memset(memory, UNTOUCHED, ROOM), memset(results, UNTOUCHED, ROOM), memset(operands, 1, ROOM);
    for (int family = BASE; family <= COMPARE; family++)
        for (uint64_t rights = FI_REMOTE_READ; rights <= FI_REMOTE_WRITE; rights *= 2) {
            if (family == BASE && rights == FI_REMOTE_WRITE) continue;
            region = expose(memory, 64, rights, KEY);
            RETRY(post(family, 0, FI_INT32, family == COMPARE ? FI_CSWAP_NE : FI_SUM, 1, 0));
            fails(1, FI_EACCES, "does not allow");
            OK(fi_close(&region->fid));
        }
    OK(fi_mr_regv(target.domain, (struct iovec[]){{memory, 12}, {memory + 32, 20}}, 2, BOTH, 0, KEY, 0, &region, NULL));
    RETRY(post(FETCH, 0, FI_INT64, FI_SUM, 2, 0));
    fails(1, FI_EINVAL, "two buffers");
    RETRY(post(FETCH, 0, FI_INT32, FI_SUM, 9, 0));
    fails(1, FI_EACCES, "range");
    CHECK(untouched(memory, ROOM) && untouched(results, ROOM));
    CHECK(fi_inject_atomic(origin.ep, operands, info->tx_attr->inject_size + 1, to, 0, KEY, FI_INT8, FI_SUM) == -FI_EMSGSIZE);
    CHECK(fi_atomic(origin.ep, operands, SIZE_MAX / 4, NULL, to, 0, KEY, FI_INT64, FI_SUM, NULL) == -FI_EMSGSIZE);
    CHECK(fi_atomic(origin.ep, operands, 1, NULL, to, 0, KEY, -1, FI_SUM, NULL) == -FI_EOPNOTSUPP);
    CHECK(fi_query_atomic(origin.domain, FI_INT8, FI_SUM, &(struct fi_atomic_attr){0}, FI_FETCH_ATOMIC | FI_COMPARE_ATOMIC) == -FI_EBADFLAGS);

    /* Whole elements may lie in different buffers. */
    RETRY(post(BASE, 0, FI_INT32, FI_ATOMIC_WRITE, 8, 0));
    completes(1, FI_ATOMIC | FI_WRITE);
    CHECK(!memcmp(memory, operands, 12) && untouched(memory + 12, 20) && !memcmp(memory + 32, operands, 20));
    OK(fi_close(&region->fid));
    close_both();
}

/* Two processes serve the same memory, each in a domain of its own. */
static void shared_memory(void) {
    enum { ROUNDS = 3000, COUNT = 512 };
    struct { _Atomic int ready; double sums[COUNT]; } *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    double ones[COUNT];
    int status;
    for (int nth = 0; nth < COUNT; nth++) ones[nth] = 1;
    pid_t child = fork();
    open_both();
    struct fid_mr *region = expose(shared->sums, sizeof ones, BOTH, KEY);
    for (shared->ready++; shared->ready < 2;) sched_yield();
    for (int round = 0; round < ROUNDS; round++) RETRY(fi_inject_atomic(origin.ep, ones, COUNT, to, 0, KEY, FI_DOUBLE, FI_SUM));
    await_count(origin, WRITES, ROUNDS);
    OK(fi_close(&region->fid));
    close_both();
    if (!child) _exit(0);
    CHECK(waitpid(child, &status, 0) == child && !status);
    for (int nth = 0; nth < COUNT; nth++) CHECK(shared->sums[nth] == 2 * ROUNDS);
}

int main(int count, char **words) {
    static const Case cases[] = {CASE(every_operation), CASE(has_all_of_shms), CASE(refusals), CASE(shared_memory), {0}};
    make_hints();
    run_case(cases, count, words);
    OK(fi_close(&fabric->fid));
    puts("passed");
}
