/* The modes of scenarios.cg, around an implementation in C or assembly. */
#include "cipher.h"
#include "constants.h"

/* The benchmark reads each of these sizes from the size of its symbol, which is one more. */
#define SIZE(name) const uint8_t bench_##name[name + 1] = {0}
SIZE(KEY_SIZE);

#ifdef BENCH_STREAM
SIZE(STATE_SIZE);
SIZE(IV_SIZE);
#else
SIZE(BLOCK_SIZE);
SIZE(ROUND_KEYS_SIZE);

static void combine(uint8_t *to, const uint8_t *from)
{
    for (uint_fast8_t i = 0; i < BLOCK_SIZE; i++)
        to[i] ^= from[i];
}

void bench_cbc_encrypt(uint8_t *chain, uint8_t *keys)
{
    for (uint8_t *block = chain + BLOCK_SIZE; block <= chain + 128; block += BLOCK_SIZE) {
        combine(block, block - BLOCK_SIZE);
        Encrypt(block, keys);
    }
}

void bench_cbc_decrypt(uint8_t *chain, uint8_t *keys)
{
    for (uint8_t *block = chain + 128; block != chain; block -= BLOCK_SIZE) {
        Decrypt(block, keys);
        combine(block, block - BLOCK_SIZE);
    }
}

void bench_ctr(uint8_t *data, uint8_t *counter, uint8_t *keys)
{
    RAM_DATA_BYTE stream[BLOCK_SIZE];
    for (uint8_t *block = data; block < data + 16; block += BLOCK_SIZE) {
        for (uint_fast8_t i = 0; i < BLOCK_SIZE; i++)
            stream[i] = counter[i];
        Encrypt(stream, keys);
        combine(block, stream);
        counter[BLOCK_SIZE - 1]++;
    }
}
#endif
