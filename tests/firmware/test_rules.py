"""One test for each fault that has broken published crypto assembly in real firmware.

Interrupts have test_interrupts.py, and the refusal of parts has test_parts.py.
"""

import io
import re

import pytest
from elftools.elf.elffile import ELFFile
from support.command import codegen
from support.compiled import verify_text
from support.firmware import MIXED, build, call_c, compile_flags, mixed, shell, source
from support.simulation import CORES, run_assembly

from codegen.check.image import assemble, build_image
from codegen.check.simulate.harness import Call, Integer, Run
from codegen.target import find_target

AVR, MSP430, ARM = CORES
EXPORTS = {"product", "absorb", "checksum", "F_from_bytes", "F_to_bytes"}


def sections_and_symbols(path):
    elf = ELFFile(io.BytesIO(path.read_bytes()))
    symbols = elf.get_section_by_name(".symtab").iter_symbols()
    return list(elf.iter_sections()), [symbol for symbol in symbols if symbol.name]


def object_of(folder, cpu):
    return assemble(find_target(cpu=cpu), mixed(folder, cpu), folder / "unit.o")


@pytest.mark.parametrize(
    ("cpu", "flags"),
    [
        *((cpu, flags) for cpu in CORES for flags in ("-O0", "-Os")),
        (AVR, "-O2 -flto"),
        (ARM, "-O2 -flto"),
    ],
)
def test_callers_at_any_optimisation(cpu, flags, tmp_path):
    """At -O0 the caller keeps its frame pointer in Y or r7."""
    unit = mixed(tmp_path, cpu)
    keep = source(
        tmp_path,
        '#include "unit.h"\n__attribute__((used, externally_visible)) '
        "int entry(void) { return unit_selftest(); }\n",
        "entry.c",
    )
    assert call_c(cpu, [keep, unit, tmp_path / "unit_selftest.c"], "entry", flags.split()) == 0


@pytest.mark.parametrize("cpu", CORES)
def test_the_self_test_notices_a_lost_carry(cpu, tmp_path):
    unit = mixed(tmp_path, cpu)
    unit.write_text(re.sub(r"\b(adc|addc)(?=s? +\S+,)", "add", unit.read_text()))
    assert call_c(cpu, [unit, tmp_path / "unit_selftest.c"], "unit_selftest") != 0


@pytest.mark.parametrize("cpu", CORES)
def test_aliasing_is_in_the_contract_tested_and_proved(cpu, tmp_path):
    header = mixed(tmp_path, cpu).with_suffix(".h").read_text()
    assert "may be the same object as a or b" in header
    done = codegen("verify", MIXED, "--cpu", cpu, "--op", "product", "--count", 40, "--prove")
    assert " aliased" in done.out and "product: result proved" in done.out


@pytest.mark.parametrize("cpu", [MSP430, ARM])
def test_byte_strings_take_any_alignment(cpu, tmp_path):
    """QEMU faults on an unaligned `ldrd` or `ldm`; the prover checks the MSP430's words."""
    unit = mixed(tmp_path, cpu)
    call = Call("checksum", ["data", 9, "key", Integer(1, 32)], returns=32, writes=[])
    run = Run({"data": bytes(range(9)), "key": bytes(range(8))}, [call], {"data": 1, "key": 1})
    outcomes = [calls[0] for calls in run_assembly(cpu, unit.read_text(), [run] * 24)]
    assert {(outcome.faults, outcome.result) for outcome in outcomes} == {((), outcomes[0].result)}
    codegen(
        "verify",
        MIXED,
        "--cpu",
        cpu,
        "--op",
        "F_from_bytes,F_to_bytes",
        "--asm",
        unit,
        "--count",
        24,
        "--prove",
    )


def test_no_floating_point_register_is_used(tmp_path):
    wide = source(
        tmp_path, "field F = prime(2^255 - 19)\nexport fn f(a: F, b: F) -> F { return a * b }"
    )
    for unit in build(tmp_path, ARM, wide, name="wide"), mixed(tmp_path, ARM):
        assert not re.search(r"^ +v\w+ ", unit.read_text(), re.MULTILINE)


@pytest.mark.parametrize(("cpu", "register"), [(AVR, "r7"), (MSP430, "r9"), (ARM, "r9")])
def test_a_reserved_register_is_never_named(cpu, register, tmp_path):
    def named(unit):
        code = re.sub(r"/\*.*?\*/", "", unit.read_text(), flags=re.DOTALL)
        return bool(re.search(rf"\b{register}\b", code))

    assert named(mixed(tmp_path, cpu))
    unit = mixed(tmp_path, cpu, "--reserve", register.upper())
    assert not named(unit)
    assert call_c(cpu, [unit, tmp_path / "unit_selftest.c"], "unit_selftest") == 0


@pytest.mark.parametrize("cpu", CORES)
def test_each_function_has_a_type_a_size_and_a_section(cpu, tmp_path):
    sections, symbols = sections_and_symbols(object_of(tmp_path, cpu))
    assert {
        symbol.name for symbol in symbols if symbol["st_info"]["bind"] != "STB_LOCAL"
    } == EXPORTS
    functions = [symbol for symbol in symbols if symbol["st_info"]["type"] == "STT_FUNC"]
    assert {function.name for function in functions} >= EXPORTS
    for function in functions:
        section = sections[function["st_shndx"]]
        assert section.name == f".text.{function.name}"
        assert 0 <= section["sh_size"] - function["st_size"] < 4


@pytest.mark.parametrize("cpu", [AVR, ARM])
def test_the_linker_drops_dead_ops(cpu, tmp_path):
    shell(
        *compile_flags(cpu),
        "-nostdlib",
        "-Wl,--gc-sections,--entry=checksum",
        mixed(tmp_path, cpu),
        "-o",
        tmp_path / "out.elf",
    )
    names = {symbol.name for symbol in sections_and_symbols(tmp_path / "out.elf")[1]}
    assert names & EXPORTS == {"checksum"}


@pytest.mark.parametrize("cpu", ["cortex-m3", ARM])
def test_clang_assembles_the_same_code_as_gnu(cpu, tmp_path):
    unit, target = mixed(tmp_path, cpu), find_target(cpu=cpu)
    shell(
        "clang",
        "--target=arm-none-eabi",
        f"-mcpu={cpu}",
        "-munaligned-access",
        "-Werror",
        "-c",
        unit,
        "-o",
        tmp_path / "clang.o",
    )
    images = [build_image(target, [path], tmp_path) for path in (unit, tmp_path / "clang.o")]
    sizes = [{name: image.address(name) for name in EXPORTS} for image in images]
    assert sizes[0] == sizes[1]
    assert call_c(cpu, [tmp_path / "clang.o", tmp_path / "unit_selftest.c"], "unit_selftest") == 0


@pytest.mark.parametrize("abi", ["soft", "softfp", "hard"])
def test_one_object_links_under_every_float_abi(abi, tmp_path):
    unit = object_of(tmp_path, ARM)
    main = source(
        tmp_path,
        '#include "unit.h"\nfloat f(float x) { return x * checksum(0, 0, 0, 0); }\n',
        "main.c",
    )
    printed = shell(
        *compile_flags(ARM),
        f"-mfloat-abi={abi}",
        "-mfpu=fpv4-sp-d16",
        "-nostartfiles",
        "-Wl,--entry=f,--fatal-warnings",
        main,
        unit,
        "-o",
        tmp_path / "out.elf",
    )
    assert printed == ""


@pytest.mark.parametrize("cpu", CORES)
def test_no_data_lies_among_the_code_or_in_ram(cpu, tmp_path):
    path, home = object_of(tmp_path, cpu), ".progmem" if cpu == AVR else ".rodata"
    sections, symbols = sections_and_symbols(path)
    tables = [symbol for symbol in symbols if symbol["st_info"]["type"] == "STT_OBJECT"]
    assert tables and all(sections[table["st_shndx"]].name.startswith(home) for table in tables)
    assert not any(section["sh_size"] for section in sections if section.name in (".data", ".bss"))
    listing = find_target(cpu=cpu).simulation.toolchain.OBJDUMP.run("-d", path)
    assert not re.search(r"\[pc|\.word", listing)


@pytest.mark.parametrize("cpu", CORES)
def test_a_result_outside_its_range_is_refused(cpu, tmp_path):
    """The plain sum leaves out the reduction, so that it is right only modulo p."""
    field = source(
        tmp_path, "field F = prime(2^31 - 1)\nexport fn sum(a: F, b: F) -> F { return a + b }"
    )
    plain = source(
        tmp_path,
        "export fn sum(a: [u32; 1], b: [u32; 1]) -> [u32; 1] {\nreturn [a[0] + b[0]] }",
        "plain.cg",
    )
    done = codegen(
        "verify",
        field,
        "--cpu",
        cpu,
        "--op",
        "sum",
        "--prove",
        "--asm",
        build(tmp_path, cpu, plain),
        status=1,
    )
    assert "stored outside its promised range" in done.out
    assert "sum: proved" not in done.out


def test_an_arm_frame_may_pass_the_reach_of_an_offset():
    verify_text(
        """export fn f(a: u32, b: u32, c: u32, d: u32, e: u32, i: public u8) -> u32 {
            var t = [a; 2100]
            t[2090] = b + e
            t[usize(i) + 1840] ^= c
            t[1500] += d
            return t[2090] ^ t[usize(i) + 1300] ^ t[2095]
        }""",
        ARM,
    )
