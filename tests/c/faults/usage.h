/* What this process holds. */
#include <dirent.h>
#include <malloc.h>

/* A line of /proc/self/status, in KiB. */
static inline long status_of(const char *name) {
    FILE *file = fopen("/proc/self/status", "r");
    char line[256];
    long kib = -1;
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, name, strlen(name))) kib = atol(line + strlen(name) + 1);
    fclose(file);
    CHECK(kib >= 0);
    return kib;
}

static inline long heap_kib(void) {
    struct mallinfo2 heap = mallinfo2();
    return (heap.uordblks + heap.hblkhd) >> 10;
}

static inline int descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

/* Calls `visit`, unless it is null, with each of Ringway's mappings whose name has `kind`, and
 * counts them. */
static inline int each_segment(const char *kind, void (*visit)(unsigned char *)) {
    FILE *file = fopen("/proc/self/maps", "r");
    char line[512];
    int count = 0;
    while (fgets(line, sizeof line, file)) {
        if (!strstr(line, "memfd:ringway-") || !strstr(line, kind)) continue;
        if (visit) visit((unsigned char *)strtoull(line, NULL, 16));
        count++;
    }
    fclose(file);
    return count;
}
