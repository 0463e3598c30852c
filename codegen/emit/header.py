"""A unit's C header: its types, and each op's prototype, contract, alignment and stack."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from codegen.front.layout import size_of
from codegen.front.names import header_name
from codegen.front.nodes import Function, Program
from codegen.front.signature import Parameter, Signature, signature_of
from codegen.front.types import Array, Slice, is_byte_string
from codegen.options import Options
from codegen.target import Target

from .banner import residue_policy
from .c_types import Declarations, fingerprint, flattened
from .names import comment_safe

_MODES = {"in": "read", "inout": "read and written", "out": "written"}


@dataclass(frozen=True)
class _Op:
    comment: list[str]
    constants: dict[str, int]
    buffers: list[str]
    """Typedefs that declare an array argument with the alignment that it needs."""
    prototype: str
    guard: str


def render(template: str, **values: object) -> str:
    """Fills one of the templates for C and for build systems."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "c_templates"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(values)


def render_header(
    name: str,
    program: Program,
    target: Target,
    options: Options,
    stacks: Mapping[str, int],
    random_bytes: Mapping[str, int] | None = None,
) -> str:
    """`stacks` and `random_bytes` are by op. Portable C has no stack figures."""
    declarations = Declarations(target, options.prefix)
    ops = [
        _describe(
            function,
            declarations,
            stacks.get(function.name),
            (random_bytes or {}).get(function.name),
        )
        for function in program.exports
    ]
    notes = [residue_policy(program, target, options)]
    if target.has("large"):
        notes.append("The caller may lie anywhere, but every argument must lie below 64 KB.")
    if target.has("fram") and max(stacks.values(), default=0) > (target.part.ram or 0):
        notes.append(
            f"The stack will not fit this part's {target.part.ram} bytes of SRAM: place it in FRAM."
        )
    return render(
        "header.h.j2",
        name=name,
        cpu=target.cpu,
        allow=sorted(options.allow - {"residue"}),
        ops=ops,
        typedefs=declarations.typedefs.values(),
        notes=notes,
    )


def shared_group(program: Program, op: str, options: Options, target: Target) -> str | None:
    """The COMDAT group of an op that comes with a field; None for any other op.

    Units that share the field then link with one copy, and two fields of one name collide.
    """
    for field in program.fields:
        if op in (f"{field.name}_from_bytes", f"{field.name}_to_bytes"):
            return f"{options.prefix}{op}.{fingerprint(field, target):016x}"
    return None


def _describe(
    function: Function, declarations: Declarations, stack: int | None, random_bytes: int | None
) -> _Op:
    target, signature = declarations.target, signature_of(function)
    symbol = declarations.prefix + function.name
    elements = [
        declarations.name(flattened(each.type)[0], function.location, not each.by_value)
        for each in signature.parameters
    ]
    declared, buffers, rows = [], [], []
    taken = list(declarations.typedefs) + ["random"] * signature.takes_randomness
    names = {}
    for parameter in signature.parameters:
        names[parameter.name] = header_name(parameter.name, taken)
        taken.append(names[parameter.name])

    for parameter, element in zip(signature.parameters, elements, strict=True):
        name, count = names[parameter.name], flattened(parameter.type)[1]
        const = "const " if parameter.mode == "in" else ""
        if parameter.by_value:
            declared.append(f"{element} {name}")
        elif isinstance(parameter.type, Array):
            declared.append(f"{const}{element} {name}[{count}]")
            if not is_byte_string(parameter.type):
                buffers.append(
                    f"typedef {element} {symbol}_{name}_t[{count}] "
                    f"CODEGEN_ALIGNED({parameter.alignment(target)});"
                )
        else:
            declared.append(f"{const}{element} *{name}")
        rows.append((name, _contract(parameter, signature, target, names)))
        if isinstance(parameter.type, Slice):
            taken.append(header_name(f"{name}_length", taken))
            declared.append(f"size_t {taken[-1]}")
            rows.append((taken[-1], f"public; how many {parameter.type.element} there are"))

    constants = {} if stack is None else {f"{symbol.upper()}_STACK_BYTES": stack}
    comment = [
        line
        for paragraph in re.split(r"\n\s*\n", function.doc)
        if paragraph.strip()
        for line in [*textwrap.wrap(comment_safe(paragraph), 94), ""]
    ]
    if signature.takes_randomness:
        declared.append("const uint8_t *random")
        constants[f"{symbol.upper()}_RANDOM_BYTES"] = random_bytes or 0
        rows.append(("random", f"{symbol.upper()}_RANDOM_BYTES fresh, uniform bytes for each call"))
    width = max((len(name) for name, _ in rows), default=0)
    for name, text in rows:
        comment += textwrap.wrap(
            f"{name:{width}}  {comment_safe(text)}", 94, subsequent_indent=" " * (width + 2)
        )
    if signature.takes_randomness:
        comment.append("The masks of the inputs must be uniform, and independent of each other.")
    if signature.returns and signature.returns.role == "int":
        comment.append("Returns 0 on success.")
    if stack is not None:
        comment.append(f"Takes {stack} bytes of stack, and no other RAM.")
    returns = (
        declarations.name(signature.returns, function.location) if signature.returns else "void"
    )
    return _Op(
        comment,
        constants,
        buffers,
        f"{returns} {symbol}({', '.join(declared) or 'void'});",
        f"CODEGEN_OP_{symbol}",
    )


def _contract(
    parameter: Parameter, signature: Signature, target: Target, names: Mapping[str, str]
) -> str:
    facts = [f"{'secret' if parameter.variable.secret else 'public'} {parameter.type}"]
    if parameter.shared:
        facts.append("two XOR shares, one after the other")
    if parameter.by_value:
        return facts[0]
    size = "" if isinstance(parameter.type, Slice) else f"{size_of(parameter.type, target)} bytes, "
    alignment = parameter.alignment(target)
    facts += [
        _MODES[parameter.mode],
        size + (f"aligned to {alignment}" if alignment > 1 else "any alignment"),
    ]
    if parameter.variable.flash:
        facts.append("in flash (on an AVR, PROGMEM below 64 KB)")
    if parameter.mode != "in":
        same = " or ".join(names[each.name] for each in signature.may_alias(parameter))
        facts.append(f"may be the same object as {same}" if same else "overlaps nothing")
    return "; ".join(facts)
