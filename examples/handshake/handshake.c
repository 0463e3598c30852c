/* A signed key exchange, the same on both devices. It shows the calls, and is not a protocol to
 * ship: its secret keys are constants, where a device needs stored keys and a random generator. */
#include <string.h>

#include "board.h"
#include "curves.h"

/* Each device knows the other's public signing key in advance. */
static const uint8_t identities[2][32] = {
    {0xe1, 0x03, 0x17, 0xbe, 0xbb, 0x93, 0xc7, 0x53, 0xbb, 0xaa, 0xdd, 0x08, 0x4d, 0xc2, 0x5c, 0x36,
     0x29, 0x9d, 0xcd, 0x43, 0x6a, 0x8c, 0x6e, 0xc8, 0xc6, 0xf8, 0xb6, 0x38, 0xed, 0xd1, 0xda, 0x67},
    {0x8c, 0x43, 0x3e, 0xea, 0xf4, 0x99, 0x2f, 0x34, 0x06, 0x00, 0x0d, 0x7b, 0xfd, 0xa8, 0x9b, 0x70,
     0x13, 0xa1, 0x04, 0xb3, 0xa9, 0x5b, 0x27, 0x28, 0xd1, 0x0d, 0xd1, 0x55, 0x77, 0x15, 0x3b, 0xab},
};

struct hello {
    uint8_t key[32];
    uint8_t signature[64];
};

/* Device 0 speaks first, so that neither sends while the other is busy sending. */
static void exchange(const void *mine, void *theirs, size_t length)
{
    for (int turn = 0; turn < 2; turn++)
        for (size_t i = 0; i < length; i++)
            if (turn == ROLE)
                link_send(((const uint8_t *)mine)[i]);
            else
                ((uint8_t *)theirs)[i] = link_receive();
}

/* A tag that only a holder of the shared secret can make, and that differs between the roles. */
static void confirmation(uint8_t tag[64], const uint8_t secret[32], uint8_t role)
{
    uint8_t message[33];
    memcpy(message, secret, 32);
    message[32] = role;
    sha512(tag, message, sizeof message);
}

static int differ(const uint8_t *a, const uint8_t *b, size_t length)
{
    uint8_t difference = 0;
    while (length--)
        difference |= a[length] ^ b[length];
    return difference != 0;
}

static int handshake(void)
{
    schnorrq_keys keypair;
    uint8_t identity[32] = {1 + ROLE}, ephemeral[32] = {0xe0 + ROLE, 0x5a};
    uint8_t secret[32], tag[64], their_tag[16];
    struct hello mine, theirs;

    /* Device 0 may not speak before device 1 is there to listen. */
    if (ROLE == 1)
        link_send(0);
    else
        link_receive();

    schnorrq_keypair(&keypair, identity);
    fourq_public_compressed(mine.key, ephemeral);
    schnorrq_sign(mine.signature, &keypair, mine.key, sizeof mine.key);
    exchange(&mine, &theirs, sizeof mine);

    if (schnorrq_verify(theirs.signature, identities[1 - ROLE], theirs.key, sizeof theirs.key)) {
        board_print(BOARD ": the signature is wrong\n");
        return 1;
    }
    board_print(BOARD ": the signature is right\n");
    if (fourq_shared_compressed(secret, ephemeral, theirs.key))
        return 1;

    confirmation(tag, secret, ROLE);
    exchange(tag, their_tag, sizeof their_tag);
    confirmation(tag, secret, 1 - ROLE);
    if (differ(tag, their_tag, sizeof their_tag))
        return 1;
    board_print(BOARD ": we hold the same key\n");
    return 0;
}

int main(void)
{
    board_start();
    board_stop(handshake());
}
