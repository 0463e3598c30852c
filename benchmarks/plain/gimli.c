// The Gimli permutation: Bernstein and others (CHES 2017).
#include <stddef.h>
#include <stdint.h>

static uint32_t rotl(uint32_t x, unsigned n) { return x << n | x >> (32 - n); }

void gimli(uint32_t s[12]) {
    for (uint32_t round = 24; round > 0; round--) {
        uint32_t x, y, z;
        for (int j = 0; j < 4; j++) {
            x = rotl(s[j], 24); y = rotl(s[4 + j], 9); z = s[8 + j];
            s[8 + j] = x ^ z << 1 ^ (y & z) << 2;
            s[4 + j] = y ^ x ^ (x | z) << 1;
            s[j] = z ^ y ^ (x & y) << 3;
        }
        if (round % 4 == 0) {
            x = s[0]; s[0] = s[1]; s[1] = x; x = s[2]; s[2] = s[3]; s[3] = x;
            s[0] ^= 0x9e377900 | round;
        }
        if (round % 4 == 2) { x = s[0]; s[0] = s[2]; s[2] = x; x = s[1]; s[1] = s[3]; s[3] = x; }
    }
}
