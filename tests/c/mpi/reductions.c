/* Every operation on every type that it applies to, against C's own arithmetic, at lengths around
 * the vector widths. Values are small integers, so that no order of evaluation rounds. */
#include <complex.h>
#include <stdbool.h>

#include "check.h"

enum { LONGEST = 5000 };
static const int COUNTS[] = {1, 3, 15, 16, 17, 127, 128, 129, 300, LONGEST};

static int value(int who, int i) { return (int)(scramble(who * 65536 + i + 1) % 7) - 3; }

/* `input` is an expression of `who` and `i`, and `fold` one of `a` and `b`. */
#define REDUCES(T, type, op, input, fold, same)                                         \
    for (int c = 0; c < COUNT_OF(COUNTS); c++) {                                        \
        static T own[LONGEST], all[LONGEST + 1], local[LONGEST];                        \
        int count = COUNTS[c];                                                          \
        DOING("%s on %d of %s", #op, count, #type);                                     \
        memset(all, UNTOUCHED, sizeof all);                                             \
        for (int i = 0, who = rank; i < count; i++) own[i] = input;                     \
        for (int i = 0, who = size; i < count; i++) local[i] = input;                   \
        MPI_Allreduce(own, all, count, type, op, WORLD);                                \
        MPI_Reduce_local(all, local, count, type, op);                                  \
        CHECK(untouched((void *)&all[count], sizeof(T)));                               \
        for (int i = 0; i < count; i++) {                                               \
            int who = 0;                                                                \
            T a = input, b;                                                             \
            for (who = 1; who < size; who++) b = input, a = fold;                       \
            CHECK(same(a, all[i]));                                                     \
            b = input, a = fold;                                                        \
            CHECK(same(a, local[i]));                                                   \
        }                                                                               \
    }

#define EQUAL(x, y) ((x) == (y))
#define PLAIN(T, type, op, fold) REDUCES(T, type, op, (T)value(who, i), (T)(fold), EQUAL)
#define ORDER(T, type) PLAIN(T, type, MPI_MAX, a > b ? a : b) PLAIN(T, type, MPI_MIN, a < b ? a : b)
#define LOGIC(T, type) PLAIN(T, type, MPI_LAND, a && b) PLAIN(T, type, MPI_LOR, a || b) PLAIN(T, type, MPI_LXOR, !a != !b)
#define BITS(T, type) PLAIN(T, type, MPI_BAND, a & b) PLAIN(T, type, MPI_BOR, a | b) PLAIN(T, type, MPI_BXOR, a ^ b)
#define REAL(T, type) ORDER(T, type) LOGIC(T, type) PLAIN(T, type, MPI_SUM, a + b) PLAIN(T, type, MPI_PROD, a * b)
#define INTEGER(T, type) \
    ORDER(T, type) LOGIC(T, type) BITS(T, type) PLAIN(T, type, MPI_SUM, a + b) PLAIN(T, type, MPI_PROD, 1u * a * b)

#define COMPLEX(T, type)                                                                \
    REDUCES(T, type, MPI_SUM, value(who, i) + value(who, -i) * I, a + b, EQUAL)         \
    REDUCES(T, type, MPI_PROD, value(who, i) + value(who, -i) * I, a * b, EQUAL)

#define SAME_PAIR(x, y) ((x).v == (y).v && (x).at == (y).at)
#define BEST(type, op, better)                                                          \
    REDUCES(Pair, type, op, ((Pair){value(who, i), value(who, -i)}),                    \
            b.v better a.v || (b.v == a.v && b.at < a.at) ? b : a, SAME_PAIR)
#define LOCATED(T, Index, type)                                                         \
    {                                                                                   \
        typedef struct { T v; Index at; } Pair;                                         \
        BEST(type, MPI_MAXLOC, >) BEST(type, MPI_MINLOC, <)                             \
    }

/* Other names of the same machine types: these tell sign and width apart. */
#define ALIAS(T, type) ORDER(T, type) PLAIN(T, type, MPI_SUM, a + b)

int main(void) {
    start();
    INTEGER(int8_t, MPI_INT8_T) INTEGER(int16_t, MPI_INT16_T) INTEGER(int32_t, MPI_INT32_T) INTEGER(int64_t, MPI_INT64_T)
    ALIAS(uint8_t, MPI_UINT8_T) ALIAS(uint16_t, MPI_UINT16_T) ALIAS(uint32_t, MPI_UINT32_T) ALIAS(uint64_t, MPI_UINT64_T)
    ALIAS(signed char, MPI_SIGNED_CHAR) ALIAS(short, MPI_SHORT) ALIAS(int, MPI_INT) ALIAS(long, MPI_LONG)
    ALIAS(unsigned char, MPI_UNSIGNED_CHAR) ALIAS(unsigned short, MPI_UNSIGNED_SHORT) ALIAS(unsigned, MPI_UNSIGNED)
    ALIAS(unsigned long, MPI_UNSIGNED_LONG) ALIAS(long long, MPI_LONG_LONG) ALIAS(unsigned long long, MPI_UNSIGNED_LONG_LONG)
    ALIAS(MPI_Aint, MPI_AINT) ALIAS(MPI_Count, MPI_COUNT) ALIAS(MPI_Offset, MPI_OFFSET) ALIAS(int, MPI_INTEGER)
    ALIAS(__int128, MPI_INTEGER16) ALIAS(float, MPI_REAL) ALIAS(double, MPI_DOUBLE_PRECISION)
    ALIAS(signed char, MPI_CHARACTER) LOGIC(_Float128, MPI_REAL16)
    LOGIC(bool, MPI_C_BOOL) BITS(unsigned char, MPI_BYTE)
    REAL(float, MPI_FLOAT) REAL(double, MPI_DOUBLE)
    COMPLEX(float complex, MPI_C_FLOAT_COMPLEX) COMPLEX(double complex, MPI_C_DOUBLE_COMPLEX)
    LOCATED(short, int, MPI_SHORT_INT) LOCATED(int, int, MPI_2INT) LOCATED(long, int, MPI_LONG_INT)
    LOCATED(float, int, MPI_FLOAT_INT) LOCATED(double, int, MPI_DOUBLE_INT)
    LOCATED(float, float, MPI_2REAL) LOCATED(double, double, MPI_2DOUBLE_PRECISION)
    REAL(long double, MPI_LONG_DOUBLE) COMPLEX(long double complex, MPI_C_LONG_DOUBLE_COMPLEX)
    LOCATED(long double, int, MPI_LONG_DOUBLE_INT)
    return finish();
}
