"""No claim about an op of the library fails."""

import pytest

from codegen.errors import DoesNotFit
from codegen.front.library import library_ops
from codegen.options import Options
from scripts.proof_table import CPUS, proved, section

# The curves and the fields have such tests of their own.
WORD_OPS = [
    name
    for name, op in library_ops().items()
    if op.path.parent.name in ("ciphers", "hashes", "masking")
]


@pytest.mark.long
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("op", WORD_OPS)
def test_all_that_is_tried_holds(op, cpu):
    try:
        report, _ = proved(op, cpu, Options())
    except DoesNotFit:
        pytest.xfail("it does not fit this part")
    assert report.holds, report


@pytest.mark.long
def test_the_table_names_what_falls_short():
    whole, sampled = section(["speck32_round", "poly1305"]).splitlines()[-2:]
    assert whole.count("| proved (") == len(CPUS)
    assert sampled.count("result sampled") == len(CPUS)
