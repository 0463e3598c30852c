/* XTEA with precomputed round keys, written as FELICS would have it. */
#include "cipher.h"
#include "constants.h"

static ROM_DATA_DOUBLE_WORD delta[1] = {0x9e3779b9};

static uint32_t mix(uint32_t v)
{
    return ((v << 4) ^ (v >> 5)) + v;
}

void RunEncryptionKeySchedule(uint8_t *key, uint8_t *roundKeys)
{
    uint32_t *k = (uint32_t *)key, *keys = (uint32_t *)roundKeys, sum = 0;
    for (uint8_t i = 0; i < 64; i += 2) {
        keys[i] = sum + k[sum & 3];
        sum += READ_ROM_DATA_DOUBLE_WORD(delta[0]);
        keys[i + 1] = sum + k[(sum >> 11) & 3];
    }
}

void Encrypt(uint8_t *block, uint8_t *roundKeys)
{
    uint32_t *v = (uint32_t *)block, *keys = (uint32_t *)roundKeys;
    for (uint8_t i = 0; i < 64; i += 2) {
        v[0] += mix(v[1]) ^ READ_ROUND_KEY_DOUBLE_WORD(keys[i]);
        v[1] += mix(v[0]) ^ READ_ROUND_KEY_DOUBLE_WORD(keys[i + 1]);
    }
}

void Decrypt(uint8_t *block, uint8_t *roundKeys)
{
    uint32_t *v = (uint32_t *)block, *keys = (uint32_t *)roundKeys;
    for (uint8_t i = 64; i; i -= 2) {
        v[1] -= mix(v[0]) ^ READ_ROUND_KEY_DOUBLE_WORD(keys[i - 1]);
        v[0] -= mix(v[1]) ^ READ_ROUND_KEY_DOUBLE_WORD(keys[i - 2]);
    }
}
