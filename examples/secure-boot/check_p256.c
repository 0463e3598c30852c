/* ECDSA on P-256 with SHA-256. openssl writes the signature in DER:
 * SEQUENCE { r INTEGER, s INTEGER }. */
#include "boot.h"
#include "verify.h"

enum { SIZE = 32, SEQUENCE = 0x30, INTEGER = 0x02, LONGEST = 2 + 2 * (3 + SIZE) };

/* Reads a positive integer in its shortest form. Returns what follows it, or null. */
static const uint8_t *read_integer(uint8_t number[SIZE], const uint8_t *at, const uint8_t *end)
{
    if (end - at < 3 || at[0] != INTEGER || at[1] == 0 || at[1] > end - at - 2 || at[2] >= 0x80)
        return NULL;
    size_t size = at[1];
    at += 2;
    if (at[0] == 0) {
        if (size == 1 || at[1] < 0x80)
            return NULL;
        at++, size--;
    }
    if (size > SIZE)
        return NULL;
    for (size_t i = 0; i < SIZE; i++)
        number[i] = i + size < SIZE ? 0 : *at++;
    return at;
}

static int read_der(uint8_t raw[2 * SIZE], const uint8_t *der, size_t size)
{
    if (size < 2 || der[0] != SEQUENCE || der[1] != size - 2)
        return 0;
    const uint8_t *end = der + size, *second = read_integer(raw, der + 2, end);
    return second && read_integer(raw + SIZE, second, end) == end;
}

static void hash_piece(void *hash, const uint8_t *piece, size_t size)
{
    sha256_update(hash, piece, size);
}

int image_is_signed(void)
{
    uint8_t der[LONGEST], raw[2 * SIZE], key[2 * SIZE], digest[SIZE];
    size_t size = signature_end - signature;
    if (size > sizeof der)
        return 0;
    board_read_flash(der, signature, size);
    if (!read_der(raw, der, size))
        return 0;

    Sha256 hash;
    sha256_init(&hash);
    read_image(hash_piece, &hash);
    sha256_final(&hash, digest);
    board_read_flash(key, vendor_key, sizeof key);
    return p256_verify(raw, key, digest) == 0;
}
