/* Runs calls on the host itself: image < steps > replies. An argument is a word in `registers`. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "wire.h"

#define ARENA 0x30000000
#define ARENA_BYTES 0x20000

typedef uintptr_t word;
typedef uint32_t op(word, word, word, word, word, word, word, word, word, word, word, word, word,
                    word, word, word);

static void report_crash(int number)
{
    const struct reply reply = {.fault = CRASHED, .address = NONE};
    _exit(write(1, &reply, sizeof reply) < 0);
}

int main(void)
{
    if (mmap((void *)ARENA, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
             0) != (void *)ARENA)
        return 2;
    signal(SIGSEGV, report_crash);
    signal(SIGBUS, report_crash);
    signal(SIGILL, report_crash);

    struct step step;
    while (fread(&step, sizeof step, 1, stdin) == 1) {
        void *const arena = (void *)(word)step.base;
        const uint32_t *const a = step.registers;
        if (fread(arena, 1, step.load, stdin) != step.load)
            return 2;
        struct reply reply = {.interrupts = step.interrupts, .cycles = NONE, .address = NONE};
        reply.registers[0] = ((op *)(word)step.entry)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7],
            a[8], a[9], a[10], a[11], a[12], a[13], a[14], a[15]);
        fwrite(&reply, sizeof reply, 1, stdout);
        fwrite(arena, 1, step.length, stdout);
        fflush(stdout);
    }
    return 0;
}
