"""What the flow layer knows of the core."""

from dataclasses import dataclass

from codegen.options import Options
from codegen.target import Target
from codegen.target.prices import PORTABLE, Prices

from . import ir
from .ir import Kind


@dataclass(frozen=True)
class Traits:
    target: Target
    word_bits: int
    pointer_bits: int
    separate_flash: bool
    wide_words: bool  # whether the backend takes words of more than 64 bits
    unaligned_words: bool  # whether it reads and writes words at any address
    for_size: bool
    lookups: bool
    native_kinds: frozenset[Kind]  # those of `ir.COMPOSITE` that the backend takes
    masked: bool = False  # work on shares must keep its order and its words

    @staticmethod
    def of(target: Target, options: Options) -> "Traits":
        return Traits(
            target,
            target.word_bits,
            target.pointer_bits,
            target.capabilities.separate_flash,
            target.capabilities.wide_words,
            target.portable or target.core.word_tiles.UNALIGNED_ACCESS,
            options.opt == "size",
            "lookups" in options.allow,
            frozenset()
            if target.portable
            else getattr(target.core.word_tiles, "NATIVE_KINDS", frozenset()),
        )

    @property
    def word_bytes(self) -> int:
        return self.word_bits // 8

    @property
    def register_bytes(self) -> int:
        return self.target.capabilities.register_bytes

    @property
    def state_bytes(self) -> int:
        """The largest object that is better off in registers, with a few spills, than in memory."""
        return self.register_bytes * 3 // 2

    def limbs(self, width: int) -> int:
        return -(-width // self.word_bits)

    @property
    def prices(self) -> Prices:
        return self.target.capabilities.prices or PORTABLE

    def is_small(self, root: ir.Root) -> bool:
        size = size_of_root(root)
        return not isinstance(root, ir.Table) and size is not None and size <= self.state_bytes


def size_of_root(root: ir.Root) -> int | None:
    if isinstance(root, ir.Value):
        return root.referent.size if root.referent else None
    return root.size if isinstance(root, ir.Slot) else len(root.data)


def may_alias(first: ir.Root, second: ir.Root) -> bool:
    if isinstance(first, ir.Value) and isinstance(second, ir.Value) and first is not second:
        assert first.referent and second.referent
        return first.referent.family == second.referent.family
    return first is second
