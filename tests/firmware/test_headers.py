"""Headers: clean in C and C++, true to the layout, and safe to mix."""

import re

import pytest
from support.command import codegen
from support.firmware import build, call_c, compile_flags, mixed, shell, source
from support.simulation import CORES

AVR, MSP430, ARM = CORES
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]

AWKWARD = """
field F = prime(2^61 - 1)
field F2 = extension(F, i^2 + 1)
struct Pair(T) { class: T, small: u8, wide: u64, F: u16, rows: [[u16; 2]; 3], flag: bool }

// A comment may hold */ or /* or ??/ or é, and end in a backslash \\
export fn awkward(new: Pair(F2), big: u128, F: u16, size_t: [u32]) -> (u64, u8) {
    return (new.wide, u8(big) + u8(F) + u8(len(size_t)))
}
export fn nothing() -> public int { return 0 }
"""
ADDS = "field F = prime({})\nexport fn {}(a: F, b: F) -> F {{ return a + b }}\n"


def unit_adding(folder, name, prime, *options, cpu=ARM):
    return build(folder, cpu, source(folder, ADDS.format(prime, name)), *options, name=name)


@pytest.mark.parametrize("language", [["-xc", "-std=c99"], ["-xc++", "-std=c++11"]])
@pytest.mark.parametrize("cpu", CORES)
def test_headers_are_clean_and_may_be_included_twice(cpu, language, tmp_path):
    mixed(tmp_path, cpu)
    build(tmp_path, cpu, source(tmp_path, AWKWARD), "--prefix", "my_", name="awkward")
    both = source(tmp_path, '#include "unit.h"\n#include "awkward.h"\n' * 2, "both.c")
    assert shell(*compile_flags(cpu), *language, *STRICT, both) == ""


@pytest.mark.parametrize("cpu", CORES)
def test_the_compiler_lays_a_struct_out_as_the_header_says(cpu, tmp_path):
    header = build(tmp_path, cpu, source(tmp_path, AWKWARD), "--self-test").with_suffix(".h")
    checks = [
        f"offsetof({name}, {member}) == {offset}"
        for name, body in re.findall(
            r"typedef struct (\w+) \{(.*?)\}", header.read_text(), re.DOTALL
        )
        for member, offset in re.findall(r"(\w+)(?:\[\d+\])?; /\* at (\d+)", body)
    ]
    assert len(checks) == 8
    probe = source(
        tmp_path, f'#include "unit.h"\nchar ok[{" && ".join(checks)} ? 1 : -1];\n', "probe.c"
    )
    shell(*compile_flags(cpu), "-std=c99", *STRICT, probe, tmp_path / "unit_selftest.c")


def test_each_op_states_its_contract_alignment_and_stack(tmp_path):
    text = " ".join(mixed(tmp_path, ARM).with_suffix(".h").read_text().replace("*", " ").split())
    assert "out secret F; written; 12 bytes, aligned to 4; may be the same object as a or b" in text
    assert "key secret [u8; 8]; read; 8 bytes, any alignment" in text
    assert "holding x mod p in [0, p]" in text
    stack = re.search(r"#define PRODUCT_STACK_BYTES (\d+)", text)[1]
    assert f"Takes {stack} bytes of stack" in text


@pytest.mark.parametrize("cpu", CORES)
def test_units_that_share_a_field_link_together(cpu, tmp_path):
    units = [unit_adding(tmp_path, name, "2^61 - 1", cpu=cpu) for name in ("first", "second")]
    main = source(
        tmp_path,
        """#include "first.h"
        #include "second.h"
        int six(void) {
            static uint8_t bytes[8] = {2};
            F x, y;
            F_from_bytes(&x, bytes); first(&y, &x, &x); second(&y, &y, &x); F_to_bytes(bytes, &y);
            return bytes[0];
        }""",
        "main.c",
    )
    assert call_c(cpu, [main, *units], "six") == 6


def test_one_name_for_two_fields_is_an_error_until_one_has_a_prefix(tmp_path):
    units = [
        unit_adding(tmp_path, "first", "2^61 - 1"),
        unit_adding(tmp_path, "second", "2^64 - 59"),
    ]
    both = source(tmp_path, '#include "first.h"\n#include "second.h"\n', "both.c")
    link = [*compile_flags(ARM), "-nostdlib", "-Wl,--entry=first", *units, "-o", tmp_path / "elf"]
    assert "a different type called F" in shell(*compile_flags(ARM), *STRICT, both, ok=False)
    assert "multiple definition of `F_from_bytes'" in shell(*link, ok=False)

    unit_adding(tmp_path, "second", "2^64 - 59", "--prefix", "b_")
    assert "void b_second(b_F *out" in (tmp_path / "second.h").read_text()
    assert shell(*compile_flags(ARM), *STRICT, both) == shell(*link) == ""


@pytest.mark.parametrize(
    ("prefix", "name"),
    [
        ("", "double"),
        ("", "AVR"),
        ("", "r16"),
        ("", "memcpy"),
        ("", "codegen_load"),
        ("dou", "ble"),
        ("mem", "set"),
        ("_", "Exit"),
    ],
)
def test_an_op_whose_symbol_would_break_is_refused(prefix, name, tmp_path):
    path = source(tmp_path, f"export fn {name}(a: u8) -> u8 {{ return a }}\n")
    done = codegen("build", path, "--isa", "avr", "-o", tmp_path, "--prefix", prefix, status=2)
    assert re.search(rf"source.cg:1:\d+: error: '?{prefix}{name}'? cannot .* reserved", done.err)


def test_a_file_name_that_would_break_is_escaped(tmp_path):
    folder = tmp_path / "my sources*"
    folder.mkdir()
    path = source(folder, ADDS.format("2^61 - 1", "f"), 'é "$(x)#*\n??.cg')
    codegen("build", path, "--cpu", ARM, "--self-test", "-o", folder)
    [unit] = folder.glob("*.S")
    assert re.fullmatch(r"\w+\.S", unit.name, re.ASCII)
    shell(*compile_flags(ARM), "-Wall", "-Werror", "-c", unit, *folder.glob("*.c"), cwd=tmp_path)


@pytest.mark.parametrize(
    "option",
    [
        ("--name", "../up"),
        ("--name", "a b"),
        ("--name", "$(x)"),
        ("--name", ""),
        ("--prefix", "9"),
        ("--prefix", "a-"),
    ],
)
def test_a_unit_name_or_prefix_that_would_break_is_refused(option, tmp_path):
    path = source(tmp_path, "export fn f(a: u8) -> u8 { return a }\n")
    done = codegen("build", path, "--isa", "avr", "-o", tmp_path, *option, status=2)
    assert repr(option[1]) in done.err


CHECKED = """
struct Keys { words: [u32; 4] }
extern fn entropy(seed: out [u8; 4])
export fn use(keys: Keys, by: i16, a: [u8], b: out [u8]) -> public int {
    requires len(a) == len(b)
    var seed = [u8(0); 4]
    entropy(seed)
    b = a
    return -1
}
"""


@pytest.mark.parametrize("compiler", [compile_flags(AVR), compile_flags(MSP430)])
def test_a_dropped_status_draws_a_warning_and_a_wrong_context_an_error(compiler, tmp_path):
    build(tmp_path, AVR if "avr-gcc" in compiler else MSP430, source(tmp_path, CHECKED))

    def compiled(statements, ok=True):
        path = source(tmp_path, f'#include "unit.h"\nint f(void) {{ {statements} }}\n', "f.c")
        return shell(*compiler, "-std=c99", "-pedantic", "-c", path, cwd=tmp_path, ok=ok)

    assert compiled("use_keys_t k = {{{0}}}; return use(k, -1, (uint8_t[]){1, 2}, 0, 0, 0);") == ""
    assert "unused" in compiled("Keys k = {{0}}; use(&k, 1, 0, 0, 0, 0); return 0;")
    compiled("uint32_t k[4] = {0}; return use(k, 1, 0, 0, 0, 0);", ok=False)


def test_a_header_states_requirements_imports_and_masked_time(tmp_path):
    header = build(tmp_path, ARM, source(tmp_path, CHECKED)).with_suffix(".h").read_text()
    assert "Requires len(a) == len(b)." in header and "int16_t by" in header
    assert "void entropy(uint8_t seed[4]);" in header and "never masks interrupts" in header
    unit = mixed(tmp_path, MSP430)
    stretch = re.search(r"product: .* masked for at most (\d+)", unit.read_text())[1]
    assert f"masks interrupts for at most {stretch} cycles" in unit.with_suffix(".h").read_text()
