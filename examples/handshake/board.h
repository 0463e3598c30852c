/* What the handshake needs of a device: a serial link to the other one, and a console. */
#include <stdint.h>

void board_start(void);
void board_stop(int status);
void board_print(const char *text);
void link_send(uint8_t byte);
uint8_t link_receive(void);
