// Encryption by GIFT-64, from round keys that hold its constants: Banik and others (CHES 2017).
#include <stddef.h>
#include <stdint.h>

static const uint8_t S[16] = {1, 10, 4, 12, 6, 15, 3, 9, 2, 13, 11, 7, 5, 0, 8, 14};
static const uint8_t P[64] = {
    0, 17, 34, 51, 48, 1, 18, 35, 32, 49, 2, 19, 16, 33, 50, 3, 4, 21, 38, 55, 52, 5, 22, 39,
    36, 53, 6, 23, 20, 37, 54, 7, 8, 25, 42, 59, 56, 9, 26, 43, 40, 57, 10, 27, 24, 41, 58, 11,
    12, 29, 46, 63, 60, 13, 30, 47, 44, 61, 14, 31, 28, 45, 62, 15
};

void gift64(uint64_t *block, const uint64_t keys[28]) {
    uint64_t s = *block;
    for (int round = 0; round < 28; round++) {
        uint64_t t = 0;
        for (int i = 0; i < 16; i++) t |= (uint64_t)S[s >> 4 * i & 15] << 4 * i;
        s = 0;
        for (int i = 0; i < 64; i++) s |= (t >> i & 1) << P[i];
        s ^= keys[round];
    }
    *block = s;
}
