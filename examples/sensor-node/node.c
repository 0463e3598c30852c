/* Seals sensor readings with AES-128-CCM, as IEEE 802.15.4 does at security level 6.
 *
 * A frame is the node's address (8 bytes), the frame's number (4, big-endian), the level (1), the
 * encrypted reading, and a tag (8). The first 13 bytes are both the nonce and the associated data.
 * The UART stands in for the radio, and carries each frame as a line of hex. */
#include <avr/eeprom.h>
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <string.h>

#include "ccm.h"

enum { HEADER = 13, READING = 4, TAG = 8, LEVEL = 6, LEASE = 256, FRAMES = 3 };

/* Give each node its own key and address when it is made. */
static uint8_t EEMEM stored_key[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
static uint8_t EEMEM stored_address[8] = {0xac, 0xde, 0x48, 0, 0, 0, 0, 1};

/* No number from here on has been sent. A nonce must never repeat, even after a reset, so numbers
 * are leased in batches: that also spares the EEPROM. Of the two copies the larger counts, so a
 * write that loses its power cannot take the count back. */
static uint32_t EEMEM stored_limits[2];

static Aes128Ccm context;
static uint32_t number, limit;

static void load(void)
{
    uint8_t key[16];
    eeprom_read_block(key, stored_key, sizeof key);
    aes128_ccm_init(&context, key);
    for (volatile uint8_t *byte = key; byte < key + sizeof key; byte++)
        *byte = 0;
    uint32_t first = eeprom_read_dword(stored_limits), second = eeprom_read_dword(stored_limits + 1);
    number = limit = first > second ? first : second;
}

/* Fails when the numbers have run out. The node then needs a new key. */
static int lease(void)
{
    if (limit > UINT32_MAX - LEASE)
        return 1;
    uint32_t *older = stored_limits + (eeprom_read_dword(stored_limits) == limit);
    eeprom_update_dword(older, limit + LEASE);
    if (eeprom_read_dword(older) != limit + LEASE)
        return 1;
    limit += LEASE;
    return 0;
}

static int seal(uint8_t frame[HEADER + READING + TAG], const uint8_t reading[READING])
{
    if (number == limit && lease())
        return 1;
    eeprom_read_block(frame, stored_address, sizeof stored_address);
    for (uint8_t i = 0; i < 4; i++)
        frame[8 + i] = number >> (24 - 8 * i);
    frame[12] = LEVEL;
    number++;
    memcpy(frame + HEADER, reading, READING);
    return aes128_ccm_seal(frame + HEADER + READING, TAG, frame + HEADER, READING,
                           frame, HEADER, frame, HEADER, &context);
}

static void put(char letter)
{
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = letter;
}

static void transmit(const uint8_t *frame, uint8_t length)
{
    for (uint8_t i = 0; i < length; i++) {
        put("0123456789abcdef"[frame[i] >> 4]);
        put("0123456789abcdef"[frame[i] & 15]);
    }
    put('\n');
}

int main(void)
{
    UCSR0B = _BV(TXEN0);
    load();
    for (uint8_t i = 0; i < FRAMES; i++) {
        uint8_t frame[HEADER + READING + TAG];
        const uint8_t reading[READING] = {'2', '1' + i, ' ', 'C'};
        if (seal(frame, reading))
            break;
        transmit(frame, sizeof frame);
    }
    cli();
    sleep_mode();
}
