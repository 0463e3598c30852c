"""One comparison of a call with word code that is full of products, for which gates are slow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import Any

from codegen.check.prove.execute.affine import Affine, Unknown
from codegen.check.prove.execute.call import Call
from codegen.check.prove.execute.expression import is_zero
from codegen.check.prove.execute.joins import SELECT
from codegen.check.prove.execute.memory import Lookup, Update
from codegen.check.prove.execute.state import State
from codegen.check.prove.execute.values import Data, Word
from codegen.check.prove.subject import Export
from codegen.check.prove.verdict import RESULT, TIMING, Failure, Status, unproved
from codegen.check.prove.words.callees import Callees
from codegen.check.prove.words.calls import Applied, Calls, Piece
from codegen.check.prove.words.primitives import LeftOut
from codegen.check.prove.words.scalars import inputs_of, outputs_of
from codegen.check.prove.words.symbols import LookInside
from codegen.check.prove.words.trace import in_order
from codegen.contract.claims import Number
from codegen.contract.survey import notable_numbers
from codegen.front import nodes, types
from codegen.front.layout import offsets_of, size_of
from codegen.front.signature import Parameter, signature_of

from .choices import Choices
from .equalities import Equalities
from .search.limbs import Search
from .search.samples import Samples
from .source import MOST_ATOMS, Interpreter, Scope, mapped, scalars, small_fields_in, unset, width
from .terms import Terms, Value, key_of, limits
from .words import Words


class _Source(Interpreter):
    """A call of a proved function is a symbol: equal inputs give the same outputs."""

    def __init__(
        self, known: Equalities, samples: Samples, symbolic: Container[nodes.Function]
    ) -> None:
        super().__init__(Words(known.terms))
        self.known, self.samples = known, samples
        self.symbolic, self.counts = symbolic, Counter[nodes.Function]()
        self.choices, self.declassified = Choices(known, samples), list[Value]()
        self._made: dict[object, tuple[list[Value], Scope]] = {}

    def index(self, value: Value, bits: int) -> Value:
        index = super().index(value, bits)
        self.choices.indices[key_of(index)] = index, bits
        return index

    def choice(self, type_: types.Type, index: Value, values: Sequence[Any]) -> Any:
        picked = super().choice(type_, index, values)
        self.choices.note(index, picked)
        return picked

    def word(self, expr: nodes.Expr, scope: Scope) -> Value:
        value = super().word(expr, scope)
        if expr.type == types.BOOL and not isinstance(value, int):
            self.choices.conditions[value.key] = value
        return value

    def operation(self, op: nodes.Op, values: Sequence[Any]) -> Any:
        found = super().operation(op, values)
        self.declassified += [found] * (op.op == "declassify")
        return found

    def called(self, function: nodes.Function, arguments: Sequence[Any]) -> Scope:
        if function not in self.symbolic:
            return self.run(function, arguments)
        given = dict(zip(function.parameters, arguments, strict=True))
        inputs = _flat(inputs_of(function), given)
        if None in inputs:
            raise LookInside(function)
        self.counts[function] += 1
        outputs = self._earlier(function, inputs)
        if outputs is None:
            outputs = {v: mapped(self._any, v.type, unset(v.type)) for v in outputs_of(function)}
            self._made[self._key_of(function, inputs)] = inputs, outputs
        return {v: mapped(self.kept, v.type, value) for v, value in outputs.items()}

    def left_by(self, function: nodes.Function, inputs: list[Value]) -> list[Value]:
        outputs = self._earlier(function, inputs)
        if outputs is None:
            raise unproved(RESULT, f"the inputs of {function.name} are not the source's")
        return _flat(outputs_of(function), outputs)

    def _any(self, type_: types.Type, _: None) -> Value:
        return self.terms.unknown(0, (1 << width(type_)) - 1)

    def _key_of(self, function: nodes.Function, inputs: list[Value]) -> object:
        return function, hash(tuple(map(self.samples.signature, inputs)))

    def _earlier(self, function: nodes.Function, inputs: list[Value]) -> Scope | None:
        others, outputs = self._made.get(self._key_of(function, inputs), ([], None))
        is_same = outputs is not None and all(map(self.known.shown_equal, inputs, others))
        return outputs if is_same else None


def _flat(variables: Sequence[nodes.Variable], scope: Scope) -> list[Any]:
    return [value for each in variables for _, value in scalars(each.type, scope[each])]


def has_products(function: nodes.Function, symbolic: Container[nodes.Function]) -> bool:
    """Whether it holds elements of a small field and, outside its calls of symbols, multiplies
    or samples them by rejection. Either takes too many gates."""
    functions, statements = [function], list[nodes.Statement]()
    for caller in functions:
        statements += nodes.walk(caller.body)
        callees = (each.function for each in statements if isinstance(each, nodes.Call))
        functions += dict.fromkeys(f for f in callees if f not in symbolic and f not in functions)
    tops = (top for each in statements for top in nodes.expressions(each))
    exprs = [expr for top in tops for expr in nodes.subexpressions(top)]
    if not any(isinstance(x, nodes.Var) and small_fields_in(x.variable.type) for x in exprs):
        return False
    products = (x for x in exprs if isinstance(x, nodes.Op) and x.op == "mul" and x.secret)
    return any(products) or any(map(_is_tally, statements))


def _is_tally(statement: nodes.Statement) -> bool:
    """Whether it adds a comparison to an index."""
    match statement:
        case nodes.Assign(target=nodes.Var(secret=False), value=nodes.Op(op="add") as total):
            return any(each.type == types.BOOL for each in nodes.subexpressions(total))
    return False


class ProductsAttempt:
    def __init__(self, export: Export, call: Call, callees: Callees) -> None:
        assert export.source is not None
        self.export, self.call, self.target = export, call, export.target
        self.source, self.signature = export.source, signature_of(export.source)
        self.terms = Terms()
        self.known, self.samples = Equalities(self.terms), Samples(self.terms)
        self.search = Search(self.known, self.samples, 8 * call.word)
        self.interpreter = _Source(self.known, self.samples, callees.symbolic)
        self.calls = Calls(call, callees)
        self._values: dict[Word, Value] = {}
        self._unknowns: dict[Unknown, Value] = {}
        self._indices: dict[object, tuple[Value, list[int]]] = {}
        self._left: dict[Word, list[Value]] = {}
        self._bytes: dict[int, Value] = {}
        """What memory holds on entry, by key."""

    @property
    def size(self) -> int:
        return len(self.terms.atoms)

    def prove(self) -> State:
        """Gives the state on return. Raises a Failure, LeftOut or LookInside."""
        inputs = {each.variable: self._input(each) for each in self.signature.parameters}
        self._name_entry_words()
        scope = self.interpreter.run(self.source, [inputs[v] for v in self.source.parameters])
        self.call.explorer.keeps_only_ranges = True
        state, marks = self.call.run(), self.call.explorer.made_public
        if None in self.calls.counts:
            raise LeftOut("it mixes a small prime with formulas")
        if inlined := [f for f, n in self.interpreter.counts.items() if n > self.calls.counts[f]]:
            raise LookInside(*inlined)
        outputs = list(self._outputs(state, scope))
        self.known.turn_to_machine()
        roots = [*marks, *(word for _, words, _ in outputs for word in words)]
        for data in in_order(roots, self._values):
            self.search.site = data.site or self.search.site
            self._values[data] = self.known.seen(self._made(data))
            if len(self.terms.atoms) > MOST_ATOMS:
                raise LeftOut("it is too long")
        pairs = [(name, words, self._joined(words), value) for name, words, value in outputs]
        for name, words, found, expected in pairs:
            self._try_samples(name, words, found, expected)
        for name, words, found, expected in pairs:
            if not self.known.shown_equal(found, expected):
                raise unproved(RESULT, f"{name} is not shown to be the source's", self._site(words))
        for mark in marks:
            self._check_public(mark)
        return state

    def _check_public(self, mark: Data) -> None:
        """A call that may declassify has been matched by now. A word must be the source's too."""
        bits = 8 * self.call.word
        found = self._value(mark)
        limbs = (
            self.known.limb(value, at, bits)
            for value in self.interpreter.declassified
            for at in range(0, limits(value)[1].bit_length(), bits)
        )
        alike = (
            limb for limb in limbs if self.samples.signature(limb) == self.samples.signature(found)
        )
        if not (
            isinstance(found, int) or any(self.known.shown_equal(found, each) for each in alike)
        ):
            raise unproved(TIMING, "it declassifies what the source does not", mark.site)

    def _layout(self, type_: types.Type, name: str, offset: int = 0) -> Any:
        """Each scalar's offset, nested as its value is."""
        if isinstance(type_, types.Slice):
            count = self.call.objects[name][0].size // size_of(type_.element, self.target)
            type_ = types.Array(type_.element, count)
        if not isinstance(type_, types.Array | types.Struct):
            return offset
        pairs = zip(types.parts(type_), offsets_of(type_, self.target), strict=True)
        return [self._layout(part, name, offset + at) for part, at in pairs]

    def _input(self, parameter: Parameter) -> Any:
        type_ = parameter.variable.type
        if parameter.by_value:
            word = self.call.passed[parameter.name]
            if isinstance(word, Data):
                self._values[word] = self.terms.unknown(0, min(word.high, (1 << width(type_)) - 1))
                if not parameter.variable.secret:
                    self.samples.keep_small(
                        self._values[word], sorted({8, *notable_numbers(self.source)})
                    )
            return self._value(word)
        layout = self._layout(type_, parameter.name)
        if parameter.mode == "out":
            return mapped(lambda *_: None, type_, layout)
        region, start = self.call.objects[parameter.name]

        def read(scalar: types.Type, at: int) -> Value | None:
            is_unset = (parameter.name, at) in self.export.unset
            return None if is_unset else self._scalar(scalar, region.key(start + at))

        return mapped(read, type_, layout)

    def _scalar(self, type_: types.Type, key: int) -> Value:
        """Only an op may take its elements to be least residues."""
        keys = range(key, key + size_of(type_, self.target))
        if any(isinstance(self.call.entry.cells[each][0], int) for each in keys):
            for each in keys:
                word, index, _ = self.call.entry.cells[each]
                self._bytes[each] = self.terms.cut(self._value(word), 8 * index, 8)
        if any(each in self._bytes for each in keys):
            return sum(self._bytes[each] * (1 << 8 * at) for at, each in enumerate(keys))
        is_least = isinstance(type_, types.PrimeField) and self.export.contract.exported
        count = getattr(type_, "modulus", 0) if is_least else 1 << width(type_)
        value = self.terms.unknown(0, count - 1)
        self._bytes.update({each: self.terms.cut(value, 8 * at, 8) for at, each in enumerate(keys)})
        return value

    def _name_entry_words(self) -> None:
        """What is no part of a value may be anything."""
        pieces: dict[Data, dict[int, Value]] = {}
        for key, (word, index, _) in self.call.entry.cells.items():
            if isinstance(word, Data) and key in self._bytes:
                pieces.setdefault(word, {})[index] = self._bytes[key]
        for word, found in pieces.items():
            indices = range(-(-word.high.bit_length() // 8))
            items = [found[at] if at in found else self.terms.unknown(0, 255) for at in indices]
            self._values[word] = self.terms.rejoined(self.interpreter.words.joined(items, 8))

    def _outputs(self, state: State, scope: Scope) -> Iterator[tuple[str, list[Word], Value]]:
        for parameter in self.signature.parameters:
            variable, name = parameter.variable, parameter.name
            if parameter.mode != "in":
                places = scalars(variable.type, self._layout(variable.type, name))
                for (type_, at), value in zip(places, _flat([variable], scope), strict=True):
                    if value is None:
                        raise LeftOut(f"it may leave part of '{name}' unset")
                    number = Number(name, at, size_of(type_, self.target), 0)
                    yield str(number), self.call.words(state, number), value
        returns, result = self.export.contract.returns, self.source.result
        if returns and result:
            words = self.call.words(state, Number("return", 0, returns.size, 0))
            size = max(returns.size, self.call.architecture.LEAST_BYTES)
            if returns.registers:
                words = [state.registers[each] for each in returns.registers]
                size = self.call.word * len(words)
            value, plain = scope[result], self.interpreter.words
            value = plain.signed(value, width(result.type)) if returns.signed else value
            yield "its result", words, plain.unsigned(value, 8 * size)

    def _value(self, word: Word) -> Value:
        if isinstance(word, Affine) and word not in self._values:
            terms = (self._unknown(each) * weight for each, weight in word.terms.items())
            self._values[word] = sum(terms, word.constant)
        return word if isinstance(word, int) else self.known.latest(self._values[word])

    def _unknown(self, unknown: Unknown) -> Value:
        """Part of an address."""
        if unknown not in self._unknowns:
            if unknown.inside is not None:
                found = self.terms.cut(self._value(unknown.inside), unknown.shift, None)
            elif unknown.operator == "=":
                found = self._value(unknown.operands[0])
            else:
                found = self.terms.unknown(unknown.low, unknown.high)
            self._unknowns[unknown] = found
        return self._unknowns[unknown]

    def _index(self, label: Lookup | Update) -> tuple[Value, list[int]]:
        key = (label.address, label.offsets)
        if key not in self._indices:
            offset = self._value(label.address) - self._value(
                label.region.at(0) if label.region else 0
            )
            bits = self.call.architecture.POINTER_BITS
            if not (found := self.interpreter.choices.index_for(offset, label.offsets, bits)):
                raise unproved(RESULT, "an index is not shown to be the source's", self.search.site)
            self._indices[key] = found
        return self._indices[key]

    def _joined(self, words: Sequence[Word]) -> Value:
        bits = 8 * self.call.word
        return sum(self._value(word) * (1 << bits * at) for at, word in enumerate(words))

    def _made(self, data: Data) -> Value:
        label, choices, bits = (
            data.label,
            self.interpreter.choices,
            8 * -(-data.high.bit_length() // 8),
        )
        if data.function in SELECT.values():
            condition, yes, no = map(self._value, data.arguments)
            return choices.selected(condition, yes, no, bits)
        if isinstance(label, Lookup):
            index, keys = self._index(label)
            return choices.picked(
                index, dict(zip(keys, map(self._value, label.words), strict=True)), bits
            )
        if isinstance(label, Update):
            index, keys = self._index(label)
            is_here = is_zero(index - keys[label.offsets.index(label.offset)])
            return choices.picked(
                is_here, {0: self._value(label.old), 1: self._value(label.new)}, bits
            )
        if data.function is not None:
            found: Value = data.function.run(*map(self._value, data.arguments))
            low, high = limits(found)
            if low < 0 or high > data.high:
                return self.terms.named(found, max(low, 0), min(high, data.high))
            return found
        if isinstance(label, Applied):
            assert label.callee.source
            inputs = [self._joined(words) for words in label.inputs.values()]
            self._left[data] = self.interpreter.left_by(label.callee.source, inputs)
            return 0
        if isinstance(label, Piece):
            whole = self._left[label.whole][label.output]
            return self.known.limb(whole, 8 * label.start, 8 * label.size)
        return self.terms.unknown(0, data.high)

    def _site(self, words: Sequence[Word]) -> int:
        sites = (word.site for word in words if isinstance(word, Data))
        return self.search.first_doubt or next(filter(None, sites), self.call.machine.site)

    def _try_samples(self, name: str, words: list[Word], found: Value, expected: Value) -> None:
        """With symbols, or outside what the caller keeps to, an input need not show a fault."""
        differing = self.samples.of(found - expected).nonzero()[0]
        if not len(differing):
            return
        contract, detail = self.export.contract, f"{name} differs from the source's"
        if self.calls.counts or contract.requires or not contract.exported:
            raise unproved(RESULT, f"{name} is not shown to be the source's", self._site(words))

        def shown(value: Value, size: int) -> str:
            return int(self.samples.of(value)[differing[0]]).to_bytes(size, "little").hex()

        inputs = {}
        for argument in contract.arguments:
            if argument.name in self.call.passed:
                value = self._value(self.call.passed[argument.name])
                inputs[argument.name] = shown(value, argument.size)
            elif argument.kind != "out":
                region, start = self.call.objects[argument.name]
                keys = range(region.key(start), region.key(region.size))
                inputs[argument.name] = "".join(shown(self._bytes.get(k, 0), 1) for k in keys)
        raise Failure(RESULT, Status.WRONG, detail, self._site(words), inputs)
