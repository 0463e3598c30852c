"""The examples for Make, CMake and Arduino, built with the real tools and run in a simulator."""

import json
import shutil

import pytest
from support.command import EXAMPLES, codegen
from support.firmware import call_c, compile_flags, shell, source


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(
        EXAMPLES,
        tmp_path / "my examples",
        ignore=shutil.ignore_patterns("build", "generated", "*.o", "*.elf"),
    )


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_the_make_example_runs(examples):
    printed = shell("make", "-j8", "run", cwd=examples / "make")
    assert printed.count("codegen build") == 2
    assert "self-tests pass" in printed and "horner gives 35" in printed
    assert "is up to date" in shell("make", cwd=examples / "make")
    shell("make", "clean", cwd=examples / "make")
    assert sorted(each.name for each in (examples / "make").rglob("*.*")) == ["main.c"]


def test_make_rebuilds_only_what_changed(tmp_path):
    source(tmp_path, "const STEP: u8 = 1 // one\n", "my step.cg")
    source(
        tmp_path,
        'from "my step.cg" import STEP\nexport fn up(a: u8) -> u8 { return a + STEP }',
        "up.cg",
    )
    source(tmp_path, "export fn down(a: u8) -> u8 { return a - 1 }", "down.cg")
    source(
        tmp_path,
        "CC = avr-gcc -mmcu=atmega328p\nCODEGEN_CPU = atmega328p\n"
        "CODEGEN_UNITS = up down\nup_SOURCES = up.cg\ndown_SOURCES = down.cg\n"
        "include $(shell codegen --makefile)\nall: $(CODEGEN_OBJECTS)\n",
        "Makefile",
    )

    def made(*arguments):
        lines = shell("make", "-j4", *arguments, cwd=tmp_path).splitlines()
        return sorted(
            [line.split()[2] for line in lines if line.startswith("codegen build")]
            + [line.split("/")[-1] for line in lines if line.startswith("avr-gcc")]
        )

    assert made() == ["down.cg", "down.o", "up.cg", "up.o"]
    assert made() == []
    edit(tmp_path / "my step.cg", "= 1", "= 2")
    assert made() == ["up.cg", "up.o"]
    edit(tmp_path / "my step.cg", "one", "two")
    assert made() == ["up.cg"]
    (tmp_path / "generated/atmega328p/down.h").unlink()
    assert made() == ["down.cg"]
    assert made("down_FLAGS=--prefix my_") == ["down.cg", "down.o"]
    assert made("down_FLAGS=--prefix my_") == []


@pytest.mark.parametrize("cross", [True, False], ids=["cortex-m4", "host"])
def test_the_cmake_example_runs(cross, examples):
    folder = examples / "cmake"
    shell("cmake", "-B", "build", *["--toolchain", "cortex-m4.cmake"] * cross, cwd=folder)
    assert shell("cmake", "--build", "build", "-j4", cwd=folder).count("Generating") == 2
    printed = (
        shell("cmake", "--build", "build", "--target", "run", cwd=folder)
        if cross
        else shell(folder / "build/firmware")
    )
    assert "xtea gives 497df3d0 72612cb5" in printed and "self-tests pass" in printed
    assert "Generating" not in shell("cmake", "--build", "build", cwd=folder)
    edit(examples / "xtea.cg", "0..32 {", "0..16 {")
    assert shell("cmake", "--build", "build", cwd=folder).count("Generating") == 1


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    codegen("build", EXAMPLES / "poly1305.cg", "--arduino", "--self-test", "-o", folder)
    return folder


@pytest.mark.parametrize(
    ("board", "cpu"),
    [
        ("uno", "atmega328p"),
        pytest.param("mega:cpu=atmega2560", "atmega2560", marks=pytest.mark.long),
    ],
)
def test_the_arduino_example_runs(board, cpu, libraries, tmp_path):
    # The sketch's loop never ends; this one puts the core to sleep, which stops simavr.
    sketch = shutil.copytree(EXAMPLES / "arduino/Poly1305Step", tmp_path / "Poly1305Step")
    edit(
        sketch / "Poly1305Step.ino",
        "void loop() {}",
        'void loop() { Serial.flush(); cli(); SMCR = 1; asm("sleep"); }',
    )
    (tmp_path / "build").mkdir()
    shell(
        "arduino-builder",
        "-compile",
        "-hardware",
        "/usr/share/arduino/hardware",
        "-hardware",
        "/usr/share/arduino-builder",
        "-tools",
        "/usr/bin",
        "-libraries",
        libraries,
        "-fqbn",
        f"arduino:avr:{board}",
        "-build-path",
        tmp_path / "build",
        # Debian's Arduino core needs this, which its avr-gcc defines only for C.
        "-prefs",
        "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__",
        sketch / "Poly1305Step.ino",
    )
    printed = shell("simavr", "-m", cpu, "-f", 16000000, tmp_path / "build/Poly1305Step.ino.elf")
    assert "self-test passes" in printed and "horner gives 50" in printed


@pytest.mark.parametrize(
    ("cpu", "picked"),
    [
        ("atmega32u4", "atmega328p"),
        ("atmega2560", "atmega2560"),
        ("cortex-m3", "cortex-m3"),
        ("cortex-m4", "cortex-m4"),
    ],
)
def test_the_library_picks_the_code_for_the_board(cpu, picked, libraries, tmp_path):
    folder = shutil.copytree(libraries / "poly1305", tmp_path / "poly1305")
    assert json.loads((folder / "library.json").read_text())["name"] == "poly1305"
    files = [folder / "src/poly1305.S", folder / "src/poly1305_selftest.c"]
    assert f"{picked}/poly1305.inc" in shell(*compile_flags(cpu), "-M", files[0])
    assert call_c(cpu, files, "poly1305_selftest") == 0


def test_the_library_refuses_another_board(libraries):
    printed = shell(
        *compile_flags("cortex-m0"), "-E", libraries / "poly1305/src/poly1305.h", ok=False
    )
    assert "and none for this board" in printed
