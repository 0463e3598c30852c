"""Each directive changes the code and not the result, and an impossible one is refused."""

import pytest
from support.flow_machine import lower_text, statements

from codegen.errors import InputError
from codegen.flow import ir
from codegen.options import Options

SOURCE = """
fn mix(x: u8) -> u8 { return rotl(x, 3) + (x ^ 5) }
export fn f(x: u8, n: public u8) -> u8 {
    var s = x
    for round in 0..14 { for j in 0..6 { s = mix(s) } ; s ^= n }
    for k in 0..usize(n & 7) { s += x }
    return s
}
"""
LOOKUPS = Options(allow=frozenset({"lookups"}))


def counts(schedule, opt="speed"):
    loops = statements(lower_text(SOURCE + schedule, options=Options(opt)), ir.Loop)
    return [each.count.value for each in loops if isinstance(each.count, ir.Const)]


@pytest.mark.parametrize("opt", ["speed", "size"])
@pytest.mark.parametrize(
    ("directive", "expected"),
    [
        ("unroll full", []),
        ("unroll none", [14, 6]),
        ("unroll round = none, j = full", [14]),
        ("unroll round = 4, j = full", [3]),
        ("unroll none; unroll j = 2", [14, 3]),
        ("unroll none; unroll 2", [7, 6, 6]),
    ],
)
def test_unroll(directive, expected, opt):
    assert counts(f"schedule f {{ {directive} }}", opt) == expected


@pytest.mark.parametrize(("choice", "functions"), [("always", 1), ("never", 2)])
def test_inline(choice, functions):
    assert len(lower_text(SOURCE + f"schedule mix {{ inline {choice} }}").functions) == functions


def test_tabulate_needs_lookups():
    source = SOURCE + "schedule mix { tabulate }"
    assert not statements(lower_text(source), ir.Lookup)
    assert len(statements(lower_text(source, options=LOOKUPS), ir.Lookup)[0].entries) == 256


@pytest.mark.parametrize(
    ("schedule", "cause", "hint"),
    [
        ("f { unroll 0 }", "cannot unroll by '0'", "unroll full"),
        ("f { unroll lots }", "cannot unroll by 'lots'", "unroll none"),
        ("f { unroll }", "not a form of 'unroll'", "unroll i = 4"),
        ("f { unroll rounds = 2 }", "the counter 'rounds'", "did you mean round?"),
        ("f { unroll k = 2 }", "no loop with a fixed count", "j, round"),
        ("mix { unroll 2 }", "has no loop", "remove the directive"),
        ("mix { lookup scan }", "'mix' has no lookup", "remove the directive"),
        ("f { budget much }", "not a form of 'budget'", "budget 8000"),
        ("f { budget 0 }", "not a form of 'budget'", "budget 8000"),
        ("mix { inline sometimes }", "not a form of 'inline'", "'inline always' or 'inline never'"),
        ("f { lookup direct }", "timing policy", "--allow lookups"),
        ("f { wipe all }", "not a form of 'wipe'", "wipe stack"),
        ("f { tabulate }", "cannot be tabulated", "at most 8 bits"),
        ("mix { tabulate(opt = fast) }", "not a form of 'tabulate'", "opt = speed"),
    ],
)
def test_an_impossible_schedule_is_refused(schedule, cause, hint):
    with pytest.raises(InputError) as caught:
        lower_text(SOURCE + f"schedule {schedule}")
    assert cause in caught.value.cause and hint in caught.value.hint
    assert caught.value.location.line == 9


def test_unrolling_has_a_limit():
    with pytest.raises(InputError, match="the limit is 100,000"):
        lower_text("""
            export fn f(x: inout u32) { for i in 0..60000 { x = rotl(x, 1) + 3 } }
            schedule f { unroll full }""")


def test_a_lookup_keeps_its_method_when_it_is_inlined():
    unit = lower_text(
        """
        const T: [u8; 4] = [3, 1, 4, 2]
        fn careful(x: u8) -> u8 { return lookup(T, x & 3) }
        schedule careful { lookup scan }
        export fn f(x: u8) -> u8 { return lookup(T, careful(x) & 3) }""",
        options=LOOKUPS,
    )
    assert [each.method for each in statements(unit, ir.Lookup, "f")] == ["scan", ""]


def test_only_a_constant_table_becomes_a_circuit():
    with pytest.raises(InputError, match="for a constant table of words"):
        lower_text("""
            export fn f(t: [u8; 4], x: u8) -> u8 { return lookup(t, x & 3) }
            schedule f { lookup circuit }""")


def test_inlining_has_a_limit():
    source = "fn g0(x: u32) -> u32 { return rotl(x, 1) + 1 }\n" + "".join(
        f"fn g{n + 1}(x: u32) -> u32 {{ return g{n}(g{n}(x)) }}\nschedule g{n + 1} {{ inline }}\n"
        for n in range(30)
    )
    with pytest.raises(InputError, match="inlining gives"):
        lower_text(source + "export fn f(x: u32) -> u32 { return g30(x) }")
