/* QEMU's MPS2 board: the link is UART 0, and the console and the status go by semihosting. */
#include <stdio.h>
#include <stdlib.h>

#include "board.h"

extern void _start(void);

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))0x20010000, _start};

static volatile struct {
    uint32_t data, state, control, interrupts, divider;
} *const uart = (void *)0x40004000;

enum { TRANSMIT = 1, RECEIVE = 2 }; /* in state: that buffer is full; in control: enabled */

void board_start(void)
{
    uart->divider = 16;
    uart->control = TRANSMIT | RECEIVE;
    (void)uart->data; /* QEMU may not look for input until the register has been read once */
}

void board_stop(int status)
{
    exit(status);
}

void board_print(const char *text)
{
    fputs(text, stderr);
}

void link_send(uint8_t byte)
{
    uart->data = byte;
    while (uart->state & TRANSMIT)
        ;
}

uint8_t link_receive(void)
{
    while (!(uart->state & RECEIVE))
        ;
    return uart->data;
}
