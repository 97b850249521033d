/* accumulates SEED ROUNDS: random accumulates, against a serial reference.
 *
 * Each rank's window has a common area, which in one round all ranks update with one commutative
 * operation, and an area for each origin, which gets any operations and shows their order. */
#include "windows.h"

enum { AREA = 12000, WIDEST = 16, STEPS = 24 };

struct value {
    uint64_t number;
    int index;
};

static const struct type {
    MPI_Datatype handle;
    int extent;
    enum { UNSIGNED, REAL, PAIR } family;
} types[] = {
    {MPI_UINT8_T, 1, UNSIGNED},  {MPI_UNSIGNED_SHORT, 2, UNSIGNED}, {MPI_UNSIGNED, 4, UNSIGNED},
    {MPI_UINT64_T, 8, UNSIGNED}, {MPI_DOUBLE, 8, REAL},
#ifndef NO_PAIRS
    {MPI_DOUBLE_INT, 16, PAIR},
#endif
};
static const struct type *type;

static struct value load(const unsigned char *from) {
    struct value it = {0};
    double real;
    if (type->family == UNSIGNED) return memcpy(&it.number, from, type->extent), it;
    memcpy(&real, from, 8);
    it.number = real;
    if (type->family == PAIR) memcpy(&it.index, from + 8, 4);
    return it;
}

static void store(unsigned char *to, struct value it) {
    if (type->family == UNSIGNED)
        memcpy(to, &it.number, type->extent);
    else
        memcpy(to, &(double){it.number}, 8);
    if (type->family == PAIR) memcpy(to + 8, &it.index, 4);
}

/* Reals are small and whole, so their sums are exact in any order. */
static void randomise(unsigned char *to, int count, uint64_t name) {
    memset(to, UNTOUCHED, count * type->extent);
    for (int i = 0; i < count; i++) {
        uint64_t bits = scramble(name << 20 ^ i);
        struct value it = {type->family == UNSIGNED ? bits : bits % 50, bits >> 40};
        store(to + i * type->extent, it);
    }
}

static struct value combine(MPI_Op op, struct value a, struct value b) {
    if (op == MPI_REPLACE) return a;
    if (op == MPI_NO_OP) return b;
    if (op == MPI_SUM) return (struct value){a.number + b.number};
    if (op == MPI_PROD) return (struct value){a.number * b.number};
    if (op == MPI_BXOR) return (struct value){a.number ^ b.number};
    if (a.number == b.number) return a.index < b.index ? a : b;
    return (a.number > b.number) == (op == MPI_MAX || op == MPI_MAXLOC) ? a : b;
}

static MPI_Op commutative_op(uint64_t *random) {
    static const MPI_Op plain[] = {MPI_SUM, MPI_MAX, MPI_MIN, MPI_BXOR, MPI_PROD};
    if (type->family == PAIR) return below(random, 2) ? MPI_MAXLOC : MPI_MINLOC;
    return below(random, 2) ? MPI_SUM : plain[below(random, type->family == REAL ? 3 : 5)];
}

enum call { ACCUMULATE, RACCUMULATE, GET_ACCUMULATE, RGET_ACCUMULATE, FETCH_AND_OP, SWAP };

struct step {
    enum call call;
    MPI_Op op;
    /* `first` counts elements from the window's start. The strides are the three ends'. */
    int target, is_common, first, count, strides[3];
    uint64_t name;
};

static struct step plan(uint64_t *random, int origin, MPI_Op common_op) {
    static const int longest[] = {1, 4, 100, AREA / 3};
    struct step it = {.name = scramble(++*random) >> 24, .op = common_op};
    it.target = below(random, size);
    it.is_common = below(random, 2);
    it.call = below(random, it.is_common || type->family != UNSIGNED ? SWAP : SWAP + 1);
    if (!it.is_common) it.op = below(random, 4) ? commutative_op(random) : MPI_REPLACE;
    if (it.call >= GET_ACCUMULATE && !below(random, 5)) it.op = MPI_NO_OP;
    int is_one = it.call >= FETCH_AND_OP, most = is_one ? 1 : longest[below(random, 4)];
    it.count = 1 + below(random, most);
    for (int end = 0; end < 3; end++)
        it.strides[end] = is_one || below(random, 2) ? 1 : 2 + below(random, 2);
    /* Short accumulates cluster, so that they overlap. */
    it.first = below(random, most < 100 ? 4 : AREA - 3 * most + 1);
    it.first += it.is_common ? 0 : (1 + origin) * AREA;
    return it;
}

/* Every rank's window, as a serial run leaves it. */
static unsigned char *reference[MOST_RANKS];
static unsigned char input[STEPS][AREA * WIDEST], compare[STEPS][WIDEST];
static unsigned char fetched[STEPS][AREA * WIDEST], expected[STEPS][AREA * WIDEST];

static void simulate(struct step it, unsigned char *in, unsigned char *wanted, unsigned char *old) {
    int extent = type->extent;
    randomise(in, it.count * it.strides[0], it.name);
    memset(old, UNTOUCHED, it.count * it.strides[2] * extent);
    for (int i = 0; i < it.count; i++) {
        unsigned char *place = reference[it.target] + (it.first + i * it.strides[1]) * extent;
        struct value before = load(place), operand = load(in + i * it.strides[0] * extent);
        store(old + i * it.strides[2] * extent, before);
        if (it.call == SWAP) {
            store(wanted, (struct value){before.number ^ it.name % 2});
            it.op = it.name % 2 ? MPI_NO_OP : MPI_REPLACE;
        }
        store(place, combine(it.op, operand, before));
    }
}

static void perform(struct window *w, struct step it, int nth, int has_requests,
                    MPI_Request *request) {
    MPI_Aint at = w->origin[it.target] + it.first * type->extent;
    MPI_Datatype t[3];
    int n[3];
    for (int end = 0; end < 3; end++) {
        t[end] = type->handle, n[end] = it.count;
        if (it.strides[end] == 1) continue;
        MPI_Type_vector(it.count, 1, it.strides[end], type->handle, &t[end]);
        MPI_Type_commit(&t[end]);
        n[end] = 1;
    }
    void *in = input[nth], *out = fetched[nth];
    memset(out, UNTOUCHED, it.count * it.strides[2] * type->extent);
    *request = MPI_REQUEST_NULL;
    if (it.call == SWAP)
        MPI_Compare_and_swap(in, compare[nth], out, t[0], it.target, at, w->win);
    else if (it.call == FETCH_AND_OP)
        MPI_Fetch_and_op(in, out, t[0], it.target, at, it.op, w->win);
    else if (it.call == RACCUMULATE && has_requests)
        MPI_Raccumulate(in, n[0], t[0], it.target, at, n[1], t[1], it.op, w->win, request);
    else if (it.call <= RACCUMULATE)
        MPI_Accumulate(in, n[0], t[0], it.target, at, n[1], t[1], it.op, w->win);
    else if (it.call == RGET_ACCUMULATE && has_requests)
        MPI_Rget_accumulate_c(in, n[0], t[0], out, n[2], t[2], it.target, at, n[1], t[1], it.op,
                              w->win, request);
    else
        MPI_Get_accumulate(in, n[0], t[0], out, n[2], t[2], it.target, at, n[1], t[1], it.op,
                           w->win);
    for (int end = 0; end < 3; end++)
        if (it.strides[end] != 1) MPI_Type_free(&t[end]);
}

static void check_fetched(struct step it, int nth) {
    if (it.call < GET_ACCUMULATE || it.is_common) return;
    CHECK(!memcmp(fetched[nth], expected[nth], it.count * it.strides[2] * type->extent));
}

static void one_round(struct window *w, uint64_t *random) {
    static unsigned char spare[3][AREA * WIDEST];
    struct step own[STEPS];
    MPI_Request requests[STEPS];
    type = &types[below(random, COUNT_OF(types))];
    enum sync sync = below(random, SYNCS);
    MPI_Op common_op = commutative_op(random);
    int elements = (1 + size) * AREA;
    for (int target = 0; target < size; target++)
        randomise(reference[target], elements, scramble(++*random) >> 24);
    memcpy(w->base, reference[rank], elements * type->extent);
    for (int origin = 0; origin < size; origin++) {
        for (int nth = 0; nth < STEPS; nth++) {
            struct step it = plan(random, origin, common_op);
            if (origin == rank)
                simulate(own[nth] = it, input[nth], compare[nth], expected[nth]);
            else
                simulate(it, spare[0], spare[1], spare[2]);
        }
    }
    begin_epoch(w->win, sync);
    for (int nth = 0; nth < STEPS; nth++) perform(w, own[nth], nth, sync >= LOCK, &requests[nth]);
    MPI_Waitall(STEPS, requests, MPI_STATUSES_IGNORE);
    for (int nth = 0; nth < STEPS; nth++)
        if (sync >= LOCK && own[nth].call == RGET_ACCUMULATE) check_fetched(own[nth], nth);
    end_epoch(w->win, sync);
    for (int nth = 0; nth < STEPS; nth++) check_fetched(own[nth], nth);
    CHECK(!memcmp(w->base, reference[rank], elements * type->extent));
}

/* Every rank draws tickets from one counter, by three different calls. None is drawn twice. */
static void tickets(struct window *w) {
    enum { DRAWS = 3000 };
    static int drawn[DRAWS], times[MOST_RANKS * DRAWS];
    int one = 1, seen = 0;
    memset(w->base, 0, sizeof one);
    begin_epoch(w->win, LOCK_ALL);
    for (int nth = 0; nth < DRAWS; nth++) {
        if (nth % 2)
            MPI_Fetch_and_op(&one, drawn + nth, MPI_INT, 0, w->origin[0], MPI_SUM, w->win);
        else
            MPI_Get_accumulate(&one, 1, MPI_INT, drawn + nth, 1, MPI_INT, 0, w->origin[0], 1,
                               MPI_INT, MPI_SUM, w->win);
        if (nth % 500) continue;
        /* With the result in place of the value to compare, a failed swap changes nothing. */
        MPI_Compare_and_swap(&one, (seen = -1, &seen), &seen, MPI_INT, 0, w->origin[0], w->win);
        MPI_Win_flush(0, w->win);
        CHECK(seen > drawn[nth]);
    }
    end_epoch(w->win, LOCK_ALL);
    memset(times, 0, sizeof times);
    for (int nth = 0; nth < DRAWS; nth++) {
        CHECK(drawn[nth] >= (nth ? drawn[nth - 1] : 0) && drawn[nth] < size * DRAWS);
        times[drawn[nth]]++;
    }
    MPI_Allreduce(MPI_IN_PLACE, times, size * DRAWS, MPI_INT, MPI_SUM, WORLD);
    for (int ticket = 0; ticket < size * DRAWS; ticket++) CHECK(times[ticket] == 1);
}

int main(int argc, char **argv) {
    start();
    CHECK(argc == 3);
    uint64_t seed = atoi(argv[1]), random = seed << 32;
    size_t len = (1 + size) * AREA * WIDEST;
    for (int target = 0; target < size; target++) reference[target] = malloc(len);
    for (int kind = 0, all = kinds(); kind < all; kind++) {
        struct window w = make_window(kind, len);
        for (int round = 0; round < atoi(argv[2]); round++) {
            DOING("seed %d, window %d, round %d", (int)seed, kind, round);
            one_round(&w, &random);
        }
        DOING("tickets in window %d", kind);
        tickets(&w);
        free_window(&w);
    }
    return finish();
}
