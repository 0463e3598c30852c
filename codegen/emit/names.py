"""Names that would break C, C++, assembly, Make or a comment: refused, or else escaped."""

import re
from collections.abc import Sequence
from pathlib import Path

from codegen.errors import InputError, Location
from codegen.front.names import is_taken, unsafe_as_symbol
from codegen.front.nodes import Program
from codegen.options import Options

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_UNIT = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}")


def identifier(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")


def comment_safe(text: str) -> str:
    """One line of ASCII that can neither end a comment, nor start one, nor be continued."""
    text = " ".join(text.split()).encode("ascii", "backslashreplace").decode()
    text = re.sub(r"[\x00-\x1f\x7f]", "?", text)
    return re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", text).rstrip("\\ ")


def unit_name(sources: Sequence[Path], ops: Sequence[str], name: str | None = None) -> str:
    """`ops` are those that were asked for by name."""
    if name is None:
        if len(ops) == 1:
            name = ops[0]
        elif sources:
            name = re.sub(r"[^A-Za-z0-9_.+-]", "_", sources[0].stem).lstrip(".+-")[:100] or "unit"
        else:
            name = "_".join(ops) if len("_".join(ops)) <= 60 else f"{ops[0]}_and_more"
    if not _UNIT.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a unit: it would break a path, Make or an #include",
            hint="give --name up to 100 letters, digits and _ . + -, with none of . + - first",
        )
    return name


def check_names(program: Program, options: Options) -> None:
    if options.prefix and not _IDENTIFIER.fullmatch(options.prefix):
        raise InputError(
            f"the prefix {options.prefix!r} cannot start a C identifier",
            hint="use letters, digits and _, with no digit first",
        )
    types = {field.name for field in program.fields}
    for op in program.exports:
        symbol = options.prefix + op.name
        if unsafe_as_symbol(symbol):
            _refuse(symbol, "it is reserved in C, C++ or assembly", op.location)
        if op.name in types:
            _refuse(symbol, "a field has the same name", op.location)
        check_c_name(symbol, op.location)


def check_c_name(name: str, location: Location | None) -> None:
    if not _IDENTIFIER.fullmatch(name):
        _refuse(name, "it is not a C identifier", location)
    if is_taken(name):
        _refuse(name, "it is reserved in C, C++ or the header", location)


def _refuse(name: str, why: str, location: Location | None) -> None:
    raise InputError(
        f"'{name}' cannot be exported: {why}", location, "rename it, or choose another --prefix"
    )
