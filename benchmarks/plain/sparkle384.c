// The Sparkle384 permutation, in 7 steps: Beierle and others (ToSC 2020).
#include <stddef.h>
#include <stdint.h>

static const uint32_t C[8] = {
    0xb7e15162, 0xbf715880, 0x38b4da56, 0x324e7738, 0xbb1185eb, 0x4f7c7b57, 0xcfbfa1c8,
    0xc2b3293d
};

static uint32_t rotr(uint32_t x, unsigned n) { return x >> n | x << (32 - n); }

static void alzette(uint32_t *px, uint32_t *py, uint32_t c) {
    uint32_t x = *px, y = *py;
    x += rotr(y, 31); y ^= rotr(x, 24); x ^= c;
    x += rotr(y, 17); y ^= rotr(x, 17); x ^= c;
    x += y; y ^= rotr(x, 31); x ^= c;
    x += rotr(y, 24); y ^= rotr(x, 16); x ^= c;
    *px = x; *py = y;
}

static uint32_t ell(uint32_t x) { return rotr(x ^ x << 16, 16); }

void sparkle384(uint32_t x[6], uint32_t y[6]) {
    for (unsigned s = 0; s < 7; s++) {
        y[0] ^= C[s % 8];
        y[1] ^= s;
        for (unsigned i = 0; i < 6; i++) alzette(&x[i], &y[i], C[i]);
        uint32_t tx = ell(x[0] ^ x[1] ^ x[2]), ty = ell(y[0] ^ y[1] ^ y[2]), u[3], v[3];
        for (unsigned i = 0; i < 3; i++) { u[i] = x[i + 3] ^ x[i] ^ ty; v[i] = y[i + 3] ^ y[i] ^ tx; }
        for (unsigned i = 0; i < 3; i++) {
            x[i + 3] = x[i]; y[i + 3] = y[i];
            x[i] = u[(i + 1) % 3]; y[i] = v[(i + 1) % 3];
        }
    }
}
