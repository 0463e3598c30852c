"""Names that would break C, C++, assembly, Make or a comment: refused, or else escaped."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError, Location
from ..options import Options
from ..typed.nodes import Program

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default defined delete do double dynamic_cast else enum explicit
    export extern false float for friend goto if inline int long mutable namespace new noexcept not
    not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires
    restrict return short signed sizeof static static_assert static_cast struct switch template
    this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned
    using virtual void volatile wchar_t while xor xor_eq
"""
_PREDEFINED = "AVR MSP430 NULL linux unix offsetof size_t ptrdiff_t max_align_t nullptr_t std"
_TAKEN = frozenset(f"{_KEYWORDS} {_PREDEFINED}".split())
_TAKEN_PATTERN = re.compile(
    r"_[_A-Z]\w*|(CODEGEN|codegen)_\w*|u?int(_least|_fast|ptr|max)?\d*_t"
    r"|(U?INT\w*|SIZE|PTRDIFF)_(MIN|MAX)")
_ASSEMBLY = re.compile(r"r\d\d?|[xyz][lh]?|sp|lr|pc|sr|(lo|hi|hh|hlo|hhi)8|pm|gs", re.IGNORECASE)
_COMPILERS_CALL = ("main", "memcmp", "memcpy", "memmove", "memset", "abort", "exit")
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_UNIT = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}")


def is_taken(name: str) -> bool:
    """Whether C, C++, their standard headers or the generated header give the name a meaning."""
    return name in _TAKEN or bool(_TAKEN_PATTERN.fullmatch(name))


def escaped(name: str, used: Sequence[str] = ()) -> str:
    """A parameter's or member's name, which matters to nobody outside the header."""
    if is_taken(name):
        name = f"arg{name}" if name.startswith("_") else f"arg_{name}"
    while name in used:
        name += "_"
    return name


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
        raise InputError(f"{name!r} cannot name a unit: it would break a path, Make or an #include",
                         hint="give --name up to 100 letters, digits and _ . + -, "
                              "with none of . + - first")
    return name


def check_names(program: Program, options: Options) -> None:
    if options.prefix and not _IDENTIFIER.fullmatch(options.prefix):
        raise InputError(f"the prefix {options.prefix!r} cannot start a C identifier",
                         hint="use letters, digits and _, with no digit first")
    types = {field.name for field in program.fields}
    for op in program.exports:
        symbol = options.prefix + op.name
        if _ASSEMBLY.fullmatch(symbol):
            _refuse(symbol, "the assembler reads it as a register or an operator", op.location)
        if symbol in _COMPILERS_CALL:
            _refuse(symbol, "the C runtime has a function of that name", op.location)
        if op.name in types:
            _refuse(symbol, "a field has the same name", op.location)
        check_c_name(symbol, op.location)


def check_c_name(name: str, location: Location | None) -> None:
    if not _IDENTIFIER.fullmatch(name):
        _refuse(name, "it is not a C identifier", location)
    if is_taken(name):
        _refuse(name, "it is reserved in C or C++", location)


def _refuse(name: str, why: str, location: Location | None) -> None:
    raise InputError(f"'{name}' cannot be exported: {why}", location,
                     "rename it, or build with a --prefix")
