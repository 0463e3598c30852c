"""A call is a function symbol, but only once its callee has been proved."""

import re

import pytest
from support.proofs import built, result_of
from support.simulation import CORES

M4 = "cortex-m4"
MIXER = """fn mix(x: inout [u32; 2], k: u32) -> u8 {{
    for i in 0..4 {{ x[0] = (rotr(x[0], 8) + x[1]) ^ k; x[1] = rotl(x[1], {inner}) ^ x[0] }}
    return u8(x[0] >> 9)
}}
schedule mix {{ inline never }}
export fn probe(x: inout [u32; 2], k: u32) {{
    for i in 0..{trips} {{ x[1] ^= u32(mix(x, k ^ {outer})) }}
}}"""
POINTS = """field F = prime(2^61 - 1)
fn step(p: inout [F; 2], q: [F; 2], flip: u8) {{
    p[0] = select(flip & {inner} == 0, p[0] * q[1], p[1])
    p[1] = p[1] * q[0]
}}
schedule step {{ inline never }}
export fn probe(p: inout [F; 2], q: [F; 2], flips: u8) {{
    for i in 0..{trips} {{ step(p, q, flips >> i) }}
    step(p, p, flips ^ {outer})
}}"""


def unit(text, cpu=M4, inner=3, outer=77, trips=3):
    return built(cpu, source=text.format(inner=inner, outer=outer, trips=trips))


@pytest.mark.parametrize("cpu", CORES)
def test_a_callee_is_proved_once_however_often_it_runs(cpu):
    found, steps = result_of(unit(MIXER, cpu, trips=20))
    assert found.status == "proved", found
    assert steps.count("mix") == 1


def test_a_callee_may_take_elements_and_be_aliased():
    found, steps = result_of(unit(POINTS))
    assert found.status == "proved", found
    assert "step" in steps


@pytest.mark.parametrize("change", [{"inner": 2}, {"outer": 76}, {"trips": 4}])
@pytest.mark.parametrize("text", [MIXER, POINTS], ids=["words", "elements"])
def test_a_fault_in_the_callee_or_its_caller_is_found(text, change):
    found, _ = result_of(unit(text), unit(text, **change).text)
    assert found.status in ("wrong", "not proved"), found


def test_a_fault_in_the_callee_comes_with_an_input_of_the_op():
    found, _ = result_of(unit(MIXER), unit(MIXER, inner=2).text)
    assert found.status == "wrong" and set(found.inputs) == {"x", "k"}


def test_without_hints_the_callee_is_looked_into():
    made = unit(MIXER)
    found, steps = result_of(made, re.sub(r"/\* codegen: .*? \*/", "", made.text))
    assert found.status == "proved" and "mix" not in steps


def test_a_false_hint_proves_nothing():
    source = """fn up(x: u32) -> u32 {{ return rotl(x, 3) + x }}
    fn down(x: u32) -> u32 {{ return rotr(x, 3) + x }}
    schedule up {{ inline never }}
    schedule down {{ inline never }}
    export fn probe(x: u32) -> u32 {{ return {}({}(x)) }}"""
    right, other = (built(M4, source=source.format(*e)) for e in (("up", "down"), ("down", "up")))
    names = {"up": "down", "down": "up"}
    text = re.sub(r"computes (up|down)", lambda found: f"computes {names[found[1]]}", other.text)
    assert text != other.text
    assert result_of(right, text)[0].status == "wrong"


def test_what_a_callee_overwrites_is_lost_to_its_caller():
    made = unit(MIXER)
    name = re.search(r"private (\w+) computes mix", made.text)[1]
    free = set(range(13)) - set(map(int, re.findall(r"register=(\d+)", made.text)))
    damage = "".join(f"\nmov r{number}, #0" for number in free)
    start = made.text.index(f"\n{name}:") + len(name) + 2
    found, _ = result_of(made, made.text[:start] + damage + made.text[start:])
    assert found.status in ("wrong", "not proved"), found
