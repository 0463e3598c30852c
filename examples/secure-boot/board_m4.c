/* QEMU's MPS2 board, with the console by semihosting. Nothing here has static data to set up. */
#include "boot.h"

enum { WRITE_TEXT = 0x04, EXIT = 0x18, APPLICATION_EXIT = 0x20026 };

int main(void);

void reset(void)
{
    main();
}

__attribute__((section(".vectors"))) void (*const vectors[])(void) = {
    (void (*)(void))0x20010000, reset};

const char board_name[] = "Cortex-M4";

static void semihost(uintptr_t call, uintptr_t argument)
{
    register uintptr_t r0 __asm__("r0") = call, r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void board_read_flash(uint8_t *to, const uint8_t *from, size_t size)
{
    while (size--)
        *to++ = *(const volatile uint8_t *)from++;
}

void board_print(const char *text)
{
    semihost(WRITE_TEXT, (uintptr_t)text);
}

void board_stop(void)
{
    semihost(EXIT, APPLICATION_EXIT);
}
