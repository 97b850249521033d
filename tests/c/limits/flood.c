/* Usage: flood blocking|nonblocking COUNT BYTES
 * Rank 1 sends that many messages to rank 0, which only probes for another tag. A nonblocking sender
 * sends that tag behind the flood. A blocking one may be held up, so there the probing ends once the
 * sender's count, in shared memory, stands still. Rank 0 then takes them all, and prints its growth.
 * Any other ranks get one message first, so that the sender has more connections in use. */
#include "usage.h"

enum { TAGS = 1000, OTHER = TAGS };

static volatile long *shared_count(void) {
    char name[40];
    int ids[2] = {getpid(), memfd_create("count", 0)};
    CHECK(!ftruncate(ids[1], sizeof(long)));
    MPI_Bcast(ids, 2, MPI_INT, 0, WORLD);
    snprintf(name, sizeof name, "/proc/%d/fd/%d", ids[0], ids[1]);
    FILE *file = fopen(name, "r+");
    CHECK(file);
    return mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0);
}

int main(int argc, char **argv) {
    int blocks = !strcmp(argv[1], "blocking"), found = 0;
    long count = atol(argv[2]), len = atol(argv[3]);
    start();
    volatile long *sent = shared_count();
    long before = kib_of("status", "VmRSS:");
    unsigned char *bytes = malloc(blocks || rank == 0 ? len : count * len);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        double moved = MPI_Wtime();
        for (long seen = 0; !found && !(blocks && MPI_Wtime() - moved > 0.3);) {
            MPI_Iprobe(MPI_ANY_SOURCE, OTHER, WORLD, &found, MPI_STATUS_IGNORE);
            if (seen != *sent) seen = *sent, moved = MPI_Wtime();
        }
        if (found) MPI_Recv(NULL, 0, MPI_BYTE, 1, OTHER, WORLD, MPI_STATUS_IGNORE);
        for (long first = 0; first < count; first += TAGS) {
            /* A batch at a time, since each may need a round trip. */
            int batch = count - first < TAGS ? count - first : TAGS;
            MPI_Request requests[TAGS];
            MPI_Status statuses[TAGS];
            bytes = realloc(bytes, batch * len);
            for (int i = 0; i < batch; i++)
                MPI_Irecv(bytes + i * len, len, MPI_BYTE, 1, i % 2 ? i : MPI_ANY_TAG, WORLD, &requests[i]);
            MPI_Waitall(batch, requests, statuses);
            for (int i = 0; i < batch; i++)
                CHECK(statuses[i].MPI_TAG == i && count_in(&statuses[i], MPI_BYTE) == len && holds(bytes + i * len, len, first + i));
        }
        if (!found) MPI_Recv(NULL, 0, MPI_BYTE, 1, OTHER, WORLD, MPI_STATUS_IGNORE);
        printf("growth %ld\n", kib_of("status", "VmHWM:") - before);
    } else if (rank > 1) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, OTHER, WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Request *requests = malloc(count * sizeof *requests);
        for (int other = 2; other < size; other++) MPI_Send(NULL, 0, MPI_BYTE, other, OTHER, WORLD);
        for (long i = 0; i < count; *sent = ++i) {
            unsigned char *message = bytes + (blocks ? 0 : i * len);
            fill(message, len, i);
            if (blocks) MPI_Send(message, len, MPI_BYTE, 0, i % TAGS, WORLD);
            else MPI_Isend(message, len, MPI_BYTE, 0, i % TAGS, WORLD, &requests[i]);
        }
        MPI_Send(NULL, 0, MPI_BYTE, 0, OTHER, WORLD);
        if (!blocks) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    }
    return finish();
}
