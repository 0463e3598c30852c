"""generated/ is what the compiler makes today. `make generated` brings it up to date."""

import runpy

import pytest
from support.command import ROOT, codegen

SCRIPT = runpy.run_path(str(ROOT / "scripts/regenerate.py"))


@pytest.mark.parametrize(
    ("cpu", "name", "options"),
    SCRIPT["UNITS"],
    ids=[f"{cpu}/{name}" for cpu, name, _ in SCRIPT["UNITS"]],
)
def test_a_unit_is_current(cpu, name, options):
    codegen(*SCRIPT["command"](cpu, name, options), "--check")


def test_it_stays_small_enough_to_review():
    assert sum(path.stat().st_size for path in SCRIPT["FOLDER"].glob("*/*")) < 4_000_000
