"""Packing lanes, fusing tables and cutting loops. `lower_text` checks each result by the oracle."""

from random import Random

import pytest
from support.flow_machine import lower_text, statements

from codegen.flow import ir
from codegen.options import Options

LOOKUPS = Options(allow=frozenset({"lookups"}))
BOX = "const S: [u8; 256] = [u8((i * i * i + 7 * i + 1) % 257 % 256) for i in 0..256]\n"


def widths(unit, kind):
    return {
        (each.result if kind is ir.Load else each.value).width for each in statements(unit, kind)
    }


def test_a_loop_over_bytes_works_on_words():
    unit = lower_text(
        "export fn f(a: out [u8; 64], b: [u8; 64]) { for i in 0..64 { a[i] = b[i] ^ 0x36 } }"
    )
    assert widths(unit, ir.Load) == widths(unit, ir.Store) == {32}


def test_a_loop_over_slices_has_a_path_for_words_and_one_for_the_rest():
    source = """export fn f(a: inout [u8], b: [u8]) {
        requires len(a) == len(b)
        for i in 0..len(a) { a[i] ^= b[i] }
    }"""
    assert widths(lower_text(source, cases=12), ir.Store) == {8, 32}
    assert widths(lower_text(source, "msp430f1611"), ir.Store) == {8}  # it needs even addresses


def test_bytes_that_feed_each_other_stay_in_order():
    lower_text("export fn f(a: inout [u8]) { for i in 1..len(a) { a[i] ^= a[i - 1] } }", cases=12)
    lower_text(
        """export fn f(a: inout [u8; 40], k: public u8) {
            for i in 0..32 { a[i + usize(k & 7)] = a[i] }
        }""",
        cases=12,
    )


def test_linear_work_after_a_table_goes_into_it():
    unit = lower_text(
        BOX
        + """export fn f(x: inout u32, keys: [u32; 40]) {
            for r in 0..40 {
                var b: u32 = 0
                for i in 0..4 { b |= u32(lookup(S, u8(x >> 8 * i))) << 8 * i }
                x = b ^ rotl(b, 2) ^ rotl(b, 10) ^ rotl(b, 18) ^ rotl(b, 24) ^ keys[r]
            }
        }""",
        options=LOOKUPS,
    )
    [table] = {each.entries for each in statements(unit, ir.Lookup)}
    assert max(table) >> 24


def test_a_copy_shrinks_to_what_is_read():
    unit = lower_text(
        """
        fn pick(b: [u32; 250]) -> u32 { return b[1] }
        export fn f(a: inout [u32; 250], b: [u32; 250]) { a[1] = 1; a[2] = pick(b) }""",
        cases=8,
    )
    assert [function.frame_size for function in unit.functions] == [0]


def windowed(random):
    """A hash's schedule, whose test is the same in neighbouring trips."""
    a, b, c, d = (random.choice([0, 0, 1, 2, 9, 14]) for _ in range(4))
    feedback = random.choice(["", "", "+ x", "+ y"])
    spoil = random.choice(["", "", "w[i & 15] ^= x", "y += x"])
    return f"""export fn f(w: inout [u32; 16], x: inout u32) {{
        var y = x
        for i in 0..32 {{
            if i >= 16 {{
                w[(i + {a}) & 15] += rotl(w[(i + {b}) & 15], 3) ^ w[(i + {c}) & 15] {feedback}
                y = rotl(y, 1) + 1
            }}
            x = rotl(x, 5) + w[(i + {d}) & 15] + y
            {spoil}
        }}
    }}
    schedule f {{ unroll {random.choice([4, 8])} }}"""


@pytest.mark.parametrize("seed", range(24))
def test_joined_branches_keep_the_result(seed):
    lower_text(windowed(Random(seed)), options=Options("size"), cases=1)


def test_the_copies_of_a_body_make_one_test():
    unit = lower_text("""
        export fn f(w: inout [u32; 16], x: inout u32) {
            for i in 0..64 {
                if i >= 16 { w[i & 15] += w[(i + 9) & 15] }
                x = rotl(x, 5) + w[i & 15]
            }
        }
        schedule f { unroll 8 }""")
    assert len(statements(unit, ir.If)) == 1


def random_byte_round(random):
    """Lanes that mostly do alike, in place, with tables and with one lane that may differ."""

    def lane(depth):
        at = f"(i + {random.choice([0, 0, 0, 1, 4, 5])}) % 16"
        if not depth:
            return random.choice(
                [f"s[{at}]", f"t[{at}]", f"k[{at}]", f"lookup(S, t[{at}])", "k[i ^ 3]"]
            )
        x, y, n = lane(depth - 1), lane(depth - 1), random.randrange(1, 8)
        forms = [f"{x} ^ {y}"] * 4 + [f"{x} & {y}", f"{x} | {y}", f"{x} + {y}", f"~{x}"]
        forms += [f"{x} << {n}", f"{x} >> {n}", f"({x} >> 6) * {n + 20}", f"{x} ^ {37 * n % 256}"]
        return f"({random.choice(forms)})"

    layers = [
        random.choice(["t = s", "for i in 0..16 { t[i] = lookup(S, s[i]) }", ""])
        + f"\nfor i in 0..16 {{ s[i] = {lane(random.randrange(1, 4))} }}"
        for _ in range(2)
    ]
    if random.random() < 0.5:
        layers = [layer.replace("lookup(S, t", "(t") for layer in layers]
    return (
        f"{BOX}export fn f(s: inout [u8; 16], k: [u8; 16]) {{\nvar t = k\n"
        f"for r in 0..{random.choice([1, 3, 30])} {{\n{layers[0]}\n"
        f"if r < {random.randrange(4)} {{ s[{random.randrange(16)}] ^= 1 }}\n{layers[1]}\n}} }}"
    )


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(n, marks=pytest.mark.long) for n in range(12, 200))]
)
def test_random_rounds_on_bytes(seed):
    cpu = ("cortex-m4", "cortex-m4", "msp430f1611", "atmega1284p")[seed % 4]
    lower_text(random_byte_round(Random(seed)), cpu, LOOKUPS, cases=3)
