/* A PMPI tool that prints the calls that it sees. With REPLACE it turns a send into two other calls.
 * With LOOK_UP it finds the next function with dlsym: 1 as it loads, and 2 at the call. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>

#include "declared.h"

static int sends, rank = -1;
#define SAY(format, ...) if (rank == 0) printf(NAME " " format "\n", ##__VA_ARGS__)

#if LOOK_UP
static __typeof__(MPI_Send) *next;
__attribute__((constructor)) static void look_up(void) {
    if (LOOK_UP == 1) next = dlsym(RTLD_NEXT, "MPI_Send");
}
#endif

int MPI_Init(int *argc, char ***argv) {
    int code = PMPI_Init(argc, argv);
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return code;
}

int MPI_Send(const void *buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm) {
    SAY("Send %d", ++sends);
#if REPLACE
    MPI_Request request;
    PMPI_Isend(buf, count, type, dest, tag, comm, &request);
    /* Not PMPI_Wait, as is common where the tool has no wrapper of its own. */
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
#elif LOOK_UP
    if (!next) next = dlsym(RTLD_NEXT, "MPI_Send");
    return next(buf, count, type, dest, tag, comm);
#else
    return PMPI_Send(buf, count, type, dest, tag, comm);
#endif
}

#if !REPLACE
int MPI_Isend(const void *buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm, MPI_Request *request) {
    SAY("Isend");
    return PMPI_Isend(buf, count, type, dest, tag, comm, request);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    SAY("Wait");
    return PMPI_Wait(request, status);
}
#endif

#if CONTROL
int MPI_Pcontrol(const int level, ...) {
    va_list rest;
    va_start(rest, level);
    const char *region = va_arg(rest, const char *);
    va_end(rest);
    SAY("Pcontrol %d %s", level, region);
    return PMPI_Pcontrol(level, region);
}

int MPI_Barrier(MPI_Comm comm) {
    SAY("Barrier");
    return PMPI_Barrier(comm);
}
#endif
