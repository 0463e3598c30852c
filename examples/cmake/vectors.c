/* The least that QEMU's MPS2 board needs: a stack, and newlib's start-up code. */
extern void _start(void);

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))0x20010000, _start};
