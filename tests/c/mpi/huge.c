/* One message of more than 4 GiB between two ranks. Most of it is pages that were never written. */
#include <sys/mman.h>

#include "check.h"

int main(void) {
    const size_t MiB = 1 << 20, count = 4097;
    MPI_Datatype mebibyte;
    MPI_Status status;
    start();
    MPI_Type_contiguous(MiB, MPI_BYTE, &mebibyte);
    MPI_Type_commit(&mebibyte);
    unsigned char *bytes = mmap(NULL, count * MiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(bytes != MAP_FAILED);
    if (rank == 0) {
        for (size_t i = 1; i <= count; i++) fill(bytes + i * MiB - 100, 100, i);
        MPI_Send(bytes, count, mebibyte, 1, 0, WORLD);
    } else {
        MPI_Recv(bytes, count, mebibyte, 0, 0, WORLD, &status);
        CHECK(count_in(&status, mebibyte) == (int)count && count_in(&status, MPI_BYTE) == MPI_UNDEFINED);
        for (size_t i = 1; i <= count; i++) CHECK(holds(bytes + i * MiB - 100, 100, i));
    }
    return finish();
}
