/* Two ranks, of which rank 1 fails or only seems to. Usage: faults HOW WAIT
 * Rank 0 prints "waiting", and then the error that ends its wait. */
#include "../mpi/check.h"
#include <signal.h>

enum { FLOOD = 2000, SHORT = 15000, LONG = 32 << 20 };
static unsigned char bytes[LONG];

static int wait_for_peer(const char *wait) {
    int code = MPI_SUCCESS, flag = 0;
    if (!strcmp(wait, "recv")) return MPI_Recv(bytes, 1, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(wait, "long")) return MPI_Send(bytes, LONG, MPI_BYTE, 1, 1, WORLD);
    while (!code && !strcmp(wait, "iprobe")) {
        code = MPI_Iprobe(1, 1, WORLD, &flag, MPI_STATUS_IGNORE);
        usleep(1000);
    }
    while (!code) code = MPI_Send(bytes, SHORT, MPI_BYTE, 1, 1, WORLD);
    return code;
}

/* Rank 1 stays out of MPI before the two have connected, and again while its socket fills. */
static void compute(void) {
    for (int round = 0; round < 2; round++) {
        if (rank == 1) sleep(6);
        for (int nth = 0; nth < FLOOD; nth++)
            if (rank == 0) {
                fill(bytes, SHORT, nth);
                CHECK(!MPI_Send(bytes, SHORT, MPI_BYTE, 1, 0, WORLD));
            } else {
                CHECK(!MPI_Recv(bytes, SHORT, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE));
                CHECK(holds(bytes, SHORT, nth));
            }
    }
}

int main(int argc, char **argv) {
    start();
    const char *how = argv[1];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (!strcmp(how, "compute")) return compute(), finish();
    if (!strstr(how, "unconnected")) CHECK(!MPI_Barrier(WORLD));
    if (rank == 1) {
        /* A child takes over the rank's descriptors, so the process that the launcher watches lives. */
        if (strstr(how, "unseen") && fork()) execlp("sleep", "sleep", "600", NULL);
        if (strstr(how, "killed")) raise(SIGKILL);
        pause();
    }
    puts("waiting");
    fflush(stdout);
    /* So that a cut comes before the first call to the peer. */
    if (!strcmp(how, "unconnected")) getchar();
    char text[MPI_MAX_ERROR_STRING];
    int len;
    MPI_Error_string(wait_for_peer(argv[2]), text, &len);
    printf("ended: %s\n", text);
    fflush(stdout);
    pause();
}
