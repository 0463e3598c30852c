"""Overlapping arguments behave in compiled code as they do in the oracle."""

from pathlib import Path

import pytest
from support.command import codegen


@pytest.mark.parametrize(("cpu", "opt"), [("cortex-m4", "speed"), ("atmega1284p", "size")])
def test_overlaps(cpu, opt):
    source = Path(__file__).with_name("overlaps.cg")
    codegen("verify", source, "--cpu", cpu, "--opt", opt, "--count", "20")


@pytest.mark.parametrize(
    ("choice", "opt"),
    [
        ("armv7em", "speed"),
        ("avr", "size"),
        ("c", "speed"),
        pytest.param("msp430", "speed", marks=pytest.mark.long),
    ],
)
def test_everyday_forms(choice, opt):
    source = Path(__file__).with_name("everyday.cg")
    codegen("verify", source, "--isa", choice, "--opt", opt, "--count", "30")


@pytest.mark.parametrize("cpu", ["cortex-m4", "atmega1284p"])
def test_public_inputs_give_public_outputs(cpu):
    source = Path(__file__).with_name("public_calls.cg")
    codegen("verify", source, "--cpu", cpu, "--count", "20", "--prove")
