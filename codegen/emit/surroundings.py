"""What a unit shares with the rest of the firmware, beyond its ops. The linker checks this."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from codegen.front.nodes import Program
from codegen.front.signature import signature_of
from codegen.front.types import Array, BinaryField, Slice, Struct, Type
from codegen.options import Options
from codegen.target import Target

from .c_types import fingerprint
from .names import identifier


@dataclass(frozen=True)
class Surroundings:
    layouts: Mapping[str, int] = field(default_factory=dict)
    """The fingerprint of each type whose layout a source may choose by the options."""
    flash_arguments: bool = False
    calls_out: bool = False

    @staticmethod
    def of(program: Program, target: Target, options: Options) -> "Surroundings":
        parameters = [one for op in program.exports for one in signature_of(op).parameters]
        layouts = {
            options.prefix + _key(type_): fingerprint(type_, target)
            for parameter in parameters
            for type_ in _contexts(parameter.type)
        }
        in_flash = any(parameter.variable.flash for parameter in parameters)
        return Surroundings(layouts, in_flash, bool(program.externals))


def _contexts(type_: Type) -> Iterator[Struct | BinaryField]:
    if isinstance(type_, Array | Slice):
        yield from _contexts(type_.element)
    elif isinstance(type_, Struct):
        yield from [type_] if type_.name else ()
        for member in type_.members:
            yield from _contexts(member.type)
    elif isinstance(type_, BinaryField) and type_.prepared:
        yield type_


def _key(type_: Struct | BinaryField) -> str:
    """Structs of two sources may share a name. With the same members too, they are the same."""
    if isinstance(type_, BinaryField):
        return identifier(type_.name)
    members = " ".join(member.name for member in type_.members)
    return f"{identifier(type_.name)}.{hashlib.sha256(members.encode()).hexdigest()[:4]}"
