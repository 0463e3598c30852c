"""The choices of the command line."""

from dataclasses import dataclass

OPTIMISATIONS = ("speed", "size")
ALLOWANCES = ("lookups", "branches", "variable-time")


@dataclass(frozen=True)
class Options:
    opt: str = "speed"
    allow: frozenset[str] = frozenset()
    reserve: tuple[str, ...] = ()
    """Registers that the unit must never touch, by name."""
    prefix: str = ""
    """Put before every global symbol and type."""
