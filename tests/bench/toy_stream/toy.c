/* No cipher, but it has a stream cipher's interface: the stream is iv, iv + key, iv + 2 key, ... */
#include "cipher.h"

const uint8_t expectedKey[] = {3}, expectedIV[] = {16};
const uint8_t expectedPlaintext[] = {0, 0, 0, 1}, expectedCiphertext[] = {16, 19, 22, 24};

void Setup(uint8_t *state, uint8_t *key, uint8_t *iv)
{
    state[0] = iv[0];
    state[1] = key[0];
}

void Encrypt(uint8_t *state, uint8_t *stream, uint16_t length)
{
    while (length--) {
        *stream++ ^= state[0];
        state[0] += state[1];
    }
}
