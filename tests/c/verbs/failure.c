/* Usage: failure send|receive RANK BREAK MEND
 * Once the link is up, RANK runs the command BREAK, or if that is "die", is killed. Rank 0 then
 * sends to rank 1, or waits for it, until that fails.
 * It prints the error, runs MEND, and ends the job. */
#include <signal.h>

#include "../mpi/check.h"

enum { LEN = 1 << 20 };
static unsigned char bytes[LEN];

static int pass(int sender) {
    if (rank == sender) return MPI_Send(bytes, LEN, MPI_BYTE, !rank, 0, WORLD);
    return MPI_Recv(bytes, LEN, MPI_BYTE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
}

int main(int count, char **arguments) {
    start();
    CHECK(count == 5);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int sender = !!strcmp(arguments[1], "send"), error;
    CHECK(pass(sender) == MPI_SUCCESS);
    if (rank == atoi(arguments[2]) && !strcmp(arguments[3], "die")) {
        /* A child takes over the rank's descriptors, so the process that the launcher watches lives. */
        if (fork()) execlp("sleep", "sleep", "200", NULL);
        raise(SIGKILL);
    }
    if (rank == atoi(arguments[2])) CHECK(system(arguments[3]) == 0);
    while ((error = pass(sender)) == MPI_SUCCESS) {}
    /* Rank 0 is to find out by itself, not from the launcher. */
    while (rank == 1) pause();

    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(error, text, &count);
    printf("%s\n", text);
    fflush(stdout);
    CHECK(system(arguments[4]) == 0);
    return MPI_Abort(WORLD, 42);
}
