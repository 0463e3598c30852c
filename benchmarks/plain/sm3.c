// The compression function of SM3: GB/T 32905-2016.
#include <stddef.h>
#include <stdint.h>

static uint32_t rotl(uint32_t x, unsigned n) { return x << n | x >> (-n & 31); }
static uint32_t p0(uint32_t x) { return x ^ rotl(x, 9) ^ rotl(x, 17); }
static uint32_t p1(uint32_t x) { return x ^ rotl(x, 15) ^ rotl(x, 23); }

static uint32_t from_be(const uint8_t *p) {
    return (uint32_t)p[0] << 24 | (uint32_t)p[1] << 16 | (uint32_t)p[2] << 8 | p[3];
}

void sm3(uint32_t v[8], const uint8_t block[64]) {
    uint32_t w[68];
    for (int j = 0; j < 16; j++) w[j] = from_be(block + 4 * j);
    for (int j = 16; j < 68; j++)
        w[j] = p1(w[j - 16] ^ w[j - 9] ^ rotl(w[j - 3], 15)) ^ rotl(w[j - 13], 7) ^ w[j - 6];
    uint32_t a = v[0], b = v[1], c = v[2], d = v[3], e = v[4], f = v[5], g = v[6], h = v[7];
    for (int j = 0; j < 64; j++) {
        uint32_t t = 0x79cc4519, ff, gg;
        if (j < 16) {
            ff = a ^ b ^ c;
            gg = e ^ f ^ g;
        } else {
            t = 0x7a879d8a;
            ff = (a & b) | (a & c) | (b & c);
            gg = (e & f) | (~e & g);
        }
        uint32_t ss1 = rotl(rotl(a, 12) + e + rotl(t, j % 32), 7);
        uint32_t ss2 = ss1 ^ rotl(a, 12);
        uint32_t tt1 = ff + d + ss2 + (w[j] ^ w[j + 4]);
        uint32_t tt2 = gg + h + ss1 + w[j];
        d = c; c = rotl(b, 9); b = a; a = tt1;
        h = g; g = rotl(f, 19); f = e; e = p0(tt2);
    }
    v[0] ^= a; v[1] ^= b; v[2] ^= c; v[3] ^= d; v[4] ^= e; v[5] ^= f; v[6] ^= g; v[7] ^= h;
}
