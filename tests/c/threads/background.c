/* Usage: background BYTES FOLDER
 * A message must cross while both ranks are outside the library, whichever posts first. The receiver
 * watches its buffer, and the ranks signal each other through files in FOLDER. */
#include <fcntl.h>

#include "../mpi/check.h"

static const char *folder;

static const char *path(const char *what, int round) {
    static char text[4096];
    snprintf(text, sizeof text, "%s/%s%d", folder, what, round);
    return text;
}

static void announce(const char *what, int round) { CHECK(!close(creat(path(what, round), 0600))); }

static void await(const char *what, int round) {
    while (access(path(what, round), F_OK)) usleep(1000);
}

int main(int argc, char **argv) {
    size_t len = atol(argv[1]);
    unsigned char *bytes = malloc(len);
    folder = argv[2];
    start();
    for (int round = 0; round < 4; round++) {
        int first = round % 2;
        MPI_Request request;
        if (rank == 0) fill(bytes, len, round);
        if (rank != first) await("posted", round);
        /* In the later rounds, the first rank's thread has gone back to sleep. */
        if (rank != first && round >= 2) usleep(30000);
        if (rank == 0) MPI_Isend(bytes, len, MPI_BYTE, 1, round, WORLD, &request);
        else MPI_Irecv(bytes, len, MPI_BYTE, 0, round, WORLD, &request);
        if (rank == first) announce("posted", round);
        while (rank == 1 && !holds(bytes, len, round)) usleep(10000);
        (rank == 1 ? announce : await)("arrived", round);
        CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    }
    return finish();
}
