"""The types of the typed program, and the Python values that stand for them.

A word is an int in [0, 2^bits), in two's complement if it is signed. An element of a prime field is
an int in [0, p), and one of a binary field is an int whose bit k is the coefficient of x^k,
reflected or not. An element of an extension is a pair, lowest coefficient first. Arrays, slices and
structs are sequences.
"""

from dataclasses import dataclass
from typing import TypeAlias

Value: TypeAlias = int | tuple["Value", ...]


@dataclass(frozen=True)
class Word:
    """An integer that wraps. `role` is "bool", "usize" or "int" for those types."""

    bits: int
    role: str = ""
    signed: bool = False

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1

    def number(self, pattern: int) -> int:
        """The integer that a value of this type stands for."""
        negative = self.signed and pattern >> (self.bits - 1)
        return pattern - (1 << self.bits) if negative else pattern

    def __str__(self) -> str:
        return self.role or f"{'i' if self.signed else 'u'}{self.bits}"


BOOL = Word(1, "bool")
U8, U16, U32, U64 = Word(8), Word(16), Word(32), Word(64)


@dataclass(frozen=True)
class PrimeField:
    name: str
    modulus: int

    @property
    def bits(self) -> int:
        return self.modulus.bit_length()

    @property
    def is_small(self) -> bool:
        """Whether an element is one `word`, holding its least residue."""
        return self.bits <= 30

    @property
    def word(self) -> Word:
        return U16 if self.bits <= 16 else U32

    @property
    def byte_length(self) -> int:
        """The length of the wire form, which need not be the size in memory."""
        return (self.bits + 7) // 8

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class ExtensionField:
    """base[symbol] / (symbol^2 + linear * symbol + constant), with both terms in [0, p)."""

    name: str
    base: PrimeField
    linear: int
    constant: int
    symbol: str = "i"

    @property
    def byte_length(self) -> int:
        return 2 * self.base.byte_length

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class BinaryField:
    """GF(2)[x] / polynomial. If reflected, x^0 is the top bit of the first byte, as in GCM."""

    name: str
    polynomial: int
    reflected: bool = False
    prepared: str = ""
    """For `prepared(F)`, which has the values of F in another layout: the policy that it suits."""

    def prepare(self, policy: str) -> "BinaryField":
        return BinaryField(f"{self.plain.name}_prepared", self.polynomial, self.reflected, policy)

    @property
    def plain(self) -> "BinaryField":
        name = self.name.removesuffix("_prepared") if self.prepared else self.name
        return BinaryField(name, self.polynomial, self.reflected)

    @property
    def bits(self) -> int:
        return self.polynomial.bit_length() - 1

    @property
    def byte_length(self) -> int:
        return (self.bits + 7) // 8

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Array:
    """`shared T` is an array of its two XOR shares, with `shared` set."""

    element: "Type"
    length: int
    shared: bool = False

    def __str__(self) -> str:
        return f"shared {self.element}" if self.shared else f"[{self.element}; {self.length}]"


@dataclass(frozen=True)
class Slice:
    """A parameter of public length. In C it is a pointer, then a size_t count of elements."""

    element: "Type"

    def __str__(self) -> str:
        return f"[{self.element}]"


@dataclass(frozen=True)
class StructMember:
    name: str
    type: "Type"
    public: bool = False


@dataclass(frozen=True)
class Struct:
    """Aligned to the core's word, or to `alignment` bytes if that is more. A tuple has no name."""

    name: str
    members: tuple[StructMember, ...]
    alignment: int = 1
    any_address: bool = False  # it holds only bytes, and is declared `align 1`
    distinct: bool = False  # it is its one member, under a name of its own

    def __str__(self) -> str:
        return self.name or f"({', '.join(str(member.type) for member in self.members)})"


Field: TypeAlias = PrimeField | ExtensionField | BinaryField
Type: TypeAlias = Word | PrimeField | ExtensionField | BinaryField | Array | Slice | Struct


def passes_by_value(type_: Type) -> bool:
    """Whether an input or a result of this type travels in registers in the C interface."""
    return isinstance(type_, Word) and (bool(type_.role) or type_.bits in (8, 16, 32))


def is_byte_string(type_: Type) -> bool:
    """Whether this is an array or slice of bytes (or of such arrays), which has any alignment."""
    if not isinstance(type_, Array | Slice):
        return isinstance(type_, Struct) and type_.any_address
    return type_.element == U8 or is_byte_string(type_.element)


def parts(type_: Type) -> tuple[Type, ...]:
    """The types of the items of an array, struct or extension element; otherwise nothing."""
    match type_:
        case Array(element, length):
            return (element,) * length
        case Struct(_, members):
            return tuple(member.type for member in members)
        case ExtensionField(_, base):
            return (base, base)
    return ()


def item_count(type_: Type) -> int:
    """How many words and elements an object holds."""
    if isinstance(type_, Array):
        return type_.length * item_count(type_.element)
    return (
        sum(item_count(member.type) for member in type_.members) if isinstance(type_, Struct) else 1
    )


def zero(type_: Type) -> Value:
    return tuple(zero(part) for part in parts(type_)) if parts(type_) else 0
