"""Formulas as word code: one kernel for each kind of step, and calls to them."""

from codegen.flow import ir
from codegen.flow.arithmetic import ones
from codegen.flow.builder import Builder, Tables
from codegen.flow.formula import Formula, FormulaFunction, Node, Place
from codegen.flow.ir import Const, Kind, Operand
from codegen.flow.passes import finish
from codegen.flow.traits import Traits
from codegen.formula.binary.steps import is_binary
from codegen.formula.calls import Caller, table_of
from codegen.formula.integer import ir as bounded
from codegen.formula.integer.expand import expand
from codegen.formula.integer.multiply import multiply
from codegen.formula.integer.plan import Plan
from codegen.formula.integer.powers import without_powers
from codegen.formula.integer.split import split
from codegen.formula.storage import call_steps
from codegen.front.layout import encode
from codegen.labels import tag

from . import polynomials

_PLAN = Plan()
_LIMB = 32


class Formulas:
    def __init__(self, traits: Traits) -> None:
        self.traits = traits
        self.functions: dict[str, ir.Function] = {}

    def define(self, function: FormulaFunction) -> None:
        """Add the function, after any kernels that it calls."""
        target = self.traits.target
        if is_binary(function.formula):
            self._leaf(function.name, function.exported, function.formula)
            return
        formula = without_powers(function.formula, _PLAN.window)
        steps = split(formula, target, not self.traits.for_size, True)
        if function.exported and sum(step.repeat for step in steps) <= 1:
            self._leaf(function.name, True, formula)
            return
        caller = Caller(function, target)
        call_steps(caller, formula, steps, self)
        self.functions[function.name] = caller.function

    def table(self, constant: Node) -> tuple[ir.Address, None]:
        assert isinstance(constant.value, int | tuple)
        data = encode(constant.type, constant.value, self.traits.target)
        return table_of("constant", data, self.traits.target), None

    def kernel(self, formula: Formula, repeat: int) -> str:
        name = f"{formula.nodes[-1].operation}_{tag(formula.nodes)}"
        if name not in self.functions:
            self._leaf(name, False, formula)
        return name

    def _leaf(self, name: str, exported: bool, formula: Formula) -> None:
        tables = Tables()
        b = Builder(self.traits, tables)
        params = [
            ir.Value(self.traits.pointer_bits, pointer=True, referent=ir.Referent(None, 1))
            for _ in range(formula.parameters)
        ]
        starts = [b.start(param) for param in params]
        if is_binary(formula):
            polynomials.build(b, formula, starts)
        else:
            _Words(b, starts).build(expand(formula, self.traits.target, _PLAN, multiply))
        self.functions[name] = finish(
            ir.Function(name, exported, params, b.body), self.traits, tables
        )


class _Words:
    """Writes a program of bounded integers as word code, each value in whole limbs."""

    def __init__(self, b: Builder, starts: list[ir.Address]) -> None:
        self.b, self.starts = b, starts
        self.words: dict[bounded.Value, Operand] = {}

    def build(self, program: bounded.Program) -> None:
        """All inputs are read before anything is written, so the parameters may alias freely."""
        b = self.b
        for value in program.values:
            if isinstance(value, bounded.Input):
                self.words[value] = b.load(self._address(value.place), 8 * value.size, True)
        for value in program.values:
            b.note = ir.Note(value.note) if value.note else b.note
            if isinstance(value, bounded.Output):
                b.store(self._address(value.place), self._at(value.source, 8 * value.size))
            elif value not in self.words:
                self.words[value] = self._computed(value, _LIMB * max(value.words(_LIMB), 1))

    def _address(self, place: Place) -> ir.Address:
        return self.b.moved(self.starts[place.parameter], place.offset)

    def _computed(self, value: bounded.Value, width: int) -> Operand:
        b, at = self.b, self._at
        match value:
            case bounded.Sum():
                return self._kept(self._sum(value, width), value.wrap)
            case bounded.Bits(source, start, count) if start >= 0:
                return self._kept(b.extract(at(source, start + width), start, width), count)
            case bounded.Bits(source, start, count):
                return self._kept(b.shift(Kind.SHL, at(source, width), -start), count)
            case bounded.Mask(condition, source):
                return b.op(Kind.AND, width, at(source, width), at(condition, width))
            case bounded.Flip(condition, source, count):
                flipped = b.op(Kind.XOR, width, at(source, width), at(condition, width))
                return self._kept(flipped, count)
        assert isinstance(value, bounded.Const)
        return Const(width, value.value & ones(width))

    def _at(self, value: bounded.Value, width: int) -> Operand:
        """The value modulo 2^width."""
        b, word = self.b, self.words[value]
        if not value.signed or width <= word.width:
            return b.resize(word, width)
        sign = b.extract(word, word.width - 1, 1)
        return b.concat([word, b.op(Kind.MASK, width - word.width, sign)])

    def _kept(self, word: Operand, count: int | None) -> Operand:
        if count is None or count >= word.width:
            return word
        return self.b.op(Kind.AND, word.width, word, Const(word.width, ones(count)))

    def _sum(self, value: bounded.Sum, width: int) -> Operand:
        b = self.b
        total: Operand = Const(width, 0)
        for term in sorted(value.terms, key=lambda term: term.coefficient < 0):
            low = term.shift // _LIMB * _LIMB
            if term.coefficient and low < width:
                kind, rest = Kind.ADD if term.coefficient > 0 else Kind.SUB, width - low
                high = b.op(kind, rest, b.extract(total, low, rest), self._product(term, low, rest))
                total = b.concat([b.extract(total, 0, low), high]) if low else high
        return total

    def _product(self, term: bounded.Term, low: int, width: int) -> Operand:
        """The term's magnitude, without the `low` zero bits of its coefficient."""
        result: Operand = Const(width, (abs(term.coefficient) >> low) & ones(width))
        for factor in term.factors:
            own = width if factor.signed else min(width, self.words[factor].width)
            result = self.b.op(Kind.MUL, width, result, self._at(factor, own))
        return result
