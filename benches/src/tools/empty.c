/* A tool that sees the three timed calls and does nothing. KIND_pmpi, KIND_qmpi or KIND_hooks picks its form. */
#include <mpi.h>
#include <ringway_tool.h>

#define EACH_FUNCTION(F)                                                                                   \
    F(Comm_rank, COMM_RANK, (MPI_Comm comm, int *rank), (comm, rank))                                      \
    F(Send, SEND, (const void *buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm),       \
      (buf, count, type, dest, tag, comm))                                                                 \
    F(Recv, RECV, (void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status), \
      (buf, count, type, source, tag, comm, status))
#define BARE(...) __VA_ARGS__

#ifdef OFFSET
__asm__(".pushsection .text\n.skip " OFFSET "\n.popsection");
#endif

#if defined KIND_pmpi

#define WRAP(name, number, parameters, arguments) \
    int MPI_##name parameters { return PMPI_##name arguments; }
EACH_FUNCTION(WRAP)

#elif defined KIND_qmpi

/* Each place asks once what comes next, and keeps the answer under its id. */
#define INTERCEPT(name, number, parameters, arguments)                                  \
    static struct { QMPI_##name##_t *function; int id; } next_##name[65];               \
    static int name(QMPI_Context context, int id, BARE parameters) {                    \
        return next_##name[id].function(context, next_##name[id].id, BARE arguments);   \
    }
EACH_FUNCTION(INTERCEPT)

#define REGISTER(name, number, parameters, arguments)                       \
    QMPI_Register_function(id, MPI_##number##_T, (void (*)(void))name);     \
    QMPI_Get_function(id, MPI_##number##_T, (void (**)(void))&next_##name[id].function, &next_##name[id].id);
static void init(int id) { EACH_FUNCTION(REGISTER) }

__attribute__((constructor)) static void announce(void) { QMPI_Register_tool_name("empty", init); }

#elif defined KIND_hooks

static uint64_t before(void *state, const ringway_tool_call *call) { return 0; }
static void after(void *state, const ringway_tool_call *call, uint64_t note) {}

#define WATCH(name, ...) || ringway_tool_watch(tool, "MPI_" #name, RINGWAY_TOOL_IN_PLACE, before, after, 0)
int ringway_tool_start(ringway_tool *tool) { return 0 EACH_FUNCTION(WATCH); }

#endif
