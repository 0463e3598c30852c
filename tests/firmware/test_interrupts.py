"""Kernels stay right while a timer's handler uses the stack, the flags and the multiplier."""

import re

import pytest
from support.command import EXAMPLES
from support.firmware import build, compile_flags, mixed, shell, source
from support.simulation import CORES

from codegen.check.image import assemble, read_image
from codegen.target import find_target

AVR, MSP430, ARM = CORES

# The period changes with each round, so that the interrupts land on different instructions.
LOOP = """
#include "unit.h"
volatile uint32_t ticks;
volatile uint16_t failures;
static void set_period(uint16_t period);
static void work(void)
{
    for (uint16_t period = 200; period < 260; period++) {
        set_period(period);
        failures += unit_selftest() != 0;
    }
}
"""

AVR_MAIN = (
    LOOP
    + r"""
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include <stdio.h>
ISR(TIMER1_COMPA_vect)
{
    volatile uint8_t junk[12];
    for (uint8_t i = 0; i < sizeof junk; i += 3)
        junk[i] = (uint8_t)ticks * junk[0];
    ticks++;
}
static void set_period(uint16_t period) { cli(); TCNT1 = 0; OCR1A = period + 100; sei(); }
int main(void)
{
    char text[40];
    TCCR1B = _BV(WGM12) | _BV(CS10);
    TIMSK1 = _BV(OCIE1A);
    work();
    cli();
    sprintf(text, "ticks %lu failures %u\n", ticks, failures);
    UCSR0B = _BV(TXEN0);
    for (char *each = text; *each; each++) {
        loop_until_bit_is_set(UCSR0A, UDRE0);
        UDR0 = *each;
    }
    sleep_mode();
}
"""
)

ARM_MAIN = (
    LOOP
    + r"""
#include <stdio.h>
#define SYSTICK ((volatile uint32_t *)0xE000E010)
extern void _start(void);
static void tick(void) { ticks++; }
__attribute__((section(".vectors"), used)) static void (*const vectors[16])(void) = {
    (void (*)(void))0x20010000, _start, [15] = tick};
static void set_period(uint16_t period) { SYSTICK[1] = period + 100; SYSTICK[0] = 7; }
int main(void)
{
    work();
    SYSTICK[0] = 0;
    printf("ticks %lu failures %u\n", ticks, failures);
}
"""
)

MSP430_MAIN = (
    LOOP
    + """
#define AT(address) (*(volatile uint16_t *)(address))
static void set_period(uint16_t period)
{
    AT(0x172) = period; /* TACCR0 */
    AT(0x162) = 0x10;   /* its interrupt */
    AT(0x160) = 0x214;  /* count up, from 0, on SMCLK */
}
void firmware(void) { ticks = failures = 0; work(); }
"""
)

MSP430_START = """
        .text
start:  mov     #0x3800, sp
        nop
        eint
        nop
        call    #firmware
        .global done
done:   jmp     done
tick:   push    r12
        mov     &ticks, &0x134      ; MAC, so that the mode changes too
        mov     #0x4321, &0x138
        mov     &0x13a, r12
        inc     &ticks
        adc     &ticks+2
        pop     r12
        reti
        .section .vectors, "a"
        .fill   9, 2, 0
        .word   tick
        .fill   5, 2, 0
        .word   start
"""
MSP430_SCRIPT = """SECTIONS {
    .bss 0x1100 : { *(.bss* COMMON) } .text 0x4000 : { *(.text* .rodata*) }
    .vectors 0xffe0 : { *(.vectors) } }"""


def run_with_interrupts(cpu, folder):
    """How many interrupts fired, and how many self-tests failed."""
    files, elf = [folder / "unit.S", folder / "unit_selftest.c"], folder / "firmware.elf"
    target = find_target(cpu=cpu)
    if target.backend_name == "msp430":
        files += [source(folder, MSP430_MAIN, "main.c"), source(folder, MSP430_START, "start.S")]
        objects = [
            assemble(target, path, path.with_suffix(".o"), ["-Os", "-DCODEGEN_MULTIPLIER=0x130"])
            for path in files
        ]
        target.simulation.toolchain.LD.run(
            "-T", source(folder, MSP430_SCRIPT, "link.ld"), *objects, "-o", elf
        )
        at = {name: hex(address) for name, address in read_image(target, elf).symbols.items()}
        printed = shell(
            "mspdebug",
            "-n",
            "sim",
            "simio add hwmult m",
            "simio add timer t",
            f"prog {elf.name}",
            f"setbreak {at['done']}",
            "run",
            f"md {at['ticks']} 4",
            f"md {at['failures']} 2",
            cwd=folder,
        )
        dumps = re.findall(r"^ +0\w{4}: ((?:\w\w )+) +\|", printed, re.MULTILINE)
        return [int.from_bytes(bytes.fromhex(dump), "little") for dump in dumps[-2:]]
    if target.backend_name == "avr":
        shell(*compile_flags(cpu), "-Os", source(folder, AVR_MAIN, "main.c"), *files, "-o", elf)
        printed = shell("simavr", "-m", cpu, "-f", 16000000, elf)
    else:
        shell(
            *compile_flags(cpu),
            "-Os",
            "--specs=rdimon.specs",
            "-Wl,--section-start=.vectors=0",
            source(folder, ARM_MAIN, "main.c"),
            *files,
            "-o",
            elf,
        )
        printed = shell(*target.simulation.driver.qemu_command(target, elf), "-icount", "shift=7")
    return list(map(int, re.search(r"ticks (\d+) failures (\d+)", printed).groups()))


@pytest.mark.parametrize("cpu", [*CORES, "atmega2560", "cortex-m3"])
def test_kernels_survive_a_timer(cpu, tmp_path):
    """mspdebug has no MPY32, so there only the prover shows that interrupts are masked."""
    mixed(tmp_path, cpu)
    ticks, failures = run_with_interrupts(cpu, tmp_path)
    assert ticks > 2000 and failures == 0


@pytest.mark.parametrize(
    ("cpu", "arguments"),
    [
        *((cpu, ["--op", "fp2mul"]) for cpu in CORES),
        *(
            pytest.param(cpu, arguments, marks=pytest.mark.long)
            for cpu in CORES
            for arguments in (
                ["--op", "fp2sqr,mul256,sqr256"],
                ["--op", "fp2mul,fpinv", "--opt", "size"],
                [EXAMPLES / "p256.cg", "--op", "f_mul,curve_rhs"],
                ["--op", "aes128_ctr"],
            )
        ),
    ],
)
def test_so_do_the_library_s(cpu, arguments, tmp_path):
    build(tmp_path, cpu, *arguments, "--self-test")
    ticks, failures = run_with_interrupts(cpu, tmp_path)
    assert ticks > 100 and failures == 0


def test_an_unmasked_multiplier_does_not(tmp_path):
    unit = mixed(tmp_path, MSP430)
    unit.write_text(unit.read_text().replace("dint", "nop"))
    assert run_with_interrupts(MSP430, tmp_path)[1] > 0


@pytest.mark.parametrize(
    ("cpu", "save", "check"),
    [
        (AVR, "push r24\npop r24", "in r30, 0x3d\nin r31, 0x3e\nld r0, Z\ncpse r0, r24\nret"),
        (MSP430, "mov r12, -2(sp)", "cmp -2(sp), r12\njeq 1f\nret\n1:"),
        (ARM, "str r0, [sp, #-8]", "ldr r3, [sp, #-8]\ncmp r3, r0\nit ne\nbxne lr"),
    ],
    ids=CORES,
)
def test_nor_does_data_below_the_stack_pointer(cpu, save, check, tmp_path):
    unit = mixed(tmp_path, cpu)
    detour = f"\nproduct:\n{save}\n.rept 10\nnop\n.endr\n{check}\n"
    unit.write_text(unit.read_text().replace("\nproduct:\n", detour))
    assert 0 < run_with_interrupts(cpu, tmp_path)[1] < 60
