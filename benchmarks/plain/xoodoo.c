// The Xoodoo permutation: Daemen, Hoffert, Van Assche and Van Keer (2018).
#include <stddef.h>
#include <stdint.h>

static const uint32_t RC[12] = {
    0x58, 0x38, 0x3c0, 0xd0, 0x120, 0x14, 0x60, 0x2c, 0x380, 0xf0, 0x1a0, 0x12
};

static uint32_t rotl(uint32_t x, unsigned n) { return x << n | x >> (32 - n); }

void xoodoo(uint32_t a[3][4]) {
    for (unsigned round = 0; round < 12; round++) {
        uint32_t p[4], b[3][4];
        for (unsigned x = 0; x < 4; x++) p[x] = a[0][x] ^ a[1][x] ^ a[2][x];
        for (unsigned x = 0; x < 4; x++) {
            uint32_t e = rotl(p[(x + 3) % 4], 5) ^ rotl(p[(x + 3) % 4], 14);
            for (unsigned y = 0; y < 3; y++) a[y][x] ^= e;
        }
        for (unsigned x = 0; x < 4; x++) {
            b[0][x] = a[0][x];
            b[1][x] = a[1][(x + 3) % 4];
            b[2][x] = rotl(a[2][x], 11);
        }
        b[0][0] ^= RC[round];
        for (unsigned x = 0; x < 4; x++) {
            a[0][x] = b[0][x] ^ (~b[1][x] & b[2][x]);
            a[1][x] = rotl(b[1][x] ^ (~b[2][x] & b[0][x]), 1);
            a[2][(x + 2) % 4] = rotl(b[2][x] ^ (~b[0][x] & b[1][x]), 8);
        }
    }
}
