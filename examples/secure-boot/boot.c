/* Checks the image in the slot. Where this one prints its verdict, a product jumps to the image or
 * waits for another. It must also refuse old versions, which a signature alone does not. */
#include "boot.h"

void read_image(void (*take)(void *context, const uint8_t *piece, size_t size), void *context)
{
    uint8_t piece[128];
    size_t length = image_end - image;
    for (size_t at = 0, size; at < length; at += size) {
        size = length - at < sizeof piece ? length - at : sizeof piece;
        board_read_flash(piece, image + at, size);
        take(context, piece, size);
    }
}

int main(void)
{
    int accepted = image_is_signed();
    board_print(board_name);
    board_print(accepted ? ": accepted\n" : ": refused\n");
    board_stop();
}
