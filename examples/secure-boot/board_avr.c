/* An atmega1284p, with the slot in its first 64 KB and the console on UART 0. */
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>

#include "boot.h"

const char board_name[] = "AVR";

void board_read_flash(uint8_t *to, const uint8_t *from, size_t size)
{
    memcpy_P(to, from, size);
}

void board_print(const char *text)
{
    UCSR0B = _BV(TXEN0);
    for (; *text; text++) {
        loop_until_bit_is_set(UCSR0A, UDRE0);
        UDR0 = *text;
    }
}

void board_stop(void)
{
    cli();
    sleep_mode();
}
