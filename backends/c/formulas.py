"""Formulas as word code: one kernel for each kind of step, and calls to them."""

from codegen.flow import ir
from codegen.flow.arithmetic import ones
from codegen.flow.builder import Builder, Tables
from codegen.flow.formula import Formula, FormulaFunction, Node
from codegen.flow.ir import Const, Kind, Operand
from codegen.flow.passes import finish
from codegen.flow.traits import Traits
from codegen.formula.calls import Caller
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


class Formulas:
    def __init__(self, traits: Traits) -> None:
        self.traits = traits
        self.functions: dict[str, ir.Function] = {}

    def define(self, function: FormulaFunction) -> None:
        """Add the function, after any kernels that it calls."""
        target = self.traits.target
        if polynomials.is_binary(function.formula):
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
        return ir.Address(Tables().intern("constant", data, self.traits.word_bytes)), None

    def kernel(self, formula: Formula, repeat: int) -> str:
        content = [(node.operation, node.type, node.operands, node.value) for node in formula.nodes]
        name = f"{formula.nodes[-1].operation}_{tag(content)}"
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
        starts = [b.start(each) for each in params]
        if polynomials.is_binary(formula):
            polynomials.build(b, formula, starts)
        else:
            _build(b, expand(formula, self.traits.target, _PLAN, multiply), starts)
        self.functions[name] = finish(
            ir.Function(name, exported, params, b.body), self.traits, tables
        )


def _build(b: Builder, program: bounded.Program, starts: list[ir.Address]) -> None:
    """All inputs are read before anything is written, so the parameters may alias freely."""
    words: dict[bounded.Value, Operand] = {
        value: b.load(
            b.moved(starts[value.place.parameter], value.place.offset), 8 * value.size, True
        )
        for value in program.values
        if isinstance(value, bounded.Input)
    }

    def at(value: bounded.Value, width: int) -> Operand:
        """The value modulo 2^width."""
        word = words[value]
        if not value.signed or width <= word.width:
            return b.resize(word, width)
        return b.concat(
            [word, b.op(Kind.MASK, width - word.width, b.extract(word, word.width - 1, 1))]
        )

    def kept(word: Operand, count: int | None) -> Operand:
        if count is None or count >= word.width:
            return word
        return b.op(Kind.AND, word.width, word, Const(word.width, ones(count)))

    def product(term: bounded.Term, width: int) -> Operand:
        """The term's magnitude, less the zero limbs at the bottom of its coefficient."""
        result: Operand = Const(width, abs(term.coefficient) >> term.shift // 32 * 32 & ones(width))
        for factor in term.factors:
            word = at(factor, width if factor.signed else min(width, words[factor].width))
            result = b.op(Kind.MUL, width, result, word)
        return result

    for value in program.values:
        width = 32 * max(value.words(32), 1)
        b.note = ir.Note(value.note) if value.note else b.note
        match value:
            case bounded.Const():
                words[value] = Const(width, value.value & ones(width))
            case bounded.Sum():
                total: Operand = Const(width, 0)
                for term in sorted(value.terms, key=lambda term: term.coefficient < 0):
                    low = term.shift // 32 * 32
                    if term.coefficient and low < width:
                        high = b.op(
                            Kind.ADD if term.coefficient > 0 else Kind.SUB,
                            width - low,
                            b.extract(total, low, width - low),
                            product(term, width - low),
                        )
                        total = b.concat([b.extract(total, 0, low), high]) if low else high
                words[value] = kept(total, value.wrap)
            case bounded.Bits(source, start, count):
                word = (
                    b.extract(at(source, start + width), start, width)
                    if start >= 0
                    else b.shift(Kind.SHL, at(source, width), -start)
                )
                words[value] = kept(word, count)
            case bounded.Mask(condition, source):
                words[value] = b.op(Kind.AND, width, at(source, width), at(condition, width))
            case bounded.Flip(condition, source, count):
                words[value] = kept(
                    b.op(Kind.XOR, width, at(source, width), at(condition, width)), count
                )
            case bounded.Output(source, place, size):
                b.store(b.moved(starts[place.parameter], place.offset), at(source, 8 * size))
