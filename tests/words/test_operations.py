"""Each word operation, at many widths and amounts, under the simulators against the oracle."""

from random import Random

import pytest
from support.words import check_source

CPUS = ("atmega1284p", "msp430f1611", "cortex-m3")
WIDTHS = (4, 8, 13, 16, 24, 32, 48, 64)


def function(name: str, width: int, expressions: list[str]) -> str:
    body = "".join(f"    r[{i}] = {each}\n" for i, each in enumerate(expressions))
    return (
        f"export fn {name}(r: out [u{width}; {len(expressions)}], x: [u{width}; 64]) {{\n"
        f"    let (a, b, c) = (x[0], x[1], x[2])\n{body}}}\n"
    )


def by_width(expressions, widths=WIDTHS) -> str:
    return "".join(function(f"f{width}", width, expressions(width)) for width in widths)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("form", ["rotl(a, {n})", "b ^ a << {n}", "(a + c) >> {n}"])
def test_every_constant_shift_and_rotation(cpu, form):
    def amounts(width):
        return range(1, width) if width <= 32 else [*range(1, 17), width - 9, width - 1]

    check_source(by_width(lambda width: [form.format(n=n) for n in amounts(width)]), cpu)


@pytest.mark.parametrize("cpu", CPUS)
def test_shifts_and_rotations_by_a_secret(cpu):
    forms = ["rotl(a, b)", "rotr(a + c, b)", "a << b", "(a - c) >> b"]
    check_source(by_width(lambda _: forms, (4, 8, 16, 32, 64)), cpu)


@pytest.mark.parametrize("cpu", [*CPUS, "cortex-m4"])
def test_sums_and_products(cpu):
    def forms(width):
        top = (1 << width) - 1
        return [
            "a + b",
            "a - b",
            "-a",
            "a + 1",
            "a - 1",
            f"{0x3A7 & top} - a",
            f"a + {0x9E3779B97F4A0000 >> 64 - width}",
            "a * b + c",
            "a * 5",
            f"a * {0xB7 & top}",
            "(a & 3) + (b & 3)",
            f"u{width}(u{2 * width}(a) * u{2 * width}(b) >> {width})" if width <= 32 else "a * a",
        ]

    check_source(by_width(forms), cpu)


@pytest.mark.parametrize("cpu", CPUS)
def test_comparisons_and_selects(cpu):
    tests = [
        "a < b",
        "a <= b",
        "a == b",
        "a != 0",
        "a & 3 == b & 3",
        "a + c > 9",
        "a >> 2 & 1 == 1",
    ]
    check_source(by_width(lambda _: [f"select({test}, b, c)" for test in tests]), cpu)


def expression(rng: Random, width: int, depth: int) -> str:
    if not depth:
        # A word that is read once is loaded at its use, perhaps as an operand in memory.
        return rng.choice(["a", "b", "c", *(f"x[{rng.randrange(64)}]" for _ in range(4))])
    a, b = (expression(rng, width, rng.randrange(depth)) for _ in range(2))
    amount, other = rng.randrange(1, width), rng.choice(WIDTHS)
    mask = rng.choice([rng.getrandbits(width), (1 << amount) - 1, 0xFF << amount, 0x0F0F0F0F])
    mask &= (1 << width) - 1
    return rng.choice(
        [
            f"({a} {rng.choice('+-&|^')} {b})",
            f"({a} {rng.choice('+-&|^')} {b})",
            f"~{a}",
            f"({a} {rng.choice('+-&&|^')} {mask})",
            f"({a} << {amount})",
            f"({a} >> {amount})",
            f"rotl({a}, {amount})",
            f"(rotl({a}, {amount}) ^ rotr({b}, {rng.randrange(width)}))",
            f"u{width}(u{other}({a}))",
            f"u{width}(rotl(u{other}({a}), 3) + u{other}({b}))",
            f"select({a} < {b}, {a}, c)",
        ]
    )


def loop(rng: Random, width: int) -> str:
    """Updates variables and memory in a loop, at fixed places and at moving ones."""

    def place() -> str:
        return rng.choice(["a", "b", "c", f"x[{rng.randrange(64)}]", f"x[i + {rng.randrange(8)}]"])

    body = "".join(
        f"        {place()} {rng.choice(['', '^', '+'])}= {expression(rng, width, 2)}"
        f" {rng.choice('+-^&')} {place()}\n"
        for _ in range(8)
    )
    return (
        f"export fn g{width}(x: inout [u{width}; 64]) {{\n"
        f"    var a = x[0]; var b = x[1]; var c = x[2]\n    for i in 0..5 {{\n{body}    }}\n"
        f"    x[0] = a; x[1] = b; x[2] = c\n}}\nschedule g{width} {{ unroll none }}\n"
    )


def check_random_expressions(cpu: str, seed: int) -> None:
    rng = Random(seed)
    widths = rng.sample(WIDTHS, 4)
    source = by_width(lambda width: [expression(rng, width, 5) for _ in range(10)], widths)
    check_source(
        source + "".join(loop(rng, width) for width in widths), cpu, opt=("speed", "size")[seed % 2]
    )


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("seed", range(2))
def test_random_expressions(cpu, seed):
    check_random_expressions(cpu, seed)


@pytest.mark.long
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("seed", range(2, 40))
def test_many_random_expressions(cpu, seed):
    check_random_expressions(cpu, seed)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(
    ("opt", "allow"), [("speed", ""), ("size", ""), ("speed", "lookups"), ("size", "lookups")]
)
def test_tables_under_each_policy(cpu, opt, allow):
    rng, source = Random(1), ""
    for bits, width in ((2, 8), (4, 4), (4, 16), (5, 64), (8, 8), (6, 32), (9, 16)):
        entries = [rng.getrandbits(width) for _ in range(1 << bits)]
        source += (
            f"const T{bits}_{width}: [u{width}; {1 << bits}] = {entries}\n"
            f"export fn f{bits}_{width}(r: out [u{width}; 1], x: u16) {{\n"
            f"    r[0] = lookup(T{bits}_{width}, x >> 3 & {(1 << bits) - 1})\n}}\n"
        )
    check_source(source, cpu, opt=opt, allow=allow)


@pytest.mark.parametrize("cpu", CPUS)
def test_each_operation_straight_from_memory(cpu):
    forms = [
        "{x} & 0xff",
        "{x} & 0xfe",
        "{x} | 0x81",
        "{x} ^ 0xff",
        "~{x}",
        "{x} + 1",
        "3 - {x}",
        "{x} >> 7",
        "{x} & ~a",
        "a & ~{x}",
        "a - {x}",
        "{x} - a",
        "(a ^ {x}) & 0xff",
        "{x}",
        "a & 0xff | {x}",
        "(a & 15) + {x}",
        "select(a < {x}, a, b)",
    ]
    expressions = [form.format(x=f"x[{3 + i}]") for i, form in enumerate(forms)]
    check_source(by_width(lambda _: expressions, (8, 16, 32)), cpu)


@pytest.mark.parametrize("cpu", CPUS)
def test_a_wide_sum_far_into_an_object(cpu):
    """The pointer has to move while the carry is live."""
    check_source("export fn f(x: inout [u768; 2]) { x[0] = x[1] + rotl(x[0], 376) }", cpu)
