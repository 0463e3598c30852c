"""What the passes make of small sources. `lower_text` also checks each result by the oracle."""

import pytest
from support.flow_machine import lower_text, statements

from codegen.flow import ir
from codegen.flow.formula import FormulaFunction, Operation
from codegen.options import Options

SIZE = Options("size")
FIELD = "field F = prime(2^61 - 1)\nstruct Point { x: F, y: F }\n"
ROUNDS = """
export fn f(s: inout [u16; 2], keys: [u16; 20]) {
    for i in 0..20 %s { s[0] = rotr(s[0], 7) + s[1] ^ keys[i]; s[1] = rotl(s[1], 2) ^ s[0] }
}
"""


def formulas(unit):
    return [each for each in unit.functions if isinstance(each, FormulaFunction)]


@pytest.mark.parametrize(("order", "step"), [("", 2), ("reversed", -2)])
def test_state_stays_in_values_and_keys_stream(order, step):
    [loop] = statements(lower_text(ROUNDS % order, "atmega1284p", SIZE), ir.Loop)
    [load] = [each for each in loop.body if isinstance(each, ir.Load | ir.Store)]
    [advance] = [each for each in loop.body if isinstance(each, ir.Pointer)]
    assert (load.address.index, load.address.offset, advance.address.offset) == (None, 0, step)
    assert sorted(each.inside.pointer for each in loop.carried) == [False, False, True]


def test_speed_unrolls_and_keeps_each_key_load_in_its_round():
    unit = lower_text(ROUNDS % "")
    kinds = [type(each) for each in unit.functions[0].body]
    assert ir.Loop not in kinds and kinds.count(ir.Store) == 2
    assert kinds[len(kinds) // 2 :].count(ir.Load) >= 9


def test_a_loop_too_long_to_unroll_is_unrolled_by_its_renaming_period():
    unit = lower_text(
        """
        export fn f(s: inout [u32; 3]) {
            for i in 0..3003 { s = [s[1], s[2], rotl(s[0] + s[1], 5) ^ s[2]] }
        }""",
        cases=1,
    )
    [loop] = statements(unit, ir.Loop)
    assert 3003 % loop.count.value == 0 and 3003 // loop.count.value % 3 == 0
    assert not any(each.next is other.inside for each in loop.carried for other in loop.carried)


def test_nested_loops_share_one_stream():
    unit = lower_text(
        """
        export fn f(x: u8, keys: [u8; 60]) -> u8 {
            var s = x
            for i in 0..6 { for j in 0..10 { s = rotl(s, 1) + keys[10 * i + j] }; s = ~s }
            return s
        }""",
        "atmega1284p",
        SIZE,
    )
    assert sum(bool(each.address.offset) for each in statements(unit, ir.Pointer)) == 1


def test_constants_fold_and_common_work_is_shared():
    unit = lower_text("""
        const T: [u32; 2] = [5, 7]
        export fn f(x: u32) -> u32 {
            let unused = x * x
            return ((x << 3 | x >> 29) + T[1]) & (rotl(x, 3) + 7) | (x >> 16 & 0xffff0000)
        }""")
    assert [each.kind for each in unit.functions[0].body] == [ir.Kind.ROTL, ir.Kind.ADD]
    assert not unit.tables


def test_invariant_work_leaves_a_loop():
    [loop] = statements(
        lower_text(
            """
        export fn f(data: inout [u32], x: u32) { for i in 0..len(data) { data[i] ^= x * x + 1 } }
        """,
            options=SIZE,
        ),
        ir.Loop,
    )
    assert [each.kind for each in loop.body if isinstance(each, ir.Op)] == [ir.Kind.XOR]


def test_locals_that_do_not_live_together_share_the_frame():
    unit = lower_text(
        """
        fn fill(a: out [u8; 100], x: u8) { for i in 0..100 { a[i] = x + u8(i) } }
        fn total(a: [u8; 100]) -> u8 { var s: u8 = 0; for i in 0..100 { s += a[i] }; return s }
        export fn f(x: u8) -> u8 {
            var a: [u8; 100]; var b: [u8; 100]; var c: [u8; 100]
            fill(a, x); fill(b, total(a)); fill(c, 1)
            return total(b) + total(c)
        }""",
        options=SIZE,
    )
    assert unit.functions[-1].frame_size == 200


def test_an_export_that_is_one_formula_has_no_wrapper_and_no_copy():
    [function] = lower_text(
        FIELD
        + """
        fn square(a: F) -> F { return a * a }
        export fn f(p: Point, q: Point) -> Point {
            var r = p
            r.x = square(p.y) + q.x
            r.y = r.x * p.x
            return r
        }""",
        ops=["f"],
    ).functions
    assert isinstance(function, FormulaFunction) and len(function.formula.outputs) == 2
    assert function.formula.aliasing.same == {(0, 1), (0, 2)}


def test_equal_stretches_share_a_formula_that_knows_how_often_it_runs():
    unit = lower_text(
        FIELD
        + """
        export fn f(a: inout F, b: inout F) {
            for i in 0..10 { a = a * b }
            for i in 0..5 { b = b * a }
        }""",
        ops=["f"],
    )
    [product] = formulas(unit)
    assert product.runs == 15 and product.formula.nodes[-1].operation is Operation.MUL


def test_a_local_is_built_where_it_is_returned():
    unit = lower_text(
        FIELD
        + """
        export fn f(a: F) -> Point {
            var p = Point(a, a + 1)
            for i in 0..9 { p.x = p.x * p.y }
            return p
        }""",
        ops=["f"],
    )
    assert unit.functions[-1].frame_size == 0


@pytest.mark.parametrize(
    "body",
    [
        "return Point(p.y, p.x)",
        "var r = p; for i in 0..3 { r.x = r.x * p.x }; return r",
        "return select(is_zero(p.x), Point(p.y, p.y), p)",
    ],
)
def test_an_output_may_be_an_input(body):
    lower_text(FIELD + f"export fn f(p: Point) -> Point {{ {body} }}", ops=["f"], cases=16)


def test_a_callee_is_specialised_for_a_table_in_flash():
    source = """
        const T: [u8; 64] = [u8(3 * i) for i in 0..64]
        fn total(a: [u8; 64]) -> u8 { var s: u8 = 0; for i in 0..64 { s += a[i] }; return s }
        schedule total { inline never }
        export fn f(a: [u8; 64]) -> u8 { return total(a) ^ total(T) }"""
    assert len(lower_text(source, "atmega1284p", SIZE).functions) == 3
    assert len(lower_text(source, "cortex-m3", SIZE).functions) == 2


@pytest.mark.parametrize("allow", [(), ("lookups",)])
def test_a_secret_reaches_an_address_only_if_that_is_allowed(allow):
    unit = lower_text(
        FIELD
        + """
        export fn f(table: [Point; 4], words: [u16; 8], i: u8, w: out u16) -> Point {
            w = lookup(words, i & 7)
            return lookup(table, i & 3)
        }""",
        options=Options(allow=frozenset(allow)),
        ops=["f"],
        cases=16,
    )
    secret = [
        address
        for each in statements(unit, object)
        for address in ir.addresses(each)
        if address.index and address.index.secret
    ]
    assert len(secret) == 2 * len(allow)
    assert not statements(unit, ir.If)


def test_a_name_does_not_depend_on_the_other_ops():
    source = (
        FIELD
        + """
        export fn f(a: inout F) { for i in 0..4 { a = a * a + 1 } }
        export fn g(a: inout F) { for i in 0..4 { a = a * a + 2 } }"""
    )
    alone, both = (lower_text(source, ops=ops) for ops in (["g"], ["f", "g"]))
    assert {each.name for each in alone.functions} < {each.name for each in both.functions}
