#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>

#include "fp2mul.h"
#include "poly1305.h"

static void print(const char *text)
{
    for (; *text; text++) {
        loop_until_bit_is_set(UCSR0A, UDRE0);
        UDR0 = *text;
    }
}

/* (h + m) * r, with h = 2, m = 3 and r = 7. */
static uint8_t one_step(void)
{
    uint8_t bytes[17] = {0};
    F h, m, r;
    bytes[0] = 2;
    F_from_bytes(&h, bytes);
    bytes[0] = 3;
    F_from_bytes(&m, bytes);
    bytes[0] = 7;
    F_from_bytes(&r, bytes);
    horner(&h, &h, &m, &r);
    F_to_bytes(bytes, &h);
    return bytes[0];
}

int main(void)
{
    UCSR0B = _BV(TXEN0);
    print(fp2mul_selftest() == 0 && poly1305_selftest() == 0 ? "self-tests pass\n" : "FAILED\n");
    print(one_step() == 35 ? "horner gives 35\n" : "FAILED\n");

    /* Sleeping with interrupts off ends the simulation. */
    cli();
    sleep_mode();
}
