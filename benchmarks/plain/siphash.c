// SipHash-2-4: Aumasson and Bernstein (2012).
#include <stddef.h>
#include <stdint.h>

static uint64_t rotl(uint64_t x, unsigned n) { return x << n | x >> (64 - n); }

static void sip_round(uint64_t v[4]) {
    v[0] += v[1]; v[1] = rotl(v[1], 13) ^ v[0]; v[0] = rotl(v[0], 32);
    v[2] += v[3]; v[3] = rotl(v[3], 16) ^ v[2];
    v[0] += v[3]; v[3] = rotl(v[3], 21) ^ v[0];
    v[2] += v[1]; v[1] = rotl(v[1], 17) ^ v[2]; v[2] = rotl(v[2], 32);
}

static void absorb(uint64_t v[4], uint64_t m) {
    v[3] ^= m;
    for (int i = 0; i < 2; i++) sip_round(v);
    v[0] ^= m;
}

static uint64_t from_le(const uint8_t *p) {
    uint64_t m = 0;
    for (int i = 7; i >= 0; i--) m = m << 8 | p[i];
    return m;
}

void siphash(uint64_t *tag, const uint64_t key[2], const uint8_t *message, size_t length) {
    uint64_t v[4] = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
                     key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573};
    size_t whole = length & ~(size_t)7;
    for (size_t at = 0; at < whole; at += 8) absorb(v, from_le(message + at));
    uint64_t last = (uint64_t)length << 56;
    for (size_t i = 0; i < (length & 7); i++) last |= (uint64_t)message[whole + i] << 8 * i;
    absorb(v, last);
    v[2] ^= 0xff;
    for (int i = 0; i < 4; i++) sip_round(v);
    *tag = v[0] ^ v[1] ^ v[2] ^ v[3];
}
