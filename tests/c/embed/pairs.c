/* Long accumulates of pairs, whose extent is more than their size. */
#include "../mpi/check.h"

typedef struct { double value; int index; } Pair;

static Pair pair_of(int owner, int nth) { return (Pair){scramble(owner << 24 | nth) % 50, owner + nth}; }

int main(void) {
    enum { MOST = 100000 };
    static const int counts[] = {1, 1000, 1400, 4000, 12000, MOST};
    static Pair exposed[MOST], operands[MOST];
    MPI_Win win;
    start();
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Win_create(exposed, sizeof exposed, 1, MPI_INFO_NULL, WORLD, &win);
    for (int round = 0; round < COUNT_OF(counts); round++) {
        int count = counts[round];
        for (int nth = 0; nth < count; nth++) exposed[nth] = operands[nth] = pair_of(rank, nth);
        MPI_Win_fence(0, win);
        MPI_Accumulate(operands, count, MPI_DOUBLE_INT, next, 0, count, MPI_DOUBLE_INT, MPI_MAXLOC, win);
        MPI_Win_fence(0, win);
        for (int nth = 0; nth < count; nth++) {
            Pair own = pair_of(rank, nth), other = pair_of(previous, nth);
            Pair best = other.value > own.value || (other.value == own.value && other.index < own.index) ? other : own;
            DOING("pair %d of %d", nth, count);
            CHECK(exposed[nth].value == best.value && exposed[nth].index == best.index);
        }
    }
    MPI_Win_free(&win);
    return finish();
}
