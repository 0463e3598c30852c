// Encryption by SKINNY-64-64, from round tweakeys, a cell to a byte: Beierle and others (2016).
#include <stddef.h>
#include <stdint.h>

static const uint8_t S[16] = {12, 6, 9, 0, 1, 10, 2, 11, 3, 8, 5, 13, 4, 14, 7, 15};
static const uint8_t P[16] = {0, 1, 2, 3, 7, 4, 5, 6, 10, 11, 8, 9, 13, 14, 15, 12};

void skinny64(uint8_t s[16], const uint8_t tweakeys[32][8]) {
    uint8_t rc = 0;
    for (unsigned round = 0; round < 32; round++) {
        uint8_t t[16];
        for (unsigned i = 0; i < 16; i++) t[i] = S[s[i] & 15];
        rc = (rc << 1 | ((rc >> 5 ^ rc >> 4 ^ 1) & 1)) & 63;
        t[0] ^= rc & 15; t[4] ^= rc >> 4; t[8] ^= 2;
        for (unsigned i = 0; i < 8; i++) t[i] ^= tweakeys[round][i];
        for (unsigned i = 0; i < 16; i++) s[i] = t[P[i]];
        for (unsigned j = 0; j < 4; j++) {
            uint8_t a = s[j], b = s[4 + j], c = s[8 + j], d = s[12 + j];
            s[j] = a ^ c ^ d; s[4 + j] = a; s[8 + j] = b ^ c; s[12 + j] = a ^ c;
        }
    }
}
