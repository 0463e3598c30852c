"""`codegen diff` sets renaming and reordering apart from real changes."""

import json
import random
import re

import pytest
from support.command import codegen
from support.firmware import MIXED, build, commit, mixed, source
from support.simulation import CORES

from codegen.target import find_target
from codegen.tools.diff.listing import read_listing

AVR, MSP430, ARM = CORES
SUM = """ld r18, X+ | ld r19, X+ | ldd r20, Z+0 | ldd r21, Z+1 | add r18, r20 | adc r19, r21
         | std Y+0, r18 | std Y+1, r19 | ret"""
LOOP = """ldi r20, 8 | ldi r18, 1 | .L1: | eor r19, r18 | mov r18, r19 | dec r20 | brne .L1
          | st Z, r19"""


def listing(code, figures="20 cycles, 18 bytes of flash, 2 bytes of stack", name="f"):
    return "\n".join(
        [
            f"/* codegen build --cpu {AVR} */",
            f"/* {name}: {figures} */",
            f".global {name}",
            f"{name}:",
            *map(str.strip, code.split("|")),
            "",
        ]
    )


def diff(folder, old, new, *options, status=0):
    return codegen(
        "diff", source(folder, old, "old.S"), source(folder, new, "new.S"), *options, status=status
    )


def functions(folder, old, new):
    found = json.loads(diff(folder, old, new, "--json").out)["functions"]
    return {each["function"]: each for each in found}


@pytest.mark.parametrize(
    ("code", "old", "new", "counts"),
    [
        (SUM, "r18", "r22", {"renamed": 3}),
        (SUM, "ld r19, X+ | ldd r20, Z+0", "ldd r20, Z+0 | ld r19, X+", {"moved": 1}),
        (SUM, "adc", "add", {"changed": 1}),
        (SUM, "Z+1", "Z+2", {"changed": 1}),
        (SUM, "adc r19, r21", "adc r19, r20", {"changed": 1}),
        (SUM, "| adc r19, r21", "| adc r19, r21 | com r19", {"added": 1}),
        (SUM, "| std Y+1, r19", "", {"removed": 1}),
        (LOOP, "r18", "r22", {"renamed": 3}),
        (LOOP, ".L1", ".L7", {"renamed": 2}),
    ],
)
def test_each_edit_gets_its_kind(code, old, new, counts, tmp_path):
    found = functions(tmp_path, listing(code), listing(code.replace(old, new)))["f"]
    assert {kind: count for kind, count in found["instructions"].items() if count} == counts


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        (SUM, "add r18, r20 | adc r19, r21", "adc r19, r21 | add r18, r20"),
        (SUM, "ld r18, X+ | ld r19, X+", "ld r19, X+ | ld r18, X+"),
        ("st Y, r2 | ld r3, Z | st X, r3", "st Y, r2 | ld r3, Z", "ld r3, Z | st Y, r2"),
        ("mov r24, r22 | ret", "r24", "r25"),
        (LOOP, "mov r18, r19", "mov r22, r19"),
        (LOOP, "ldi r18, 1 | .L1:", ".L1: | ldi r18, 1"),
    ],
)
def test_what_only_looks_like_renaming_or_reordering_is_a_real_change(code, old, new, tmp_path):
    found = functions(tmp_path, listing(code), listing(code.replace(old, new)))
    assert found["f"]["status"] == "changed"


@pytest.mark.parametrize("cpu", [*CORES, "cortex-m3"])
def test_every_generated_instruction_is_understood(cpu, tmp_path):
    reader = find_target(cpu=cpu).core.listing
    lines = [
        line
        for routine in read_listing(mixed(tmp_path, cpu).read_text()).values()
        for line in routine.lines
        if line.mnemonic[0] not in ":."
    ]
    assert len(lines) > 100
    for line in lines:
        assert reader.read(line.mnemonic, line.operands).record


@pytest.mark.parametrize("cpu", CORES)
def test_one_lost_carry_in_a_real_kernel_is_the_only_change(cpu, tmp_path):
    text = mixed(tmp_path, cpu).read_text()
    for carry in random.Random(1).sample(list(re.finditer(r"\b(adc|addc)(?=s? +\S+,)", text)), 3):
        found = functions(tmp_path, text, text[: carry.start()] + "add" + text[carry.end() :])
        [edit] = [edit for each in found.values() for edit in each["edits"]]
        assert edit["new"]["line"] == text.count("\n", 0, carry.start()) + 1


def test_exchanging_two_registers_of_a_real_kernel_is_no_real_change(tmp_path):
    text = build(tmp_path, MSP430, MIXED, "--op", "checksum").read_text()
    swapped = re.sub(r"\br(9|10)\b", lambda found: f"r{19 - int(found[1])}", text)
    assert functions(tmp_path, text, swapped)["checksum"]["status"] == "equivalent"


def test_figures_formats_and_regressions(tmp_path):
    old = listing(SUM)
    new = listing(SUM.replace("ret", "nop | ret"), "21 cycles, 18 bytes of flash, 1 bytes of stack")
    text = diff(tmp_path, old, new).out
    assert "+ nop" in text and "20 -> 21 (+1, +5.0%)" in text and "2 -> 1 (-1, -50.0%)" in text
    markdown = diff(tmp_path, old, new, "--markdown").out
    assert "| `new.S` | `f` | 20 -> 21 (+1, +5.0%) | 18 |" in markdown and "```diff" in markdown
    assert "f: cycles grew by 1" in diff(tmp_path, old, new, "--fail-on-regression", status=1).err
    diff(tmp_path, old, new, "--fail-on", "flash,stack")
    diff(tmp_path, old, new, "--fail-on-regression", "--tolerance", 5)
    assert "differ: 0 of 1" in diff(tmp_path, old, old, "--fail-on-regression").out


def test_folders_and_git_revisions(tmp_path, monkeypatch):
    def changed(*sides):
        found = json.loads(codegen("diff", *sides, "--json").out)["functions"]
        return {(each["file"], each["status"]) for each in found}

    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "my units"
    folder.mkdir()
    source(folder, listing(SUM), "a.S")
    commit(tmp_path)
    source(folder, listing(SUM.replace("adc", "add")), "a.S")
    source(folder, listing(SUM, name="g"), "b.S")
    assert changed("HEAD") == {("my units/a.S", "changed"), ("my units/b.S", "added")}
    assert changed("HEAD", "my units") == {("a.S", "changed"), ("b.S", "added")}
    assert changed("HEAD", "my units/a.S") == {("a.S", "changed")}
    commit(tmp_path)
    assert changed("HEAD", "HEAD~1", "--path", "my units/b.S") == {("my units/b.S", "removed")}
    assert changed("HEAD~1:my units/a.S", "my units/a.S") == {("a.S", "changed")}
    assert "no file, folder or git revision" in codegen("diff", "HEAD~9", ".", status=2).err
    assert "a file and the other a folder" in codegen("diff", "my units/a.S", ".", status=2).err
    assert "is not assembly" in codegen("diff", MIXED, MIXED, status=2).err
