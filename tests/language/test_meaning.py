"""What each form of the language computes, against values worked out in plain Python."""

from pathlib import Path
from random import Random

import pytest
from support.sources import load_text, outputs

from codegen.errors import InputError
from codegen.front import polynomials
from codegen.front.config import Config
from codegen.front.load import load_program
from codegen.front.oracle import run
from codegen.front.printer import show_program

EXAMPLES = Path(__file__).parents[2] / "examples"
A, B = 0x89ABCDEF, 0x01234567
P = 2**127 - 1
FIELDS = "field F = prime(2^127 - 1)\nfield F2 = extension(F, i^2 + 1)\n"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a + b * 3", A + B * 3),
        ("b - a", B - A),
        ("-a ^ ~b", -A ^ ~B),
        ("a | b & 0xff ^ 1", A | B & 0xFF ^ 1),
        ("a << 4 + 1", A << 5),
        ("a & ~7", A & ~7),
        ("a / 16 + a % 8", A // 16 + A % 8),
        ("rotl(a, 8)", 0xABCDEF89),
        ("rotr(a, 36)", 0xF89ABCDE),
        ("rotl(a, b)", A << 7 | A >> 25),
        ("a >> b", A >> 7),
        ("1 << b", 1 << 7),
        ("bswap(a)", 0xEFCDAB89),
        ("u32(u8(a)) + u32(rotl(u12(a), 4))", 0xEF + 0xEFD),
        ("u32(u64(a) * u64(b) >> 32)", A * B >> 32),
        ("u32(a > b) + 2 * u32(a <= b) + 4 * u32(a != b && !(b >= a))", 5),
        ("u32(bool(a & 0x100))", 1),
        ("select(a < b, 1, 2)", 2),
        ("min(a, b) + max(a, 5)", A + B),
        ("clmul(u16(0b101), u16(b))", 0x4567 ^ 0x4567 << 2),
        ("from_be(u32, to_le(a))", 0xEFCDAB89),
        ("from_le(u32, to_be([a, b])[2..6])", 0x2301EFCD),
        ("from_be([u32; 2], to_le([a, b]))[1]", 0x67452301),
        ("u32(bitcast([u4; 8], a)[1])", 0xE),
        ("u32(bitcast(u64, [a, b]) >> 16)", 0x456789AB),
        ("lookup([u32(5), 6, 7, 8], a & 3)", 8),
        ("([a, b] ^ [b, b])[0]", A ^ B),
        ("[a + i for i in 2..6][3]", A + 5),
        ("(a, u8(b)).0", A),
        ('from_be(u32, "abcd")', 0x61626364),
        ("bits(type_of(a)) + bit_length(255) + len([a; 3])", 43),
    ],
)
def test_words(expression, expected):
    source = f"export fn f(a: u32, b: u32) -> u32 {{ return {expression} }}"
    assert outputs(source, A, B) == expected % 2**32


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a * b", (3 * 7 - 5 * 11, 3 * 11 + 5 * 7)),
        ("a ** 3", (27 - 3 * 3 * 25, 3 * 9 * 5 - 125)),
        ("a ** 2 - 1", (9 - 25 - 1, 30)),
        ("a / b * b", (3, 5)),
        ("a ** -1 * a", (1, 0)),
        ("inverse(a - a)", (0, 0)),
        ("conjugate(a + b)", (10, -16)),
        ("b[0] * a + a[1]", (26, 35)),
        ("F2((a * b)[1], -2)", (68, -2)),
        ("select(a == b, a, canonical(b))", (7, 11)),
        ("from_bytes(F2, to_bytes(a))", (3, 5)),
        ("F2(u128(-a[0]) + 5)", (2, 0)),
    ],
)
def test_fields(expression, expected):
    source = FIELDS + f"export fn f(a: F2, b: F2) -> F2 {{ return {expression} }}"
    assert outputs(source, (3, 5), (7, 11)) == tuple(x % P for x in expected)


def test_an_extension_with_a_linear_term():
    source = """
        field F = prime(2^61 - 1)
        field E = extension(F, w^2 + 3 * w + 3 + 4)
        export fn f(a: E) -> (E, E) { return (a * conjugate(a), a * inverse(a)) }"""
    assert outputs(source, (2, 7)) == ((2 * 2 - 3 * 2 * 7 + 7 * 7 * 7, 0), (1, 0))


def test_binary_fields_match_the_aes_and_gcm_specifications():
    aes = "field B = binary(x^8 + x^4 + x^3 + x + 1)\n"
    assert outputs(aes + "export fn f(a: B, b: B) -> B { return a * b }", 0x57, 0x83) == 0xC1
    assert outputs(aes + "export fn f(a: u8) -> u8 { return u8(inverse(B(a))) }", 0x53) == 0xCA
    gcm = """
        field G = binary(x^128 + x^7 + x^2 + x + 1, reflected)
        export fn f(a: [u8; 16], b: [u8; 16]) -> [u8; 16] {
            return to_bytes(from_bytes(G, a) * from_bytes(G, b))
        }"""
    h, c = "66e94bd4ef8a2c3b884cfa59ca342b2e", "0388dace60b6a392f328c2b971b2fe78"
    product = outputs(gcm, bytes.fromhex(h), bytes.fromhex(c))
    assert bytes(product).hex() == "5e2ec746917062882c85b0685353deb7"


def test_least_factors_match_trial_division():
    for polynomial in range(4, 1 << 11):
        least = next(k for k in range(2, 1 << 11) if not polynomials.remainder(polynomial, k))
        found = polynomials.least_factor(polynomial)
        assert found.bit_length() == least.bit_length()
        assert polynomials.remainder(polynomial, found) == 0


@pytest.mark.parametrize("reverse", ["", "reversed"])
@pytest.mark.parametrize("step", [1, 4])
def test_loops_with_run_time_bounds(step, reverse):
    source = f"""
        export fn f(a: public u8, b: public u8) -> u32 {{
            var h: u32 = 1
            for i in a..b step {step} {reverse} {{ h = h * 31 + u32(i) }}
            return h
        }}"""
    for a, b in [(0, 0), (5, 3), (0, 1), (2, 11), (3, 11), (1, 255), (254, 255)]:
        expected = 1
        for i in range(a, b, step)[:: -1 if reverse else 1]:
            expected = (expected * 31 + i) % 2**32
        assert outputs(source, a, b) == expected


def test_fixed_expanded_and_conditional_loops():
    source = """
        fn more(n: public u8) -> public bool { return n < 3 }
        export fn f() -> u32 {
            var h: u32 = 0
            for i in 1..8 step 3 reversed { h = h * 10 + i }
            const for i in 0..2 { h = h * 10 + 2**i }
            var n: public u8 = 0
            while more(n) { n += 1; h *= 10 }
            for i in 4..4 { h = 0 }
            return h
        }"""
    assert outputs(source) == 74112000


def test_early_returns():
    source = """
        export fn f(n: public u8) -> u8 {
            let x: u8 = 10
            if n < 4 {
                let x: u8 = 20
                if n == 1 { return x }
            } else if n == 5 { return 5 }
            return x + n
        }"""
    assert [outputs(source, n) for n in (0, 1, 5, 6)] == [10, 20, 5, 16]


def test_structs_tuples_views_and_slices():
    source = """
        struct Pair(T) { low: T, high: T }
        fn split(x: u16) -> (u8, u8) { return (u8(x), u8(x >> 8)) }
        fn bump(bytes: inout [u8]) { for i in 0..len(bytes) { bytes[i] += 1 } }
        export fn f(data: inout [u8], x: u16) -> Pair(u8) {
            var (a, b) = split(x)
            (a, b) = (b, a + b)
            swap(a < b, data[0], data[1])
            bump(data[2..])
            data[1..5][1..3] = data[0..2]
            return Pair(u8)(high = a, low = b)
        }"""
    assert outputs(source, [1, 2, 3, 4, 5], 0x0102) == {"result": (3, 1), "data": (2, 1, 2, 1, 6)}


def test_compile_time_parameters_and_tables():
    source = """
        const fn squares(const n) -> [u8; n] {
            var table: [u8; n]
            for i in 0..n { table[i] = u8(i * i % 7) }
            return table
        }
        fn power(const T, const step, x: T, const times) -> T {
            if times == 0 { return x }
            return power(T, step, step(x), times - 1)
        }
        fn double(x: u8) -> u8 { return 2 * x }
        export fn f(i: u8, const times = 2) -> u8 {
            return power(u8, double, lookup(squares(8), i & 7), times)
        }
        schedule f for avr { set times = 3 }
        schedule f for size, avr, msp430 { set times = 4 }"""
    assert outputs(source, 5) == 16
    assert outputs(source, 5, config=Config(isa="avr")) == 32
    assert outputs(source, 5, config=Config(isa="avr", opt="size")) == 64
    assert outputs(source, 5, config=Config(isa="armv7m", opt="size")) == 16


def test_a_source_can_ask_about_the_target():
    source = """
        export fn f() -> u8 {
            if allowed("lookups") { return 1 }
            return select(target.word_bits == 8 && target.opt == "speed", 2, 3)
        }"""
    configs = Config(allow=frozenset({"lookups"})), Config(word_bits=8), Config()
    assert [outputs(source, config=config) for config in configs] == [1, 2, 3]


def test_imports_and_the_importers_schedule():
    other = "export fn g(const n = 1) -> u8 { return n }\nschedule g { set n = 2 }\nconst K = 40"
    main = """
        import "other.cg"
        from "other.cg" import g as h
        export fn f() -> u8 { return h() + other.K }
        schedule h { set n = 3 }"""
    program = load_text(main, other=other)
    assert program.ops == ("f",)
    assert run(program.functions["f"], []) == {"result": 43}


def test_xtea_example():
    program = load_program([EXAMPLES / "xtea.cg"])
    inputs = [[0x41424344, 0x45464748], [0x00010203, 0x04050607, 0x08090A0B, 0x0C0D0E0F]]
    assert run(program.functions["xtea_encrypt"], inputs) == {"v": (0x497DF3D0, 0x72612CB5)}


def test_a_field_brings_its_conversions():
    program = load_program([EXAMPLES / "poly1305.cg"])
    assert program.ops == ("horner", "F_from_bytes", "F_to_bytes")
    value = run(program.functions["F_from_bytes"], [b"\xff" * 17])["result"]
    assert value == (2**136 - 1) % (2**130 - 5)
    assert bytes(run(program.functions["F_to_bytes"], [-1])["result"])[:2] == b"\xfa\xff"


def test_a_gadget_computes_what_it_says():
    (gadget,) = load_program([EXAMPLES / "masked.cg"]).functions["chi"].gadgets
    shares = run(gadget, [(A ^ 5, 5), (B ^ 9, 9)], Random(1).getrandbits)["result"]
    assert shares[0] ^ shares[1] == A & B == run(gadget.computes, [A, B])["result"]


def test_the_oracle_refuses_values_and_indices_that_do_not_fit():
    source = "export fn f(a: [u8; 2], i: public u8) -> u8 { return a[i] }"
    for inputs in ([[1, 256], 0], [[1], 0], [[1, 2]], [[1, 2], 2]):
        with pytest.raises(InputError):
            outputs(source, *inputs)


CROSS = "fn cross(r: out [u8; 2], a: [u8; 2]) { r[0] = a[1]; r[1] = a[0] }\n"
BRANCHING = "export fn f(r: out [u8; 2], a: [u8; 2], n: public bool) { if n { %s } else { %s } %s }"
PICK = "fn pick(a: [u8; 2]) -> u8 { return a[1] }\n"
STRAIGHT = "fn straight(r: out [u8; 2], a: [u8; 2]) { r[0] = a[0]; r[1] = a[1] }\n"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (BRANCHING % ("r = 0", "r = a", ""), "{\n    if n"),
        (BRANCHING % ("r = 0", "r = a", "r[0] = a[1]"), "a = a\n"),
        (CROSS + "export fn f(x: inout [u8; 2]) { cross(x, x) }", "cross(x, %1)"),
        (STRAIGHT + "export fn f(x: inout [u8; 2]) { straight(x, x) }", "straight(x, x)"),
        (STRAIGHT + "export fn f(x: inout [u8; 3]) { straight(x[1..], x[..2]) }", ", %1)"),
        (CROSS + "export fn f(x: inout [u8; 4]) { cross(x[2..], x[..2]) }", ", x[0..0 + 2])"),
        (CROSS + "export fn f(r: out [u8; 2], a: [u8; 2]) { cross(r, a) }", "a = a\n"),
        (
            PICK + "export fn f(r: out [u8; 2], a: [u8; 2]) { r[0] = 1; r[1] = pick(a) }",
            "{\n    r[0]",
        ),
        (PICK + "export fn f(r: out [u8; 2], a: [u8; 2]) { r[1] = 1; r[0] = pick(a) }", "a = a\n"),
    ],
)
def test_inputs_are_copied_only_where_an_overlap_would_show(source, expected):
    assert expected in show_program(load_text(source))
