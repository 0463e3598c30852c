"""Signed words, division, jumps, slices and contracts, against plain Python."""

from functools import cache
from itertools import product
from pathlib import Path
from random import Random

import pytest
from support.sources import load_text, outputs

from codegen.errors import InputError
from codegen.front.config import Config
from codegen.front.load import load_program
from codegen.front.oracle import meets, run


@cache
def program(unaligned_bytes):
    config = Config(unaligned_bytes=unaligned_bytes)
    return load_program([Path(__file__).with_name("everyday.cg")], config=config)


def call(name, *inputs, unaligned_bytes=4):
    (value,) = run(program(unaligned_bytes).functions[name], inputs).values()
    return value


def test_signed_words():
    assert call("halve", -7 % 2**16) == -4 % 2**16
    assert call("widen", -3 % 256, -1000 % 2**16, 34) == 3000 + (-1000 >> 5)
    for a, b in product([-(2**31), -6, -5, 0, 1, 2**31 - 1], repeat=2):
        assert call("order", a % 2**32, b % 2**32) == (a < b) + 2 * (a >= -5) + 4 * (b <= a)
    assert [call("failed", x % 2**32) for x in (-1, 0, 1)] == [1, 0, 0]
    assert call("status", 8) == 2**32 - 1


@pytest.mark.parametrize("bits", [5, 8, 16, 32, 64, 100])
def test_division_by_constants(bits):
    random, top = Random(bits), 2**bits - 1
    divisors = {3, 7, 19, top, top - 1, *(random.randint(1, top) >> k or 1 for k in range(bits))}
    for d in divisors:
        source = f"export fn f(x: u{bits}) -> [u{bits}; 2] {{ return [x / {d}, x % {d}] }}"
        function = load_text(source).functions["f"]
        last = top - top % d
        for x in range(top + 1) if bits <= 8 else (0, d - 1, d, last - 1, last, top):
            assert run(function, [x])["result"] == divmod(x, d)


@pytest.mark.parametrize("word_bits", [8, 32])
def test_division_on_a_core_with_no_long_product(word_bits):
    config, random = Config(word_bits=word_bits, long_products=False), Random(word_bits)
    for bits, d in product((18, 22, 24, 26), (7, 259, 3329, 12289, 32767)):
        source = f"export fn f(x: u{bits}) -> u{bits} {{ return x / {d} }}"
        function = load_text(source, config=config).functions["f"]
        quotients = [2**bits // d, *(random.randint(1, 2**bits // d) for _ in range(50))]
        for x in (0, 2**bits - 1, *(q * d - k for q in quotients for k in (0, 1))):
            assert run(function, [x])["result"] == x // d


@pytest.mark.parametrize("d", [-128, -7, -1, 1, 2, 3, 64, 127])
def test_a_signed_quotient_is_rounded_towards_zero(d):
    source = f"export fn f(x: i8) -> [i8; 2] {{ return [x / {d}, x % {d}] }}"
    function = load_text(source).functions["f"]
    for x in range(-128, 128):
        q = int(x / d)
        assert run(function, [x % 256])["result"] == (q % 256, (x - q * d) % 256)


def test_amounts_count_modulo_any_width():
    x = 0x9ABCDE
    for n in range(256):
        k = n % 24
        assert call("rotate", x, n) == ((x << k | x >> (24 - k)) ^ x >> k) % 2**24


def jumps(a, b):
    h = 1
    for i in reversed(range(a & 15)):
        if i == b & 3:
            continue
        for j in range(0, 9, i) if i else ():
            if i + j == b & 31:
                return h
            if j > a >> 5:
                break
            h = 31 * h + j
        h ^= 0x55
    h += sum(range(1, (b >> 6) + 1))
    while True:
        a = (a + 1) % 256
        if a % 3 and a % 5 == 0:
            return h
        h *= 3 if a % 3 else 1


def test_jumps():
    for a, b in product(range(0, 256, 7), range(0, 256, 11)):
        assert call("jumps", a, b) == jumps(a, b) % 2**32
    assert [call("find", [1, 2, 3], x) for x in (1, 3, 4)] == [0, 2, 3]
    assert call("find", [], 0) == 0


def test_a_jump_at_compile_time_ends_an_expansion():
    source = """
        export fn f() -> u16 {
            const for i in 0..5000 { if i * i > 1000000 { return i } }
            return 0
        }"""
    assert outputs(source) == 1001


def test_a_loop_that_may_break_can_count_through_a_whole_word():
    source = """
        export fn f(n: public u16) -> u16 {
            var count: public u16 = 0
            for i: u8 in 0..256 { if count == n { break }; count += 1 }
            return count
        }"""
    assert [outputs(source, n) for n in (0, 255, 300)] == [0, 255, 256]


def test_signed_counters():
    for low, high in [(-128, 127), (-4, 3), (3, -4), (0, 0), (120, 127)]:
        h = 0
        for i in range(low, high, 3):
            h = 5 * h + i
        assert call("signed_loop", low % 256, high % 256) == h % 2**32


@pytest.mark.parametrize("unaligned_bytes", [1, 4])
def test_slices(unaligned_bytes):
    for m, n in product(range(11), repeat=2):
        a, b, k = list(range(m)), list(range(100, 100 + n)), min(m, n)
        found = call("copy", a, b, unaligned_bytes=unaligned_bytes)
        a[:k] = b[:k]
        a[m - k :] = [x ^ y for x, y in zip(a[m - k :], b, strict=False)]
        assert list(found) == a
        assert call("clear", a, unaligned_bytes=unaligned_bytes) == (0,) * m


def test_overlapping_copies_read_before_they_write():
    for i, j, n in product(range(4), range(4), range(8)):
        a = list(range(12))
        found = call("slide", a, i, j, n)
        a[j : j + n] = a[i : i + n]
        assert list(found) == a
    a, b = Random(1).randbytes(70), Random(2).randbytes(70)
    c = [x ^ y for x, y in zip(a, b, strict=True)]
    assert call("mix", a, b) == (c[0], *(c[k] | c[k - 1] & b[k] for k in range(1, 70)))


def test_equality_of_whole_objects():
    assert [call("same", [range(7), 5], x) for x in range(4)] == [1, 2, 0, 2]
    assert [call("prefix", a, 1) for a in ([], [4, 4], [4, 5])] == [1, 1, 0]


def test_any_word_converts_to_a_field():
    assert call("reduce", 2**200 - 3, -9 % 2**16) == (2**200 - 12) % (2**61 - 1)
    aes = "field B = binary(x^8 + x^4 + x^3 + x + 1)\nexport fn f(x: u16) -> B { return B(x) }"
    assert outputs(aes, 0x2B79) == 0xC1  # the product in FIPS 197, section 4.2


def test_a_distinct_type_stands_for_its_array():
    assert call("use_keys", [[3, 4]]) == ((3, 9),)


def test_an_out_slice_must_be_written_whole():
    with pytest.raises(InputError, match="not wholly set"):
        outputs("export fn f(s: out [u8]) { s[0] = 1 }", [0, 0])


def test_requires():
    source = """
        export fn f(a: inout [u8], b: [u8], c: [u8], i: u8) {
            requires len(a) == len(b) && len(c) == len(b)  // all three
            requires (len(a) % 3 == 1) && i < 2
            a = c
            a[0] += lookup([u8(5), 6], i)
        }"""
    function = load_text(source).functions["f"]
    assert function.requires[0].text == "len(a) == len(b) && len(c) == len(b)"
    assert run(function, [[1], [2], [3], 1]) == {"a": (9,)}
    assert meets(function, [[1], [2], [3], 1])
    for inputs in ([[1], [], [3], 1], [[1], [2], [3], 2], [[], [], [], 0]):
        assert not meets(function, inputs)
        with pytest.raises(InputError, match="does not keep to"):
            run(function, inputs)


def test_an_op_assumes_and_restores_an_invariant():
    source = """
        struct Buffer(N) { bytes: [u8; N], fill: public u8, invariant fill < N }
        struct Outer { parts: [Buffer(2); 2] }
        export fn f(s: inout Outer) { s.parts[1].fill += 1 }"""
    function = load_text(source).functions["f"]
    assert [x.text for x in function.ensures] == [f"fill < N in s.parts[{k}]" for k in (0, 1)]

    def state(fill):
        return [[[[[0, 0], 0], [[0, 0], fill]]]]

    assert run(function, state(0))["s"][0][1][1] == 1
    assert not meets(function, state(2))
    with pytest.raises(InputError, match="ends without `fill < N"):
        run(function, state(1))


def test_the_new_keywords_are_still_names():
    source = """
        struct S { invariant: u8, distinct: u8 }
        fn extern(x: u8) -> u8 { return x }
        export fn f(shared: u8) -> u8 {
            var requires = [shared; 2]
            requires[0] += 1
            requires = [shared for i in 0..2]
            let break = S(1, 2).invariant
            var continue = break
            continue += extern(requires[1])
            return continue
        }"""
    assert outputs(source, 4) == 5


def test_what_follows_a_nested_return_is_not_copied():
    guards = "".join(f"if a > {k} {{ if b == {k} {{ return {k} }}; h += a }}\n" for k in range(40))
    source = f"export fn f(a: public u8, b: public u8) -> u8 {{ var h = a\n{guards}return h }}"
    function = load_text(source).functions["f"]
    found = [run(function, inputs)["result"] for inputs in ([9, 3], [9, 9], [50, 39], [0, 0])]
    assert found == [3, 90, 39, 0]


def test_an_assertion_about_a_parameter_is_a_precondition():
    source = 'export fn f(s: [u8]) -> u8 { assert(len(s) > 0, "not empty"); return s[0] }'
    function = load_text(source).functions["f"]
    assert meets(function, [[1]]) and not meets(function, [[]])
