"""Every macro for a transfer at any address, with the trap on unaligned access set."""

from support.firmware import build, call_c, source

KERNEL = """
export fn f(data: inout [u8; 31]) {
    for i in 0..12 step 4 { data[i..i + 4] = to_le(from_le(u32, data[i..i + 4]) + 0x01020304) }
    for i in 12..18 step 2 { data[i..i + 2] = to_le(from_le(u16, data[i..i + 2]) + 0x0102) }
    data[21..25] = to_le(u32(i32(i16(from_le(u16, data[27..29]))) >> 4))
}
schedule f { unroll none }
"""
CALLER = """#include "unit.h"
int entry(void) {
    uint8_t bytes[32] __attribute__((aligned(4)));
    volatile uint8_t *data = bytes + 1;
    volatile uint32_t *control = (volatile uint32_t *)0xE000ED14;
    for (int i = 0; i < 31; i++) data[i] = i < 27 ? i : 0x80 + i;
    *control |= 8;
    f(bytes + 1);
    *control &= ~8u;
    int wrong = 0;
    for (int i = 0; i < 18; i++) wrong |= data[i] != i + (i < 12 ? 4 - i % 4 : 2 - i % 2);
    return !wrong && data[20] == 20 && data[21] == 0xc9 && data[22] == 0xf9 && data[24] == 0xff;
}"""


def test_words_go_by_bytes_where_the_compiler_forbids_unaligned_access(tmp_path):
    unit = build(tmp_path, "cortex-m4", source(tmp_path, KERNEL))
    code = unit.read_text().split(".section")[1]
    assert all(f"{name}.any" in code for name in ("ldr", "ldrh", "ldrsh", "str", "strh"))
    files = [source(tmp_path, CALLER, "caller.c"), unit]
    assert call_c("cortex-m4", files, "entry", ["-Os", "-mno-unaligned-access"]) == 1
