/* Says whether calls of MPI_Wtime, once lazily bound, go straight to it. They do if its slot in
 * this program's jump table holds the function's own address, and not a stub of the loader's. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <mpi.h>
#include <stdio.h>

extern void *_GLOBAL_OFFSET_TABLE_[];

int main(int argc, char **argv) {
    size_t slots = 3; /* the loader's own */
    int direct = 0;
    MPI_Init(&argc, &argv);
    MPI_Wtime();
    for (ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_PLTRELSZ) slots += entry->d_un.d_val / sizeof(ElfW(Rela));
    void *function = dlsym(RTLD_NEXT, "MPI_Wtime");
    for (size_t slot = 3; slot < slots; slot++) direct |= _GLOBAL_OFFSET_TABLE_[slot] == function;
    printf("%s\n", direct ? "direct" : "through the loader");
    MPI_Finalize();
    return 0;
}
