/* Runs calls on simavr: simulator CORE FLASH STATICS STATICS_ADDRESS CALL_CYCLES < steps > replies */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <simavr/sim_avr.h>

#include "wire.h"

/* More RAM than any part has, so that a test's guards never take the room of its arguments. */
#define RAM_END 0xBFFF
#define STACK_BOTTOM 0x3000
#define CYCLE_LIMIT 1000000000u
#define RAMPZ 0x5B

static uint8_t before[RAM_END + 1];
static uint32_t statics_start, statics_end, call_cycles;

static void be_quiet(avr_t *avr, const int level, const char *format, va_list arguments) {}
static void stay_awake(avr_t *avr, avr_cycle_count_t cycles) {}

static uint32_t read_file(const char *path, uint8_t *to, uint32_t room)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        exit(2);
    uint32_t size = fread(to, 1, room, file);
    fclose(file);
    return size;
}

static uint32_t stack_pointer(const avr_t *avr)
{
    return avr->data[R_SPL] | avr->data[R_SPH] << 8;
}

/* Whether the next instruction is an `out` to one half of the stack pointer. */
static int sets_half_of_sp(const avr_t *avr)
{
    uint32_t opcode = (avr->flash[avr->pc] | avr->flash[avr->pc + 1] << 8) & 0xFE0F;
    return opcode == 0xBE0D || opcode == 0xBE0E;
}

static uint32_t first_stray_write(const avr_t *avr, uint32_t lowest, uint32_t arena_end)
{
    const uint32_t spans[][2] = {
        {32, RAMPZ}, {R_SREG + 1, statics_start}, {statics_end, lowest}, {arena_end, RAM_END + 1}};
    for (int span = 0; span < 4; span++) {
        uint32_t start = spans[span][0], end = spans[span][1];
        if (memcmp(avr->data + start, before + start, end - start))
            for (uint32_t address = start;; address++)
                if (avr->data[address] != before[address])
                    return address;
    }
    return NONE;
}

static struct reply call(avr_t *avr, const struct step *step)
{
    struct reply reply = {.address = NONE};
    const uint32_t home = avr->flashend - 1;
    uint32_t sp = step->base - 1;

    memset(avr->data + STACK_BOTTOM, PAINT, step->base - STACK_BOTTOM);
    for (int byte = 0; byte < avr->address_size; byte++)
        avr->data[sp--] = home / 2 >> 8 * byte;
    avr->data[R_SPL] = sp;
    avr->data[R_SPH] = sp >> 8;
    for (int number = 0; number < 32; number++)
        avr->data[number] = step->registers[number];
    /* The flags are as much junk as r0 is. */
    for (int flag = 0; flag < S_I; flag++)
        avr->sreg[flag] = step->registers[0] >> flag & 1;
    avr->sreg[S_I] = step->interrupts;
    avr->pc = step->entry;
    memcpy(before, avr->data, sizeof before);

    const avr_cycle_count_t start = avr->cycle;
    uint32_t lowest = sp;
    int sp_is_torn = 0;
    while (avr->pc != home) {
        const uint32_t pc = avr->pc;
        if (pc > avr->codeend)
            return (struct reply){.fault = CRASHED, .address = pc};
        sp_is_torn ^= sets_half_of_sp(avr);
        if (avr_run(avr) != cpu_Running)
            return (struct reply){.fault = CRASHED, .address = pc};
        if (avr->cycle - start > CYCLE_LIMIT)
            return (struct reply){.fault = HUNG, .address = pc};
        if (!sp_is_torn && stack_pointer(avr) < lowest) {
            lowest = stack_pointer(avr);
            if (lowest < STACK_BOTTOM)
                return (struct reply){.fault = OVERFLOWED, .address = pc};
        }
    }

    reply.interrupts = avr->sreg[S_I];
    reply.imbalance = stack_pointer(avr) - (step->base - 1);
    reply.cycles = avr->cycle - start + call_cycles;
    reply.address = first_stray_write(avr, lowest + 1, step->base + step->length);
    reply.depth = step->base - 1 - lowest;
    for (int number = 0; number < 32; number++)
        reply.registers[number] = avr->data[number];
    return reply;
}

int main(int count, char **arguments)
{
    avr_global_logger_set(be_quiet);
    avr_t *avr = count == 6 ? avr_make_mcu_by_name(arguments[1]) : NULL;
    if (!avr)
        return 2;
    avr->ramend = RAM_END;
    avr_init(avr);
    avr->sleep = stay_awake;
    avr->state = cpu_Running;
    avr->codeend = read_file(arguments[2], avr->flash, avr->flashend - 1);
    statics_start = atoi(arguments[4]);
    call_cycles = atoi(arguments[5]);
    memset(avr->data + statics_start, PAINT, RAM_END + 1 - statics_start);
    statics_end = statics_start +
                  read_file(arguments[3], avr->data + statics_start, STACK_BOTTOM - statics_start);

    struct step step;
    while (fread(&step, sizeof step, 1, stdin) == 1) {
        if (fread(avr->data + step.base, 1, step.load, stdin) != step.load)
            return 2;
        const struct reply reply = call(avr, &step);
        fwrite(&reply, sizeof reply, 1, stdout);
        if (reply.fault)
            break;
        fwrite(avr->data + step.base - reply.depth, 1, reply.depth + step.length, stdout);
        fflush(stdout);
    }
    return 0;
}
