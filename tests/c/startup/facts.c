/* Prints what a rank has learned from its launcher: "RANK/SIZE app APPNUM local RANKS crowded 0|1
 * tracer NAME". NAME is the process whose descendants Yama is asked to let trace the rank. With the C API,
 * the line has only "RANK/SIZE crowded 0|1 tracer NAME". */
#define _GNU_SOURCE
#include "../mpi/check.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static long yields;

int sched_yield(void) {
    yields++;
    return syscall(SYS_sched_yield);
}

static volatile long tracer;

static void note_tracer(int signal, siginfo_t *info, void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    (void)signal, (void)info;
#ifdef __x86_64__
    tracer = machine->gregs[REG_RSI], machine->gregs[REG_RAX] = 0;
#else
    tracer = machine->regs[1], machine->regs[0] = 0;
#endif
}

/* The request can be seen in this way whether or not the kernel has Yama. */
static void trap_set_ptracer(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PR_SET_PTRACER, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(!sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = note_tracer, .sa_flags = SA_SIGINFO}, NULL));
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(steps), steps}));
}

static const char *tracer_name(void) {
    static char name[32] = "none";
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/comm", tracer);
    FILE *file = fopen(path, "r");
    CHECK(!file || fscanf(file, "%31s", name) == 1);
    return name;
}

#ifdef WITH_C_API
#include <ringway.h>

int main(void) {
    ringway_setup *setup;
    ringway_device *device;
    ringway_team *all;
    uint32_t own, count;
    trap_set_ptracer();
    CHECK(!ringway_pre_init(RINGWAY_THREAD_SINGLE, NULL, NULL, &setup) && !ringway_join(setup, &device, &all, &own, &count));
    yields = 0;
    for (int i = 0; i < 10; i++) ringway_progress(device);
    printf("%u/%u crowded %d tracer %s\n", own, count, yields != 0, tracer_name());
    return ringway_leave(all);
}
#else
int main(void) {
    int flag, local, *appnum;
    MPI_Comm host;
    trap_set_ptracer();
    start();
    const char *name = tracer_name();
    yields = 0;
    for (int i = 0; i < 10; i++) MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
    int is_crowded = yields != 0;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &local);
    MPI_Comm_get_attr(WORLD, MPI_APPNUM, &appnum, &flag);
    printf("%d/%d app %d local %d crowded %d tracer %s\n", rank, size, flag ? *appnum : 0, local,
           is_crowded, name);
    return MPI_Finalize();
}
#endif
