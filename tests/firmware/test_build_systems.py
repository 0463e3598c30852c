"""The examples for Make, CMake and Arduino, built with the real tools and run in a simulator."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.command import EXAMPLES, codegen
from support.firmware import call_c, compile_flags, shell, source

from codegen.check.image import read_image
from codegen.check.simulate.harness import Call, Run, simulate
from codegen.target import find_target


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
    assert sorted(path.name for path in (examples / "make").rglob("*.*")) == ["main.c"]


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


def test_an_nrf52_board_assembles_the_library_with_no_machine_flags(libraries, tmp_path):
    """These are the flags of Adafruit's and Sandeep Mistry's recipes for a .S file."""
    folder, unit = libraries / "poly1305/src", tmp_path / "unit.o"
    recipe = ["arm-none-eabi-gcc", "-c", "-g", "-x", "assembler-with-cpp", folder / "poly1305.S"]
    assert shell(*recipe, "-DARDUINO_ARCH_NRF52", "-o", unit) == ""
    hard = ["-Os", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
    assert (
        call_c("nrf52840", [unit, folder / "poly1305_selftest.c"], "poly1305_selftest", hard) == 0
    )
    assert "none for this board" in shell(*recipe, "-DNRF51", "-o", unit, ok=False)


def two_sources(folder):
    folder.mkdir()
    source(folder, "const STEP: u8 = 1\n", "step.cg")
    text = 'from "step.cg" import STEP\nexport fn up(a: u8) -> u8 { return a + STEP }'
    return source(folder, text, "up.cg")


def test_make_follows_imports_under_a_path_with_a_colon_and_a_percent_sign(tmp_path):
    folder = two_sources(tmp_path / "a:b 50%").parent
    rules = "CC = avr-gcc -mmcu=atmega328p\nCODEGEN_CPU = atmega328p\nCODEGEN_UNITS = up\n"
    rules += "up_SOURCES = up.cg\ninclude $(shell codegen --makefile)\nall: $(CODEGEN_OBJECTS)\n"
    source(folder, rules, "Makefile")
    assert "codegen build" in shell("make", cwd=folder)
    assert "codegen build" not in shell("make", cwd=folder)
    edit(folder / "step.cg", "= 1", "= 2")
    assert "codegen build" in shell("make", cwd=folder)
    (folder / "step.cg").unlink()
    source(folder, "export fn up(a: u8) -> u8 { return a }", "up.cg")
    assert "codegen build" in shell("make", cwd=folder)


@pytest.mark.parametrize(
    ("generator", "name"), [("Unix Makefiles", "50% off"), ("Ninja", "a:b 50%")]
)
def test_cmake_copes_with_precompiled_headers_and_odd_paths(generator, name, tmp_path):
    """CMake's own Makefiles cannot hold a colon."""
    folder = two_sources(tmp_path / name).parent
    source(folder, '#include "up.h"\nint f(void) { return up(1); }\n', "main.c")
    rules = codegen("--cmake").out.strip()
    lists = f"""cmake_minimum_required(VERSION 3.21)
    project(p C)
    include("{rules}")
    add_library(p main.c)
    target_precompile_headers(p PRIVATE <stdint.h>)
    codegen_add_library(p CPU cortex-m4 SOURCES up.cg)"""
    source(folder, lists, "CMakeLists.txt")
    toolchain = EXAMPLES / "cmake/cortex-m4.cmake"
    shell("cmake", "-B", "build", "-G", generator, "--toolchain", toolchain, cwd=folder)
    assert "Generating up" in shell("cmake", "--build", "build", cwd=folder)
    assert "Generating up" not in shell("cmake", "--build", "build", cwd=folder)
    edit(folder / "step.cg", "= 1", "= 2")
    assert "Generating up" in shell("cmake", "--build", "build", cwd=folder)


@pytest.mark.parametrize(
    ("config", "cpu"), [("ARMV8_M_DSP", "cortex-m33"), ("ARMV7_M_ARMV8_M_MAINLINE", "cortex-m3")]
)
def test_the_zephyr_module_takes_the_cpu_from_the_board(config, cpu, tmp_path):
    """Zephyr is not here. This adds the module as it does, and uses its kind of C flags."""
    folder = two_sources(tmp_path / "app").parent
    module = Path(codegen("--cmake").out.strip()).parent
    subfolder = re.search(r"cmake: (.*)", (module / "zephyr/module.yml").read_text())[1]
    source(folder, f"#define CONFIG_{config} 1\n", "autoconf.h")
    lists = f"""cmake_minimum_required(VERSION 3.21)
    project(p C)
    set(CONFIG_{config} y)
    add_library(app)
    target_compile_options(app PRIVATE -mcpu={cpu} -std=c99 -fno-pic -Wall -Werror
                           "SHELL:-imacros {folder}/autoconf.h")
    add_subdirectory("{module / subfolder}" modules/codegen)
    codegen_add_library(app SOURCES up.cg)"""
    source(folder, lists, "CMakeLists.txt")
    shell("cmake", "-B", "build", "--toolchain", EXAMPLES / "cmake/cortex-m4.cmake", cwd=folder)
    assert f"Generating up for {cpu}" in shell("cmake", "--build", "build", cwd=folder)


PLATFORM = """
env = DefaultEnvironment()
machine = ["-mmcu=atmega328p", "-Os"]
env.Replace(CC="avr-gcc", AS="avr-gcc", AR="avr-ar", RANLIB="avr-ranlib", LINK="avr-gcc")
env.Append(CCFLAGS=machine, ASPPFLAGS=["-x", "assembler-with-cpp", *machine], LINKFLAGS=machine)
Default(env.BuildProgram())
"""


@pytest.mark.long
def test_platformio_finds_and_builds_the_library(tmp_path):
    """With no network, a few lines stand for its AVR platform, and pip's SCons for its own."""
    project, core = tmp_path / "project", tmp_path / "core"
    scons, platform = core / "packages/tool-scons", core / "platforms/local"
    for folder in (project / "src", scons, platform / "builder"):
        folder.mkdir(parents=True)
    package = {"type": "tool", "name": "tool-scons", "version": "4.41101.0"}
    source(scons, json.dumps(package), "package.json")
    spec = {"owner": "platformio", "name": "tool-scons"}
    source(scons, json.dumps(package | {"spec": spec}), ".piopm")
    source(scons, "import SCons.Script\nSCons.Script.main()\n", "scons.py")
    manifest = {"name": "local", "title": "local", "description": "", "version": "1.0.0"}
    source(platform, json.dumps(manifest), "platform.json")
    source(platform, PLATFORM, "builder/main.py")
    source(project, "[env:uno]\nplatform = local\n", "platformio.ini")
    source(project, "#include <fpadd.h>\nint main(void) { return fpadd_selftest(); }", "src/main.c")
    codegen("build", "--op", "fpadd", "--platformio", "--self-test", "-o", project / "lib")
    offline = {
        "PLATFORMIO_CORE_DIR": str(core),
        "PLATFORMIO_DISABLE_UPGRADE_CHECK": "true",
        "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "no",
    }
    pio = ["unshare", "--map-root-user", "--net", "pio"]
    shell(*pio, "pkg", "pack", "lib/fpadd", "-o", tmp_path / "p.tar.gz", cwd=project, **offline)
    assert "fpadd @ 1.0.0" in shell(*pio, "run", "-j1", cwd=project, **offline)
    image = read_image(find_target(cpu="atmega328p"), project / ".pio/build/uno/program")
    [[outcome]] = simulate(image, [Run({}, [Call("fpadd_selftest", returns=16)])])
    assert (outcome.faults, outcome.result) == ((), 0)
