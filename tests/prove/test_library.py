"""The run that proves the whole library for docs/verdicts.md."""

import pytest

from codegen.check.prove.verdict import RESULT, Report, Status, Verdict
from scripts import proof_table


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr(proof_table, "KEPT", tmp_path / "kept")
    monkeypatch.setattr(proof_table, "PAGE", tmp_path / "verdicts.md")
    proof_table.PAGE.write_text("| `fpneg` | 0.3 | **result not proved** | 0.2 |\n")


def cells_of(op):
    (row,) = (each for each in proof_table.PAGE.read_text().splitlines() if f"| `{op}` |" in each)
    return row.strip("| ").split(" | ")[1:]


def test_a_cipher_is_proved_in_each_build_that_has_its_own_code():
    assert not proof_table.main(["speck64_128_encrypt", "cortex-m4"])
    *others, builds = cells_of("speck64_128_encrypt")
    speed, size, *with_lookups = builds.split(" / ")
    assert others == ["**not run**"] * 2
    assert float(speed) >= 0 and float(size) >= 0 and with_lookups == ["=", "="]


def test_the_table_names_what_falls_short_and_the_run_fails(monkeypatch):
    report = Report("cortex-m4", [Verdict("fpneg", RESULT, Status.PARTLY, "sampled")])
    monkeypatch.setattr(proof_table, "prove_text", lambda *_: report)
    assert proof_table.main(["fpneg", "cortex-m4"])
    assert cells_of("fpneg") == ["(0.3)", "**not run**", "**result partly proved**"]


def test_verdicts_are_not_kept_across_a_change(tmp_path):
    source = tmp_path / "codegen" / "library" / "probe.cg"
    source.parent.mkdir(parents=True)
    source.write_text("const A = 1")
    before = proof_table.fingerprint(tmp_path)
    (source.parent / "__pycache__").mkdir()
    (source.parent / "__pycache__" / "probe.nbi").write_text("compiled")
    assert proof_table.fingerprint(tmp_path) == before
    source.write_text("const A = 2")
    assert proof_table.fingerprint(tmp_path) != before
