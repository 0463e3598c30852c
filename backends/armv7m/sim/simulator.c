/* Firmware for QEMU's MPS2 boards: runs the calls in the file "steps", and writes "replies". */
#include "wire.h"

#define STACK_BOTTOM (RAM + 0x20000u) /* the first of 128 KB that the code under test may write */
#define OWN_STACK (RAM + 0x1000u)
#define REGISTER(address) (*(volatile uint32_t *)(address))

enum { OPEN = 1, WRITE = 5, READ = 6, EXIT = 0x20 };

static struct step step;
static struct reply reply;
static uint32_t output;
uint32_t own_sp, final_sp, final_primask;

static uint32_t semihost(uint32_t operation, uint32_t first, uint32_t second, uint32_t third)
{
    const uint32_t block[] = {first, second, third};
    register uint32_t r0 __asm__("r0") = operation;
    register const uint32_t *r1 __asm__("r1") = block;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static void finish(void)
{
    for (;;)
        semihost(EXIT, 0x20026, 0, 0);
}

void report_fault(const uint32_t *frame)
{
    const int overflowed = (uint32_t)frame < STACK_BOTTOM;
    reply.fault = overflowed ? OVERFLOWED : CRASHED;
    reply.address = overflowed ? NONE : frame[6];
    semihost(WRITE, output, (uint32_t)&reply, sizeof reply);
    finish();
}

__attribute__((naked)) static void on_fault(void)
{
    __asm__("mov r0, sp\n ldr sp, =%c0\n b report_fault" : : "i"(OWN_STACK));
}

/* Loads r0-r12, calls `entry` on the stack at `base`, and stores r0-r12 in the reply. */
__attribute__((naked)) static void enter(const uint32_t *in, uint32_t entry, uint32_t base,
                                         uint32_t *out)
{
    __asm__("push {r3-r11, lr}\n ldr r3, =own_sp\n str sp, [r3]\n"
            "mov sp, r2\n mov lr, r1\n"
            "ldr r1, [r0, #48]\n msr APSR_nzcvq, r1\n" /* the flags are as much junk as r12 is */
            "ldm r0, {r0-r12}\n blx lr\n"
            "ldr lr, =final_sp\n str sp, [lr]\n ldr lr, =own_sp\n ldr sp, [lr]\n"
            "pop {lr}\n stm lr, {r0-r12}\n"
            "mrs r0, primask\n ldr r1, =final_primask\n str r0, [r1]\n"
            "pop {r4-r11, pc}\n .ltorg");
}

/* Any other access faults, and so does a write to the code. */
static void protect_memory(void)
{
    const uint32_t regions[][3] = {
        /* start, log2 of the size, access */
        {0, 22, 6}, {RAM, 12, 3}, {STACK_BOTTOM, 17, 3}};
    for (uint32_t index = 0; index < 3; index++) {
        const uint32_t start = regions[index][0], bits = regions[index][1];
#if __ARM_ARCH >= 8
        REGISTER(0xE000EDC0) = 0x44; /* normal memory, which takes unaligned access */
        REGISTER(0xE000ED98) = index;
        REGISTER(0xE000ED9C) = start | (regions[index][2] == 6 ? 6 : 2);
        REGISTER(0xE000EDA0) = (start + (1u << bits) - 32) | 1;
#else
        REGISTER(0xE000ED9C) = start | 16 | index;
        REGISTER(0xE000EDA0) = regions[index][2] << 24 | (bits - 1) << 1 | 1;
#endif
    }
    REGISTER(0xE000ED94) = 1;
}

static void paint(uint32_t *from, uint32_t *to)
{
    while (from < to)
        *from++ = PAINT * 0x01010101u;
}

void start(void)
{
    const uint32_t input = semihost(OPEN, (uint32_t)"steps", 1, 5);
    output = semihost(OPEN, (uint32_t)"replies", 5, 7);
    protect_memory();
    REGISTER(0xE000ED88) = 0xFu << 20; /* lets `vmov` reach the FPU, where there is one */
    uint32_t *deepest = (uint32_t *)STACK_BOTTOM;
    while (semihost(READ, input, (uint32_t)&step, sizeof step) == 0) {
        uint32_t *const base = (uint32_t *)step.base;
        semihost(READ, input, step.base, step.load);
        paint(deepest, base);
        __asm__ volatile("msr primask, %0" : : "r"(!step.interrupts));
        enter(step.registers, step.entry, step.base, reply.registers);

        deepest = (uint32_t *)STACK_BOTTOM;
        while (deepest < base && *deepest == PAINT * 0x01010101u)
            deepest++;
        reply.interrupts = !final_primask;
        reply.imbalance = final_sp - step.base;
        reply.cycles = reply.address = NONE;
        reply.depth = step.base - (uint32_t)deepest;
        semihost(WRITE, output, (uint32_t)&reply, sizeof reply);
        semihost(WRITE, output, (uint32_t)deepest, reply.depth + step.length);
    }
    finish();
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))OWN_STACK, start, on_fault, on_fault};
