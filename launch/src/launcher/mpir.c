/* The MPIR process acquisition interface, which mpir.rs drives. It is C because debuggers take the
 * table's layout from the debug info, by these names and types. */

typedef struct MPIR_PROCDESC {
    char *host_name;
    char *executable_name;
    int pid;
} MPIR_PROCDESC;

MPIR_PROCDESC *MPIR_proctable = 0;
int MPIR_proctable_size = 0;
volatile int MPIR_being_debugged = 0;
volatile int MPIR_debug_state = 0;
char *MPIR_debug_abort_string = 0;

/* Only their presence counts: the launcher is no rank, has no message queues, and releases every
 * rank by itself. */
int MPIR_i_am_starter = 0;
int MPIR_ignore_queues = 0;
int MPIR_partial_attach_ok = 0;

/* The instruction keeps a linker from folding it into some other empty function. */
__attribute__((noinline)) void MPIR_Breakpoint(void) { __asm__ volatile("nop" ::: "memory"); }
