"""Asks z3 whether the latest equations behind a polynomial keep it within a range.

The question is looser than the code, so that "no way out" holds of the code too: a product of words
is any number in its range, earlier equations are left out, and words may be fractions.
"""

from __future__ import annotations

from heapq import heappop, heappush
from importlib.util import find_spec
from itertools import pairwise

from .algebra import SOURCE_SHIFT, TOP, Algebra, Monomial, Poly, Range, Source

WINDOWS = (40, 120, 400)
"""How many equations are given."""
STEPS_A_QUERY = 2_000_000
"""z3's resource limit, which unlike a time limit gives the same answer on any machine."""
MOST_CASES = 4


def stays_within(algebra: Algebra, poly: Poly, span: Range, windows: int = len(WINDOWS)) -> bool:
    if find_spec("z3") is None:
        return False
    import z3

    for size in WINDOWS[:windows]:
        window = _Window(algebra)
        total = window.sum(poly)
        way_out = f"(or (<= {total} {_number(span[0] - 1)}) (>= {total} {_number(span[1] + 1)}))"
        solver = z3.SolverFor("QF_LRA", ctx=z3.Context())
        solver.set(rlimit=STEPS_A_QUERY)
        solver.from_string(window.text(way_out, size))
        answer = solver.check()
        if answer != z3.sat or not window.pending:
            return bool(answer == z3.unsat)
    return False


class _Window:
    """Writes the question in SMT-LIB."""

    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self.pending: list[int] = []
        """A heap of the sources, latest first, whose equations are not given yet."""
        self._atoms: dict[int, set[int]] = {}
        self._products: dict[Monomial, str] = {}
        self._declared: list[str] = []
        self._claims: list[str] = []

    def text(self, claim: str, size: int) -> str:
        equations: dict[int, str] = {}
        while self.pending and len(equations) < size:
            source = self.algebra.sources[-heappop(self.pending)]
            if source.poly is not None:
                equations[source.index] = self.sum(source.poly)
        for index, atoms in self._atoms.items():
            source = self.algebra.sources[index]
            whole = self._fields(source, sorted(atoms))
            if index in equations:
                self._claims.append(f"(= (* {1 << source.shift} {whole}) {equations[index]})")
        claims = (f"(assert {each})" for each in (claim, *self._claims))
        return "\n".join([*self._declared, *claims])

    def sum(self, poly: Poly) -> str:
        return _sum(
            [
                f"(* {_number(weight)} {self._product(monomial)})" if monomial else _number(weight)
                for monomial, weight in poly.items()
            ]
        )

    def _product(self, monomial: Monomial) -> str:
        if len(monomial) == 1:
            index = monomial[0] >> SOURCE_SHIFT
            if index not in self._atoms:
                heappush(self.pending, -index)
            self._atoms.setdefault(index, set()).add(monomial[0])
            return f"a{monomial[0]}"
        for at, atom in enumerate(monomial):
            if atom in self.algebra.booleans:
                rest = self._product(monomial[:at] + monomial[at + 1 :])
                return f"(ite (= {self._product((atom,))} 1) {rest} 0)"
        if monomial not in self._products:
            self._products[monomial] = self._variable(
                f"p{len(self._products)}", self.algebra.box({monomial: 1})
            )
        return self._products[monomial]

    def _variable(self, name: str, span: Range) -> str:
        low, high = span
        self._declared.append(f"(declare-const {name} Real)")
        self._claims.append(f"(<= {_number(low)} {name} {_number(high)})")
        if high - low < MOST_CASES:
            cases = " ".join(f"(= {name} {_number(each)})" for each in range(low, high + 1))
            self._claims.append(f"(or false {cases})")
        return name

    def _fields(self, source: Source, atoms: list[int]) -> str:
        """Defines the atoms by fields that do not overlap. Returns the whole source."""
        bits = self.algebra.bits
        cuts = sorted({0, TOP, *(end for atom in atoms for end in bits[atom])})
        names = {
            start: self._variable(
                f"f{source.index}_{start}",
                (source.low >> start, source.high >> start)
                if stop == TOP
                else (0, (1 << stop - start) - 1),
            )
            for start, stop in pairwise(cuts)
        }

        def joined(start: int, stop: int) -> str:
            return _sum(
                [
                    f"(* {1 << at - start} {name})"
                    for at, name in names.items()
                    if start <= at < stop
                ]
            )

        self._declared += [f"(define-fun a{atom} () Real {joined(*bits[atom])})" for atom in atoms]
        whole = joined(0, TOP)
        self._claims.append(f"(<= {_number(source.low)} {whole} {_number(source.high)})")
        return whole


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def _sum(terms: list[str]) -> str:
    return f"(+ 0 0 {' '.join(terms)})"
