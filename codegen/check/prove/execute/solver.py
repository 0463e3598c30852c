"""Decides what follows from the facts of a path, as problems in linear integer arithmetic for z3.

Where z3 gives up, the answer is the one that shows nothing.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import permutations, product

import z3

from codegen.check.prove.verdict import CONDUCT, unproved

from .affine import Affine, Known, Unknown, bounds, stride
from .facts import Either, Fact, Facts, Relevance, Tie, unknowns_in
from .search.witnesses import Witness, Witnesses

THOROUGH = {
    "rlimit": 4_000_000,  # z3's own count of steps, for one question
    "timeout": 20_000,  # on rare problems its numbers grow so long that its steps take for ever
}
QUICK = THOROUGH | {
    "rlimit": 1_000_000,
    # Its plain simplex with few cuts answers these small questions twice as fast.
    "smt.arith.solver": 2,
    "smt.arith.branch_cut_ratio": 8,
    "smt.arith.propagation_mode": 0,
}
BUDGET, MOST_QUESTIONS = 500_000_000, 60_000
"""For one run."""
_TALLY = 64
_VALUE = re.compile(r"u(\d+) \(\) Int\s+\(?(-?) ?(\d+)")


class Solver:
    def __init__(self, word_bits: int) -> None:
        self.questions, self._spent, self._word = 0, 0, (1 << word_bits) - 1
        self._relevance, self._witnesses = Relevance(), Witnesses()
        self._assumed: tuple[str, set[Unknown]] = "", set()
        self._sums: dict[Known, str] = {}
        self._spans: dict[tuple[Facts, Known], tuple[int, int]] = {}
        self._latest_spans: dict[tuple[int, int], tuple[int, int]] = {}
        """By the range that was asked about. A loop's next try mostly finds the same again."""
        self._slack: dict[tuple[Facts, Known], int] = {}
        self._short: dict[tuple[Facts, Known], int] = {}
        """For a sum, the least constant that is known to be enough, and the greatest too small."""
        self._names: dict[Unknown, int] = {}
        self._declared: dict[Unknown, str] = {}
        self._answers: dict[object, list[int]] = {}
        self._refuted: set[tuple[str, str]] = set()

    def implies(self, facts: Facts, claim: Known) -> bool:
        """Whether the claim is at least 0 wherever the facts hold."""
        return bounds(claim)[0] >= 0 or self.example(facts, -1 - claim) is None

    def implies_well(self, facts: Facts, claim: Known) -> bool:
        """The same; and tries for more, as the next claim will often differ by a constant."""
        if isinstance(claim, int):
            return claim >= 0
        key = (facts, claim - claim.constant)
        if key in self._slack and claim.constant >= self._slack[key]:
            return True
        for spare in (48, 12, 0) if key in self._slack else (0,):
            if key in self._short and claim.constant - spare <= self._short[key]:
                continue
            if self.implies(facts, claim - spare):
                self._slack[key] = claim.constant - spare
                return True
            self._short[key] = claim.constant - spare
        return False

    def is_fresh_data(self, facts: Facts, value: Known) -> bool:
        """Whether data goes into it of which the facts say nothing."""
        data = {each for each in self._relevance.free_in(value) if each.has_data}
        return bool(data.difference(*map(self._relevance.mentions, facts)))

    def settled(self, facts: Facts, value: Affine, bits: int) -> Known:
        """An equal sum, without the wraps at so many bits that the facts rule out.

        The floor of a multiple of 16 is one by four bits fewer.
        """
        found: Known = value
        for each, weight in value.terms.items():
            if 2 * each.shift > bits and not each.is_address and weight % 256 == 0:
                floor = Affine.of({each: 1})
                if (seen := self.only_value(facts, floor)) is not None:
                    found = found - (floor - seen) * weight
        return found

    def only_value(self, facts: Facts, value: Known) -> int | None:
        """If the facts leave it just one."""
        if isinstance(value, int):
            return value
        for seen in self.example(facts, 0, [value]) or ():
            if self.example(facts, Either((value - seen - 1,), (seen - 1 - value,))) is None:
                return seen
        return None

    def example(self, facts: Facts, extra: Fact, wanted: Sequence[Known] = ()) -> list[int] | None:
        """None if the facts and the extra one cannot all hold. Else some values, if it has them."""
        needed = set(self._relevance.mentions(extra)).union(*map(self._relevance.free_in, wanted))
        known, asked, facts = list[Known](), list(wanted), self._relevance.chosen(facts, needed)
        given, question = self._all(facts, known), self._all((extra,), asked)
        if (given, question) in self._refuted:
            return None
        if (key := (given, question, *wanted)) not in self._answers:
            for witness in self._witnesses.meeting(given, facts):
                if witness.meets(extra):
                    return list(map(witness.value, wanted))
            self._assume(given, known)
            if (model := self._ask(question, asked)) is None:
                self._refuted.add((given, question))
                return None
            if model:
                self._witnesses.add(given, facts, model)
            self._answers[key] = list(map(Witness(model).value, wanted)) if model else []
        return self._answers[key]

    def span(self, facts: Facts, value: Known, low: int, high: int) -> tuple[int, int] | None:
        """The least range that holds the value; None if that is not shown within the one given."""
        rest = self._constrained(facts, value)
        below, above = bounds(value - rest)
        value, low, high = rest, low - below, high - above
        if (facts, value) not in self._spans:
            if self.example(facts, Either((low - 1 - value,), (value - high - 1,))) is not None:
                return None
            least, most = max(low, bounds(value)[0]), min(high, bounds(value)[1])
            before = self._latest_spans.get((low, high), (least, most))
            self._spans[facts, value] = self._latest_spans[low, high] = (
                -self._most(facts, value * -1, -most, -least, -before[0]),
                self._most(facts, value, least, most, before[1]),
            )
        least, most = self._spans[facts, value]
        return (least + below, most + above) if low <= least and most <= high else None

    def _constrained(self, facts: Facts, value: Known) -> Known:
        """The terms of which more is known than their ranges. The others need no question."""
        if isinstance(value, int):
            return 0
        tied = set[Unknown]().union(*map(self._relevance.mentions, facts))
        tied.update(unknowns_in([x for each in value.terms for x in each.operands]))
        return Affine.of({u: k for u, k in value.terms.items() if u.operands or u in tied})

    def _most(self, facts: Facts, value: Known, low: int, high: int, guess: int) -> int:
        tries_next = False
        while low < high:
            probe = low + 1 if tries_next else (low + high + 1) // 2
            probe, guess = (guess if low < guess <= high else probe), low
            found = self.example(facts, value - probe, [value])
            low, high = (low, probe - 1) if found is None else (max([probe, *found]), high)
            tries_next = found is not None and not tries_next
        return high

    def is_multiple(self, facts: Facts, value: Known, factor: int) -> bool:
        """Of a power of two."""
        rest = value & (factor - 1)
        return rest == 0 or stride(rest) > 0 and self.implies(facts, rest * -1)

    @cached_property
    def _z3(self) -> z3.Solver:
        solver = z3.SolverFor("QF_LIA", ctx=z3.Context())
        solver.set(**QUICK)
        return solver

    def _assume(self, text: str, sums: Sequence[Known]) -> None:
        """Questions come in runs on the same facts, so z3 keeps what it has learnt of them."""
        if self._assumed[0] != text:
            unknowns = unknowns_in(sums)
            self._z3.pop(self._z3.num_scopes())
            self._push(unknowns, text)
            self._assumed = text, set(unknowns)

    def _push(self, unknowns: Sequence[Unknown], text: str) -> None:
        new = (self._name(each) for each in unknowns if each not in self._declared)
        names = "".join(f"(declare-const {each} Int)" for each in new)
        self._z3.push()
        self._z3.from_string(f"{names}{''.join(map(self._declaration, unknowns))}(assert {text})")

    def _ask(self, text: str, sums: Sequence[Known]) -> dict[Unknown, int] | None:
        """None if there is no solution, and no values if z3 gives up."""
        if self._spent > BUDGET or self.questions > MOST_QUESTIONS:
            raise unproved(CONDUCT, "the solver has used up its steps")
        self.questions += 1
        self._push([each for each in unknowns_in(sums) if each not in self._assumed[1]], text)
        solver = self._z3
        if (answer := solver.check()) == z3.unknown:
            # What it has learnt may have led it astray.
            solver = z3.SolverFor("QF_LIA", ctx=solver.ctx)
            solver.set(**THOROUGH)
            solver.add(self._z3.assertions())
            answer = solver.check()
        if self.questions % _TALLY == 0 or solver is not self._z3:
            self._spent = solver.statistics().get_key_value("rlimit count")
        values = _VALUE.findall(solver.model().sexpr()) if answer == z3.sat else ()
        self._z3.pop()
        unknowns = list(self._names) if values else []
        found = {unknowns[int(at)]: int(sign + digits) for at, sign, digits in values}
        return None if answer == z3.unsat else found

    def _name(self, unknown: Unknown) -> str:
        return f"u{self._names.setdefault(unknown, len(self._names))}"

    def _all(self, facts: Facts, sums: list[Known]) -> str:
        """Adds to the sums those that the facts speak of."""
        parts = []
        for fact in facts:
            if isinstance(fact, Either):
                parts.append(f"(or {self._all(fact.first, sums)} {self._all(fact.second, sums)})")
            elif isinstance(fact, Tie):
                parts.append(f"(= {self._sum(fact.unknown)} {self._sum(fact.value)})")
                sums += [fact.unknown, fact.value]
            else:
                parts.append(f"(>= {self._sum(fact)} 0)")
                sums.append(fact)
        return f"(and true {' '.join(parts)})"

    def _sum(self, value: Known) -> str:
        if isinstance(value, int):
            return str(value) if value >= 0 else f"(- {-value})"
        if value not in self._sums:
            terms = (f"(* {self._sum(k)} {self._name(each)})" for each, k in value.terms.items())
            self._sums[value] = f"(+ {self._sum(value.constant)} {' '.join(terms)})"
        return self._sums[value]

    def _declaration(self, unknown: Unknown) -> str:
        if unknown not in self._declared:
            self._declared[unknown] = "".join(f"(assert {each})" for each in self._meaning(unknown))
        return self._declared[unknown]

    def _meaning(self, unknown: Unknown) -> Iterator[str]:
        """All of it for floors and tests; for a bitwise operation, what is linear."""
        x = self._name(unknown)
        if max(-unknown.low, unknown.high) < 1 << 100:
            yield f"(<= {self._sum(unknown.low)} {x} {self._sum(unknown.high)})"
        if not unknown.operands:
            return
        a, b = self._sum(unknown.operands[0]), self._sum(unknown.operands[-1])
        if unknown.inside is not None:
            size = 1 << unknown.shift
            yield f"(<= (* {size} {x}) {a} (+ (* {size} {x}) {size - 1}))"
        elif unknown.operator == "=":
            yield f"(= {x} {a})"
        elif unknown.operator == "zero":
            yield f"(= {x} (ite (= {a} 0) 1 0))"
        elif unknown.operator == "*":
            for this, other in ((a, b), (b, a)):
                yield f"(=> (= {this} 0) (= {x} 0))"
                yield f"(=> (= {this} 1) (= {x} {other}))"
        else:
            yield from self._bitwise(unknown, x, a, b)

    def _bitwise(self, unknown: Unknown, x: str, a: str, b: str) -> Iterator[str]:
        """Exact for single bits, where an operand is a mask, and for bytes put side by side."""
        word, is_and = self._word, unknown.operator == "&"
        for (this, other), ones in product(permutations((a, b)), (1, word)):
            fits = f"(<= 0 {other} {ones})"
            full = {"&": other, "|": this, "^": f"(- {ones} {other})"}[unknown.operator]
            yield f"(=> (and (= {this} {ones}) {fits}) (= {x} {full}))"
            if ones == 1:
                yield f"(=> (= {this} 0) (= {x} {'0' if is_and else other}))"
                yield f"(=> (>= {this} 0) (<= 0 {x} {this}))" if is_and else "true"
        for (high, low), size in product(permutations((a, b)), (256, 65536)):
            if unknown.operator == "|" and size < word:
                apart = f"(and (= (mod {high} {size}) 0) (<= 0 {low} {size - 1}))"
                yield f"(=> {apart} (= {x} (+ {a} {b})))"
        if not is_and:
            least = f"(and (>= {x} {a}) (>= {x} {b}))"
            if unknown.operator == "^":
                least = f"(and (>= {x} 0) (= (= {x} 0) (= {a} {b})))"
            yield f"(=> (and (>= {a} 0) (>= {b} 0)) (and {least} (<= {x} (+ {a} {b}))))"
            yield f"(=> (and (<= 0 {a} {word}) (<= 0 {b} {word})) (<= {x} {word}))"
        told = [self._sum(each) for each in unknown.operands[1:-1]]
        for whole, *parts in zip(told[::3], told[1::3], told[2::3], strict=True):
            for (this, other), (kept, left) in product(permutations((a, b)), permutations(parts)):
                yield f"(=> (and (= {this} {whole}) (= {other} {kept})) (= {x} {left}))"
