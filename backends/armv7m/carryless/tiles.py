"""Carry-less tiles for ARMv7-M."""

from collections.abc import Iterator, Sequence

from codegen.formula.binary import tiles
from codegen.formula.binary.tiles import Row, Term
from codegen.machine.ir import Limbs, Value
from codegen.target.operands import Mem, Shifted

from .. import primitives
from .holes import long_product, narrow_product

_SPREADING = ((8, 0x00FF00FF), (4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555))


class Tiles(tiles.Tiles):
    BLOCKS = {"holes": 1, "masks": 2, "branches": 2}  # noqa: RUF012
    IN_REGISTERS = 4
    BATCH = 2
    REACH = 4092
    SHIFTS_RIGHT = False
    INVERTS_MASKS = True

    def xor(self, a: Value, b: Term) -> Value:
        return self.builder.emit("eor", a, b)

    def and_(self, a: Value, b: Value) -> Value:
        return self.builder.emit("and", a, b)

    def or_(self, a: Value, b: Value) -> Value:
        return self.builder.emit("orr", a, b)

    def zero(self) -> Value:
        return self.builder.emit("mov", 0)

    def plain(self, term: Term) -> Value:
        return term if isinstance(term, Value) else self.builder.emit("mov", term)

    def turn(self, value: Value) -> Value:
        return self.builder.emit("rbit", self.builder.emit("rev", value))

    def shift_once(self, chain: Sequence[Value], right: bool) -> list[Value]:
        assert not right, "limbs are never mirrored here"
        return [
            self.builder.emit("adcs" if k else "adds", limb, limb) for k, limb in enumerate(chain)
        ]

    def multiples(
        self, limbs: Sequence[Value], amounts: Sequence[int]
    ) -> Iterator[tuple[int, list[tuple[Term, ...]]]]:
        for amount in amounts:
            low = [(Shifted(limb, "lsl", amount),) for limb in limbs]
            high = [(Shifted(limb, "lsr", 32 - amount),) for limb in limbs]
            yield amount, [own + below for own, below in zip([*low, ()], [(), *high], strict=True)]

    def mask_of_carry(self) -> Value:
        return self.builder.emit("borrowmask")

    def mask_of_nonzero(self, value: Value) -> Value:
        self.builder.emit("rsbs", value, 0)
        return self.mask_of_carry()

    def holes(self, a: Value, b: Value) -> list[Value]:
        # A core without `umaal` ends its long multiplies early.
        product = long_product if self.builder.target.has("umaal") else narrow_product
        return product(self.builder, a, b)

    def branching_rows(
        self, total: list[Value], a: Sequence[Value], rows: Sequence[Row], garbage: Value
    ) -> Value:
        """What a taken branch costs depends on the part, so each arm takes exactly one to start.

        Each lands on a 16-bit instruction, and the XORs of both lie alike across word boundaries.
        """
        builder = self.builder
        for row in rows:
            if row.shift:
                row.shift()
            real, dummy, end = builder.label(), builder.label(), builder.label()
            with builder.atomic(len(a) + 6):
                builder.emit_all("bcs", real)
                builder.emit_all("b", dummy)
                builder.mark(real)
                builder.emit_all("nop")
                builder.emit_all("nop")
                for k, limb in enumerate(a, row.offset):
                    total[k] = builder.emit("eorinto", total[k], limb)
                builder.emit_all("b", end)
                builder.mark(dummy)
                builder.emit_all("nop")
                for limb in a:
                    garbage = builder.emit("eorinto", garbage, limb)
                builder.emit_all("b", end)
                builder.mark(end)
        return garbage

    def spread(self, value: Value) -> tuple[Value, Value]:
        emit, halves = self.builder.emit, []
        for half in (emit("uxth", value), emit("lsr", value, 16)):
            for distance, mask in _SPREADING:
                half = emit("and", emit("orr", half, Shifted(half, "lsl", distance)), mask)
            halves.append(half)
        return halves[0], halves[1]

    def moved(self, pointer: Limbs, distance: int) -> Limbs:
        return (
            self.builder.emit(
                "add" if distance > 0 else "sub", pointer[0], self.builder.const(abs(distance))
            ),
        )

    def indexed(self, pointer: Limbs, byte: Value, shift: int, width: int, stride: int) -> Limbs:
        digit = self.builder.emit("ubfx", byte, shift, width)
        if stride.bit_count() == 1:
            return (
                self.builder.emit(
                    "add", pointer[0], Shifted(digit, "lsl", stride.bit_length() - 1)
                ),
            )
        return (self.builder.emit("mla", digit, self.builder.const(stride), pointer[0]),)

    def load_below(self, pointer: Limbs) -> tuple[Value, Limbs]:
        byte, moved = self.builder.emit_all("ldrb", Mem(pointer[0], step=-1))
        return byte, (moved,)

    def count_down(self, counter: Value) -> Value:
        return self.builder.emit("subs", counter, 1)

    def load_bytes(self, memory: Mem, size: int) -> Value:
        return primitives.load_bytes(self.builder, memory, size)

    def store_bytes(self, memory: Mem, size: int, value: Value) -> None:
        primitives.store_bytes(self.builder, memory, size, value)

    def shift_in_byte(self, limbs: Sequence[Value]) -> tuple[list[tuple[Term, ...]], Value]:
        ((_, multiple),) = self.multiples(limbs, [8])
        return multiple[:-1], self.plain(multiple[-1][0])
