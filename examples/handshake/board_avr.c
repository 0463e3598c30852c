/* An atmega1284p: the link is UART 0, the console UART 1, and port B shows the status. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>

#include "board.h"

void board_start(void)
{
    UCSR0B = _BV(TXEN0) | _BV(RXEN0);
    UCSR1B = _BV(TXEN1);
}

void board_stop(int status)
{
    DDRB = 0xff;
    PORTB = status;
    cli();
    sleep_mode();
}

void board_print(const char *text)
{
    for (; *text; text++) {
        loop_until_bit_is_set(UCSR1A, UDRE1);
        UDR1 = *text;
    }
}

void link_send(uint8_t byte)
{
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = byte;
}

uint8_t link_receive(void)
{
    loop_until_bit_is_set(UCSR0A, RXC0);
    return UDR0;
}
