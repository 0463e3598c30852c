"""Code over a small prime is proved, and neither a faulty lowering nor faulty assembly is."""

import re
from dataclasses import replace
from random import Random

import pytest
from support.command import EXAMPLES
from support.proofs import built, verdict
from support.residues import CPUS, PRIMES, RandomSource, both_forms, sample
from support.simulation import CORES

from codegen.check.proof import prove_text
from codegen.check.prove.residues.lowering import prove_lowering
from codegen.check.prove.result import WordResult
from codegen.check.prove.verdict import Failure, Status
from codegen.front import nodes
from codegen.front.oracle import run
from codegen.front.residues.arithmetic import Arithmetic
from codegen.front.types import Word

M4, AVR = "cortex-m4", "atmega1284p"
LIBRARY = (EXAMPLES / "ntt.cg").read_text().partition("field F7681")[0]
LIBRARY = LIBRARY.replace("{", "{{").replace("}", "}}")
PRODUCT = (
    LIBRARY
    + """field F = prime({})
export fn probe(a: inout [F; 16], b: [F; 16]) {{ multiply(F, 16, a, b); a[3] *= {} }}"""
)
SUMS = """field F = prime(3329)
export fn probe(a: inout [F; 4], b: [[F; 4]; {0}]) {{
    var t = a
    const for k in 0..{0} {{ for i in 0..4 {{ t[i] -= b[k][i] }} }}
    a = t
}}"""
SAMPLER = """field F = prime(3329)
export fn probe(a: inout [F; 12], first: public usize, stream: [u16; 4]) -> public usize {{
    var count: public usize = first
    for i in 0..4 step 2 {{
        if count < 10 {{
            const for k in 0..2 {{
                let candidate = declassify({1}) & 0xfff
                a[count] = F(candidate)
                count += usize(candidate < {0})
            }}
        }}
    }}
    return count
}}"""


def is_lowering_proved(source, lowered) -> bool:
    try:
        prove_lowering(source, lowered)
    except Failure:
        return False
    return True


@pytest.mark.parametrize("cpu", CORES)
@pytest.mark.parametrize(
    ("prime", "opt"),
    [
        (3329, "speed"),
        *(
            pytest.param(prime, opt, marks=pytest.mark.long)
            for prime in (257, 7681, 12289, 65537, 8380417)
            for opt in ("speed", "size")
        ),
    ],
)
def test_a_transform_is_proved_and_its_neighbour_is_wrong(cpu, prime, opt):
    unit, other = (built(cpu, "probe", PRODUCT.format(prime, k), opt=opt) for k in (100, 101))
    assert unit.prove().proved, unit.prove()
    assert verdict(unit.prove(other.text), "result").status == "wrong"


@pytest.mark.parametrize("cpu", CPUS)
def test_a_wrong_twiddle_is_not_proved(cpu, monkeypatch):
    text = PRODUCT.format(3329, 1)
    assert is_lowering_proved(*both_forms(text, "probe", cpu, "speed"))
    as_factor, twiddle = Arithmetic.as_factor, pow(3, 3328 // 32 * 5, 3329)
    monkeypatch.setattr(Arithmetic, "as_factor", lambda m, x: as_factor(m, x + (x == twiddle)))
    assert not is_lowering_proved(*both_forms(text, "probe", cpu, "speed"))


def test_a_lane_that_overflows_on_rare_inputs_is_not_proved(monkeypatch):
    """Ten residues outgrow a signed half only if all are near the prime."""
    text = SUMS.format(10)
    assert is_lowering_proved(*both_forms(text, "probe", "cortex-m3", "speed"))
    init = Arithmetic.__init__

    def roomier(math, *arguments):
        init(math, *arguments)
        math.storable = (-33400, 33400)

    monkeypatch.setattr(Arithmetic, "__init__", roomier)
    source, lowered = both_forms(text, "probe", "cortex-m3", "speed")
    rng = Random(0)
    for extremes in [0] * 50:
        inputs = [sample(each.type, rng, extremes) for each in source.parameters]
        assert run(lowered, inputs) == run(source, inputs)
    worst = [[0] * 4, [[3328] * 4] * 10]
    assert run(lowered, worst) != run(source, worst)
    assert not is_lowering_proved(source, lowered)


@pytest.mark.parametrize("cpu", [M4, AVR])
def test_a_result_that_is_not_reduced_is_not_proved(cpu, monkeypatch):
    monkeypatch.setattr(Arithmetic, "canonical", lambda math, x: replace(x, low=0, high=3328))
    assert not is_lowering_proved(*both_forms(SUMS.format(1), "probe", cpu, "speed"))


def rewritten(block, change):
    def statement(old):
        if isinstance(old, nodes.Assign):
            return replace(old, target=change(old.target), value=change(old.value))
        if isinstance(old, nodes.If):
            then, otherwise = (rewritten(each, change) for each in nodes.blocks(old))
            return nodes.If(old.location, change(old.condition), then, otherwise)
        if isinstance(old, nodes.For):
            old = replace(old, trips=change(old.trips))
        return replace(old, body=rewritten(old.body, change)) if nodes.blocks(old) else old

    return tuple(map(statement, block))


def with_one_constant_changed(function, rng):
    def is_number(expr):
        return isinstance(expr, nodes.Const) and isinstance(expr.type, Word)

    steps = [each for each in nodes.walk(function.body) if isinstance(each, nodes.Assign)]
    operands = [x for each in steps for x in nodes.subexpressions(each.value)]
    sums = [x for x in operands if isinstance(x, nodes.Op) and x.op in ("add", "sub", "mul", "and")]
    indices = {
        x for each in operands if isinstance(each, nodes.Place) for x in nodes.subexpressions(each)
    }
    chosen = rng.choice([x for op in sums if op not in indices for x in op.args if is_number(x)])

    def changed(expr):
        if expr is chosen:
            return replace(expr, value=(expr.value + rng.choice([1, -1])) & expr.type.mask)
        return nodes.with_operands(expr, [changed(each) for each in nodes.operands(expr)])

    return replace(function, body=rewritten(function.body, changed))


@pytest.mark.parametrize("seeds", [range(8, 16), pytest.param(range(200), marks=pytest.mark.long)])
def test_random_sources_are_proved_and_their_mutants_only_if_right(seeds):
    proved = caught = 0
    for seed in seeds:
        rng = Random(seed)
        text = RandomSource(rng, PRIMES[seed % len(PRIMES)]).text()
        source, lowered = both_forms(text, "f", rng.choice(CPUS), "speed")
        proved += is_lowering_proved(source, lowered)
        mutant = with_one_constant_changed(lowered, rng)
        cases = [[sample(x.type, rng, k / 19) for x in source.parameters] for k in range(20)]
        if any(run(mutant, each) != run(source, each) for each in cases):
            assert not is_lowering_proved(source, mutant), seed
            caught += 1
    assert proved >= 0.97 * len(seeds) and caught >= 0.25 * len(seeds)


@pytest.mark.parametrize("cpu", [M4, AVR])
@pytest.mark.parametrize("prime", [3329, 65521, 2**30 - 35])
@pytest.mark.parametrize(
    ("body", "neighbour"),
    [
        ("a[0] -= T[n & 3]", "a[0] -= T[n & 1]"),
        (
            "a[1] = 1; if n == 0 { a[1] = T[0] }; a[0] += a[1]",
            "a[1] = 1; if n == 0 { a[1] = T[1] }; a[0] += a[1]",
        ),
        ("a[0] *= T[n & 3] ** 3", "a[0] *= T[n & 3] ** 2"),
        (
            "a[0] = select(a[1] == a[1] + 5, a[0], a[2])",
            "a[0] = select(a[1] == a[0] + 5, a[0], a[2])",
        ),
        (
            "a[0] = F(u32(a[1] + a[2]) >> 1) + F(u32(a[1] + a[0] + a[2] - a[0]) >> 2)",
            "a[0] = F(u32(a[1] + a[2]) >> 1) + F(u32(a[1] + a[0] + a[2] - a[1]) >> 2)",
        ),
        (
            "for i in 0..usize(n) { (a[0], a[1], a[2]) = (a[1] + a[2], a[0] * T[1], a[1]) }",
            "for i in 0..usize(n) { (a[0], a[1], a[2]) = (a[1] + a[2], a[0] * T[2], a[1]) }",
        ),
    ],
)
def test_a_lowering_is_proved_and_its_neighbours_is_not(cpu, prime, body, neighbour):
    """Entries of tables, residues that are computed twice, and ranges that creep."""
    text = """field F = prime({})
    const T: [F; 4] = [-7, 3000, -1000, 1700]
    export fn probe(a: inout [F; 3], n: public u8) {{ {} }}"""
    source, lowered = both_forms(text.format(prime, body), "probe", cpu, "speed")
    other = both_forms(text.format(prime, neighbour), "probe", cpu, "speed")[1]
    assert is_lowering_proved(source, lowered)
    with pytest.raises(Failure, match="not shown to be the source's|no word is shown"):
        prove_lowering(source, with_variables_of(source, other))


def with_variables_of(source, other):
    """The prover refuses other parameters out of hand."""
    pairs = dict(zip(other.parameters, source.parameters, strict=True))

    def renamed(expr):
        if isinstance(expr, nodes.Var):
            return replace(expr, variable=pairs.get(expr.variable, expr.variable))
        return nodes.with_operands(expr, [renamed(each) for each in nodes.operands(expr)])

    return replace(other, parameters=source.parameters, body=rewritten(other.body, renamed))


@pytest.mark.parametrize("cpu", CORES)
def test_a_sampler_is_proved_but_not_with_another_bound(cpu):
    unit, other = (built(cpu, "probe", SAMPLER.format(k, "stream[i + k]")) for k in (3329, 3330))
    assert unit.prove().proved, unit.prove()
    assert not unit.prove(other.text).holds


def test_a_long_tally_stays_in_bounds(monkeypatch):
    """The count is worked out from its start through sixteen sums that may wrap."""
    text = """field F = prime(3329)
    export fn probe(a: inout [F; {}], stream: [u16; 32]) {{
        var count: public usize = 0
        for i in 0..32 step 16 {{
            if count < 15 {{
                const for k in 0..16 {{
                    let candidate = declassify(stream[i + k]) & 0xfff
                    a[count] = F(candidate)
                    count += usize(candidate < 3329)
                }}
            }}
        }}
    }}"""
    monkeypatch.setattr(WordResult, "_prove", lambda _: (Status.PARTLY, "it is not looked at"))
    assert verdict(built(M4, "probe", text.format(30)).prove(), "conduct").status == "proved"
    assert verdict(built(M4, "probe", text.format(16)).prove(), "conduct").status != "proved"


@pytest.mark.parametrize("cpu", CORES)
def test_a_scan_is_proved_but_not_for_another_index(cpu):
    text = """field F = prime(3329)
    export fn probe(a: [F; 4], b: [F; 4], i: u8, n: public u8) -> F {{
        return lookup(a, (i ^ {}) & 3) * select(i > 9, b[0], b[n & 3])
    }}"""
    unit, other = (built(cpu, "probe", text.format(k)) for k in (0, 1))
    assert unit.prove().proved, unit.prove()
    assert verdict(unit.prove(other.text), "result").status == "wrong"


STREAM = """field F = prime(3329)
fn stir(state: inout [u16; 2]) { state = [state[1] + 40503, rotl(state[0], 5) ^ state[1]] }
fn folded(state: [u16; 2]) -> u16 { return state[0] ^ state[1] }
fn take(a: inout [F; 6], first: public usize, state: public [u16; 2]) -> public usize {
    let word: public u16 = folded(state)
    var count: public usize = first
    if count < 4 {
        a[count] = F(word & 0xfff)
        count += usize(word & 0xfff < 3329)
    }
    return count
}
schedule stir { inline never }
schedule take { inline never }
export fn probe(a: out [F; 6], key: inout [u16; 2], seed: u16) {
    var state: public [u16; 2] = [declassify(seed), 1]
    var count: public usize = 0
    stir(key)
    a = 0
    for i in 0..2 {
        stir(state)
        count = take(a, count, state)
    }
}"""


@pytest.mark.parametrize("cpu", CORES)
def test_a_stream_is_public_only_through_its_seed(cpu):
    """One `stir` serves the key and the stream. Only the marks on the seed reveal anything."""
    unit = built(cpu, "probe", STREAM)
    assert (report := unit.prove()).proved, report
    assert "with 1 declassified words" in verdict(report, "timing").detail
    mark = r" */\* codegen: declassify r\d+ \*/\n"
    head, body, tail = re.split(r"(?ms)(^probe:.*?\.size +probe,)", unit.text)
    assert verdict(unit.prove(re.sub(mark, "", unit.text)), "timing").status == "wrong"
    assert unit.prove(re.sub(mark, "", head) + body + re.sub(mark, "", tail)).proved


def test_a_wide_public_result_is_marked_as_data():
    """Under --opt size it comes back in memory. The mark reveals nothing."""
    text = """fn spread(x: [u32; 2]) -> u64 { return bitcast(u64, [x[0] ^ x[1] >> 3, x[1]]) }
    schedule spread { inline never }
    export fn probe(a: inout [u8; 4], seed: public [u32; 2]) {
        var words: public [u64; 2]
        const for k in 0..2 { words[k] = spread(seed) }
        a[(words[0] + words[1] >> 31) & 3] = 0
    }"""
    unit = built(M4, "probe", text, opt="size")
    assert "codegen: declassify" in unit.text
    assert (report := unit.prove()).proved and "declassified" not in str(report), report


def test_a_callee_is_proved_without_the_inputs_that_are_not_set():
    text = """field F = prime(3329)
    fn product(a: [F; 3]) -> F { return a[0] * a[1] }
    schedule product { inline never }
    export fn probe(x: F, y: F) -> F {
        var a: [F; 3]
        a[0] = x
        a[1] = y
        return product(a)
    }"""
    unit = built(M4, "probe", text)
    assert unit.prove().proved
    load = r" +ldr\S* +r1, \[r1\]\n(?= +smul)"
    stray, count = re.subn(load, r" ldrh r2, [r1, #4]\n\g<0> add r1, r2\n", unit.text)
    assert count == 1 and verdict(unit.prove(stray), "result").status != "proved"


def test_a_sampler_may_not_declassify_more_than_its_source():
    unit, other = (
        built(M4, "probe", SAMPLER.format(3329, each))
        for each in ("stream[i + k] & 0xfff", "stream[i + k]")
    )
    assert unit.prove().proved
    assert "declassifies what the source does not" in str(unit.prove(other.text))


def test_a_call_may_not_declassify_more_than_the_sources():
    text = """fn reveal(x: u32) -> public u32 {{ return declassify(x * x) }}
    schedule reveal {{ inline never }}
    export fn probe(x: u32, key: u32, t: [u32; 2]) -> u32 {{ return t[reveal(x) & 1] ^ {} }}"""
    unit = built(M4, "probe", text.format("key"))
    assert unit.prove().proved
    call = re.search(r" +bl +reveal\w*\n", unit.text)[0]
    saved = "{r0, r1, r2, r3}\n"
    leaky = unit.text.replace(call, f" push {saved} mov r0, r1\n{call} pop {saved}{call}")
    assert "declassifies what the source" in verdict(unit.prove(leaky), "result").detail


@pytest.mark.long
def test_a_slice_of_elements_is_sampled():
    unit = built(M4, "probe", "field F = prime(3329)\nexport fn probe(a: inout [F]) {\n"
                 "for i in 0..len(a) { a[i] *= 17 } }")  # fmt: skip
    found = verdict(unit.prove(), "result")
    assert found.status == "partly proved" and "samples" in found.detail


@pytest.mark.long
@pytest.mark.parametrize(
    ("cpu", "prime"), [*((cpu, prime) for cpu in CORES for prime in (7681, 12289)), (M4, 8380417)]
)
def test_the_example_is_proved(cpu, prime):
    unit = built(cpu, f"multiply_{prime}", (EXAMPLES / "ntt.cg").read_text())
    assert (report := unit.prove()).proved, report


@pytest.mark.long
@pytest.mark.parametrize("opt", ["speed", "size"])
@pytest.mark.parametrize("cpu", [M4, AVR, "msp430fr5969"])
@pytest.mark.parametrize("op", ["keypair", "encapsulate", "decapsulate"])
def test_ml_kem_is_proved(op, cpu, opt):
    unit = built(cpu, f"mlkem768_{op}", opt=opt)
    assert (report := prove_text(unit.text, unit.target, unit.options, unit.program)).proved, report
