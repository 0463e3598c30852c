"""One comparison of a call with its source: the same inputs for both, and then the same outputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from codegen.check.prove.execute import memory
from codegen.check.prove.execute.call import Call
from codegen.check.prove.execute.expression import is_zero
from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.values import Data, Word
from codegen.check.prove.subject import Export
from codegen.check.prove.verdict import RESULT, TIMING, Failure, Status, unproved
from codegen.contract.claims import Number
from codegen.contract.conditions import value_of
from codegen.contract.formulas import Element
from codegen.front import nodes, types
from codegen.front.layout import limit_of, offsets_of, size_of
from codegen.front.signature import Parameter, signature_of

from .callees import Callees
from .calls import Calls
from .checker.graph import Graph
from .checker.numbers import Digits, Integer, bits_of, digits_of, unsigned
from .elements import Fields
from .primitives import LeftOut, Primitives
from .scalars import Scalar, held_as
from .search.hunches import input_in, telling_input, telling_inputs
from .search.lanes import HALF
from .search.sweep import Search
from .source import Interpreter, unset
from .symbols import Symbols
from .trace import Translation

RETURNED = "its result"


@dataclass(frozen=True)
class _Output:
    name: str
    type: Scalar
    expected: Any
    shares: list[list[Word]]
    """The words of each; there is one unless it is masked."""


class Attempt:
    def __init__(
        self, export: Export, call: Call, callees: Callees, calls: Calls | None = None
    ) -> None:
        assert export.source is not None
        self.export, self.call, self.target = export, call, export.target
        self.signature, self.source = signature_of(export.source), export.source
        self.graph = Graph()
        self.search = Search(self.graph, self.signature.takes_randomness)
        self.fields = Fields(self.target, self.graph, self.graph.fresh)
        self.symbols = Symbols(self.fields, callees.symbolic, callees.unset)
        self.primitives = Primitives(self.graph, self.fields, self.symbols)
        self.translation = Translation(call, self.fields, self._at, self.symbols)
        self.calls = calls or Calls(call, callees)
        self._bytes: dict[int, Digits] = {}
        """What memory holds on entry, by key."""
        self._limits: list[tuple[Integer, int]] = []
        """An op's elements of small fields, each with its greatest value."""

    def _at(self, site: int | None) -> None:
        self.search.site = site or self.search.site

    @property
    def size(self) -> int:
        return len(self.graph.gates)

    @property
    def _is_exact(self) -> bool:
        return not (self.fields.are_used or self.calls.counts)

    def prove(self) -> State:
        """Gives the state on return. Raises a Failure, LeftOut or LookInside."""
        inputs = {each.variable: self._input(each) for each in self.signature.parameters}
        self._name_entry_words()
        plain = self.source.computes if self.source.kind == "gadget" else self.source
        assert plain is not None
        scope = Interpreter(self.primitives).run(plain, [inputs[v] for v in self.source.parameters])
        if self.source.result and plain.result:
            scope[self.source.result] = scope[plain.result]
        assumed = self._assumed()
        self.graph.sought = len(self.graph.gates)
        outputs = list(self._outputs(state := self.call.run(), scope))
        self.symbols.check_counts(self.calls.counts)
        marked = state.marks
        words = [word for each in outputs for share in each.shares for word in share]
        if self._is_exact:
            self._try_one_input(outputs, words, assumed)
        self.translation.translate([*words, *marked])
        for output in outputs:
            self._compare(output, assumed)
        for word in marked:
            self._check_public(word)
        return state

    def _scalars(self, type_: types.Type, offset: int) -> Any:
        """Each scalar's type and offset, nested as its value is."""
        if isinstance(type_, Scalar):
            return type_, offset
        pairs = zip(types.parts(type_), offsets_of(type_, self.target), strict=True)
        return [self._scalars(part, offset + at) for part, at in pairs]

    def _layout(self, parameter: Parameter) -> tuple[Any, Sequence[int]]:
        """Of its first share, if it has several; and how far on the others lie."""
        type_ = parameter.unshared if self.signature.takes_randomness else parameter.type
        if isinstance(type_, types.Slice):
            size = self.call.objects[parameter.name][0].size
            type_ = types.Array(type_.element, size // size_of(type_.element, self.target))
        is_shared = self.signature.takes_randomness and parameter.shared
        gaps = offsets_of(parameter.type, self.target)[1:] if is_shared else []
        return self._scalars(type_, 0), gaps

    def _input(self, parameter: Parameter) -> Any:
        if parameter.by_value:
            word, type_ = self.call.passed[parameter.name], parameter.type
            assert isinstance(type_, types.Word)
            if isinstance(word, Data):
                bits = [self.graph.fresh() for _ in range(min(type_.bits, word.high.bit_length()))]
                self.translation.values[word] = unsigned(self.graph, bits)
            return self.translation.value(word)
        if parameter.mode == "out":
            return unset(parameter.variable.type)
        (layout, gaps), (region, start) = self._layout(parameter), self.call.objects[parameter.name]

        def read(item: Any) -> Any:
            if isinstance(item, list):
                return [read(each) for each in item]
            if (parameter.name, item[1]) in self.export.unset:
                return None
            return self._scalar(item[0], region.key(start + item[1]), gaps)

        return read(layout)

    def _scalar(self, type_: Scalar, key: int, gaps: Sequence[int]) -> Any:
        if (word := held_as(type_)) != type_:
            value = self._scalar(word, key, gaps)
            if self.export.contract.exported:
                self._limits.append((value, limit_of(type_, self.target)))
            return value
        size, graph = size_of(type_, self.target), self.graph
        form = type_.prepared if isinstance(type_, types.BinaryField) else ""
        used = (1 << 8 * size) - 1 if form else limit_of(type_, self.target)
        is_reflected = isinstance(type_, types.BinaryField) and type_.reflected and not form
        for at in range(size):
            cell = self.call.entry.cells[key + at]
            if isinstance(cell[0], int):
                self._bytes[key + at] = bits_of(cell[0] >> 8 * cell[1], 8)
            elif key + at not in self._bytes:
                are_used = [used >> ((8 * at + k) ^ (7 * is_reflected)) for k in range(8)]
                bits = tuple(self.graph.fresh() if each else 0 for each in are_used)
                for gap in gaps:
                    masks = tuple(self.graph.fresh("mask") if each else 0 for each in are_used)
                    self._bytes[key + at + gap] = masks
                    bits = tuple(map(graph.xor, bits, masks))
                self._bytes[key + at] = bits
        value = self._number(key, size)
        for gap in gaps:
            value = value ^ self._number(key + gap, size)
        if isinstance(type_, types.Word):
            return value
        self.primitives.algebra(type_)
        return self.fields.given(type_, value, used)

    def _number(self, key: int, size: int) -> Integer:
        return unsigned(self.graph, [bit for at in range(size) for bit in self._bytes[key + at]])

    def _name_entry_words(self) -> None:
        """What is no part of a value may be anything: padding, and the randomness."""
        pieces: dict[Data, dict[int, Digits]] = {}
        for key, (word, index, _) in self.call.entry.cells.items():
            if isinstance(word, Data) and key > self.call.stack.key(memory.SPACING // 2):
                if key not in self._bytes:
                    self._bytes[key] = tuple(self.graph.fresh("mask") for _ in range(8))
                pieces.setdefault(word, {})[index] = self._bytes[key]
        for word, found in pieces.items():
            bits = [
                bit
                for index in range(-(-word.high.bit_length() // 8))
                for bit in found.get(index) or [self.graph.fresh() for _ in range(8)]
            ]
            self.translation.values[word] = unsigned(self.graph, bits)

    def _assumed(self) -> int:
        """A literal for what the caller keeps to."""

        def read(number: Number) -> Integer:
            if number.argument in self.call.passed:
                return self.translation.value(self.call.passed[number.argument])
            return self._number(self.call.key(number), number.size)

        found = 1
        for value, limit in self._limits:
            found = self.graph.both(found, digits_of(value - limit - 1)[-1])
        for condition in self.export.contract.requires:
            found = self.graph.both(found, bits_of(value_of(condition, read, is_zero), 1)[0])
        return found

    def _outputs(self, state: State, scope: Mapping[nodes.Variable, Any]) -> Iterator[_Output]:
        def each_of(name: str, item: Any, value: Any, gaps: Sequence[int]) -> Iterator[_Output]:
            if isinstance(item, list):
                for part, inner in zip(item, value, strict=True):
                    yield from each_of(name, part, inner, gaps)
            elif value is None:
                raise LeftOut(f"it may leave part of '{name}' unset")
            else:
                size = size_of(item[0], self.target)
                numbers = [Number(name, item[1] + at, size, 0) for at in (0, *gaps)]
                shares = [self.call.words(state, each) for each in numbers]
                yield _Output(str(numbers[0]), held_as(item[0]), value, shares)

        for parameter in self.signature.parameters:
            if parameter.mode != "in":
                if parameter.variable not in scope:
                    raise LeftOut(f"nothing says what it leaves in '{parameter.name}'")
                layout, gaps = self._layout(parameter)
                yield from each_of(parameter.name, layout, scope[parameter.variable], gaps)
        returns, type_ = self.export.contract.returns, self.signature.returns
        if returns and type_ and self.source.result:
            words = self.call.words(state, Number("return", 0, returns.size, 0))
            wide = types.Word(8 * max(returns.size, self.call.architecture.LEAST_BYTES))
            if returns.registers:
                words = [state.registers[each] for each in returns.registers]
                wide = types.Word(8 * self.call.word * len(words))
            extension = "sext" if returns.signed else "cast"
            expected = self.primitives.apply(extension, wide, type_, [scope[self.source.result]])
            yield _Output(RETURNED, wide, expected, [words])

    def _found(self, output: _Output, translation: Translation) -> Integer:
        size, word_bits = size_of(output.type, self.target), 8 * self.call.word
        value: Integer = 0
        for words in output.shares:
            bits = [bit for word in words for bit in bits_of(translation.value(word), word_bits)]
            value = value ^ unsigned(self.graph, bits[: 8 * size])
        return value

    def _try_one_input(self, outputs: list[_Output], words: list[Word], assumed: int) -> None:
        """Most faults show on any input, and a search for a proof would take far longer."""
        lane = (self.graph.sample(assumed) % (1 << 2 * HALF)).bit_length() - 1

        def sampled(value: Integer) -> int:
            bits = enumerate(digits_of(value))
            return sum(((self.graph.sample(bit) >> lane) & 1) << at for at, bit in bits)

        if lane < 0:
            return
        plain = Translation(self.call, Fields(self.target, self.graph, lambda: 0), lambda _: None)
        plain.values = {word: sampled(value) for word, value in self.translation.values.items()}
        plain.translate(words)
        for output in outputs:
            if self._found(output, plain) != sampled(output.expected):
                raise self._wrong(output, input_in(self.graph, lane))

    def _compare(self, output: _Output, assumed: int) -> None:
        type_, graph, size = output.type, self.graph, size_of(output.type, self.target)
        value = self._found(output, self.translation)
        expected = output.expected
        if isinstance(type_, types.PrimeField):
            if self.fields.loaded(type_, value) != Element(expected.term):
                raise self._open(output)
            return
        if isinstance(type_, types.BinaryField):
            expected = self.fields.stored(type_, expected)
        ours, theirs = bits_of(value, 8 * size), bits_of(expected, 8 * size)
        self.search.equate_sums(ours, theirs)
        self.search.equate_jointly(list(zip(ours, theirs, strict=True)))
        for a, b in zip(ours, theirs, strict=True):
            if graph.latest(a) == graph.latest(b):
                continue
            a, b = graph.both(assumed, a), graph.both(assumed, b)
            if not self.graph.equate(a, b):
                # With symbols for products or calls, an input that seems to show a fault may not.
                ones = telling_input(self.graph, a, b) if self._is_exact else None
                raise self._open(output) if ones is None else self._wrong(output, ones)

    def _site(self, output: _Output) -> int:
        """Where a guess first failed, or else what computed the output."""
        sites = (word.site for word in output.shares[-1] if isinstance(word, Data))
        return self.search.first_doubt or next(filter(None, sites), self.call.machine.site)

    def _open(self, output: _Output) -> Failure:
        return unproved(
            RESULT, f"{output.name} is not shown to be the source's", self._site(output)
        )

    def _wrong(self, output: _Output, ones: set[int]) -> Failure:
        detail = f"{output.name} differs from the source's"
        return Failure(RESULT, Status.WRONG, detail, self._site(output), self._input_with(ones))

    def hunches(self) -> list[dict[str, str]]:
        """After a failure, inputs that may show a fault. With symbols, only a run can tell."""
        return list(map(self._input_with, telling_inputs(self.graph)))

    def _input_with(self, ones: set[int]) -> dict[str, str]:
        """Each argument's bytes, where just these variables are 1."""
        gates, leaves = self.graph.cone(each >> 1 for bits in self._bytes.values() for each in bits)
        values = {0: 0} | {leaf: int(leaf in ones) for leaf in leaves}
        self.graph.run(gates, values)

        def shown(bits: Digits) -> str:
            number = sum(
                ((values.get(bit >> 1, bit >> 1 in ones) ^ bit) & 1) << at
                for at, bit in enumerate(bits)
            )
            return number.to_bytes(len(bits) // 8, "little").hex()

        inputs = {}
        for argument in self.export.contract.arguments:
            if argument.name in self.call.passed:
                value = self.translation.value(self.call.passed[argument.name])
                inputs[argument.name] = shown(bits_of(value, 8 * argument.size))
            elif argument.kind != "out":
                region, start = self.call.objects[argument.name]
                keys = range(region.key(start), region.key(region.size))
                inputs[argument.name] = "".join(shown(self._bytes[key]) for key in keys)
        return inputs

    def _check_public(self, word: Data) -> None:
        """Each bit that the assembly declassifies follows from those that the source does."""
        if self.symbols.unmatched:
            raise unproved(TIMING, "a call declassifies what the source's does not", word.site)
        graph, released = self.graph, self.primitives.declassified
        released = {graph.latest(2 * node) >> 1 for node in released} | self._public_inputs()
        for bit in set(bits_of(self.translation.value(word), 8 * self.call.word)):
            if released.issuperset(graph.cone([graph.latest(bit) >> 1], released)[1]):
                continue
            alike = (each for each in released if graph.samples[each] == graph.samples[bit >> 1])
            if not any(self.graph.equate(bit & ~1, 2 * each) for each in [*alike, 0][-8:]):
                raise unproved(TIMING, "it declassifies what the source does not", word.site)

    def _public_inputs(self) -> set[int]:
        bits: list[int] = []
        for argument in self.export.contract.arguments:
            if argument.kind == "public":
                value = self.translation.value(self.call.passed[argument.name])
                bits += bits_of(value, 8 * argument.size)
            elif argument.kind in ("in", "inout"):
                region, start = self.call.objects[argument.name]
                for offset, size in argument.public:
                    keys = range(region.key(start + offset), region.key(start + offset + size))
                    bits += [bit for key in keys for bit in self._bytes.get(key, ())]
        return {bit >> 1 for bit in bits}
