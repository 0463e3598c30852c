"""The register file while straight-line code is placed: who holds what, and what to give up.

Every register holds data at times. Z is borrowed to reach a parameter's memory, Y is lent where the
frame is not needed, and r1:r0 serves between products. Nothing emitted here changes the carry.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from random import Random

from codegen.flow.formula import Place

from ..isa.instructions import Y, Z
from .frame import REACH, Line
from .graph import WINDOW, ZERO, Byte
from .lives import NEVER, Hindsight, Lives

POINTER = Byte()
"""Stands in both halves of Z while it points at a parameter."""
FRAME = Byte()
"""Stands in both halves of Y while it points at the frame."""
UNLIKE, LATE, FRESH, UNSAVED, NOISE = 300, 350, 400, 2000, 1500
"""The prices of a register: at most, for a partner that ends at another time; for one that must
be vacated later; for breaking a free pair; for one more to save; and the most added at random."""
SOON = 250
"""An input byte due within this many steps is worth loading before Z turns elsewhere."""


@dataclass(frozen=True)
class Resources:
    usable: tuple[int, ...]
    costly: frozenset[int]
    """Registers that must be saved if they are used at all."""
    arguments: Sequence[Sequence[int]]
    """The registers in which each pointer arrives."""


class Registers:
    def __init__(
        self, resources: Resources, pointers: Sequence[tuple[Byte, Byte]], lives: Lives
    ) -> None:
        self.usable, self.unsaved = resources.usable, set(resources.costly)
        self.pairs = [low for low in self.usable if low and low % 2 == 0 and low + 1 in self.usable]
        self.pointers, self.lives = pointers, lives
        self.lines: list[Line] = []
        self.learnt = Hindsight()
        self.now = self.tidying_moves = 0
        self.noise: Random | None = None
        self.holder: list[Byte | None] = [None] * 32
        self.free_at = [0] * 32
        self.where: dict[Byte, int] = {}
        self.last_use: dict[Byte, int] = {}
        self.pinned: set[Byte] = set()
        self.spilled: set[Byte] = set()
        self.stored: dict[Byte, Place] = {}
        self.inputs = {byte.place: byte for byte in lives.uses if byte.place is not None}
        self.aim: Place | None = None
        self.windows: dict[Place, None] = {}
        """The windows of input read since Z last turned."""
        for pointer, registers in zip(pointers, resources.arguments, strict=True):
            for byte, register in zip(pointer, registers, strict=True):
                if lives.uses[byte]:
                    self.hold(byte, register)
                    self.last_use[byte] = -1
        self.loosened = [byte for pointer in pointers for byte in pointer]
        self.hold(ZERO, 1)
        self.holder[Y] = self.holder[Y + 1] = FRAME
        self.lent_until = 0
        """While Y holds data, the step before which it must point at the frame again."""
        self.streaming = False
        """Results are pushed during this loan."""
        self.overdue: list[Byte] = []
        """Bytes that wait for the frame, to be evicted."""

    def fork(self, noise: Random | None) -> "Registers":
        """A copy that starts with no lines, and breaks its ties by `noise`."""
        other = copy(self)
        for name, part in vars(self).items():
            if isinstance(part, list | dict | set) and name not in ("lines", "inputs"):
                setattr(other, name, part.copy())
        other.lines, other.learnt, other.noise = [], Hindsight(), noise
        other.tidying_moves = 0
        return other

    def pairing(self) -> object:
        """Equal for files that differ only in which ordinary pair is which."""
        pairs = [frozenset(self.holder[low : low + 2]) for low in range(0, 32, 2)]
        return pairs[0], frozenset(pairs[1 : Y // 2]), *pairs[Y // 2 :]

    def disorder(self) -> int:
        """The half-empty pairs."""
        return sum(self.holder[low : low + 2].count(None) == 1 for low in self.pairs)

    def jitter(self) -> float:
        return NOISE * self.noise.random() ** 2 if self.noise else 0

    def emit(self, name: str, *operands: object) -> None:
        self.lines.append((name, *operands))

    def hold(self, byte: Byte, register: int) -> None:
        self.holder[register], self.where[byte] = byte, register
        self.free_at[register] = self.release_of(byte)
        self.unsaved.discard(register)

    def release_of(self, byte: Byte) -> int:
        released = self.lives.released
        at = self.now if (self.now, byte) in released else self.lives.next_use(byte, self.now)
        return self.now if at is None else released.get((at, byte), NEVER)

    def release(self, byte: Byte) -> None:
        if (register := self.where.pop(byte, None)) is not None:
            self.holder[register] = None

    def is_clean(self, byte: Byte) -> bool:
        return (
            byte.constant is not None
            or byte.place is not None
            or byte in self.spilled
            or byte in self.stored
        )

    def save(self, byte: Byte) -> None:
        if not self.is_clean(byte):
            self.emit("spill", self.where[byte], byte)
            self.spilled.add(byte)

    def evict(self, byte: Byte) -> None:
        self.save(byte)
        self.release(byte)
        if byte in self.last_use:
            self.learnt.dropped.add((self.last_use.pop(byte), byte))

    def may_evict(self, byte: Byte) -> bool:
        """Whether it can leave now, without ending a loan or growing the frame."""
        if not self.lent_until or self.streaming or byte.constant is not None:
            return True
        due = self.lives.use_after(byte, self.now)
        return self.is_clean(byte) and (due is None or due >= self.lent_until)

    def evict_soon(self, byte: Byte) -> None:
        if self.may_evict(byte):
            self.evict(byte)
        elif (self.lives.use_after(byte, self.now) or NEVER) >= self.lent_until:
            self.overdue.append(byte)

    def lend_frame_pointer(self, until: int, streaming: bool) -> None:
        self.emit("lend")
        self.holder[Y] = self.holder[Y + 1] = None
        self.lent_until, self.streaming = until, streaming

    def reclaim_frame_pointer(self) -> None:
        if not self.lent_until:
            return
        self.vacate(Y)
        self.emit("frame", Y)
        self.holder[Y] = self.holder[Y + 1] = FRAME
        self.lent_until = 0
        for byte in self.overdue:
            if byte in self.where and byte not in self.pinned:
                self.evict(byte)
        self.overdue = []

    def deadline(self, register: int) -> int:
        """When a register is wanted for its special use."""
        if register >= Y:
            return self.lives.next_access(self.now)[0] if register >= Z else self.lent_until
        return self.lives.next_product(self.now) if register < 2 else 2 * NEVER

    def move(self, byte: Byte, register: int) -> None:
        self.tidying_moves += 1
        self.emit("mov", register, self.where[byte])
        self.release(byte)
        self.hold(byte, register)

    def _free(self, until: int, banned: Sequence[int], upper: bool = False) -> int | None:
        """The free register that best keeps pairs whole, for a value that stays `until` then."""
        holder, best, least = self.holder, None, float(NEVER)
        for register in self.usable:
            if holder[register] is not None or register in banned or (upper and register < 16):
                continue
            if holder[register ^ 1] is not None:
                price = min(abs(self.free_at[register ^ 1] - until), UNLIKE)
            else:
                price = FRESH if register ^ 1 in self.usable else 0
            if register < 2:
                if until >= self.deadline(register):
                    continue
                price = -1
            elif register >= Y and until >= self.deadline(register):
                price += LATE
            if register in self.unsaved:
                price += UNSAVED
            if 16 <= register < Z:
                price += 1  # immediates need these
            if (varied := price + self.jitter()) < least:
                best, least = register, varied
        return best

    def remoteness(self, byte: Byte) -> float:
        """How little is lost by evicting it: a computed byte costs a store as well as a load."""
        due = self.lives.next_use(byte, self.now)
        if due is None:
            return 4 * NEVER
        return (due - self.now + 1) * (2 if self.is_clean(byte) else 1)

    def _victim(self, banned: Sequence[int]) -> Byte | None:
        candidates = [
            byte
            for byte, register in self.where.items()
            if byte not in self.pinned and register not in banned
        ]
        return max(
            [byte for byte in candidates if self.may_evict(byte)] or candidates,
            key=self.remoteness,
            default=None,
        )

    def _make_room(self, banned: Sequence[int]) -> None:
        victim = self._victim(banned)
        if self.aim is not None and POINTER not in self.pinned and Z not in banned:
            due, parameter = self.lives.next_access(self.now)
            if (
                victim is None
                or parameter != self.aim.parameter
                or 2 * (due - self.now) > self.remoteness(victim)
            ):
                self._drop_aim()
                return
        assert victim is not None, "too few registers"
        self.evict(victim)

    def take(self, until: int, banned: Sequence[int] = ()) -> int:
        while (register := self._free(until, banned)) is None:
            self._make_room((0, 1, *banned))
        return register

    def _take_for(self, byte: Byte, until: int, banned: Sequence[int] = ()) -> int:
        """A byte that stays through a product goes beside its mate, or where that can follow."""
        if byte.mate is not None and until >= self.lives.next_product(self.now):
            if byte.mate in self.where:
                beside = self.where[byte.mate] ^ 1
                if self.holder[beside] is None and beside > 1 and beside in self.usable:
                    return beside
            elif (self.lives.next_use(byte.mate, self.now) or NEVER) < until + SOON and (
                pair := self._free_pair(until, (Z,))
            ):
                return pair
        upper = self._free(until, banned, upper=True) if byte in self.lives.upper else None
        return self.take(until, banned) if upper is None or upper >= Y else upper

    def take_upper(self, until: int) -> int:
        register = self._free(until, (), upper=True)
        if register is None:
            register = self.take(until, (0, 1))
            if register < 16:
                movable = [byte for byte, at in self.where.items() if at >= 16]
                other = min(movable, key=lambda byte: byte.constant is not None)
                register, lower = self.where[other], register
                self.move(other, lower)
        return register

    def vacate(self, low: int) -> None:
        """Empties a pair of registers."""
        banned = (0, 1, low, low + 1)
        while True:
            inside = [byte for byte in self.holder[low : low + 2] if byte is not None]
            if not inside:
                return
            cheap = [byte for byte in inside if byte is ZERO and byte not in self.pinned]
            if cheap:
                self.release(ZERO)
                continue
            until = max(self.free_at[self.where[byte]] for byte in inside)
            pair = self._free_pair(until, banned) if len(inside) == 2 else None
            if pair is None and len(inside) == 2:
                pair = self._made_pair(banned)
            if pair is not None:
                self.emit("movw", pair, low)
                self.tidying_moves += low > 0
                for offset, byte in enumerate(inside):
                    self.release(byte)
                    self.hold(byte, pair + offset)
                return
            room = sum(
                self.holder[register] is None and register not in banned for register in self.usable
            )
            if room >= len(inside):
                self.move(inside[0], self.take(self.free_at[self.where[inside[0]]], banned))
            else:
                self._make_room((0, 1) if low else ())

    def _made_pair(self, banned: Sequence[int]) -> int | None:
        """Puts two lone bytes together. That costs no more than doing without `movw` once."""
        holes = [hole for hole in self.usable if self.holder[hole] is None and hole not in banned]
        choices = [
            (
                abs(self.free_at[hole ^ 1] - self.free_at[other ^ 1])
                + self.jitter()
                + 1000 * (other >= Z),
                hole,
                other,
            )
            for hole in holes
            for other in holes
            if hole != other and hole & ~1 in self.pairs
        ]
        if not choices:
            return None
        _, hole, other = min(choices)
        lone = self.holder[hole ^ 1]
        assert lone is not None
        self.move(lone, other)
        return hole & ~1

    def tidy(self) -> None:
        """Lets go of pointers that will not be wanted again, or be evicted before they are."""
        if self.aim is not None and self.lives.next_access(self.now)[1] != self.aim.parameter:
            self.leave()
        for byte in self.loosened:
            if byte in self.where and (
                self.lives.next_use(byte, self.now) == NEVER
                or (self.last_use[byte], byte) in self.lives.dropped
            ):
                self.evict_soon(byte)
        self.loosened = []

    def _free_pair(self, until: int, banned: Sequence[int]) -> int | None:
        free = [
            low
            for low in self.pairs
            if low not in banned and self.holder[low] is None and self.holder[low + 1] is None
        ]
        return min(
            free,
            default=None,
            key=lambda low: (
                UNSAVED * len(self.unsaved & {low, low + 1})
                + self.jitter()
                + (0 if low < Y else 1000 if until >= self.deadline(low) else -1000)
            ),
        )

    def fetch(self, byte: Byte, until: int | None = None) -> int:
        """Brings a byte into a register, where it stays for the rest of the step."""
        self.pinned.add(byte)
        if byte in self.where:
            return self.where[byte]
        until = self.release_of(byte) if until is None else until
        if byte.constant is not None:
            register = self.take_upper(until) if byte.constant else self.take(until)
            self.emit(*(("ldi", register, byte.constant) if byte.constant else ("clr", register)))
        elif byte in self.spilled:
            self.reclaim_frame_pointer()
            register = self._take_for(byte, until)
            self.emit("reload", register, byte)
        else:
            place = byte.place or self.stored[byte]
            offset = self.reach(place)
            self.pinned.add(POINTER)
            register = self._take_for(byte, until)
            self.pinned.discard(POINTER)
            self.emit("load", register, offset)
            self.windows[place.at(-(place.offset % WINDOW))] = None
        self.hold(byte, register)
        return register

    def reach(self, place: Place) -> int:
        """Aims Z at a place's parameter, and gives the place's displacement."""
        if self.aim is None or self.aim.parameter != place.parameter:
            self._turn(place.parameter)
        assert self.aim is not None
        if not 0 <= place.offset - self.aim.offset <= REACH:
            base = place.offset - place.offset % (REACH + 1)
            self.emit("shift", Z, base - self.aim.offset)
            self.aim = Place(place.parameter, base)
        self.learnt.accesses.append((self.now, place.parameter))
        return place.offset - self.aim.offset

    def _turn(self, parameter: int) -> None:
        self.leave()
        pointer = self.pointers[parameter]
        if [self.where.get(byte) for byte in pointer] == [Z, Z + 1]:
            for byte in pointer:
                self.save(byte)  # removed again, if nothing reloads it
                self.release(byte)
        else:
            self.vacate(Z)
            if any(byte not in self.where for byte in pointer):
                self.holder[Z] = self.holder[Z + 1] = POINTER
                self.reclaim_frame_pointer()
            low, high = (self.where.get(byte) for byte in pointer)
            if low is not None and low % 2 == 0 and high == low + 1:
                self.emit("movw", Z, low)
            else:
                for register, byte, source in zip((Z, Z + 1), pointer, (low, high), strict=True):
                    self.emit(
                        *(
                            ("reload", register, byte)
                            if source is None
                            else ("mov", register, source)
                        )
                    )
        for byte in pointer:
            if byte in self.where:
                self.last_use[byte] = self.now
                self.loosened.append(byte)
        self.holder[Z] = self.holder[Z + 1] = POINTER
        self.aim = Place(parameter)

    def leave(self, prefetch: bool = True) -> None:
        if self.aim is not None:
            if prefetch:
                self._prefetch(self.aim)
            self._drop_aim()

    def _drop_aim(self) -> None:
        self.holder[Z] = self.holder[Z + 1] = self.aim = None
        self.windows.clear()

    def _prefetch(self, aim: Place) -> None:
        """Finishes the windows that were begun, so that Z need not come back for them."""
        for window in self.windows:
            for offset in range(WINDOW):
                place = window.at(offset)
                byte = self.inputs.get(place)
                near = 0 <= place.offset - aim.offset <= REACH
                if byte is None or byte in self.where or not near:
                    continue
                due = self.lives.next_use(byte, self.now)
                if due is None or due > self.now + SOON:
                    continue
                until = self.release_of(byte)
                if self._free(until, (0, 1)) is None:
                    victim = self._victim((0, 1))
                    if victim is None or self.remoteness(victim) < max(4 * (due - self.now), SOON):
                        continue
                    self.evict(victim)
                register = self._take_for(byte, until, (0, 1))
                self.emit("load", register, place.offset - aim.offset)
                self.hold(byte, register)
