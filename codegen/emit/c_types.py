"""The C declarations of the types that a unit's ops take."""

import hashlib
from dataclasses import dataclass, field

from codegen.errors import InputError, Location
from codegen.front import prepared
from codegen.front.layout import align_of, offsets_of, representation, size_of
from codegen.front.names import header_name
from codegen.front.types import (
    Array,
    BinaryField,
    ExtensionField,
    PrimeField,
    Slice,
    Struct,
    Type,
    Word,
    passes_by_value,
)
from codegen.target import Target

from .names import check_c_name, identifier

_ROLES = {"bool": "bool", "usize": "size_t", "int": "int"}


@dataclass(frozen=True)
class Typedef:
    name: str
    fingerprint: int
    """Equal in two headers exactly if they mean the same type."""
    comment: list[str]
    members: list[str]
    size: int
    alignment: int
    is_context: bool
    """A named struct of the source, which a caller must not mix up with anything else."""


def fingerprint(type_: Type, target: Target) -> int:
    """Small enough for any preprocessor's arithmetic."""
    essence = f"{_essence(type_)} on {target.word_bits} bits"
    return int.from_bytes(hashlib.sha256(essence.encode()).digest()[:8], "big") >> 1


def _essence(type_: Type) -> str:
    match type_:
        case PrimeField(_, modulus):
            return f"prime({modulus:#x})"
        case ExtensionField(_, base, linear, constant):
            return f"extension({_essence(base)}, {linear:#x}, {constant:#x})"
        case BinaryField(_, polynomial, reflected, policy):
            return f"binary({polynomial:#x}, {reflected}){policy}"
        case Array(element, length):
            return f"[{_essence(element)}; {length}]"
        case Struct(_, members, alignment):
            return (
                f"{[(member.name, _essence(member.type)) for member in members]} align {alignment}"
            )
    return str(type_)


def flattened(type_: Type) -> tuple[Type, int]:
    """The innermost element of nested arrays, and how many there are (in one element of a slice).

    C99 does not convert a pointer to an array into a pointer to a const one, so none is declared.
    """
    if not isinstance(type_, Array | Slice):
        return type_, 1
    element, count = flattened(type_.element)
    return element, count * (type_.length if isinstance(type_, Array) else 1)


@dataclass
class Declarations:
    """Collects typedefs as they are named, each after those that it needs."""

    target: Target
    prefix: str
    typedefs: dict[str, Typedef] = field(default_factory=dict)

    def name(
        self, type_: Type, location: Location, in_memory: bool = False, in_struct: bool = False
    ) -> str:
        """`type_` is no array. A compiler may align a uint64_t member more than the layout does."""
        if isinstance(type_, Word):
            if type_.role == "bool" or type_.role and not (in_memory and self._is_wider):
                return _ROLES[type_.role]
            size = size_of(type_, self.target)
            if passes_by_value(type_) or size in (1, 2, 4) or (size == 8 and not in_struct):
                return f"{'' if type_.signed else 'u'}int{8 * size}_t"
        mark = fingerprint(type_, self.target)
        if isinstance(type_, Word):
            name = f"{self.prefix}codegen_{type_}"
        elif isinstance(type_, Struct) and not type_.name:
            name = f"{self.prefix}codegen_tuple_{mark >> 31:08x}"
        else:
            name = self.prefix + (
                str(type_) if str(type_).isidentifier() else identifier(str(type_))
            )
            check_c_name(name, location)
        if name not in self.typedefs:
            members = self._members(type_, location)
            self.typedefs[name] = Typedef(
                name,
                mark,
                self._comment(type_),
                members,
                size_of(type_, self.target),
                align_of(type_, self.target),
                isinstance(type_, Struct) and bool(type_.name) and not type_.any_address,
            )
        if self.typedefs[name].fingerprint != mark:
            raise InputError(
                f"two different types are both called {name} in C",
                location,
                "rename one, or build their ops as separate units with --prefix",
            )
        return name

    @property
    def _is_wider(self) -> bool:
        """Whether C's size_t may take more bytes than the layout gives a usize."""
        return self.target.portable or self.target.has("large")

    def _members(self, type_: Type, location: Location) -> list[str]:
        target = self.target
        if isinstance(type_, ExtensionField):
            return [f"{self.name(type_.base, location)} coefficient[2]"]
        if not isinstance(type_, Struct):
            size = size_of(type_, target)
            word = min(size, target.word_bytes)
            return [f"uint{8 * word}_t word[{size // word}]"]
        names: list[str] = []
        lines = []
        for index, (member, offset) in enumerate(
            zip(type_.members, offsets_of(type_, target), strict=True)
        ):
            element, count = flattened(member.type)
            declared = self.name(element, location, in_memory=True, in_struct=True)
            own = member.name if member.name.isidentifier() else f"item{index}"
            names.append(header_name(own, [*names, *self.typedefs]))
            extent = f"[{count}]" if isinstance(member.type, Array) else ""
            lines.append(f"{declared} {names[-1]}{extent} /* at {offset} */")
        return lines

    def _comment(self, type_: Type) -> list[str]:
        match type_:
            case PrimeField(_, modulus):
                return [
                    f"An element x modulo p = {modulus:#x}:",
                    f"{representation(type_, self.target)}.",
                ]
            case ExtensionField(_, base, linear, constant, x):
                signed = [min(term, term - base.modulus, key=abs) for term in (linear, constant)]
                return [
                    f"An element c0 + c1 {x} over {base}, where {x}^2"
                    + (f" {signed[0]:+} {x}" if linear else "")
                    + f" {signed[1]:+} = 0."
                ]
            case BinaryField() if type_.prepared:
                return [
                    f"{prepared.describe(type_, self.target.word_bits)}.",
                    "Its form depends on --allow.",
                ]
            case BinaryField(_, polynomial, reflected):
                terms = [
                    f"x^{power}" if power else "1"
                    for power in range(type_.bits, -1, -1)
                    if (polynomial >> power) & 1
                ]
                return [
                    f"A polynomial modulo {' + '.join(terms)};",
                    f"x^0 is the {'top' if reflected else 'lowest'} bit of the first byte.",
                ]
            case Word(bits, signed=True):
                return [f"An integer of {bits} bits in two's complement, little-endian."]
            case Word(bits):
                return [f"An integer below 2^{bits}, little-endian."]
        return ["It holds no pointers, so it may be copied."]
