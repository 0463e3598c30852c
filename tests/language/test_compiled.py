"""Overlapping arguments behave in compiled code as they do in the oracle."""

from pathlib import Path

import pytest
from support.command import codegen


@pytest.mark.parametrize(("cpu", "opt"), [("cortex-m4", "speed"), ("atmega1284p", "size")])
def test_overlaps(cpu, opt):
    source = Path(__file__).with_name("overlaps.cg")
    codegen("verify", source, "--cpu", cpu, "--opt", opt, "--count", "20")
