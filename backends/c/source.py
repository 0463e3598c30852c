"""A whole unit as one C99 file."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from codegen.emit.c_types import Declarations, flattened
from codegen.emit.header import shared_group
from codegen.emit.names import comment_safe
from codegen.flow import ir
from codegen.flow.formula import FormulaFunction
from codegen.flow.traits import Traits
from codegen.front import nodes
from codegen.front.signature import signature_of
from codegen.front.types import Array, Slice
from codegen.options import Options
from codegen.target import Target

from .formulas import Formulas
from .statements import Body, Needs, container, private, type_of

_CALL_BYTES = 256  # a guess at what a C compiler adds to a frame, for wiping
_ENTRIES_A_LINE = {8: 16, 16: 10, 32: 6, 64: 4}


def render_source(
    name: str,
    banner: Sequence[str],
    program: nodes.Program,
    unit: ir.Unit,
    target: Target,
    options: Options,
) -> str:
    formulas = Formulas(Traits.of(target, options))
    for each in unit.functions:
        if isinstance(each, FormulaFunction):
            formulas.define(each)
        else:
            formulas.functions[each.name] = each
    needs, depths, functions = Needs(), dict[str, int](), []
    for function in formulas.functions.values():
        below = max(
            (depths[each.callee] for each in ir.walk(function.body) if isinstance(each, ir.Call)),
            default=0,
        )
        depths[function.name] = below + function.frame_size + _CALL_BYTES
        body = Body(function, needs, "lookups" in options.allow, below)
        if function.exported:
            head = _export(program.functions[function.name], body, target, options)
            group = shared_group(program, function.name, options, target)
        else:
            params = ", ".join(type_of(each) + body.name(each) for each in function.params)
            returns = type_of(function.result) if function.result else "void "
            head, group = f"static {returns}{private(function.name)}({params or 'void'})", None
        functions.append({"head": head, "lines": body.run(), "group": group})
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        trim_blocks=True,
        undefined=StrictUndefined,
        keep_trailing_newline=True,
    )
    return environment.get_template("unit.c.j2").render(
        name=name,
        banner=list(map(comment_safe, banner)),
        functions=functions,
        wipe=needs.wipe,
        loads=[(width, container(width)) for width in sorted(needs.loads)],
        stores=[(width, container(width)) for width in sorted(needs.stores)],
        tables=[
            (symbol, bits, len(entries), _rows(bits, entries))
            for symbol, (bits, entries) in needs.tables.items()
        ],
    )


def _rows(bits: int, entries: Sequence[int]) -> list[str]:
    step, suffix = _ENTRIES_A_LINE[bits], "u" * (bits > 8)
    return [
        " ".join(f"{entry:#0{2 + bits // 4}x}{suffix}," for entry in entries[at : at + step])
        for at in range(0, len(entries), step)
    ]


def _export(source: nodes.Function, body: Body, target: Target, options: Options) -> str:
    """The head that the header declares. The body first takes its parameters as plain words."""
    declarations, signature = Declarations(target, options.prefix), signature_of(source)
    declared = []
    for parameter in signature.parameters:
        element, count = flattened(parameter.type)
        const = "const " if parameter.mode == "in" and not parameter.by_value else ""
        form = (
            "{}"
            if parameter.by_value
            else f"{{}}[{count}]"
            if isinstance(parameter.type, Array)
            else "*{}"
        )
        name = declarations.name(element, source.location, in_memory=not parameter.by_value)
        declared.append(f"{const}{name} {form}")
        if isinstance(parameter.type, Slice):
            declared.append("size_t {}")
    for n, value in enumerate(body.function.params):
        body.define(value, f"({type_of(value).strip()})a{n}_")
    returns = declarations.name(signature.returns, source.location) if signature.returns else "void"
    params = ", ".join(form.format(f"a{n}_") for n, form in enumerate(declared))
    return f"{returns} {options.prefix}{source.name}({params or 'void'})"
