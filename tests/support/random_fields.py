"""Seeded sources over random primes, polynomials and wide integers, with random schedules."""

from random import Random

from codegen.front.polynomials import least_factor

from .formulas import seeded_prime

PRIME_SHAPES = ("mersenne", "near", "sparse", "friendly", "general")
KINDS = (*PRIME_SHAPES, "extension", "few terms", "dense polynomial", "wide")

_SHARED = (
    "multiply schoolbook",
    "multiply karatsuba(levels = {levels})",
    "square product",
    "square dedicated",
    "fuse always",
    "fuse never",
)
_INTEGERS = (
    *_SHARED,
    "multiply karatsuba(levels = {levels}, kind = additive)",
    "square dedicated(levels = {levels})",
    "base rows(block = {block})",
    "base rows(block = {block})",
    "base loop(words = {block})",
    "base loop(words = {block}, block = {levels})",
    "seed {block}",
)
_PRIMES = (
    *_INTEGERS,
    "multiply schoolbook(products = 4)",
    "reduce eager",
    "reduce fold(top_first = {flag}, chain = {other})",
    "reduce sparse(digit = {digit})",
    "reduce montgomery(digit = {digit})",
    "invert chain(window = {block})",
)
_POLYNOMIALS = (
    *_SHARED,
    "base masks(block = {levels})",
    "base holes",
    "reduce bits",
    "reduce barrett",
)


def random_source(random: Random, kind: str, most_bits: int) -> tuple[str, list[str]]:
    """A source that exports `f`, and directives to try on it. Some of those may not suit it."""
    bits = random.choice(
        (
            random.randint(31, most_bits),
            16 * random.randint(3, most_bits // 16) - random.randrange(3),
        )
    )
    if kind == "wide":
        source, forms = _wide_source(random, bits), _INTEGERS
    elif kind in ("few terms", "dense polynomial"):
        source, forms = _polynomial(random, bits, kind) + _field_body(random, False), _POLYNOMIALS
        if kind == "few terms":  # to fold by a dense polynomial takes more flash than there is
            forms += ("reduce fold",)
    else:
        source, forms = _prime_field(random, bits, kind) + _field_body(random, True), _PRIMES
    numbers = {
        "levels": random.randint(1, 2),
        "block": random.randint(1, 5),
        "flag": random.randrange(2),
        "other": random.randrange(2),
        "digit": 32 * random.randint(1, 3),
    }
    return source, [form.format(**numbers) for form in random.sample(forms, random.randrange(4))]


def _prime_field(random: Random, bits: int, kind: str) -> str:
    if kind == "mersenne":
        exponent = max(known for known in (31, 61, 89, 107, 127) if known <= bits)
        return f"field F = prime(2^{exponent} - 1)\n"
    if kind != "extension":
        return f"field F = prime({seeded_prime(random, bits, kind):#x})\n"
    p = seeded_prime(random, max(bits // 2, 31), random.choice(PRIME_SHAPES[1:]))
    linear = random.randrange(2)
    constant = next(c for c in range(1, p) if pow(linear - 4 * c, p // 2, p) == p - 1)
    return f"field K = prime({p:#x})\nfield F = extension(K, i^2 + {linear} * i + {constant})\n"


def _polynomial(random: Random, degree: int, kind: str) -> str:
    while True:
        count = random.choice((1, 3)) if kind == "few terms" else degree // 2 | 1
        highest = random.choice((degree, max(degree // 4, count + 1)))
        exponents = [degree, *random.sample(range(1, highest), count), 0]
        polynomial = sum(1 << exponent for exponent in exponents)
        if least_factor(polynomial) == polynomial:
            terms = " + ".join(f"x^{exponent}" for exponent in exponents)
            return f"field F = binary({terms}{random.choice(('', '', ', reflected'))})\n"


def _field_body(random: Random, has_integers: bool) -> str:
    forms = ["{x} + {y}", "{x} - {y}", "{x} * {y}", "{x} * {y}", "{x} * {x}", "{x} ** 11"]
    forms += [
        "-{x}",
        "3 * {x}",
        "{y} - {x} / 2",
        "{x} * 121666 + {y}",
        "{x} * {y} - 8 * {x} * {x}",
    ] * has_integers
    names, lines = ["a", "b"], []
    for index in range(random.choice((1, 1, 2, 4))):
        form = random.choice(forms if index or random.randrange(2) else forms[2:5])
        lines.append(f"    let t{index} = {form.format(x=names[-1], y=random.choice(names[:-1]))}")
        names.append(f"t{index}")
    return "\n".join(["export fn f(a: F, b: F) -> F {", *lines, f"    return {names[-1]}", "}\n"])


def _wide_source(random: Random, bits: int) -> str:
    if random.randrange(3) == 0:  # long enough to be loops
        bits = random.choice((random.randint(300, 1100), 128 * random.randint(5, 16)))
    widths = {"a": bits, "b": random.choice((bits, random.randint(17, bits))), "c": 2 * bits - 7}
    width = random.choice((bits + 40, 2 * bits + 8, widths["a"] + widths["b"] + 17, 2 * bits))
    width = min(width, 4096)

    def leaf() -> str:
        return f"W({random.choice('abc')})"

    def tree(depth: int) -> str:
        if depth == 0:
            return leaf()
        x, amount = tree(depth - 1), random.randrange(1, width)
        return random.choice(
            (
                f"({x} + {leaf()})",
                f"({leaf()} - {x})",
                f"({x} + W(a) * W(b))",
                f"({x} - W(b) * W(b))",
                f"({x} * W(u{random.randint(8, 40)}(b)))",
                f"({x} * {random.getrandbits(random.randint(2, 64))} - {amount})",
                f"({x} >> {amount})",
                f"({x} << {amount})",
                f"({x} & (2**{amount} - 1))",
                f"W(u{amount}({x}))",
                f"(-{x})",
            )
        )

    parameters = ", ".join(f"{name}: u{size}" for name, size in widths.items())
    result = f"{tree(random.randrange(4))} {random.choice('+-')} W(a) * W({random.choice('ab')})"
    shift = random.choice((0, 0, 30))
    return (
        f"type W = u{width}\n"
        f"export fn f({parameters}) -> u{width - shift} {{\n"
        f"    return u{width - shift}(({result}) >> {shift})\n}}\n"
    )
