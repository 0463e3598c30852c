/* Runs an atmega1284p image on libsimavr, since the simavr command cannot feed a UART.
 * UART 0 is standard input and output, UART 1 standard error, and port B the exit status. */
#include <poll.h>
#include <stdint.h>
#include <unistd.h>

#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>

enum { PORTB = 0x25, STEPS_FOR_A_BYTE = 20000 };

static void forward(avr_irq_t *irq, uint32_t value, void *file)
{
    uint8_t byte = value;
    (void)irq;
    if (write((intptr_t)file, &byte, 1) != 1)
        _exit(1);
}

static avr_irq_t *connect_uart(avr_t *avr, char name, intptr_t file)
{
    uint32_t no_echo = 0;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS(name), &no_echo);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ(name), UART_IRQ_OUTPUT),
                            forward, (void *)file);
    return avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ(name), UART_IRQ_INPUT);
}

int main(int count, char **arguments)
{
    static elf_firmware_t image;
    int link_out = dup(STDOUT_FILENO); /* the library prints to standard output too */
    dup2(STDERR_FILENO, STDOUT_FILENO);
    if (count != 2 || elf_read_firmware(arguments[1], &image))
        return 2;
    avr_t *avr = avr_make_mcu_by_name("atmega1284p");
    avr_init(avr);
    avr_load_firmware(avr, &image);
    avr_irq_t *input = connect_uart(avr, '0', link_out);
    connect_uart(avr, '1', STDERR_FILENO);

    for (unsigned long step = 1; avr->state != cpu_Done; step++) {
        struct pollfd link_in = {STDIN_FILENO, POLLIN, 0};
        uint8_t byte;
        if (avr_run(avr) == cpu_Crashed)
            return 2;
        if (step % STEPS_FOR_A_BYTE == 0 && poll(&link_in, 1, 0) > 0 &&
            read(STDIN_FILENO, &byte, 1) == 1)
            avr_raise_irq(input, byte);
    }
    return avr->data[PORTB];
}
