/* Preloaded into Intel's IMB-P2P, which reads the clock once at each end of a timed loop. Just outside
 * the timed span, this measures how far apart the CPUs are, and rank 0 prints "distance NS". */
#include "distance.h"

double MPI_Wtime(void) {
    static long calls;
    if (!calls) map_line();
    int starting = calls++ % 2 == 0;
    double stop = PMPI_Wtime(), ns = cpu_distance_ns();
    if (!line_rank) printf("distance %.0f\n", ns);
    return starting ? PMPI_Wtime() : stop;
}
