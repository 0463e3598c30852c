"""`sliced(table, rows)`: an S-box applied to every column of bits, as a circuit on whole rows."""

from codegen.errors import InputError, Location
from codegen.front import nodes as n
from codegen.front.circuits import ONE, ZERO, find_circuit
from codegen.front.types import Array, Word

from . import places
from .context import Context, aggregate, constant
from .values import constant_value

MOST_ROWS = 8


def sliced(cx: Context, table: n.Expr, rows: n.Expr, at: Location) -> n.Expr:
    array = rows.type
    if (
        not isinstance(array, Array)
        or not isinstance(array.element, Word)
        or (not 1 <= array.length <= MOST_ROWS)
    ):
        raise InputError(
            f"expected an array of 1 to {MOST_ROWS} words, found {array}", rows.location
        )
    word, size, known = array.element, 1 << array.length, constant_value(table)
    entries = (
        tuple(entry for entry in known if isinstance(entry, int))
        if isinstance(known, tuple)
        else ()
    )
    if len(entries) != size or max(entries) >= size:
        raise InputError(
            f"{array.length} rows need a constant table of {size} words below {size}",
            table.location,
            f"declare it as `const S: [u8; {size}] = [...]`",
        )

    def kept(value: n.Expr) -> n.Expr:
        return value if isinstance(value, n.Const) else cx.spill(value)

    circuit = find_circuit(entries, array.length)
    source = rows if isinstance(rows, n.Const) else cx.place(rows)
    wires = [kept(places.element(cx, source, i, at)) for i in range(array.length)]
    for op, a, b in circuit.gates:
        operands = (wires[a],) if op == "not" else (wires[a], wires[b])
        wires.append(kept(cx.op(op, word, at, *operands)))
    fixed = {ZERO: constant(word, 0, at), ONE: constant(word, (1 << word.bits) - 1, at)}
    return aggregate(array, [fixed.get(wire) or wires[wire] for wire in circuit.outputs], at)
