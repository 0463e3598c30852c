#include <stddef.h>
#include <stdint.h>

/* In flash, from slot.S. */
extern const uint8_t vendor_key[], signature[], signature_end[], image[], image_end[];

/* What the bootloader needs of a device. */
extern const char board_name[];
void board_read_flash(uint8_t *to, const uint8_t *from, size_t size);
void board_print(const char *text);
void board_stop(void);

/* Passes the image to `take`, in pieces that fit the RAM. */
void read_image(void (*take)(void *context, const uint8_t *piece, size_t size), void *context);

/* From check_p256.c or check_ed25519.c. */
int image_is_signed(void);
