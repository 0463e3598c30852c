"""The proofs over GF(2): they accept what the compiler makes, and refuse it once it is damaged."""

import operator
import re
from random import Random

import pytest
from support.binary import declaration, seeded_polynomial, source_of
from support.command import EXAMPLES, codegen
from support.simulation import CPUS
from support.words import unit_of

from codegen.check.prove.gf2.bits import Bits, Space, members

DISTINCT = [cpu for cpu in CPUS if cpu != "msp430fr5969"]
POLICIES = ("", "branches", "lookups")
SMALL = declaration(1 << 32 | 0x8D)
PRODUCT = SMALL + "export fn f(a: B, b: B) -> B { return a * b }\n"


def verify(folder, source, cpu, allow="", assembly=None, status=0):
    (folder / "unit.cg").write_text(source)
    extra = ["--allow", allow] if allow else []
    if assembly:
        (folder / "unit.S").write_text(assembly)
        extra += ["--asm", folder / "unit.S"]
    return codegen(
        "verify", folder / "unit.cg", "--cpu", cpu, "--prove", "--count", 1, *extra, status=status
    ).out


@pytest.mark.parametrize("cpu", DISTINCT)
@pytest.mark.parametrize("allow", POLICIES)
def test_a_small_field_is_proved(tmp_path, cpu, allow):
    random = Random(cpu + allow)
    polynomial = seeded_polynomial(random, random.randint(17, 24), "low" if allow else "dense")
    source = source_of(polynomial, random.random() < 0.5)
    base = {"branches": "base branches", "lookups": "base tables"}.get(allow, "")
    out = verify(tmp_path, f"{source}schedule b_mix {{\n{base}\n}}", cpu, allow)
    for op in ("b_mul", "b_sqr", "b_inv", "b_mix", "b_start", "b_absorb", "B_from_bytes"):
        assert f"{op}: result proved" in out
    assert ("but for allowed" in out) == bool(allow)


@pytest.mark.parametrize(("cpu", "allow"), [("atmega1284p", "branches"), ("cortex-m4", "")])
def test_ghash_is_proved(cpu, allow):
    out = codegen(
        "verify",
        "--op",
        "ghash_init,ghash_update",
        "--cpu",
        cpu,
        "--prove",
        "--count",
        1,
        *(["--allow", allow] if allow else []),
    ).out
    assert re.search(r"ghash_update_\w+: result proved", out) and "ghash_init: result proved" in out


@pytest.mark.long
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("allow", POLICIES)
def test_the_library_and_the_example_are_proved(cpu, allow):
    rest = ("--cpu", cpu, "--prove", "--count", 1, *(["--allow", allow] if allow else []))
    codegen("verify", "--op", "clmul128,gf128mul,ghash_init,ghash_update,ghash_final", *rest)
    assert "b_inv: result proved" in codegen("verify", EXAMPLES / "k233.cg", *rest).out


def damaged(assembly, pattern, replacement, which):
    found = list(re.finditer(pattern, assembly, re.MULTILINE))[which]
    return assembly[: found.start()] + found.expand(replacement) + assembly[found.end() :]


@pytest.mark.parametrize(
    ("cpu", "allow", "pattern", "replacement", "verdict"),
    [
        ("atmega1284p", "", r"^(\s+)eor(\s)", r"\1or\2", "result (wrong|not proved)"),
        ("atmega1284p", "", r"^(\s+)rol(\s)", r"\1lsl\2", "result wrong"),
        ("msp430f1611", "", r"^\s+xor\s.*$", "", "result wrong"),
        ("cortex-m3", "", r"lsr #17", "lsr #16", "result (wrong|not proved)"),
        ("atmega1284p", "branches", r"^\s+nop\b.*$", "", "timing wrong: the arms .* cycles"),
        (
            "atmega1284p",
            "branches",
            r"^(\s+)nop\b.*\n\s+eor\b.*$",
            r"\1nop\n\1mov r0, r0",
            "timing wrong: the arms .* different instructions",
        ),
        ("msp430f1611", "branches", r"^(\s+)jnc(\s)", r"\1jc\2", "result (wrong|not proved)"),
    ],
)
def test_damage_is_caught(tmp_path, cpu, allow, pattern, replacement, verdict):
    assembly = unit_of(cpu, (), PRODUCT, allow=allow).files["unit.S"]
    assembly = damaged(assembly, pattern, replacement, 1)
    assert re.search(f"f: {verdict}", verify(tmp_path, PRODUCT, cpu, allow, assembly, status=1))


def test_a_count_that_overflows_its_hole_is_caught(tmp_path):
    """Without one mask between multiplies, nearly every input still gives the right product."""
    assembly = damaged(
        unit_of("cortex-m4", (), PRODUCT).files["unit.S"],
        r"^(\s+umlal\s.*\n)\s+and\s+(\w+), \2, #0x44444444.*\n(?=\s+umlal)",
        r"\1",
        0,
    )
    assert "f: result proved" not in verify(tmp_path, PRODUCT, "cortex-m4", "", assembly, status=1)


def test_secret_branches_are_refused_by_default(tmp_path):
    assembly = unit_of("atmega1284p", (), PRODUCT, allow="branches").files["unit.S"]
    assembly = re.sub(r" --allow branches", "", assembly)
    assert "f: timing wrong" in verify(tmp_path, PRODUCT, "atmega1284p", "", assembly, status=1)


def test_every_bit_that_is_claimed_is_right():
    """Random expressions on sparse words, against the same on numbers."""
    random, space, claimed = Random(1), Space(12), 0
    operators = (
        operator.add,
        operator.sub,
        operator.mul,
        operator.mul,
        operator.and_,
        operator.or_,
        operator.xor,
    )

    def at(polynomial, point):
        return (
            sum(
                all(point >> variable & 1 for variable in divmod(monomial, space.stride))
                for monomial in members(polynomial)
            )
            % 2
        )

    for _ in range(400):
        points = [random.getrandbits(13) | random.getrandbits(13) | 1 for _ in range(8)]
        pool = []
        for _ in range(3):
            gap = random.randint(1, 4)
            bits = [0 if k % gap else 2 << random.randrange(12) for k in range(9)]
            numbers = [sum(at(bit, point) << k for k, bit in enumerate(bits)) for point in points]
            pool.append((Bits(space, bits), numbers))
        for _ in range(5):
            (left, numbers), constant = random.choice(pool), random.getrandbits(12)
            right, others = random.choice([*pool, (constant, [constant] * len(points))])
            combine, shift = random.choice(operators), random.choice((0, 0, 1, 4))
            word = combine(left, right) >> shift
            numbers = [combine(a, b) >> shift for a, b in zip(numbers, others, strict=True)]
            pool.append((word, numbers))
            for k, bit in enumerate(word.first(24)):
                if isinstance(bit, int):
                    claimed += bit > 1
                    assert [at(bit, point) for point in points] == [n >> k & 1 for n in numbers]
    assert claimed > 3000
