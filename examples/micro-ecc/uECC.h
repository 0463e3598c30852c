/* The calls of Ken MacKay's micro-ecc, for P-256, on top of a unit from codegen.
 *
 * Keys, secrets and signatures have micro-ecc's default form: big-endian, x then y, r then s.
 * A call that returns int gives 1 on success and 0 on failure, and then its outputs are zeroed.
 * As in micro-ecc, an output may share a buffer with an input. */
#ifndef UECC_H
#define UECC_H

#include <stdint.h>

#if defined(uECC_VLI_NATIVE_LITTLE_ENDIAN) && uECC_VLI_NATIVE_LITTLE_ENDIAN
#error "keys and signatures are big-endian here: uECC_VLI_NATIVE_LITTLE_ENDIAN is not offered"
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef const struct uECC_Curve_t *uECC_Curve;

/* The only curve. A call with any other value fails. */
uECC_Curve uECC_secp256r1(void);
int uECC_curve_private_key_size(uECC_Curve curve);
int uECC_curve_public_key_size(uECC_Curve curve);

/* Fills dest with secret random bytes and returns 1, or else returns 0. None is set at first. */
typedef int (*uECC_RNG_Function)(uint8_t *dest, unsigned size);
void uECC_set_rng(uECC_RNG_Function rng_function);
uECC_RNG_Function uECC_get_rng(void);

/* Fails without a working generator. */
int uECC_make_key(uint8_t *public_key, uint8_t *private_key, uECC_Curve curve);
int uECC_compute_public_key(const uint8_t *private_key, uint8_t *public_key, uECC_Curve curve);
int uECC_valid_public_key(const uint8_t *public_key, uECC_Curve curve);

/* Fails for a public key that is not valid. Hash the secret before use. */
int uECC_shared_secret(const uint8_t *public_key, const uint8_t *private_key, uint8_t *secret,
                       uECC_Curve curve);

/* An input that is not valid gives all zeros, which no other call accepts. */
void uECC_compress(const uint8_t *public_key, uint8_t *compressed, uECC_Curve curve);
void uECC_decompress(const uint8_t *compressed, uint8_t *public_key, uECC_Curve curve);

/* A hash longer than 32 bytes is cut to its first 32, as ECDSA says. The nonce is RFC 6979's, with
 * random bytes mixed in. It fails without a working generator. */
int uECC_sign(const uint8_t *private_key, const uint8_t *message_hash, unsigned hash_size,
              uint8_t *signature, uECC_Curve curve);

typedef struct uECC_HashContext {
    void (*init_hash)(const struct uECC_HashContext *context);
    void (*update_hash)(const struct uECC_HashContext *context, const uint8_t *message,
                        unsigned message_size);
    void (*finish_hash)(const struct uECC_HashContext *context, uint8_t *hash_result);
    unsigned block_size;
    unsigned result_size;
    uint8_t *tmp;
} uECC_HashContext;

/* The nonce is exactly RFC 6979's by HMAC-SHA-256, so hash_context is not used and may be null.
 * micro-ecc's own nonce differs from the RFC's, and so its signatures differ from these. */
int uECC_sign_deterministic(const uint8_t *private_key, const uint8_t *message_hash,
                            unsigned hash_size, const uECC_HashContext *hash_context,
                            uint8_t *signature, uECC_Curve curve);

int uECC_verify(const uint8_t *public_key, const uint8_t *message_hash, unsigned hash_size,
                const uint8_t *signature, uECC_Curve curve);

#ifdef __cplusplus
}
#endif

#endif
