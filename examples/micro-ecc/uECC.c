/* micro-ecc's calls on the unit `p256`, which the Makefile shows how to build. Compile with
 * -ffunction-sections and link with --gc-sections, so that unused ops take no flash.
 *
 * Each result goes through a buffer of its own, since an op's output may not overlap its inputs.
 */
#include "uECC.h"

#include <string.h>

#include "p256.h"

enum { SIZE = 32, SEED_SIZE = 40 };

struct uECC_Curve_t {
    uint8_t size;
};

static const struct uECC_Curve_t p256 = {SIZE};
static uECC_RNG_Function rng;

static void wipe(volatile uint8_t *bytes, size_t size)
{
    while (size--)
        *bytes++ = 0;
}

static int deliver(int success, uint8_t *output, uint8_t *result, size_t size)
{
    if (success)
        memcpy(output, result, size);
    else
        memset(output, 0, size);
    wipe(result, size);
    return success;
}

static void fit_digest(uint8_t digest[SIZE], const uint8_t *hash, unsigned size)
{
    if (size > SIZE)
        size = SIZE;
    memset(digest, 0, SIZE - size);
    if (size)
        memcpy(digest + SIZE - size, hash, size);
}

uECC_Curve uECC_secp256r1(void)
{
    return &p256;
}

int uECC_curve_private_key_size(uECC_Curve curve)
{
    return curve == &p256 ? SIZE : 0;
}

int uECC_curve_public_key_size(uECC_Curve curve)
{
    return 2 * uECC_curve_private_key_size(curve);
}

void uECC_set_rng(uECC_RNG_Function rng_function)
{
    rng = rng_function;
}

uECC_RNG_Function uECC_get_rng(void)
{
    return rng;
}

int uECC_make_key(uint8_t *public_key, uint8_t *private_key, uECC_Curve curve)
{
    uint8_t seed[SEED_SIZE];
    int success = curve == &p256 && rng && rng(seed, sizeof seed);
    if (success) {
        p256_keypair(public_key, private_key, seed);
    } else {
        memset(public_key, 0, 2 * SIZE);
        memset(private_key, 0, SIZE);
    }
    wipe(seed, sizeof seed);
    return success;
}

int uECC_compute_public_key(const uint8_t *private_key, uint8_t *public_key, uECC_Curve curve)
{
    uint8_t result[2 * SIZE];
    int success = curve == &p256 && p256_public(result, private_key) == 0;
    return deliver(success, public_key, result, sizeof result);
}

int uECC_valid_public_key(const uint8_t *public_key, uECC_Curve curve)
{
    return curve == &p256 && p256_check_public(public_key) == 0;
}

int uECC_shared_secret(const uint8_t *public_key, const uint8_t *private_key, uint8_t *secret,
                       uECC_Curve curve)
{
    uint8_t result[SIZE];
    int success = curve == &p256 && p256_shared(result, private_key, public_key) == 0;
    return deliver(success, secret, result, sizeof result);
}

void uECC_compress(const uint8_t *public_key, uint8_t *compressed, uECC_Curve curve)
{
    uint8_t result[1 + SIZE];
    int success = curve == &p256 && p256_compress(result, public_key) == 0;
    deliver(success, compressed, result, sizeof result);
}

void uECC_decompress(const uint8_t *compressed, uint8_t *public_key, uECC_Curve curve)
{
    uint8_t result[2 * SIZE];
    int success = curve == &p256 && p256_decompress(result, compressed) == 0;
    deliver(success, public_key, result, sizeof result);
}

int uECC_sign(const uint8_t *private_key, const uint8_t *message_hash, unsigned hash_size,
              uint8_t *signature, uECC_Curve curve)
{
    uint8_t digest[SIZE], random[SIZE], result[2 * SIZE];
    int success;
    fit_digest(digest, message_hash, hash_size);
    success = curve == &p256 && rng && rng(random, sizeof random) &&
              p256_sign_hedged(result, private_key, digest, random) == 0;
    wipe(random, sizeof random);
    return deliver(success, signature, result, sizeof result);
}

int uECC_sign_deterministic(const uint8_t *private_key, const uint8_t *message_hash,
                            unsigned hash_size, const uECC_HashContext *hash_context,
                            uint8_t *signature, uECC_Curve curve)
{
    uint8_t digest[SIZE], result[2 * SIZE];
    int success;
    (void)hash_context;
    fit_digest(digest, message_hash, hash_size);
    success = curve == &p256 && p256_sign(result, private_key, digest) == 0;
    return deliver(success, signature, result, sizeof result);
}

int uECC_verify(const uint8_t *public_key, const uint8_t *message_hash, unsigned hash_size,
                const uint8_t *signature, uECC_Curve curve)
{
    uint8_t digest[SIZE];
    fit_digest(digest, message_hash, hash_size);
    return curve == &p256 && p256_verify(signature, public_key, digest) == 0;
}
