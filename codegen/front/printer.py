"""The typed program as text, for `explain` and for tests."""

from . import nodes as n
from .types import Struct, Value

_INFIX = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "mod": "%", "and": "&", "or": "|", "xor": "^",
    "shl": "<<", "shr": ">>", "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "pow": "**",
}  # fmt: skip
_KEYWORDS = {"plain": "fn", "masked": "masked fn", "const": "const fn", "gadget": "gadget"}


def show_program(program: n.Program) -> str:
    tables = [f"const {x.name}: {x.type} = {show_value(x.value)}" for x in program.tables]
    return "\n\n".join(tables + [show_function(x) for x in program.functions.values()]) + "\n"


def show_function(function: n.Function) -> str:
    parameters = ", ".join(map(_declared, function.parameters))
    result = function.result
    gives = f" -> {'' if result.secret else 'public '}{result.type}" if result else ""
    head = f"{'export ' * function.exported}{_KEYWORDS[function.kind]} {function.name}"
    requires = [f"    requires {show_expr(clause.expr)}" for clause in function.requires]
    lines = [f"{head}({parameters}){gives} {{", *requires, *_block(function.body), "}"]
    if function.schedule:
        directives = [f"    {directive}" for directive in function.schedule.directives]
        lines += [f"schedule {function.name} {{", *directives, "}"]
    return "\n".join(lines)


def show_value(value: Value) -> str:
    if isinstance(value, int):
        return str(value) if value < 1024 else hex(value)
    return f"[{', '.join(map(show_value, value))}]"


def show_expr(expr: n.Expr, nested: bool = False) -> str:
    match expr:
        case n.Const():
            return show_value(expr.value)
        case n.Var():
            return expr.variable.name
        case n.TableRef():
            return expr.table.name
        case n.Index():
            return f"{show_expr(expr.base)}[{show_expr(expr.index)}]"
        case n.Member(base=n.Place(type=Struct(members=members))):
            return f"{show_expr(expr.base)}.{members[expr.position].name}"
        case n.View():
            start, length = show_expr(expr.start, True), show_expr(expr.length, True)
            return f"{show_expr(expr.base)}[{start}..{start} + {length}]"
        case n.Op(op=op, args=(a, b)) if op in _INFIX:
            text = f"{show_expr(a, True)} {_INFIX[op]} {show_expr(b, True)}"
            return f"({text})" if nested else text
    items = ", ".join(map(show_expr, n.operands(expr)))
    if isinstance(expr, n.Op):
        return f"{expr.type if expr.op in ('cast', 'sext') else expr.op}({items})"
    return f"[{items}]"


def _declared(variable: n.Variable) -> str:
    mode = variable.mode if variable.mode in ("inout", "out") else "flash" * variable.flash
    words = (mode, "" if variable.secret else "public", str(variable.type))
    return f"{variable.name}: {' '.join(filter(None, words))}"


def _block(block: n.Block) -> list[str]:
    return [f"    {line}" for statement in block for line in _statement(statement)]


def _statement(node: n.Statement) -> list[str]:
    match node:
        case n.Declare():
            return [f"var {_declared(node.variable)}"]
        case n.Assign():
            return [f"{show_expr(node.target)} = {show_expr(node.value)}"]
        case n.Call():
            target = f"{show_expr(node.target)} = " if node.target else ""
            return [f"{target}{node.function.name}({', '.join(map(show_expr, node.args))})"]
        case n.Swap():
            return [f"swap({', '.join(map(show_expr, n.expressions(node)))})"]
        case n.If():
            otherwise = ["} else {", *_block(node.otherwise)] if node.otherwise else []
            return [f"if {show_expr(node.condition)} {{", *_block(node.then), *otherwise, "}"]
        case n.For():
            bounds = f"from {show_expr(node.start)} by {node.step}, {show_expr(node.trips)} times"
            return [f"for {_declared(node.counter)} {bounds} {{", *_block(node.body), "}"]
    assert isinstance(node, n.While)
    return [f"while {show_expr(node.condition)} {{", *_block(node.body), "}"]
