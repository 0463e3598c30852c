"""Every op of the library is proved. The verdicts are kept for docs/verdicts.md."""

import pytest

from codegen.front.library import library_ops
from scripts import proof_table


@pytest.mark.long
@pytest.mark.parametrize("cpu", proof_table.CPUS)
@pytest.mark.parametrize("op", library_ops())
def test_it_is_proved(op, cpu):
    report = proof_table.record(op, cpu)
    if report is None:
        pytest.xfail("it does not fit this part")
    assert report.status == "proved", report


def test_the_table_names_what_falls_short(tmp_path, monkeypatch):
    monkeypatch.setattr(proof_table, "KEPT", tmp_path)
    proof_table.record("speck32_round", "cortex-m4")
    (row,) = (each for each in proof_table.page().splitlines() if "`speck32_round`" in each)
    *others, seconds = row.strip("| ").split(" | ")[1:]
    assert others == ["**not run**"] * 2 and float(seconds) < 60


def test_verdicts_are_not_kept_across_a_change(tmp_path):
    source = tmp_path / "codegen" / "library" / "probe.cg"
    source.parent.mkdir(parents=True)
    source.write_text("const A = 1")
    before = proof_table.fingerprint(tmp_path)
    source.with_suffix(".pyc").write_text("compiled")
    assert proof_table.fingerprint(tmp_path) == before
    source.write_text("const A = 2")
    assert proof_table.fingerprint(tmp_path) != before
