"""Names that would break C, C++ or assembly if they reached a header or a symbol table."""

import re
from collections.abc import Sequence

from codegen.errors import InputError, Location

_KEYWORDS = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl
    concept const const_cast consteval constexpr constinit continue co_await co_return co_yield
    decltype default delete do double dynamic_cast else enum explicit export extern false float for
    friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast requires restrict return short signed
    sizeof static static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof union unsigned using virtual void volatile while xor xor_eq
    NULL offsetof defined linux unix AVR MSP430""".split()  # noqa: SIM905
)
_RESERVED = re.compile(
    r"__.*|_[A-Z].*|(u?int\w*|size|ptrdiff|max_align|wchar|char\d+)_t|(U?INT\w*|SIZE)_(MAX|MIN|C)"
)
_REGISTERS = re.compile(r"r\d\d?|sp|pc|lr|sr|ip|fp|sb|sl|cg|[xyz][lh]?|lo8|hi8|hh8|pm|gs", re.I)
# A C compiler calls these by itself, or knows their prototypes.
_RUNTIME = frozenset(("main", "memcpy", "memmove", "memset", "memcmp", "abort", "exit"))
LONGEST = 200


def unsafe_in_c(name: str) -> bool:
    return name in _KEYWORDS or bool(_RESERVED.fullmatch(name))


def unsafe_as_symbol(name: str) -> bool:
    return unsafe_in_c(name) or name in _RUNTIME or bool(_REGISTERS.fullmatch(name))


def escaped(name: str) -> str:
    """A safe stand-in for a name that nothing outside the unit depends on."""
    return f"v{name}_" if name.startswith("_") else f"{name}_"


def require_safe(name: str, what: str, at: Location, symbol: bool) -> None:
    if len(name) > LONGEST:
        raise InputError(f"the name of {what} is longer than {LONGEST} characters", at)
    if unsafe_as_symbol(name) if symbol else unsafe_in_c(name):
        language = "C or C++" if unsafe_in_c(name) or name in _RUNTIME else "assembly"
        cause = f"{name} cannot name {what}: it is reserved in {language}"
        raise InputError(cause, at, f"choose another name, such as my_{name.strip('_')}")


def is_taken(name: str) -> bool:
    """Whether C, C++, their standard headers or the generated header give the name a meaning."""
    return unsafe_in_c(name) or name.lower().startswith("codegen_")


def header_name(name: str, used: Sequence[str] = ()) -> str:
    """A parameter's or member's name, which matters to nobody outside the header."""
    if is_taken(name):
        name = f"arg{name}" if name.startswith("_") else f"arg_{name}"
    while name in used:
        name += "_"
    return name
