"""Damaged masked code that the statistical tests find to leak is never proved."""

import re
from collections import Counter
from random import Random

import pytest

from codegen.api import build
from codegen.check.leak import subject
from codegen.check.leak.assessment import Experiment, Settings
from codegen.errors import CodegenError
from codegen.options import Options
from codegen.pipeline import load_program
from codegen.target import find_target

REGISTER = re.compile(r"\br(\d+)\b")
DAMAGES = {}


def damage(function):
    DAMAGES[function.__name__] = function


def one_line(lines, rng, pattern):
    return rng.choice([at for at, line in enumerate(lines) if re.match(rf"\s+({pattern})", line)])


@damage
def drop_a_refresh(lines, rng):
    """Or any other XOR."""
    del lines[one_line(lines, rng, "eor|xor")]


@damage
def remove_a_flush(lines, rng):
    del lines[one_line(lines, rng, "mov|clr|orr")]


@damage
def swap_two_registers(lines, rng):
    at = one_line(lines, rng, "eor|xor|and|bic")
    others = REGISTER.findall("".join(lines[at - 6 : at]))
    head, _, _ = re.split(r"\br(\d+)\b(?!.*\br\d)", lines[at])
    lines[at] = f"{head}r{rng.choice(others)}"


@damage
def reuse_a_mask(lines, rng):
    """A load takes the word of the load before it."""
    loads = [at for at, line in enumerate(lines) if re.search(r"(#|[XYZ]\+| )\d+(\]|\(|$)", line)]
    loads = [at for at in loads if re.match(r"\s+(ld|mov +\d)", lines[at])]
    index = rng.randrange(1, len(loads))
    offset = re.compile(r"(?<![r\d])\d+(?=\]|\(|$)")
    lines[loads[index]] = offset.sub(offset.search(lines[loads[index - 1]])[0], lines[loads[index]])


def survey(tmp_path, monkeypatch, cpu, op, count):
    """The result may well be wrong after the damage, so that check is left out."""
    monkeypatch.setattr(subject, "_checked_program", lambda *given: load_program(*given[:4]))
    text = build(ops=op, cpu=cpu, allow="residue").files[f"{op}.S"]
    tally, path = Counter(), tmp_path / "damaged.S"
    for name, harm in DAMAGES.items():
        for seed in range(count):
            lines = text.splitlines()
            harm(lines, Random(f"{name} {seed}"))
            path.write_text("\n".join(lines) + "\n")
            try:
                damaged = subject.Subject([], [op], find_target(cpu=cpu), Options(), path)
                settings = Settings(4096, prove=True)
                found = Experiment(damaged, damaged.program.exports[0], settings).assess()
            except CodegenError:
                continue  # it no longer assembles, or it loses its path
            leaks = any(result.leaking for result in found.tests.values())
            assert not (leaks and found.proof.holds), (name, seed)
            tally[leaks] += 1
    return tally


@pytest.mark.parametrize("cpu", ["cortex-m3", "atmega1284p", "msp430f1611"])
def test_the_adder(cpu, tmp_path, monkeypatch):
    assert survey(tmp_path, monkeypatch, cpu, "masked_add32", 3)[True] >= 2


@pytest.mark.long
@pytest.mark.parametrize("cpu", ["cortex-m3", "atmega1284p", "msp430f1611"])
@pytest.mark.parametrize(
    "op", ["masked_add32", "simon64_128_masked_encrypt", "ascon_masked_permute"]
)
def test_many_more(op, cpu, tmp_path, monkeypatch):
    assert survey(tmp_path, monkeypatch, cpu, op, 10)[True] >= 5
