/* ROTATIONS(bits, n) defines rotBITSlN and rotBITSrN, as FELICS names them. A core with no barrel
 * shifter goes by whole bytes and then by single bits, which its compiler knows how to do. */
#ifndef BENCH_ROTATIONS_H
#define BENCH_ROTATIONS_H

#include <stdint.h>

#define BENCH_INLINE static inline __attribute__((always_inline))
#define BENCH_LEFT(bits, x, n) ((uint##bits##_t)((x) << (n) % bits | (x) >> (bits - (n)) % bits))

#ifdef ARM
#define BENCH_ROTATE(bits, n) return BENCH_LEFT(bits, x, n);
#else
#define BENCH_BYTES(n) (((n) + 3) / 8 * 8)
#define BENCH_STEP(bits, n, k)        \
    if ((n) - BENCH_BYTES(n) >= k)    \
        x = BENCH_LEFT(bits, x, 1);   \
    if (BENCH_BYTES(n) - (n) >= k)    \
        x = BENCH_LEFT(bits, x, bits - 1);
#define BENCH_ROTATE(bits, n)                                                               \
    x = BENCH_LEFT(bits, x, BENCH_BYTES(n));                                                \
    BENCH_STEP(bits, n, 1) BENCH_STEP(bits, n, 2) BENCH_STEP(bits, n, 3) BENCH_STEP(bits, n, 4) \
    return x;
#endif

#define ROTATIONS(bits, n)                                                                   \
    BENCH_INLINE uint##bits##_t rot##bits##l##n(uint##bits##_t x) { BENCH_ROTATE(bits, n) } \
    BENCH_INLINE uint##bits##_t rot##bits##r##n(uint##bits##_t x) { BENCH_ROTATE(bits, bits - n) }

#endif
