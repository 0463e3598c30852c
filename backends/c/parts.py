"""The one target that is not a CPU. It lacks nothing, and needs no guard."""

from collections.abc import Collection

from codegen.target import Part
from codegen.target.record import Instruction

PARTS = [Part("c", "c", "c")]
DEFAULTS = {"c": "c"}
FEATURES: dict[str, str] = {}
ALWAYS_NEEDED: tuple[str, ...] = ()


def needs(instruction: Instruction) -> str:
    return ""


def guards(part: Part, needed: Collection[str]) -> list[tuple[str, str]]:
    return []


def features_with(part: Part, flash: int) -> frozenset[str]:
    return part.features


def cycle_source(part: Part) -> str:
    return ""
