/* Threads share one epoch of one window, and each also locks a window of its own. */
#include <pthread.h>

#include "windows.h"

enum { THREADS = 3, TURNS = 100, BLOCK = 10000 };
static struct window common, own[THREADS];

static void *work(void *number) {
    int nth = (intptr_t)number;
    unsigned char bytes[BLOCK];
    long one = 1, old;
    for (int turn = 0; turn < TURNS; turn++) {
        int to = turn % size, len = turn % 4 ? 100 : BLOCK;
        MPI_Aint at = common.origin[to] + 8 + (rank * THREADS + nth) * BLOCK;
        fill(bytes, len, turn * THREADS + nth);
        MPI_Put(bytes, len, MPI_BYTE, to, at, len, MPI_BYTE, common.win);
        MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, common.origin[0], MPI_SUM, common.win);
        MPI_Win_flush_all(common.win);
        memset(bytes, 0, len);
        MPI_Get(bytes, len, MPI_BYTE, to, at, len, MPI_BYTE, common.win);
        MPI_Win_flush_local(to, common.win);
        CHECK(holds(bytes, len, turn * THREADS + nth));

        MPI_Win win = own[nth].win;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(&old, 1, MPI_LONG, 0, own[nth].origin[0], 1, MPI_LONG, win);
        MPI_Win_flush(0, win);
        old++;
        MPI_Put(&old, 1, MPI_LONG, 0, own[nth].origin[0], 1, MPI_LONG, win);
        MPI_Win_unlock(0, win);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(provided == MPI_THREAD_MULTIPLE);
    for (int kind = 0; kind < SHARED; kind++) {
        DOING("window %d", kind);
        common = make_window(kind, 8 + size * THREADS * BLOCK);
        memset(common.base, 0, 8);
        for (int nth = 0; nth < THREADS; nth++) memset((own[nth] = make_window(kind, 8)).base, 0, 8);
        begin_epoch(common.win, LOCK_ALL);
        for (intptr_t nth = 0; nth < THREADS; nth++)
            CHECK(!pthread_create(&threads[nth], NULL, work, (void *)nth));
        for (int nth = 0; nth < THREADS; nth++) pthread_join(threads[nth], NULL);
        end_epoch(common.win, LOCK_ALL);
        CHECK(rank != 0 || *(long *)common.base == size * THREADS * TURNS);
        for (int nth = 0; nth < THREADS; nth++) {
            CHECK(rank != 0 || *(long *)own[nth].base == size * TURNS);
            free_window(&own[nth]);
        }
        free_window(&common);
    }
    return finish();
}
