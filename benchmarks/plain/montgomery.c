// A Montgomery product of 512 bits, by CIOS: Koç, Acar and Kaliski (1996).
#include <stddef.h>
#include <stdint.h>

#define S 16

void montgomery(uint32_t r[S], const uint32_t a[S], const uint32_t b[S], const uint32_t n[S],
                uint32_t n0) {
    uint32_t t[S + 2] = {0};
    for (int i = 0; i < S; i++) {
        uint64_t c = 0;
        for (int j = 0; j < S; j++) {
            c += t[j] + (uint64_t)a[j] * b[i];
            t[j] = (uint32_t)c; c >>= 32;
        }
        c += t[S];
        t[S] = (uint32_t)c; t[S + 1] = (uint32_t)(c >> 32);
        uint32_t m = t[0] * n0;
        c = (t[0] + (uint64_t)m * n[0]) >> 32;
        for (int j = 1; j < S; j++) {
            c += t[j] + (uint64_t)m * n[j];
            t[j - 1] = (uint32_t)c; c >>= 32;
        }
        c += t[S];
        t[S - 1] = (uint32_t)c; t[S] = t[S + 1] + (uint32_t)(c >> 32);
    }
    uint32_t borrow = 0;
    for (int j = 0; j < S; j++) {
        uint64_t d = (uint64_t)t[j] - n[j] - borrow;
        r[j] = (uint32_t)d; borrow = (uint32_t)(d >> 63);
    }
    uint32_t keep = -(borrow & ~t[S] & 1);
    for (int j = 0; j < S; j++) r[j] ^= (r[j] ^ t[j]) & keep;
}
