/* Usage: stranger USER
 * A process of that user writes to rank 0's socket: noise, and then a note in rank 1's name which
 * says that rank 1 has given up. Rank 0 prints what comes of its next exchange with rank 1. */
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "../mpi/check.h"

enum { REFUSAL = 4, NAME = sizeof "ringway-", VERSIONS = 32 };

typedef struct { struct sockaddr_un address; socklen_t len; } Name;

static Name own_name(void) {
    for (int descriptor = 3;; descriptor++) {
        Name name = {.len = sizeof name.address};
        CHECK(descriptor < 100);
        if (!getsockname(descriptor, (void *)&name.address, &name.len) &&
            name.address.sun_family == AF_UNIX && !memcmp(name.address.sun_path, "\0ringway-", NAME))
            return name;
    }
}

/* See `Datagram` in fabrics/src/shm/socket.rs. */
static void intrude(const Name *target, const Name *feigned) {
    struct { uint32_t version, kind; unsigned long long from[2], words[2]; } note = {0, REFUSAL};
    unsigned char noise[200];
    int out = socket(AF_UNIX, SOCK_DGRAM, 0);
    CHECK(sscanf(feigned->address.sun_path + NAME, "%16llx%16llx", note.from, note.from + 1) == 2);
    for (size_t len = 0; len < sizeof noise; len++) {
        fill(noise, len, len);
        CHECK(sendto(out, noise, len, 0, (void *)&target->address, target->len) >= 0);
    }
    for (; note.version < VERSIONS; note.version++)
        CHECK(sendto(out, &note, sizeof note, 0, (void *)&target->address, target->len) > 0);
}

int main(int argc, char **argv) {
    start();
    Name names[2], own = own_name();
    int how, flag, len;
    MPI_Allgather(&own, sizeof own, MPI_BYTE, names, sizeof own, MPI_BYTE, WORLD);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (rank == 1) {
        MPI_Recv(&flag, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        pause();
    }
    pid_t child = fork();
    if (!child) {
        DOING("this test needs root, to act as another user");
        CHECK(!setuid(atoi(argv[1])));
        intrude(names, names + 1);
        _exit(0);
    }
    /* The last rounds read what it has left in the socket. */
    for (int left = 20; left; usleep(500)) {
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
        left -= !!waitpid(child, &how, WNOHANG);
    }
    CHECK(how == 0);
    char text[MPI_MAX_ERROR_STRING] = "delivered";
    int code = MPI_Ssend(&flag, 1, MPI_INT, 1, 0, WORLD);
    if (code) MPI_Error_string(code, text, &len);
    printf("%s\n", text);
    fflush(stdout);
    pause();
}
