"""The validator finds a broken rule."""

import pytest

from codegen.flow import ir
from codegen.flow.ir import Address, Const, Kind, Value
from codegen.flow.traits import Traits
from codegen.flow.validate import Invalid, validate
from codegen.options import Options
from codegen.target import find_target

X, Y, OPEN = Value(32, True), Value(32, True), Value(32)
TABLE = ir.Table("t", bytes(8), 1)
DOUBLE = ir.Op(Y, Kind.ADD, (X, X))


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ([ir.Op(Y, Kind.ADD, (X, Y))], "defined before it is read"),
        ([DOUBLE, DOUBLE], "defined only once"),
        ([ir.If(Const(1, 1), [DOUBLE], [], []), ir.Op(OPEN, Kind.NOT, (Y,))], "defined before"),
        ([ir.Op(Y, Kind.ADD, (X, Const(8, 1)))], "widths must suit 'add'"),
        ([ir.Op(Y, Kind.SHL, (X, Const(8, 32)))], "widths must suit 'shl'"),
        ([ir.Op(OPEN, Kind.NOT, (X,))], "a secret must stay one"),
        ([ir.Load(Y, Address(TABLE, index=X))], "an index must be public"),
        ([ir.Store(X, Address(TABLE))], "a table must not be written"),
        ([ir.Load(Y, Address(ir.Slot("s", 4, 4)))], "a slot must be declared"),
        ([ir.Loop([], [], Const(8, 0))], "a loop must run"),
    ],
)
def test_a_broken_rule(body, rule):
    traits = Traits.of(find_target(cpu="cortex-m4"), Options())
    with pytest.raises(Invalid, match=rule):
        validate(ir.Function("f", False, [X], body), traits)
