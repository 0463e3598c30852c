"""Assembly that a C compiler made: its idioms are nothing like the generator's."""

import pytest
from support.proofs import assert_proved, built, verdict
from support.simulation import CORES

from codegen.check.image import assemble
from codegen.options import Options

SOURCE = "field F = prime(2^127 - 1)\nexport fn probe(a: F, b: F) -> F { return a + b }"
SUM = """
#include <stdint.h>
enum { BITS = 8 * sizeof(WORD), WORDS = 128 / BITS };

void probe(WORD *out, const WORD *a, const WORD *b) {
    WORD sum[WORDS];
    WIDE carry = 0;
    for (int i = 0; i < WORDS; i++) {
        carry += (WIDE)a[i] + b[i];
        sum[i] = carry;
        carry >>= BITS;
    }
    carry = sum[WORDS - 1] >> (BITS - 1);
    sum[WORDS - 1] &= (WORD)-1 >> 1;
    for (int i = 0; i < WORDS; i++) {
        carry += sum[i];
        out[i] = carry;
        carry = i < CARRIES ? carry >> BITS : 0;
    }
}
"""


def sum_report(folder, cpu, level, lost_carries=0):
    unit = built(cpu, "probe", SOURCE)
    bits = unit.target.word_bits
    (folder / "sum.c").write_text(SUM)
    assemble(
        unit.target,
        folder / "sum.c",
        folder / "sum.o",
        [
            level,
            "-std=c99",
            "-save-temps=obj",
            f"-DWORD=uint{bits}_t",
            f"-DWIDE=uint{2 * bits}_t",
            f"-DCARRIES={128 // bits - 1 - lost_carries}",
        ],
    )
    return unit.prove((folder / "sum.s").read_text(), Options(allow=frozenset(["residue"])))


@pytest.mark.parametrize("level", ["-O0", "-O2", "-Os"])
@pytest.mark.parametrize("cpu", CORES)
def test_a_compiled_sum_is_proved(tmp_path, cpu, level):
    assert_proved(sum_report(tmp_path, cpu, level))


@pytest.mark.parametrize("cpu", CORES)
def test_a_sum_that_loses_its_last_carry_is_not_proved(tmp_path, cpu):
    report = sum_report(tmp_path, cpu, "-O2", lost_carries=1)
    assert verdict(report, "conduct").status == "proved", str(report)
    assert verdict(report, "result").status != "proved"
