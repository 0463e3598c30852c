"""Carry-less tiles for AVR."""

from collections.abc import Sequence

from codegen.formula.binary import tiles
from codegen.formula.binary.comb import two_lanes
from codegen.formula.binary.tiles import Row, Term
from codegen.machine.ir import Limbs, Value
from codegen.target.operands import Label, Mem, Pair

_BRANCH_WORDS = 60
_BRANCHES = {("C", True): "brcs", ("C", False): "brcc", ("H", True): "brhs", ("H", False): "brhc"}


class Tiles(tiles.Tiles):
    BLOCKS = {"masks": 5, "branches": 6}  # noqa: RUF012
    IN_REGISTERS = 8
    BATCH = 8
    CHUNK = 5
    REACH = 64

    def xor(self, a: Value, b: Term) -> Value:
        return self.builder.emit("eor", a, b)

    def and_(self, a: Value, b: Value) -> Value:
        if isinstance(b.constant, int):
            return self.builder.emit("andi", a, b.constant)
        return self.builder.emit("and", a, b)

    def or_(self, a: Value, b: Value) -> Value:
        return self.builder.emit("or", a, b)

    def zero(self) -> Value:
        return self.builder.emit("clr")

    def zeros(self, count: int) -> list[Value]:
        made = super().zeros(min(count, 2))
        while len(made) + 2 <= count:
            made += self.builder.emit_all("movw", Pair(*made[:2]))
        return made + super().zeros(count - len(made))

    def shift_once(self, chain: Sequence[Value], right: bool) -> list[Value]:
        first, rest = ("lsr", "ror") if right else ("lsl", "rol")
        return [self.builder.emit(rest if k else first, limb) for k, limb in enumerate(chain)]

    def mask_of_carry(self) -> Value:
        return self.builder.emit("borrowmask")

    def mask_of_nonzero(self, value: Value) -> Value:
        self.builder.emit("neg", value)
        return self.mask_of_carry()

    def masked_row(self, total: Sequence[Value | None], a: Sequence[Value]) -> list[Value]:
        """`movw` copies two bytes for the AND to destroy, and an odd last one takes the mask."""
        mask, row = self.mask_of_carry(), list[Value]()
        for k in range(0, len(a) - 1, 2):
            copies = self.builder.emit_all("movw", Pair(a[k], a[k + 1]))
            row += [
                self.added(total[k + half], self.and_(copy, mask))
                for half, copy in enumerate(copies)
            ]
        if len(a) % 2:
            row.append(self.added(total[-1], self.and_(mask, a[-1])))
        return row

    def branching_rows(
        self, total: list[Value], a: Sequence[Value], rows: Sequence[Row], garbage: Value
    ) -> Value:
        """A branch takes two cycles if taken, and else one, so a `nop` follows each."""

        def fork(flag: str, value: bool, label: Label) -> None:
            self.builder.emit_all(_BRANCHES[flag, value], label)
            self.builder.emit_all("nop")

        groups = -(-len(rows) // (_BRANCH_WORDS // (len(a) + 3)))
        size = -(-len(rows) // groups)
        for start in range(0, len(rows), size):
            group = rows[start : start + size]
            shifts = sum(row.shift is not None for row in group)
            with self.builder.atomic(len(group) * (len(a) + 2) + shifts + 2):
                garbage = two_lanes(self, total, a, group, garbage, fork, "rjmp")
        return garbage

    def encoded_rows(self, byte: Value) -> list[Row]:
        """One shift tests two bits: bit 7 goes to the carry, and bit 3 to the half-carry."""

        def shift() -> None:
            nonlocal byte
            (byte,) = self.shift_once([byte], False)

        return [row for k in range(4) for row in (Row(7 - k, shift), Row(3 - k, None, "H"))]

    def paired_rows(
        self,
        total: list[Value],
        a: Sequence[Value],
        both: Sequence[Value],
        byte: Value,
        garbage: Value,
    ) -> Value:
        """Twelve XORs for two bits, in one of four arms. Each arm ends with the next test."""
        builder, low, high = self.builder, a[:4], a[4:]

        def add(offset: int, limbs: Sequence[Value] | None) -> None:
            nonlocal garbage
            for k, limb in enumerate(limbs or low, offset):
                if limbs:
                    total[k] = self.xor(total[k], limb)
                else:
                    garbage = self.xor(garbage, limb)

        entries = [(builder.label(), builder.label()) for _ in range(4)]
        end = builder.label()
        (byte,) = self.shift_once([byte], False)
        with builder.atomic(4 * (12 + 2) + 2 + 3 * (1 + 3) + 2):
            for pair, (when_set, when_clear) in enumerate(entries):
                row = 3 - pair
                for upper in (True, False):
                    # The first fork falls through; the others arrive by a branch or a jump.
                    if upper and not pair:
                        builder.emit_all("brcc", when_clear)
                    else:
                        builder.mark(when_set if upper else when_clear)
                    if upper:
                        builder.emit_all("nop")
                    add(row + 8, high if upper else None)
                    builder.emit_all("brhc", without := builder.label())
                    for lower in (True, False):
                        if lower:
                            builder.emit_all("nop")
                        else:
                            builder.mark(without)
                        add(row, low if lower else None)
                        add(row + 4, (both if lower else low) if upper else high if lower else None)
                        if row:
                            (byte,) = self.shift_once([byte], False)
                            builder.emit_all("brcs", entries[pair + 1][0])
                        builder.emit_all("rjmp", entries[pair + 1][1] if row else end)
            builder.mark(end)
        return garbage

    def transposed(self, rows: Sequence[Value]) -> list[Value]:
        """Exchanges the corners of the matrix, then those of its quarters, then of theirs."""
        emit, rows = self.builder.emit, list(rows)
        for distance, mask in ((4, 0x0F), (2, 0x33), (1, 0x55)):
            right, left = (
                (["swap"],) * 2 if distance == 4 else (["lsr"] * distance, ["lsl"] * distance)
            )
            copies = list(rows)
            for k in (k for k in range(8) if not k & distance):
                if distance > 1 and k % 2 == 0:
                    copies[k : k + 2] = self.builder.emit_all("movw", Pair(*rows[k : k + 2]))
                changes = copies[k]
                for name in right:
                    changes = emit(name, changes)
                changes = emit("andi", self.xor(changes, rows[k + distance]), mask)
                rows[k + distance] = self.xor(rows[k + distance], changes)
                for name in left:
                    changes = emit(name, changes)
                rows[k] = self.xor(rows[k], changes)
        return rows

    def spread(self, value: Value) -> tuple[Value, Value]:
        halves = [self.zero(), self.zero()]
        for power in range(8):
            source, target = power, 2 * power % 8
            self.builder.emit_all("bst", value, 7 - source if self.mirrored else source)
            halves[power // 4] = self.builder.emit(
                "bld", halves[power // 4], 7 - target if self.mirrored else target
            )
        return halves[0], halves[1]

    def moved(self, pointer: Limbs, distance: int) -> Limbs:
        if abs(distance) < 64:
            return self.builder.emit_all(
                "adiw" if distance > 0 else "sbiw", Pair(*pointer), abs(distance)
            )
        return (
            self.builder.emit("subi", pointer[0], -distance & 255),
            self.builder.emit("sbci", pointer[1], -distance >> 8 & 255),
        )

    def indexed(self, pointer: Limbs, byte: Value, shift: int, width: int, stride: int) -> Limbs:
        emit, zero = self.builder.emit, self.builder.const(0)
        if stride == 16 and width == 4:
            offset = [emit("andi", byte if shift else emit("swap", byte), 0xF0), zero]
        else:
            for name in ["swap"] if shift == 4 else ["lsr"] * shift:
                byte = emit(name, byte)
            digit = emit("andi", byte, (1 << width) - 1)
            if self.builder.target.has("mul"):
                offset = list(self.builder.emit_all("mul", digit, self.builder.const(stride)))
            else:
                offset = [digit, self.zero()]
                for bit in f"{stride:b}"[1:]:
                    offset = self.shift_once(offset, False)
                    if bit == "1":
                        offset = [emit("add", offset[0], digit), emit("adc", offset[1], zero)]
        low, high = self.builder.emit_all("movw", Pair(*pointer))
        return emit("add", low, offset[0]), emit("adc", high, offset[1])

    def load_below(self, pointer: Limbs) -> tuple[Value, Limbs]:
        byte, *moved = self.builder.emit_all("ld", Mem(Pair(*pointer), step=-1))
        return byte, tuple(moved)

    def count_down(self, counter: Value) -> Value:
        return self.builder.emit("dec", counter)

    def load_bytes(self, memory: Mem, size: int) -> Value:
        return self.builder.load(memory)

    def store_bytes(self, memory: Mem, size: int, value: Value) -> None:
        self.builder.store(memory, value)

    def shift_in_byte(self, limbs: Sequence[Value]) -> tuple[list[tuple[Term, ...]], Value]:
        return [(), *((limb,) for limb in limbs[:-1])], limbs[-1]
