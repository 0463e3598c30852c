"""A function that takes a slice or leaves a count is proved once, and its callers rely on that."""

import pytest
from support.proofs import built, result_of
from support.simulation import CORES

M4 = "cortex-m4"
HASH = """struct Sum {{ value: u32, buffer: [u8; 4], fill: public usize
    invariant fill < 4
}}
fn take(sum: inout Sum, data: [u8]) {{
    for i in 0..len(data) {{ sum.value = rotl(sum.value, 5) ^ u32(data[i]) }}
    sum.buffer[sum.fill] = {seal}
    sum.fill = (sum.fill + len(data)) & 3
}}
schedule take {{ inline never; unroll none }}
export fn probe(sum: inout Sum, head: [u8; 3], first: [u8], second: [u8]) {{
    requires len(first) >= 2 && len(first) == len(second)
    take(sum, {first})
    take(sum, head[{head}])
    sum.buffer[sum.fill] = {mark}
    take(sum, {second})
}}"""
RIGHT = {"seal": 5, "first": "first[1..]", "head": "..2", "mark": "0x80", "second": "second"}
PARTLY_SET = """field F = prime(2^61 - 1)
fn lift(p: inout [F; 2]) {{ p[1] = p[0] * p[0] + {}; p[0] = p[0] * p[1] }}
schedule lift {{ inline never }}
export fn probe(q: out [F; 2], x: F, flip: u8) {{
    var p: [F; 2]
    p[0] = x
    lift(p)
    lift(p)
    swap(flip == 3, p[0], p[1])
    q = p
}}"""


@pytest.mark.parametrize("cpu", CORES)
def test_it_is_proved_once_for_all_its_lengths(cpu):
    found, steps = result_of(built(cpu, source=HASH.format(**RIGHT)))
    assert found.status == "proved" and "every length" in found.detail, found
    assert steps.count("take") == 1


def test_a_caller_that_breaks_the_invariant_of_its_callee_is_not_taken_at_its_word():
    """The callee is right only for a fill below 4, and the caller passes 4."""
    source = """struct Sum {{ buffer: [u8; 8], fill: public usize
        invariant fill < 4
    }}
    fn put(sum: inout Sum, data: [u8]) {{ sum.buffer[sum.fill & {}] = u8(len(data)); sum.fill = 0 }}
    schedule put {{ inline never }}
    export fn probe(sum: inout Sum, data: [u8]) {{ sum.fill += 1; put(sum, data) }}"""
    unit, other = (built(M4, source=source.format(each)) for each in (7, 3))
    assert result_of(unit)[0].status == "proved"
    assert result_of(unit, other.text)[0].status == "wrong"


@pytest.mark.parametrize(
    "change",
    [
        {"first": "first[..len(first) - 1]"},
        {"first": "first[1..len(first) - 1]"},
        {"first": "second[1..]"},
        {"head": "1.."},
        {"mark": "0x81"},
        {"second": "first"},
    ],
    ids=str,
)
def test_another_slice_is_not_proved(change):
    other = built(M4, source=HASH.format(**RIGHT | change))
    found, _ = result_of(built(M4, source=HASH.format(**RIGHT)), other.text)
    assert found.status in ("wrong", "not proved"), found


def test_a_fault_at_one_length_of_the_callee_is_not_proved():
    source = HASH.partition("export")[0] + "export fn probe(s: inout Sum, d: [u8]) {{ take(s, d) }}"
    unit, other = (built(M4, source=source.format(seal=e)) for e in (5, "u8(len(data) != 301) * 5"))
    assert result_of(unit)[0].status == "proved"
    assert result_of(unit, other.text)[0].status in ("wrong", "not proved")


def test_a_callee_may_be_given_what_it_only_sets():
    unit = built(M4, source=PARTLY_SET.format(1))
    found, steps = result_of(unit)
    assert found.status == "proved" and "lift" in steps, found


def test_a_callee_that_reads_what_was_not_set_is_not_proved():
    other = built(M4, source=PARTLY_SET.format("p[1]").replace("p[0] = x", "p = [x, 1]"))
    found, _ = result_of(built(M4, source=PARTLY_SET.format(1)), other.text)
    assert found.status in ("wrong", "not proved"), found


@pytest.mark.parametrize("cpu", CORES)
def test_a_callee_with_a_public_index_is_proved_once_for_its_range(cpu):
    source = """fn pick(x: inout u32, t: [u32; 16], i: public usize) { x = rotl(x, 3) ^ t[i] }
    schedule pick { inline never }
    export fn probe(x: inout u32, t: [u32; 16]) { for i in 0..16 reversed { pick(x, t, i) } }"""
    found, steps = result_of(built(cpu, source=source))
    assert found.status == "proved", found
    assert steps.count("pick") == 2, "once for any index, which fails, and once for 4 bits"
