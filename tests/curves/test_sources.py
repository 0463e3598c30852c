"""The curve sources, run by the oracle, against vectors and independent arithmetic."""

from pathlib import Path

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from support import curves
from support.curve_cases import OPS, as_values, cases, flat
from support.sources import load_text

from codegen.errors import InputError
from codegen.front.config import Config
from codegen.front.load import load_program
from codegen.front.oracle import run


def check(function, some_cases):
    for inputs, expected, success in some_cases:
        found = run(function, as_values(function, inputs))
        status = found.pop("result") if success is not None else None
        assert success is None or (status == 0) == success, [data.hex() for data in inputs]
        assert b"".join(map(flat, found.values())) == (expected or b"")


@pytest.mark.parametrize("op", OPS)
def test_op(op):
    check(load_program(ops=[op]).functions[op], cases(op))


@pytest.mark.parametrize("config", [Config(opt="size"), Config(allow=frozenset({"lookups"}))])
@pytest.mark.parametrize("op", ["fourq_public", "fourq_mul_double", "p256_public", "ed25519_sign"])
def test_other_forms(op, config):
    check(load_program(ops=[op], config=config).functions[op], cases(op)[:8])


@pytest.mark.parametrize("op", ["p256_shared", "p256_verify", "ed25519_verify"])
@pytest.mark.parametrize("word_bits", [8, 32])
def test_small_forms(op, word_bits):
    check(
        load_program(ops=[op], config=Config(opt="size", word_bits=word_bits)).functions[op],
        cases(op),
    )


COMB = """
    from fourq import fourq_public
    from fourq_multiply import multiply_generator
    schedule multiply_generator {{ set teeth = {}, combs = {} }}"""


@pytest.mark.parametrize(("teeth", "combs"), [(2, 1), (5, 5), (3, 7)])
def test_a_schedule_sets_the_size_of_the_comb(teeth, combs):
    program = load_text(COMB.format(teeth, combs), ["fourq_public"])
    (table,) = (table for table in program.tables if table.name == "COMBS")
    assert (len(table.value), len(table.value[0])) == (combs, 2 ** (teeth - 1))
    check(program.functions["fourq_public"], cases("fourq_public")[:4])


def test_an_impossible_comb_is_refused():
    with pytest.raises(InputError, match="2 to 8 teeth"):
        load_text(COMB.format(9, 1), ["fourq_public"])


@pytest.mark.parametrize("op", curves.MONTGOMERY)
def test_the_base_point_has_the_stated_order(op):
    p, _, base, order = curves.MONTGOMERY[op]
    size, function = (p.bit_length() + 7) // 8, load_program(ops=[op]).functions[op]
    # A clamped scalar that is 1 or -1 modulo the order leaves u as it is.
    scalar = next(k * order + s for k in range(4, 9) for s in (1, -1) if (k * order + s) % 8 == 0
                  and (k * order + s).bit_length() == p.bit_length())  # fmt: skip
    point = curves.le(base, size)
    assert bytes(run(function, [curves.le(scalar, size), point])["secret"]) == point


def test_a_thousand_iterations_of_rfc_7748():
    function = load_program(ops=["x25519"]).functions["x25519"]
    k = u = curves.le(9)
    for _ in range(1000):
        k, u = bytes(run(function, [k, u])["secret"]), k
    assert k.hex() == "684cf59ba83309552800ef566f2f4d3c1c3887c49360e3875f2eb94d99532c51"


def from_the_manual(op):
    manual = (Path(__file__).parents[2] / "docs/curves.md").read_text()
    source = next(part for part in manual.split("```") if f"export fn {op}" in part)
    return load_text(source).functions[op]


def test_the_manuals_montgomery_curve():
    scalar, point = bytes(range(200, 228)), b"\xff" * 28
    expected = curves.montgomery(2**221 - 3, 117050, scalar, point)
    check(from_the_manual("m221"), [((scalar, point), expected, True)])


def test_the_manuals_weierstrass_curve():
    key, digest = ec.derive_private_key(2**200 + 7, ec.SECP224R1()), bytes(range(28))
    method = ec.ECDSA(utils.Prehashed(hashes.SHA224()), deterministic_signing=True)
    point = key.public_key().public_numbers()
    numbers = *utils.decode_dss_signature(key.sign(digest, method)), point.x, point.y
    r, s, x, y = (number.to_bytes(28, "big") for number in numbers)
    verdicts = [((r + s, x + y, digest), None, True), ((s + r, x + y, digest), None, False)]
    check(from_the_manual("p224_verify"), verdicts)
