"""What the flow layer knows of the core, and its rough measure of code."""

from dataclasses import dataclass

from codegen.options import Options
from codegen.target import Target

from . import ir
from .ir import Kind


@dataclass(frozen=True)
class Traits:
    target: Target
    word_bits: int
    pointer_bits: int
    separate_flash: bool
    wide_words: bool  # whether the backend takes words of more than 64 bits
    for_size: bool
    lookups: bool
    native_kinds: frozenset[Kind]  # those of `ir.COMPOSITE` that the backend takes

    @staticmethod
    def of(target: Target, options: Options) -> "Traits":
        return Traits(
            target,
            target.word_bits,
            target.pointer_bits,
            target.capabilities.separate_flash,
            target.capabilities.wide_words,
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

    def instructions(self, flash_bytes: int) -> float:
        return flash_bytes / self.target.capabilities.instruction_bytes

    def is_small(self, root: ir.Root) -> bool:
        size = size_of_root(root)
        return not isinstance(root, ir.Table) and size is not None and size <= self.state_bytes

    def cost(self, body: list[ir.Statement]) -> float:
        """About how many instructions a block takes."""
        return sum(map(self.own_cost, ir.walk(body)))

    def own_cost(self, statement: ir.Statement) -> float:
        """The same for one statement, without those nested in it."""
        pointer = self.limbs(self.pointer_bits)
        match statement:
            case ir.Op():
                return self._op_cost(statement)
            case ir.Load(result=word) | ir.Store(value=word):
                return 1.2 * self.limbs(word.width) + (pointer if statement.address.index else 0)
            case ir.Lookup():
                direct = 1 + 1.5 * self.limbs(statement.result.width)
                return direct if self.lookups else 40 + direct
            case ir.Call():
                return 3 + 1.5 * pointer * len(statement.args)
            case ir.Loop():
                return 4
            case ir.If() | ir.Pointer():
                return 2
        return 0

    def _op_cost(self, op: ir.Op) -> float:
        limbs = self.limbs(max(op.result.width, op.args[0].width))
        barrel = self.target.capabilities.barrel_shifter
        amount = op.args[-1]
        if op.kind in (Kind.SHL, Kind.SHR, Kind.SAR, Kind.ROTL, Kind.ROTR):
            if not isinstance(amount, ir.Const):
                return limbs * limbs if barrel else 10 * limbs
            if barrel:
                return 0.5 if limbs == 1 else 1.5 * limbs
            return 0.5 * limbs + min(amount.value % 8, -amount.value % 8) * (limbs + 1)
        if op.kind in (Kind.MUL, Kind.SMUL):
            products = self.limbs(op.args[0].width) * self.limbs(amount.width)
            return products * (1.5 if barrel else 4)
        if op.kind is Kind.CONCAT:
            return sum(
                isinstance(part, ir.Value) and part.width % self.word_bits != 0
                for part in op.args[1:]
            )
        if op.kind is Kind.EXTRACT:
            return 1 if op.result.width % self.word_bits else 0
        return limbs if barrel else 1.25 * limbs


def size_of_root(root: ir.Root) -> int | None:
    if isinstance(root, ir.Value):
        return root.referent.size if root.referent else None
    return root.size if isinstance(root, ir.Slot) else len(root.data)


def may_alias(first: ir.Root, second: ir.Root) -> bool:
    if isinstance(first, ir.Value) and isinstance(second, ir.Value) and first is not second:
        assert first.referent and second.referent
        return first.referent.family == second.referent.family
    return first is second
