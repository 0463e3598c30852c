"""Finds statements that repeat with other constants, and makes a loop of them.

This is for size, on code as it was lowered, while its arrays are still in memory. The planner
unrolls such a loop again wherever that is smaller.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from . import ir
from .builder import Builder
from .bulk import is_step
from .ir import Address, Const, Kind, Operand, Value
from .rewrite import Rewriter
from .traits import may_alias

_LONGEST_BODY = 300
_LEAST_SAVED = 6  # statements
_FURTHEST_BACK = 8  # trips from which a value may come
_PHASES = 6  # places to start at, in a run that does not end with a whole trip

Part = Operand | ir.Root | int | None
"""What can differ between two statements of one shape: a word, an object or an offset."""


class _Mismatch(Exception):
    pass


@dataclass
class _Repeat:
    """Each key is a position in the first trip, and that of a part of its statement."""

    trips: list[list[ir.Statement]]
    numbers: dict[tuple[int, int], list[int]] = field(default_factory=dict)
    earlier: dict[tuple[int, int], tuple[int, int]] = field(default_factory=dict)
    """The position of the statement that makes the word, and how many trips before."""
    initial: dict[tuple[int, int], Operand] = field(default_factory=dict)
    """By that position and distance: what stands in before the first trip."""
    later: dict[Value, tuple[int, int]] = field(default_factory=dict)
    """The words that are read after the last trip."""

    @property
    def depths(self) -> dict[int, int]:
        """For how many trips the word made at each position must be kept."""
        return dict(sorted((*self.earlier.values(), *self.later.values())))

    @property
    def carried_bytes(self) -> int:
        made = (ir.results(self.trips[0][at])[0].width * n for at, n in self.depths.items())
        return sum(made) // 8


class Reroller(Rewriter):
    def function(self, function: ir.Function) -> ir.Function:
        self.mentions = ir.mentions(function.body)
        self.mentions[function.result] += 1
        return super().function(function)

    def block(self, body: list[ir.Statement]) -> None:
        body = _with_early_stores(body)
        repeats = self._repeats(body)
        position = 0
        while position < len(body):
            if repeat := repeats.get(position):
                self.b.note = body[position].note or self.b.note
                self._loop(repeat)
                position += sum(map(len, repeat.trips))
            else:
                super().block([body[position]])
                position += 1

    def _repeats(self, body: list[ir.Statement]) -> dict[int, _Repeat]:
        """By where each starts. Those that save most are taken first."""
        found: dict[int, _Repeat] = {}
        taken: set[int] = set()
        for start, end, period in sorted(_runs(body), key=lambda run: run[0] + 2 * run[2] - run[1]):
            for first, trips in _windows(start, end, period):
                span = range(first, first + trips * period)
                if (trips - 1) * period >= _LEAST_SAVED and taken.isdisjoint(span):
                    try:
                        cut = [body[at : at + period] for at in span[::period]]
                        repeat = _matched(cut, self.mentions)
                    except _Mismatch:
                        continue
                    if repeat.carried_bytes > self.b.traits.register_bytes * 2 // 3:
                        continue  # the moves and spills of each trip would outweigh its work
                    found[first] = repeat
                    taken.update(span)
                    break
        return found

    def _loop(self, repeat: _Repeat) -> None:
        b, model = self.b, repeat.trips[0]
        depths = repeat.depths
        chain = [
            (position, back) for position, depth in depths.items() for back in range(1, depth + 1)
        ]
        made = {position: ir.results(model[position])[0] for position in depths}
        state = [self.word(repeat.initial.get(key, Const(made[key[0]].width, 0))) for key in chain]
        with b.repeat(len(repeat.trips), state) as counter:
            carried, numbers = dict(zip(chain, state, strict=True)), _Numbers(b, repeat, counter)
            for position, statement in enumerate(model):
                b.note = statement.note or b.note
                self.statement(self._varied(statement, position, repeat, numbers, carried))
            state[:] = [
                carried[position, back - 1] if back > 1 else self.word(made[position])
                for position, back in chain
            ]
        self.words.update((value, state[chain.index(key)]) for value, key in repeat.later.items())

    def _varied(
        self,
        statement: ir.Statement,
        position: int,
        repeat: _Repeat,
        numbers: "_Numbers",
        carried: dict[tuple[int, int], Operand],
    ) -> ir.Statement:
        """The first trip's statement, with what varies in place of its parts."""
        b, parts, pointer = self.b, _parts(statement), self.b.traits.pointer_bits
        for number, part in enumerate(parts):
            key, word = (position, number), None
            if key in repeat.earlier:
                word = carried[repeat.earlier[key]]
            elif key in repeat.numbers and isinstance(part, Const):
                word = numbers.word(key, part.width, 0)
            elif key in repeat.numbers:  # an offset, which the index follows
                least, index = min(repeat.numbers[key]), parts[number + 1]
                word, parts[number], number = numbers.word(key, pointer, least), least, number + 1
                if isinstance(index, Value):
                    word = b.op(Kind.ADD, pointer, word, b.resize(self.word(index), pointer))
            if word:
                parts[number] = stand_in = Value(word.width, word.secret)
                self.words[stand_in] = word
        aligns = zip(*(ir.addresses(trip[position]) for trip in repeat.trips), strict=True)
        return _with_parts(statement, parts, [min(at.align for at in column) for column in aligns])


class _Numbers:
    """The constants that vary: computed from the counter, or else read from one row a trip."""

    def __init__(self, b: Builder, repeat: _Repeat, counter: Operand) -> None:
        self.b, self.numbers, self.counter = b, repeat.numbers, counter
        self.fields: dict[tuple[int, ...], tuple[int, int]] = {}  # the offset and size of each
        columns = {
            _from_least(numbers): None
            for numbers in repeat.numbers.values()
            if not _stride(numbers)
        }
        size = 0
        for column in sorted(columns, key=lambda column: -_size_of(column)):
            self.fields[column] = size, _size_of(column)
            size += _size_of(column)
        if self.fields:
            size += -size % min(max(map(_size_of, columns)), b.traits.word_bytes)
            rows = (
                b"".join(
                    n.to_bytes(_size_of(c), "little") for n, c in zip(row, self.fields, strict=True)
                )
                for row in zip(*self.fields, strict=True)
            )
            table = b.table("steps", b"".join(row.ljust(size, b"\0") for row in rows))
            self.row = b.moved(
                table, 0, b.op(Kind.MUL, counter.width, counter, Const(counter.width, size))
            )

    def word(self, key: tuple[int, int], width: int, less: int) -> Operand:
        b, numbers, modulus = self.b, self.numbers[key], 1 << width
        if stride := _stride(numbers):
            scaled = b.op(
                Kind.MUL, width, b.resize(self.counter, width), Const(width, abs(stride) % modulus)
            )
            first = Const(width, (numbers[0] - less) % modulus)
            return b.op(Kind.ADD if stride > 0 else Kind.SUB, width, first, scaled)
        column = _from_least(numbers)
        offset, size = self.fields[column]
        loaded = b.resize(b.load(b.moved(self.row, offset), 8 * size, False), width)
        return b.op(
            Kind.ADD, width, loaded, Const(width, (numbers[0] - column[0] - less) % modulus)
        )


def _from_least(numbers: list[int]) -> tuple[int, ...]:
    """Less their least, if that makes them shorter or is needed to make them natural."""
    lowered = tuple(number - min(numbers) for number in numbers)
    shorter = min(numbers) < 0 or _size_of(lowered) < _size_of(tuple(numbers))
    return lowered if shorter else tuple(numbers)


def _size_of(numbers: tuple[int, ...]) -> int:
    return 1 << (max(max(numbers).bit_length() - 1, 0) // 8).bit_length()


def _stride(numbers: list[int]) -> int:
    """0 if they do not step evenly."""
    gaps = {second - first for first, second in pairwise(numbers)}
    return gaps.pop() if len(gaps) == 1 else 0


def _shape(statement: ir.Statement) -> object:
    """Equal for statements that one statement in a loop could stand for."""
    made = tuple((value.width, value.secret) for value in ir.results(statement))
    parts = tuple(getattr(part, "width", None) for part in _words(statement))
    spaces = tuple(address.flash for address in ir.addresses(statement))
    if isinstance(statement, ir.Op):
        fixed = statement.kind in ir.SHIFTS or statement.kind in (Kind.EXTRACT, Kind.CONCAT)
        constants = tuple(arg for arg in statement.args if fixed and isinstance(arg, Const))
        return statement.kind, made, parts, constants
    if isinstance(statement, ir.Load | ir.Store):
        return type(statement), made, parts, spaces
    if isinstance(statement, ir.Lookup):
        return statement.entries, statement.method, made, parts
    if isinstance(statement, ir.Call) and not is_step(statement):
        return (
            statement.callee,
            statement.effects,
            getattr(statement, "type", None),
            made,
            parts,
            spaces,
        )
    return statement.slot.size if isinstance(statement, ir.Declare) else statement


def _words(statement: ir.Statement) -> tuple[Operand | Address, ...]:
    match statement:
        case ir.Op() | ir.Call():
            return statement.args
        case ir.Load():
            return (statement.address,)
        case ir.Store():
            return statement.value, statement.address
        case ir.Lookup():
            return (statement.index,)
    return ()


def _parts(statement: ir.Statement) -> list[Part]:
    parts: list[Part] = []
    for word in _words(statement):
        parts += [word.base, word.offset, word.index] if isinstance(word, Address) else [word]
    return parts


def _with_parts(statement: ir.Statement, parts: list[Part], aligns: list[int]) -> ir.Statement:
    left, words = parts[::-1], list[Operand | Address]()
    for old in _words(statement):
        new = left.pop()
        if isinstance(old, Address):
            offset, index = left.pop(), left.pop()
            assert isinstance(offset, int) and (index is None or isinstance(index, Value))
            words.append(replace(old, offset=offset, index=index, align=aligns.pop(0)))
        else:
            assert isinstance(new, Value | Const)
            words.append(new)
    match statement, words:
        case ir.Op(), _:
            return replace(statement, args=tuple(x for x in words if not isinstance(x, Address)))
        case ir.Call(), _:
            return replace(statement, args=tuple(words))
        case ir.Load(), [Address() as address]:
            return replace(statement, address=address)
        case ir.Store(), [Value() | Const() as value, Address() as address]:
            return replace(statement, value=value, address=address)
        case ir.Lookup(), [Value() as index]:
            return replace(statement, index=index)
    return statement


def _runs(body: list[ir.Statement]) -> Iterator[tuple[int, int, int]]:
    """Where shapes come round at least twice: the start, the end and the period."""
    numbering: dict[object, int] = {}
    shapes = [numbering.setdefault(_shape(statement), len(numbering)) for statement in body]
    for period in range(1, min(len(body) // 2, _LONGEST_BODY) + 1):
        start = 0
        for alike, group in groupby(map(int.__eq__, shapes, shapes[period:])):
            length = len(list(group))
            if alike and length >= max(period, _LEAST_SAVED):
                yield start, start + length + period, period
            start += length


def _windows(start: int, end: int, period: int) -> Iterator[tuple[int, int]]:
    """The first statement and the trips. A trip at either end may be special."""
    most, spare = divmod(end - start, period)
    for trips in range(most, max(most - 3, 1), -1):
        slack = spare + (most - trips) * period
        shifts = [0, slack, *range(period, slack, period), *range(1, min(slack, _PHASES))]
        yield from ((start + shift, trips) for shift in dict.fromkeys(shifts))


def _matched(trips: list[list[ir.Statement]], mentions: Counter[object]) -> _Repeat:
    repeat = _Repeat(trips)
    origins: dict[object, tuple[int, int]] = {
        item: (trip, position)
        for trip, statements in enumerate(trips)
        for position, statement in enumerate(statements)
        for item in ir.definitions(statement)
    }
    for position, column in enumerate(zip(*trips, strict=True)):
        for number, parts in enumerate(zip(*map(_parts, column), strict=True)):
            _match(repeat, (position, number), parts, origins)
    inside = ir.mentions([statement for statements in trips for statement in statements])
    for item, (trip, position) in origins.items():
        if mentions[item] > inside[item]:
            if not isinstance(item, Value) or not item.secret or len(trips) - trip > _FURTHEST_BACK:
                raise _Mismatch
            repeat.later[item] = position, len(trips) - trip
    return repeat


def _match(
    repeat: _Repeat,
    key: tuple[int, int],
    parts: tuple[Part, ...],
    origins: dict[object, tuple[int, int]],
) -> None:
    if len(set(parts)) == 1 and parts[0] not in origins:
        return
    numbers = [part.value if isinstance(part, Const) else part for part in parts]
    if all(isinstance(number, int) for number in numbers):
        repeat.numbers[key] = [number for number in numbers if isinstance(number, int)]
        return
    if parts[-1] not in origins:
        raise _Mismatch
    trip, position = origins[parts[-1]]
    back, last = len(parts) - 1 - trip, parts[-1]
    if any(origins.get(part) != (n, position) for n, part in enumerate(parts[back:])):
        raise _Mismatch
    if back:
        is_index = key[1] and isinstance(_parts(repeat.trips[0][key[0]])[key[1] - 1], int)
        if back > _FURTHEST_BACK or is_index or not (isinstance(last, Value) and last.secret):
            raise _Mismatch
        repeat.earlier[key] = position, back
    for trip, part in enumerate(parts[:back]):
        if not isinstance(part, Value | Const) or part in origins:
            raise _Mismatch
        if repeat.initial.setdefault((position, back - trip), part) != part:
            raise _Mismatch


def _with_early_stores(body: list[ir.Statement]) -> list[ir.Statement]:
    """An array's items are all computed before any is stored. Here each store follows its item."""
    after: dict[int, list[ir.Statement]] = {-1: []}
    ready: dict[object, int] = {}  # where each word is defined
    touched: dict[ir.Root, int] = {}  # where each object was last used
    barrier = -1
    for position, statement in enumerate(body):
        place, after[position] = position, []
        roots = [address.base for address in ir.addresses(statement)]
        if isinstance(statement, ir.Store) and statement.value in ready:
            others = [at for root, at in touched.items() if may_alias(root, roots[0])]
            needed = (ready.get(item, -1) for item in (roots[0], *ir.uses(statement)))
            place = max(barrier, *others, *needed)
        elif ir.blocks(statement):
            barrier = position
        after[place].append(statement)
        ready.update(dict.fromkeys(ir.definitions(statement), place))
        touched.update(dict.fromkeys(roots, place))
    return [statement for statements in after.values() for statement in statements]
