"""Carry-less tiles for the MSP430. They leave the multiplier alone."""

from collections.abc import Sequence

from codegen.formula.binary import tiles
from codegen.formula.binary.comb import two_lanes
from codegen.formula.binary.tiles import Row, Term
from codegen.machine.ir import Limbs, Value
from codegen.target.operands import Label, Mem

from . import primitives


class Tiles(tiles.Tiles):
    BLOCKS = {"masks": 2, "branches": 2}  # noqa: RUF012
    IN_REGISTERS = CHUNK = 4
    REACH = 1 << 15
    FOLDS_LOADS = INVERTS_MASKS = True
    SHIFTS_RIGHT = False

    def xor(self, a: Value, b: Term) -> Value:
        return self.builder.emit("xor", b, a)

    def and_(self, a: Value, b: Value) -> Value:
        return self.builder.emit("and", b, a)

    def or_(self, a: Value, b: Value) -> Value:
        return self.builder.emit("bis", b, a)

    def zero(self) -> Value:
        return self.builder.emit("clr")

    def turn(self, value: Value) -> Value:
        return self.builder.emit("swpb", value)

    def shift_once(self, chain: Sequence[Value], right: bool) -> list[Value]:
        if right:
            self.builder.emit_all("clrc")
        return [
            self.builder.emit("rrc" if right else "rlc" if k else "rla", limb)
            for k, limb in enumerate(chain)
        ]

    def mask_of_carry(self) -> Value:
        return self.builder.emit("borrowmask")

    def mask_of_nonzero(self, value: Value) -> Value:
        self.builder.emit_all("cmp", 1, value)
        return self.builder.emit("inv", self.mask_of_carry())

    def branching_rows(
        self, total: list[Value], a: Sequence[Value], rows: Sequence[Row], garbage: Value
    ) -> Value:
        """A jump takes two cycles whether or not it is taken."""

        def fork(flag: str, value: bool, label: Label) -> None:
            self.builder.emit_all("jc" if value else "jnc", label)

        shifts = sum(row.shift is not None for row in rows)
        with self.builder.atomic(len(rows) * (len(a) + 2) + shifts + 2):
            garbage = two_lanes(self, total, a, rows, garbage, fork, "jmp")
        return garbage

    def _doubled(self, value: Value, times: int) -> Value:
        return primitives.scaled(self.builder, value, 1 << times)

    def spread(self, value: Value) -> tuple[Value, Value]:
        emit, halves = self.builder.emit, []
        for byte in (emit("mov.b", value), emit("mov.b", emit("swpb", value))):
            for distance, mask in ((4, 0x0F0F), (2, 0x3333), (1, 0x5555)):
                byte = emit("and", mask, self.or_(self._doubled(byte, distance), byte))
            halves.append(self._doubled(byte, self.mirrored))
        return (halves[1], halves[0]) if self.mirrored else (halves[0], halves[1])

    def moved(self, pointer: Limbs, distance: int) -> Limbs:
        return (self.builder.emit("add" if distance > 0 else "sub", abs(distance), pointer[0]),)

    def indexed(self, pointer: Limbs, byte: Value, shift: int, width: int, stride: int) -> Limbs:
        emit = self.builder.emit
        digit = emit("and", (1 << width) - 1 << shift, byte)
        while shift and stride % 2 == 0:
            shift, stride = shift - 1, stride // 2
        for _ in range(shift):
            digit = emit("rra", digit)
        return (emit("add", pointer[0], primitives.scaled(self.builder, digit, stride)),)

    def count_down(self, counter: Value) -> Value:
        return self.builder.emit("dec", counter)

    def load_bytes(self, memory: Mem, size: int) -> Value:
        return primitives.load_bytes(self.builder, memory, size)

    def store_bytes(self, memory: Mem, size: int, value: Value) -> None:
        primitives.store_bytes(self.builder, memory, size, value)

    def shift_in_byte(self, limbs: Sequence[Value]) -> tuple[list[tuple[Term, ...]], Value]:
        shifted: list[tuple[Term, ...]] = []
        entering = None
        for limb in limbs:
            swapped = self.turn(limb)
            leaving = self.builder.emit("mov.b", swapped)
            stays = self.xor(swapped, leaving)
            shifted.append((stays if entering is None else self.xor(stays, entering),))
            entering = leaving
        assert entering is not None
        return shifted, entering
