/* A tool that only watches, in the VIEW that the compiler is given. */
#include <assert.h>
#include <mpi.h>
#include <ringway_tool.h>
#include <stdio.h>

#include "declared.h"

static uint64_t before(void *state, const ringway_tool_call *call) {
    assert(ringway_tool_bytes(call) == 0);
    printf(NAME " before %s\n", ringway_tool_function(call));
    return (uintptr_t)state + 1;
}

static void after(void *state, const ringway_tool_call *call, uint64_t note) {
    intptr_t value;
    assert(note == (uintptr_t)state + 1 && ringway_tool_result(call) == MPI_SUCCESS && ringway_tool_rank() == 0);
    assert(ringway_tool_argument(call, "colour", &value) == -1);
    assert(ringway_tool_argument(call, NULL, &value) == -1 && ringway_tool_argument(call, "tag", NULL) == -1);
    if (ringway_tool_argument(call, "tag", &value) == 0) {
        assert(value == 7 && ringway_tool_bytes(call) == sizeof(int) && ringway_tool_peer(call) == 1);
        assert(ringway_tool_argument(call, "comm", &value) == 0 && (MPI_Comm)value == MPI_COMM_WORLD);
    }
    printf(NAME " after %s\n", ringway_tool_function(call));
}

int ringway_tool_start(ringway_tool *tool) {
    const char *names[] = {"MPI_Send", "MPI_Isend", "MPI_Wait"};
    int version, subversion;
    assert(MPI_Get_version(&version, &subversion) == MPI_SUCCESS && ringway_tool_rank() == -1);
    assert(ringway_tool_watch(tool, "MPI_Sned", 0, before, after, NULL) == -1);
    for (int index = 0; index < 3; index++)
        if (ringway_tool_watch(tool, names[index], VIEW, before, after, (void *)names[index])) return 5;
    return 0;
}
