/* Opens the library that its argument names, as an interpreter would, and says which file came. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    Dl_info library;
    void *handle = dlopen(argv[argc - 1], RTLD_NOW);
    if (!handle || !dladdr(dlsym(handle, "PMPI_Init"), &library)) return 1;
    printf("%s\n", library.dli_fname);
    return 0;
}
