"""The command itself, `list` and `doctor`."""

import json
import re

import pytest
from support.command import EXAMPLES, codegen
from support.firmware import shell


def test_version_and_help():
    assert re.fullmatch(r"codegen \d+\.\d+\.\d+\n", codegen("--version").out)
    listed = codegen("--help").out
    for command in ("build", "diff", "doctor", "list", "verify"):
        assert f"\n  {command} " in listed
        assert f"Usage: codegen {command}" in codegen(command, "-h").out
    assert "did you mean build" in codegen("biuld", status=2).err


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("codegen ver", "verify"),
        ("codegen build --cpu atmega25", "atmega2560"),
        ("codegen build --op fpadd,fp2m", "fpadd,fp2mul"),
        ("codegen verify --al", "--allow"),
    ],
)
def test_shell_completion(line, offered):
    printed = shell(
        "codegen",
        _CODEGEN_COMPLETE="complete_bash",
        COMP_WORDS=line,
        COMP_CWORD=str(line.count(" ")),
    )
    assert offered in printed.split()


def test_list():
    assert {"fp2mul", "atmega1284p", "cortex-m4"} <= set(codegen("list").out.split())
    assert "fn fp2mul(" in codegen("list", "ops").out
    assert re.search(r"atmega328p +avr +32,768 +2,048", codegen("list", "cpus").out)
    listed = json.loads(codegen("list", "--json").out)
    assert "fp2mul" in [op["name"] for op in listed["ops"]]


def test_doctor_finds_every_tool():
    assert "missing" not in codegen("doctor").out


def test_a_missing_tool_is_named_with_the_way_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CODEGEN_CACHE", str(tmp_path))
    advice = codegen("doctor", status=3).err
    assert "apt-get install qemu-system-arm" in advice and "build-binutils.sh" in advice
    done = codegen("verify", EXAMPLES / "xtea.cg", "--isa", "avr", status=3)
    assert "avr-gcc is not installed" in done.err and "apt-get install gcc-avr" in done.err
