/* A tool for MPICH's QMPI, which prints each send. With EARLY it asks what comes next as it starts. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct storage {
    int instance, sends, next_id;
    QMPI_Send_t *next;
};

static int intercept(QMPI_Context context, int id, const void *buf, int count, MPI_Datatype type, int dest, int tag,
                     MPI_Comm comm) {
    struct storage *own;
    void *address;
    Dl_info caller;
    assert(QMPI_Get_tool_storage(context, id, (void **)&own) == MPI_SUCCESS);
    assert(QMPI_Get_calling_address(context, &address) == MPI_SUCCESS && dladdr(address, &caller));
    assert(strstr(caller.dli_fname, "/one_send"));
    printf("q%d Send %d\n", own->instance, ++own->sends);
#if !EARLY
    assert(QMPI_Get_function(id, MPI_SEND_T, (void (**)(void))&own->next, &own->next_id) == MPI_SUCCESS);
#endif
    return own->next(context, own->next_id, buf, count, type, dest, tag, comm);
}

static void init(int id) {
    static int instances;
    struct storage *own = calloc(1, sizeof *own);
    own->instance = ++instances;
    assert(QMPI_Register_tool_storage(id, own) == MPI_SUCCESS);
    assert(QMPI_Register_function(id, MPI_SEND_T, (void (*)(void))intercept) == MPI_SUCCESS);
    assert(QMPI_Register_function(id, MPI_FILE_OPEN_T, abort) == MPI_SUCCESS);
    assert(QMPI_Register_function(id, MPI_LAST_FUNC_T, abort) != MPI_SUCCESS);
    assert(QMPI_Register_tool_storage(1000, own) != MPI_SUCCESS);
#if EARLY
    assert(QMPI_Get_function(id, MPI_SEND_T, (void (**)(void))&own->next, &own->next_id) == MPI_SUCCESS);
#endif
}

__attribute__((constructor)) static void announce(void) { QMPI_Register_tool_name("q", init); }
