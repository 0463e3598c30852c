"""The inputs on which incomplete formulas and scalar recodings go wrong, run by the oracle."""

from functools import cache
from random import Random
from statistics import mean

import pytest
from support import curve_ed25519 as ed
from support.curve_cases import as_values, cases
from support.curve_weierstrass import P256, Curve
from support.curves import le, number
from support.sources import load_text

from codegen.errors import InputError
from codegen.front.config import Config
from codegen.front.load import load_program
from codegen.front.oracle import run

TOY = """
    import ecdh
    from weierstrass import curve, multiply, multiply_generator
    field F = prime({p})
    field Fn = prime({n})
    const C = curve(F, Fn, {a}, {b}, {x}, {y})
    export fn fixed(pk: out [u8; 2 * byte_length(F)], sk: [u8; byte_length(F)]) -> public int {{
        return ecdh.public_key(C, pk, sk)
    }}
    export fn variable(
        ss: out [u8; byte_length(F)], sk: [u8; byte_length(F)], pk: [u8; 2 * byte_length(F)],
    ) -> public int {{
        return ecdh.shared_secret(C, ss, sk, pk)
    }}
    schedule multiply_generator {{ set teeth = {teeth}, combs = {combs} }}
    schedule multiply {{ set width = {width} }}"""
# secp128r1 of SEC 2, version 1: a short curve, so that many scalars can be tried.
SMALL = {
    "p": 2**128 - 2**97 - 1, "n": 0xFFFFFFFE0000000075A30D1B9038A115, "a": -3,
    "b": 0xE87579C11079F43DD824993C2CEE5ED3,
    "x": 0x161FF7528B899B2D0C28607CA52C5B86, "y": 0xCF5AC8395BAFEB13C02DA292DDED7A83,
}  # fmt: skip


def check_scalars(functions, op, scalars, curve=SMALL):
    law, generator = Curve(None, curve["p"], curve["n"], curve["a"]), (curve["x"], curve["y"])
    for scalar in scalars:
        point = [scalar, *generator, *law.times(scalar, generator)]
        sk, gx, gy, x, y = (number.to_bytes(16, "big") for number in point)
        if op == "fixed":
            assert bytes(run(functions[op], [sk])["pk"]) == x + y, scalar
        else:
            assert bytes(run(functions[op], [sk, gx + gy])["ss"]) == x, scalar


@pytest.mark.parametrize("width", [2, 3, 4, 5])
def test_windows_are_right_next_to_0_and_to_the_order(width):
    functions = load_text(TOY.format(**SMALL, teeth=2, combs=1, width=width)).functions
    near = range(1, 2 ** (width + 1) + 1)
    check_scalars(functions, "variable", [*near, *(SMALL["n"] - k for k in near)])


def test_a_curve_may_have_any_a():
    # (x, y) -> (4 x, 8 y) is an isomorphism.
    scaled = {"a": -48, "b": 64 * SMALL["b"], "x": 4 * SMALL["x"], "y": 8 * SMALL["y"]}
    curve = SMALL | {name: value % SMALL["p"] for name, value in scaled.items()}
    functions = load_text(TOY.format(**curve, teeth=3, combs=2, width=3)).functions
    for op in "fixed", "variable":
        check_scalars(functions, op, [1, SMALL["n"] // 3], curve)


def test_a_generator_off_the_curve_is_refused():
    with pytest.raises(InputError, match="the generator is on the curve"):
        load_text(TOY.format(**SMALL | {"b": 1}, teeth=2, combs=1, width=2))


def exceptional_scalars(n, teeth, combs):
    """Scalars for which an addition of the comb meets its own point, or its negative."""
    gap = -(-n.bit_length() // teeth)
    starts = [c * (gap // combs) + min(c, gap % combs) for c in range(combs)] + [gap]
    order = [(row, starts[c] + row) for row in reversed(range(gap)) for c in range(combs)
             if starts[c] + row < starts[c + 1]]  # fmt: skip
    everything, summed, found = 2 ** (teeth * gap) - 1, 0, set()
    for row, column in order:
        own = sum(1 << column + t * gap for t in range(teeth))
        summed |= own
        for multiple in range(n << row, summed + 1, n << row):
            ones, odd = divmod(multiple + summed, 2)
            if not odd and not ones & ~summed:
                rest = everything & ~summed
                for digits in ones, ones ^ own, ones | rest, ones ^ own | rest:
                    found.add(abs(2 * digits - everything))
    return sorted(scalar for scalar in found if scalar < n)


def test_combs_are_right_where_an_addition_is_exceptional():
    tried = 0
    for teeth in range(2, 8):
        for combs in 1, 2, 3, 5, 8, 11:
            if scalars := exceptional_scalars(SMALL["n"], teeth, combs):
                source = TOY.format(**SMALL, teeth=teeth, combs=combs, width=2)
                negatives = [SMALL["n"] - scalar for scalar in scalars]
                check_scalars(load_text(source, ["fixed"]).functions, "fixed", scalars + negatives)
                tried += len(scalars)
    assert tried >= 10


@pytest.mark.parametrize("config", [Config(), Config(word_bits=8), Config(opt="size")])
def test_the_combs_of_p256(config):
    program = load_program(ops=["p256_public"], config=config)
    (table,) = (table for table in program.tables if table.name == "COMBS")
    teeth, combs = len(table.value[0]).bit_length(), len(table.value)
    for scalar in [*exceptional_scalars(P256.n, teeth, combs), *range(1, 5)]:
        for d in scalar, P256.n - scalar:
            found = run(program.functions["p256_public"], [P256.be(d)])
            assert bytes(found["pk"]) == P256.be(*P256.times_generator(d))


@cache
def equation():
    source = """
        from ed25519_equation import holds
        from ed25519_points import Fl25519
        export fn check(sig: public [u8; 64], pk: public [u8; 32], h: Fl25519) -> bool {
            return holds(sig, pk, h)
        }"""
    return load_text(source).functions["check"]


# No hash is known to give these. Euclid's algorithm stops at once, meets a huge quotient, or ends
# on an even factor after a long remainder.
@pytest.mark.parametrize(
    "h",
    [0, 1, 2**128 - 1, 2**128, 2**128 + 1, 2**252, ed.L - 1, 8 * ed.L // 10, 8 * ed.L // 9,
     8 * ed.L // 2**100, *(Random(seed).randrange(ed.L) for seed in range(6))],
)  # fmt: skip
def test_halving_the_scalars_changes_no_verdict(h):
    small = ed.torsion()
    pk = ed.encode(ed.add(ed.times(77), small[1]))
    for k in 0, 1, 2, 4:
        commitment = ed.encode(ed.add(ed.times(99), small[(k - h) % 8]))
        signature = commitment + le((99 + 77 * h) % ed.L)
        assert run(equation(), [signature, pk, h])["result"] == (k == 0)


def test_euclid_halves_nearly_every_challenge():
    source = f"""
        from euclid import shorten
        export fn f(v: out public [u8; 32], w: out public [u8; 32], h: public [u8; 32]) -> u8 {{
            return shorten({8 * ed.L}, v, w, h)
        }}"""
    function, rng, lengths = load_text(source).functions["f"], Random(3), []
    for h in [rng.randrange(ed.L) for _ in range(200)] + [2**k - k % 2 for k in range(100, 252)]:
        found = run(function, [le(h)])
        v, w = number(bytes(found["v"])), number(bytes(found["w"]))
        assert v % 2 == 1 and (v * h - (-1) ** found["result"] * w) % (8 * ed.L) == 0
        lengths.append(max(v, w).bit_length())
    assert mean(lengths[:200]) < 131


def test_verification_in_pieces():
    names = [f"ed25519_verify_{step}" for step in ("init", "update", "final")]
    start, update, final = map(load_program(ops=names).functions.get, names)
    for (signature, pk, message), _, valid in cases("ed25519_verify")[5::6]:
        verifier = run(start, [signature, pk])["verifier"]
        for piece in message[:1], b"", message[1:70], message[70:]:
            verifier = run(update, [verifier, piece])["verifier"]
        done = run(final, [verifier])
        assert (done["result"] == 0) == valid


@pytest.mark.parametrize("byte", [0, 40, 70])
def test_a_damaged_key_never_repeats_a_nonce(byte):
    sign = load_program(ops=["ed25519_sign"]).functions["ed25519_sign"]
    (key, message), signature, _ = cases("ed25519_sign")[0]
    damaged = key[:byte] + bytes([key[byte] ^ 1]) + key[byte + 1 :]
    assert bytes(run(sign, as_values(sign, [damaged, message]))["sig"][:32]) != signature[:32]
