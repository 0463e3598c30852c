"""One call of a function: the state that its contract allows on entry, and what it owes on exit."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import product

from codegen.check.prove.verdict import CONDUCT, TIMING, Failure, unproved, wrong
from codegen.contract.claims import Argument, Condition, Contract, Number, whole
from codegen.contract.conditions import value_of

from . import memory
from .affine import SECRET, UNSET, Affine, Known, Unknown, taint_of, unknown
from .code import Code
from .expression import is_zero
from .facts import Facts
from .lift import Function, Location, function
from .machine import Machine
from .memory import Region
from .paths import NEARBY, Explorer
from .state import State
from .values import Word, fresh, resolve

Overlay = Mapping[str, tuple[str, int]]
"""For each argument that lies in another: that one, and the offset there."""
Publics = Mapping[Number, Known]


class Call:
    def __init__(
        self,
        code: Code,
        contract: Contract,
        overlay: Overlay | None = None,
        publics: Publics | None = None,
        known: Mapping[Location, int] | None = None,
        keeps_history: bool = False,
    ) -> None:
        """`publics` fixes lengths and public words. A private function may rely on `known`."""
        self.contract, self.architecture = contract, code.architecture
        architecture, features = self.architecture, code.listing.core.features
        self.word = architecture.WORD_BITS // 8
        pointer = architecture.POINTER_BITS // 8
        self.places = (
            [each.registers for each in contract.arguments]
            if not contract.exported
            else architecture.place_arguments(
                [pointer if each.is_pointer else each.size for each in contract.arguments]
            )
        )
        stacked = max(
            (
                self._stack_end(place, pointer if each.is_pointer else each.size)
                for place, each in zip(self.places, contract.arguments, strict=True)
            ),
            default=0,
        )
        align = architecture.STACK_ALIGN[not contract.exported]
        self.stack = Region("the stack", 1, stacked, align, architecture.POINTER_BITS, True)
        self.machine = Machine(code, self.stack)
        self.machine.keeps_history = keeps_history
        self.state = State(
            code.listing.symbols[contract.name] & ~1,
            {
                location: fresh(
                    (1 << architecture.NARROW.get(location, architecture.WORD_BITS)) - 1
                    if isinstance(location, int)
                    else 1,
                    UNSET,
                )
                for location in architecture.LOCATIONS
            },
            {},
        )
        self.state.registers["I"] = unknown(0, 1) if "I" in architecture.LOCATIONS else 0
        self.state.registers.update(architecture.FIXED.items() if known is None else known.items())

        bits = 8 * architecture.pc_bytes(features) - (architecture.WORD_BITS > 8)
        caller = Unknown(0, (1 << bits) - 1, UNSET)
        caller.is_address = True
        halfwords = Affine.of({caller: 1})
        self.explorer = Explorer(self.machine, halfwords << 1)
        words = architecture.return_words(features, halfwords)
        if architecture.LINK is not None:
            self.state.registers[architecture.LINK], words = words[0], []
        self.machine.set_stack(self.state, -len(words) * self.word)
        for index, word in enumerate(words):
            memory.write(
                self.state.cells, self.stack.key((index - len(words)) * self.word), self.word, word
            )
        self.objects: dict[str, tuple[Region, int]] = {}
        self.passed: dict[str, Word] = {}
        """The arguments that come by value."""
        self.publics: dict[Number, Known] = {} if keeps_history else unknown_publics(contract)
        self.publics.update(publics or {})
        self._pass_arguments(overlay or {})
        for condition in contract.requires:
            self.state.facts += (self._holds(self.state, condition) - 1,)
            self.machine.notable.update(each for each in condition.parts() if isinstance(each, int))
        self.entry = self.state.copy()

    def _stack_end(self, place: tuple[int, ...] | int, size: int) -> int:
        if isinstance(place, int):
            return place + size + -(place + size) % self.word
        return max((self.word - 1 - each for each in place if each < 0), default=0)

    def _holds(self, state: State, condition: Condition) -> Known:
        def read(number: Number) -> Known:
            if number.argument in self.passed:
                return resolve(self.passed[number.argument])
            value: Known = 0
            for word in reversed(self.words(state, number)):
                value = (value << 8 * self.word) + resolve(word)
            return value

        found: Known = value_of(condition, read, is_zero)
        return found

    def _pass_arguments(self, overlay: Overlay) -> None:
        arguments, bits = self.contract.arguments, self.architecture.POINTER_BITS
        extents = {
            each.name: self.publics[length] * each.size if length else each.size
            for each in arguments
            for length in [self.contract.length_of(each)]
        }
        sizes = {name: each if isinstance(each, int) else 0 for name, each in extents.items()}
        homes = {
            each.name: overlay.get(each.name, (each.name, 0))
            for each in arguments
            if each.is_pointer
        }
        for index, home in enumerate(dict.fromkeys(home for home, _ in homes.values()), 2):
            inside = [each for each in arguments if homes.get(each.name, ("",))[0] == home]
            region = Region(
                home,
                index,
                max(homes[each.name][1] + sizes[each.name] for each in inside),
                max(each.align if homes[each.name][1] % each.align == 0 else 1 for each in inside),
                bits,
                any(each.kind in ("out", "inout") for each in inside),
                "flash" if inside[0].kind == "flash" else "data",
            )
            if isinstance(extent := extents[home], Affine):
                if inside[0].public not in ((), ((0, inside[0].size),)):
                    raise unproved(CONDUCT, f"the elements of '{home}' are public only in part")
                region.extent, region.taint = extent, SECRET * (not inside[0].public)
                # As in C, an object and the address after it do not wrap round memory.
                self.state.facts += ((1 << bits) - 1 - extent - region.at(0),)
            self.objects.update({each.name: (region, homes[each.name][1]) for each in inside})
        for argument, place in zip(arguments, self.places, strict=True):
            if argument.is_pointer:
                region, offset = self.objects[argument.name]
                self._pass(place, region.at(offset), bits // 8)
                if argument.kind != "out":
                    self._fill(argument, region.key(offset), sizes[argument.name])
            else:
                number, taint = whole(argument), SECRET * (argument.kind == "secret")
                value = self.publics.get(number, fresh(argument.limit or number.limit, taint))
                self.passed[argument.name] = value
                self._pass(place, value, argument.size, argument.signed)
        for number, value in self.publics.items():
            if number.argument in self.objects:
                memory.write(self.state.cells, self.key(number), number.size, value)

    def _pass(
        self, place: tuple[int, ...] | int, value: Word, size: int, signed: bool = False
    ) -> None:
        cells: dict[int, memory.Cell] = {}
        if signed and size < self.word:
            value = self.machine.apply(_extension(size, self.word), (value,))
        memory.write(cells, 0, max(size, self.word), value)
        for index, start in enumerate(range(0, size, self.word)):
            word = memory.read(cells, start, self.word, self.machine.apply)
            where = -1 - place - start if isinstance(place, int) else place[index]
            if where < 0:
                count = max(min(size - start, self.word), self.architecture.LEAST_BYTES)
                piece = memory.read(cells, start, count, self.machine.apply)
                memory.write(self.state.cells, self.stack.key(-1 - where), count, piece)
            else:
                self.state.registers[where] = word

    def _fill(self, argument: Argument, key: int, size: int) -> None:
        def is_public(offset: int) -> bool:
            return any(0 <= offset % argument.size - at < span for at, span in argument.public)

        for start in range(0, size, self.word):
            kinds = [is_public(at) for at in range(start, min(start + self.word, size))]
            count = len(kinds) if len(set(kinds)) == 1 else 1
            for at in range(0, len(kinds), count):
                memory.write(
                    self.state.cells,
                    key + start + at,
                    count,
                    fresh((1 << 8 * count) - 1, SECRET * (not kinds[at])),
                )

    def key(self, number: Number) -> int:
        region, offset = self.objects[number.argument]
        return region.key(offset + number.offset)

    def words(self, state: State, number: Number) -> list[Word]:
        """The words of a number as they stand, lowest first."""
        if number.argument != "return":
            return [
                memory.read(
                    state.cells,
                    self.key(number) + at,
                    min(self.word, number.size - at),
                    self.machine.apply,
                )
                for at in range(0, number.size, self.word)
            ]
        return [state.registers[each] for each in self.architecture.place_result(number.size)]

    def run(self) -> State:
        state = self.explorer.run(self.state)
        try:
            self._check_exit(state)
        except Failure as failure:
            failure.address = self.machine.site
            raise
        return state

    def aliasing_matters(self, output: str, source: str) -> bool:
        """After a run with history: whether the input was read once the output was written.

        If not, the two may be one object, and the run is the same, whatever else is aliased.
        """
        read = self.machine.bus.accesses.get(("reads", self.objects[source][0]))
        written = self.machine.bus.accesses.get(("writes", self.objects[output][0]))
        return bool(read and written and read[1] >= written[0])

    def publics_where(self, facts: Facts, longest: int) -> dict[Number, int] | None:
        """Public numbers that seem to lead to these facts, short if they can be."""
        values, solver = list(self.publics.values()), self.machine.solver
        lengths = [self.publics[whole(e)] for e in self.contract.arguments if e.kind == "length"]
        for most in (longest // 128, longest // 16, longest):
            with suppress(Failure):
                if found := solver.example((*facts, *(most - e for e in lengths)), 0, values):
                    return dict(zip(self.publics, found, strict=True))
        return None

    def _check_exit(self, state: State) -> None:
        if state.top != 0:
            raise wrong(CONDUCT, "it returns with the stack pointer moved")
        # The rest is for the proof of conduct, and need not stop that of a result.
        if not self.contract.exported or self.machine.keeps_history:
            return
        kept: list[Location] = [*self.architecture.PRESERVED, *self.architecture.FIXED, "I"]
        for location in kept:
            before, after = self.entry.registers[location], state.registers[location]
            if before is not after and resolve(before) != resolve(after):
                raise wrong(
                    CONDUCT,
                    "it does not leave interrupts as they were"
                    if location == "I"
                    else f"it does not preserve r{location}",
                )
        self.check_restored(state)
        returns = self.contract.returns
        unwanted = UNSET | SECRET * bool(returns and returns.kind == "public")
        for word in self.words(state, Number("return", 0, returns.size, 0)) if returns else ():
            # Working a word out can only clear a taint, and takes long.
            if taint_of(word) & unwanted and (
                taint_of(self.machine.inspect(word, "its result")) & unwanted
            ):
                raise wrong(TIMING, "its public result depends on a secret")
        for argument in self.contract.arguments:
            if argument.kind not in ("out", "inout"):
                continue
            count = self.objects[argument.name][0].size if self.contract.length_of(argument) else 1
            for at, (start, size) in product(range(0, count, argument.size or 1), argument.public):
                number = Number(argument.name, at + start, size, 0)
                if any(map(_is_secret, self.words(state, number))):
                    raise wrong(TIMING, f"a public part of '{argument.name}' depends on a secret")

    def check_restored(self, state: State) -> None:
        for condition in self.contract.restores:
            if not self.machine.solver.implies(state.facts, self._holds(state, condition) - 1):
                is_sure = self._holds(state, condition) == 0 and not self.explorer.forked
                raise (wrong if is_sure else unproved)(CONDUCT, "an invariant may not be restored")

    def check_residue(self, state: State) -> None:
        """On return from an export. What it preserves is the caller's own."""
        architecture, returns = self.architecture, self.contract.returns
        result = architecture.place_result(returns.size) if returns else ()
        spared = {*architecture.PRESERVED, *result}
        multiplier = self.machine.bus.multiplier.registers if self.machine.bus.multiplier else ()
        left = [
            "the multiplier"
            if each in multiplier
            else f"r{each}"
            if isinstance(each, int)
            else f"the flag {each}"
            for each in architecture.LOCATIONS
            if each not in spared and _is_secret(state.registers[each])
        ]
        dead = [
            depth
            for depth in range(1, self.machine.depth + 1)
            if (cell := state.cells.get(self.stack.key(-depth))) and _is_secret(cell[0])
        ]
        if dead:
            left.append(f"{len(dead)} bytes of stack, {dead[0]} to {dead[-1]} below the caller's")
        if left and "residue" not in self.machine.policy.allow:
            places = ", ".join(dict.fromkeys(left))
            raise wrong(TIMING, f"it leaves secrets in {places} (only --allow residue permits it)")
        if left:
            self.machine.used.add("residue")


def unknown_publics(contract: Contract) -> dict[Number, Known]:
    """What may serve as an index is an unknown from the start, so that loops can relate it."""
    limits = {whole(each): each.limit for each in contract.arguments}
    return {each: unknown(0, limits.get(each) or each.limit) for each in contract.public_numbers()}


@cache
def _extension(size: int, word: int) -> Function:
    bits, fill = 8 * size, (1 << 8 * word) - (1 << 8 * size)
    return function(lambda value: value + (value >> (bits - 1)) * fill, (1 << bits) - 1)


def _is_secret(word: Word) -> bool:
    return bool(taint_of(word) & SECRET and taint_of(resolve(word, NEARBY)) & SECRET)
