/* A library to preload. It gives every window the hint without which MPICH uses no provider's atomics. */
#include <mpi.h>

#define WITH_HINT(call)                                                                         \
    MPI_Info hinted;                                                                            \
    info == MPI_INFO_NULL ? PMPI_Info_create(&hinted) : PMPI_Info_dup(info, &hinted);           \
    PMPI_Info_set(hinted, "accumulate_ops", "same_op");                                         \
    int result = call;                                                                          \
    PMPI_Info_free(&hinted);                                                                    \
    return result

int MPI_Win_create(void *base, MPI_Aint len, int unit, MPI_Info info, MPI_Comm comm, MPI_Win *win) {
    WITH_HINT(PMPI_Win_create(base, len, unit, hinted, comm, win));
}

int MPI_Win_create_c(void *base, MPI_Aint len, MPI_Aint unit, MPI_Info info, MPI_Comm comm, MPI_Win *win) {
    WITH_HINT(PMPI_Win_create_c(base, len, unit, hinted, comm, win));
}

int MPI_Win_allocate(MPI_Aint len, int unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *win) {
    WITH_HINT(PMPI_Win_allocate(len, unit, hinted, comm, base, win));
}

int MPI_Win_allocate_c(MPI_Aint len, MPI_Aint unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *win) {
    WITH_HINT(PMPI_Win_allocate_c(len, unit, hinted, comm, base, win));
}

int MPI_Win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win *win) {
    WITH_HINT(PMPI_Win_create_dynamic(hinted, comm, win));
}
