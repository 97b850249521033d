/* How far apart the CPUs of two MPI ranks are, measured outside MPI on a cache line that both map. */
#pragma once

#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

static _Atomic long *line;
static int line_rank;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

/* PROBE_LINE names a zeroed file that both ranks can see. Without it, every distance is 0. */
static void map_line(void) {
    int ranks;
    const char *path = getenv("PROBE_LINE");
    MPI_Comm_rank(MPI_COMM_WORLD, &line_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks != 2 || !path) return;
    line = mmap(0, sizeof *line, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    if (line != MAP_FAILED) return;
    perror(path);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* The nanoseconds that the line takes to cross. Both ranks call it. */
static double cpu_distance_ns(void) {
    static long n;
    double least = 1e9;
    if (!line) return 0;
    MPI_Barrier(MPI_COMM_WORLD);
    for (int attempt = 0; attempt < 3; attempt++) {
        double start = now();
        for (int i = 0; i < 200; i++, n += 2) {
            while (line_rank && *line < n + 1) {}
            atomic_store_explicit(line, n + 1 + line_rank, memory_order_release);
            while (!line_rank && *line < n + 2) {}
        }
        double ns = (now() - start) / 400 * 1e9;
        if (ns < least) least = ns;
    }
    return least;
}
