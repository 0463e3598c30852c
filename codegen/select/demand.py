"""Which bits of each word are ever read, so that the others need not be computed."""

from collections import defaultdict

from codegen.flow import ir
from codegen.flow.ir import Kind

_BLIND_ABOVE_WIDTH = frozenset(
    {Kind.ADD, Kind.SUB, Kind.NOT, Kind.SHL, Kind.ROTL, Kind.EXTRACT, Kind.MASK, *ir.COMPOSITE}
)


def demanded_bits(function: ir.Function) -> dict[ir.Value, int]:
    demand: dict[ir.Value, int] = defaultdict(int)

    def want(operand: ir.Operand | None, bits: int = -1) -> None:
        if isinstance(operand, ir.Value):
            demand[operand] |= bits & (1 << operand.width) - 1

    want(function.result)
    statements = list(ir.walk(function.body))
    for statement in statements:
        if not isinstance(statement, ir.Op):
            for value in ir.uses(statement):
                want(value)
    for statement in reversed(statements):
        if isinstance(statement, ir.Op) and (wanted := demand[statement.result]):
            for operand, bits in zip(statement.args, _of_operands(statement, wanted), strict=True):
                want(operand, bits)
    return demand


def _of_operands(op: ir.Op, wanted: int) -> list[int]:
    width, last = op.result.width, op.args[-1]
    constant = last.value if isinstance(last, ir.Const) else None
    if op.args[0].secret and not op.result.secret:
        wanted = (1 << width) - 1  # exactly this word is made public, whatever is read of it
    match op.kind:
        case Kind.AND if constant is not None:
            return [wanted & constant, 0]
        case Kind.AND | Kind.OR | Kind.XOR | Kind.NOT:
            return [wanted] * len(op.args)
        case Kind.ADD | Kind.SUB | Kind.MUL | Kind.SMUL:
            return [(1 << wanted.bit_length()) - 1] * 2
        case Kind.SHL if constant is not None:
            return [wanted >> constant, 0]
        case Kind.SHR | Kind.EXTRACT if constant is not None:
            return [wanted << constant, 0]
        case Kind.SAR | Kind.SEXT if constant is not None or op.kind is Kind.SEXT:
            moved, top = wanted << (constant or 0), op.args[0].width - 1
            return [moved | (bool(moved >> top) << top), 0][: len(op.args)]
        case Kind.BSWAP:
            return [int.from_bytes(wanted.to_bytes(width // 8, "little"), "big")]
        case Kind.ROTL if constant is not None:
            return [wanted >> constant | wanted << width - constant, 0]
        case Kind.ROTL | Kind.ROTR:
            return [-1, (1 << (width - 1).bit_length()) - 1]
        case Kind.CONCAT:
            parts = []
            for part in op.args:
                parts.append(wanted)
                wanted >>= part.width
            return parts
    return [-1] * len(op.args)


def read_whole(function: ir.Function) -> set[ir.Value]:
    """The words that are better kept zero above their width, since some use would have to mask."""
    passes: dict[ir.Value, list[ir.Operand]] = defaultdict(list)
    work: list[ir.Operand | None] = [function.result]
    for statement in ir.walk(function.body):
        if isinstance(statement, ir.Op):
            if statement.kind in (Kind.AND, Kind.OR, Kind.XOR):
                passes[statement.result] += statement.args
            elif statement.kind not in _BLIND_ABOVE_WIDTH:
                work += statement.args
        elif isinstance(statement, ir.Loop):
            work += [statement.count, statement.repeat]
            for variable in statement.carried:
                passes[variable.inside] = passes[variable.result] = [
                    variable.initial,
                    variable.next,
                ]
        elif isinstance(statement, ir.If):
            for merged in statement.merged:
                passes[merged.result] = [merged.then, merged.otherwise]
        elif isinstance(statement, ir.Store):
            work.append(statement.address.index)
        else:
            work += ir.uses(statement)
    found: set[ir.Value] = set()
    while work:
        if isinstance(value := work.pop(), ir.Value) and value not in found:
            found.add(value)
            work += passes[value]
    return found
