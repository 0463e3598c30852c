"""Tags that tell the private symbols of a unit apart."""

from dataclasses import fields, is_dataclass
from enum import Enum
from hashlib import sha256


def tag(content: object) -> str:
    """Follows from the values in `content`, and not from the names of their Python classes."""
    return sha256(_spelled(content).encode()).hexdigest()[:8]


def _spelled(content: object) -> str:
    match content:
        case Enum():
            return _spelled(content.value)
        case int():
            return hex(content)
        case str() | bytes() | float() | None:
            return repr(content)
        case tuple() | list():
            return f"({','.join(map(_spelled, content))})"
        case set() | frozenset():
            return f"{{{','.join(sorted(map(_spelled, content)))}}}"
    assert is_dataclass(content), f"a {type(content).__name__} cannot be part of a label"
    compared = (field.name for field in fields(content) if field.compare)
    return f"<{','.join(_spelled(getattr(content, name)) for name in compared)}>"
