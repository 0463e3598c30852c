/* Ed25519, over the image itself. */
#include "boot.h"
#include "verify.h"

static void verify_piece(void *verifier, const uint8_t *piece, size_t size)
{
    ed25519_verify_update(verifier, piece, size);
}

int image_is_signed(void)
{
    uint8_t raw[64], key[32];
    if (signature_end - signature != sizeof raw)
        return 0;
    board_read_flash(raw, signature, sizeof raw);
    board_read_flash(key, vendor_key, sizeof key);

    ed25519_verifier verifier;
    ed25519_verify_init(&verifier, raw, key);
    read_image(verify_piece, &verifier);
    return ed25519_verify_final(&verifier) == 0;
}
