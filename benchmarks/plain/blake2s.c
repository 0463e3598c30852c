// The compression function of BLAKE2s: RFC 7693.
#include <stddef.h>
#include <stdint.h>

static const uint32_t IV[8] = {
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab,
    0x5be0cd19
};
static const uint8_t SIGMA[10][16] = {
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    {14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
    {11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4},
    {7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
    {9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13},
    {2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
    {12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11},
    {13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
    {6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5},
    {10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0},
};

static uint32_t rotr(uint32_t x, unsigned n) { return x >> n | x << (32 - n); }

static void g(uint32_t v[16], int a, int b, int c, int d, uint32_t x, uint32_t y) {
    v[a] += v[b] + x; v[d] = rotr(v[d] ^ v[a], 16);
    v[c] += v[d]; v[b] = rotr(v[b] ^ v[c], 12);
    v[a] += v[b] + y; v[d] = rotr(v[d] ^ v[a], 8);
    v[c] += v[d]; v[b] = rotr(v[b] ^ v[c], 7);
}

void blake2s(uint32_t h[8], const uint8_t block[64], uint32_t count, uint32_t last) {
    uint32_t m[16], v[16];
    for (int i = 0; i < 16; i++) {
        const uint8_t *p = block + 4 * i;
        m[i] = p[0] | (uint32_t)p[1] << 8 | (uint32_t)p[2] << 16 | (uint32_t)p[3] << 24;
    }
    for (int i = 0; i < 8; i++) { v[i] = h[i]; v[i + 8] = IV[i]; }
    v[12] ^= count;
    v[14] ^= last;
    for (int r = 0; r < 10; r++) {
        g(v, 0, 4, 8, 12, m[SIGMA[r][0]], m[SIGMA[r][1]]);
        g(v, 1, 5, 9, 13, m[SIGMA[r][2]], m[SIGMA[r][3]]);
        g(v, 2, 6, 10, 14, m[SIGMA[r][4]], m[SIGMA[r][5]]);
        g(v, 3, 7, 11, 15, m[SIGMA[r][6]], m[SIGMA[r][7]]);
        g(v, 0, 5, 10, 15, m[SIGMA[r][8]], m[SIGMA[r][9]]);
        g(v, 1, 6, 11, 12, m[SIGMA[r][10]], m[SIGMA[r][11]]);
        g(v, 2, 7, 8, 13, m[SIGMA[r][12]], m[SIGMA[r][13]]);
        g(v, 3, 4, 9, 14, m[SIGMA[r][14]], m[SIGMA[r][15]]);
    }
    for (int i = 0; i < 8; i++) h[i] ^= v[i] ^ v[i + 8];
}
