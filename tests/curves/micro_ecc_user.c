/* A program written for micro-ecc. It returns the line of the first check that fails, or else 0. */
#include <string.h>

#include "uECC.h"

#include "answers.h"

#define CHECK(condition) \
    if (!(condition))    \
    return __LINE__

static int counting_rng(uint8_t *dest, unsigned size)
{
    static uint8_t next;
    while (size--)
        *dest++ = next++;
    return 1;
}

static int broken_rng(uint8_t *dest, unsigned size)
{
    memset(dest, 1, size);
    return 0;
}

int run(void)
{
    static const uint8_t zeros[64];
    uECC_Curve curve = uECC_secp256r1();
    uint8_t pk[64], sk[32], a[64], b[64];

    CHECK(uECC_curve_private_key_size(curve) == 32 && uECC_curve_public_key_size(curve) == 64);
    CHECK(!uECC_get_rng() && !uECC_make_key(pk, sk, curve) && !uECC_sign(SK, HASH, 32, a, curve));
    uECC_set_rng(broken_rng);
    CHECK(!uECC_make_key(pk, sk, curve) && !memcmp(sk, zeros, 32));
    uECC_set_rng(counting_rng);
    CHECK(uECC_make_key(pk, sk, curve) && uECC_valid_public_key(pk, curve));

    CHECK(uECC_compute_public_key(SK, a, curve) && !memcmp(a, PK, 64));
    CHECK(uECC_shared_secret(a, sk, a, curve) && uECC_shared_secret(pk, SK, b, curve));
    CHECK(!memcmp(a, b, 32) && memcmp(a, zeros, 32));
    CHECK(!uECC_valid_public_key(zeros, curve) && !uECC_shared_secret(zeros, sk, a, curve));
    CHECK(!memcmp(a, zeros, 32) && !uECC_valid_public_key(pk, NULL));

    uECC_compress(PK, a, curve);
    uECC_decompress(a, a, curve);
    CHECK(!memcmp(a, PK, 64));

    CHECK(uECC_sign_deterministic(SK, HASH, 32, NULL, a, curve) && !memcmp(a, SIGNATURE, 64));
    CHECK(uECC_sign(SK, HASH, 32, b, curve) && memcmp(a, b, 64));
    CHECK(uECC_verify(PK, HASH, 32, b, curve) && !uECC_verify(pk, HASH, 32, b, curve));
    CHECK(uECC_verify(PK, HASH, 64, LONG_SIGNATURE, curve));
    CHECK(uECC_verify(PK, HASH, 20, SHORT_SIGNATURE, curve));
    return 0;
}
