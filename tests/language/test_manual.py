"""The examples in docs/language.md compile, and do what the oracle does."""

import re
from pathlib import Path

import pytest
from support.command import codegen
from support.sources import load_text

MANUAL = (Path(__file__).parents[2] / "docs/language.md").read_text()
BLOCKS = re.findall(r"(?ms)^```\n(.*?)^```", MANUAL)
IMPORTS = re.findall(r"`((?:import|from) \w[^`]*)`", MANUAL)


@pytest.mark.parametrize("source", BLOCKS, ids=lambda text: re.findall(r"fn (\w+)", text)[-1])
def test_example(source, tmp_path):
    (tmp_path / "example.cg").write_text(source)
    codegen("verify", tmp_path / "example.cg", "--cpu", "cortex-m4", "--count", 8)


def test_the_library_has_what_is_imported():
    assert len(IMPORTS) >= 2
    assert load_text("\n".join([*IMPORTS, "export fn f() {}"])).ops == ("f",)
