/* Counts beyond an int's, in a broadcast and in a reduction by a function that takes an int. */
#include "../mpi/check.h"

static void add(void *left, void *right, int *count, MPI_Datatype *type) {
    CHECK(*count > 0);
    for (unsigned char *a = left, *b = right, *end = b + *count; b < end;) *b++ += *a++;
}

int main(void) {
    start();
    size_t len = (2ul << 30) + 4099;
    unsigned char *bytes = malloc(len);
    MPI_Op op;
    CHECK(bytes && size == 2);
    if (rank == 0) fill(bytes, len, 1);
    MPI_Bcast_c(bytes, len, MPI_BYTE, 0, WORLD);
    CHECK(holds(bytes, len, 1));
    if (rank == 0) memset(bytes, 0, len);
    MPI_Op_create(add, 1, &op);
    MPI_Allreduce_c(MPI_IN_PLACE, bytes, len, MPI_BYTE, op, WORLD);
    CHECK(holds(bytes, len, 1));
    return finish();
}
