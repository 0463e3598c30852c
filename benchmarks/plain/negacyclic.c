// A product in Z[x] / (2^16, x^64 + 1) by the schoolbook method, as in Saber and NTRU.
#include <stddef.h>
#include <stdint.h>

#define N 64

void negacyclic(uint16_t r[N], const uint16_t a[N], const uint16_t b[N]) {
    uint16_t c[2 * N] = {0};
    for (unsigned i = 0; i < N; i++)
        for (unsigned j = 0; j < N; j++) c[i + j] += (unsigned)a[i] * b[j];
    for (unsigned i = 0; i < N; i++) r[i] = c[i] - c[i + N];
}
