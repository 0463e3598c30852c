"""Machine code on virtual registers, as text."""

from collections.abc import Iterator, Sequence

from codegen.target.operands import FrameSlot, Label, Mem, Operand, Pair, Reg, Shifted, Symbol

from .ir import (
    Address,
    Atomic,
    Bind,
    Branch,
    Call,
    Evict,
    Function,
    Loop,
    Mark,
    Note,
    Op,
    Statement,
)


def show_function(function: Function) -> str:
    lines = [f"{function.name}{_groups(function.parameters)}"]
    if function.placer:
        lines.append("  ; the backend allocates this body as it makes it")
    lines += _body(function.body, "  ")
    return "\n".join([*lines, f"  return {_groups(function.results)}"])


def _groups(groups: Sequence[Sequence[Operand]]) -> str:
    return f"({', '.join(':'.join(map(_operand, reversed(group))) for group in groups)})"


def _list(operands: Sequence[Operand]) -> str:
    return ", ".join(map(_operand, operands))


def _operand(operand: Operand | FrameSlot) -> str:
    match operand:
        case Mem():
            index = f"+{_operand(operand.index)}<<{operand.shift}" if operand.index else ""
            step = f"{operand.step:+}" if operand.step else ""
            return f"[{_operand(operand.base)}{operand.offset:+}{index}]{step}"
        case Pair():
            return f"{_operand(operand.high)}:{_operand(operand.low)}"
        case Shifted():
            return f"{_operand(operand.register)} {operand.kind} {operand.amount}"
        case FrameSlot() | Label() | Symbol():
            return operand.name or "frame"
        case Reg():
            return f"r{operand.number}"
    return str(operand)


def _body(body: Sequence[Statement | Mark], indent: str) -> Iterator[str]:
    inner = indent + "  "
    for statement in body:
        match statement:
            case Op():
                updates = [value for values in statement.updates.values() for value in values]
                yield (
                    f"{indent}{statement.record.name} {_list(statement.operands)}"
                    + (f" -> {_list(updates)}" if updates else "")
                )
            case Bind():
                yield f"{indent}{statement.value} is {_operand(statement.memory)}"
            case Address():
                yield (
                    f"{indent}{_list(statement.values)} is the address "
                    f"{_operand(statement.slot)}{statement.offset:+}"
                )
            case Note():
                yield f"{indent}; {statement.text}"
            case Mark():
                yield f"{indent}{statement.name}:"
            case Atomic():
                yield f"{indent}together"
                yield from _body(statement.body, inner)
            case Call():
                yield (
                    f"{indent}call {statement.callee}{_groups(statement.arguments)}"
                    f" -> {_groups(statement.results)}"
                )
            case Loop():
                yield f"{indent}loop ({_list(statement.carried)}) = ({_list(statement.initial)})"
                yield from _body(statement.body, inner)
                yield (
                    f"{indent}while {statement.condition} with ({_list(statement.following)})"
                    f" -> ({_list(statement.results)})"
                )
            case Branch():
                for head, arm, values in zip(
                    (f"if {statement.condition}", "else"),
                    statement.arms,
                    statement.yields,
                    strict=True,
                ):
                    yield indent + head
                    yield from _body(arm, inner)
                    yield f"{inner}({_list(statement.results)}) = ({_list(values)})"
            case Evict():
                yield f"{indent}evict {statement.value}"
            case _:
                yield f"{indent}{statement.value} is undefined"
