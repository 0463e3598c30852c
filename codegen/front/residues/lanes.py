"""Two neighbouring elements in one register, on a core that can add and multiply halves."""

from dataclasses import replace

from codegen.front import nodes as n
from codegen.front.ranges import Interval
from codegen.front.types import Array, PrimeField

from .arithmetic import Arithmetic, Residue
from .regions import Indices

_HALF: Interval = (-(1 << 15), (1 << 15) - 1)


class Lanes(Arithmetic):
    """A residue is a pair of signed halves, which share its range. A factor is for both."""

    def __init__(self, scalar: Arithmetic) -> None:
        super().__init__(scalar.field, scalar.core, scalar.at)
        self.block = scalar.block
        self.heaviest = 1  # the most loaded values that were summed for one store

    def _capacity(self, bits: int) -> Interval:
        return _HALF

    def _made(self, word: n.Expr, low: int, high: int) -> Residue:
        assert _HALF[0] <= low and high <= _HALF[1], "a range has outgrown its lane"
        return Residue(self.kept(word), low, high)

    def load(self, place: n.Place, bounds: Interval) -> Residue:
        pair = self._made(self._op("pack", 32, self._pair_at(place)), *bounds)
        return replace(pair, loads=1)

    def store(self, place: n.Place, x: Residue) -> None:
        pair = self._pair_at(place)
        self.block.append(
            n.Assign(self.at, pair, n.Op(pair.type, True, self.at, "unpack", (x.word,)))
        )

    def _pair_at(self, place: n.Place) -> n.View:
        assert isinstance(place, n.Index)
        type_, two = Array(self.stored, 2), self.number(8, 2)
        return n.View(type_, place.secret, self.at, place.base, place.index, two)

    def fitted(self, x: Residue, bounds: Interval) -> Residue:
        """Leaves room for a next pass like this one, as one reduction here saves several there."""
        self.heaviest = max(self.heaviest, x.loads)
        return x if x.magnitude * self.heaviest <= _HALF[1] else self._reduced(x)

    def add(self, a: Residue, b: Residue, subtract: bool = False) -> Residue:
        while a.magnitude + b.magnitude > _HALF[1]:
            a, b = (self._reduced(a), b) if a.magnitude >= b.magnitude else (a, self._reduced(b))
        low, high = (
            (a.low - b.high, a.high - b.low) if subtract else (a.low + b.low, a.high + b.high)
        )
        total = self._op("sub_halves" if subtract else "add_halves", 32, a.word, b.word)
        return replace(self._made(total, low, high), loads=a.loads + b.loads)

    def multiply(self, a: Residue, b: Residue, lazily: bool = False) -> Residue:
        return self._times(b, *a.factor) if a.factor else self._times(a, *b.factor)

    def _reduced(self, x: Residue, room: Interval | None = None) -> Residue:
        return self._times(x, *self.constant(1).factor)

    def _times(self, pair: Residue, ratio: n.Expr) -> Residue:
        """Plantard's product in each half, as in `Arithmetic`."""
        op, q = self._op, self.q
        tops = []
        for half in (op("sext", 32, op("cast", 16, pair.word)), self._shifted(pair.word, 16, True)):
            fraction = self._shifted(op("mul", 32, half, ratio), 16, True)
            tops.append(op("add", 32, op("mul", 32, fraction, q), self.rounding * q))
        low, high = self._shifted(tops[0], 16, False), op("and", 32, tops[1], 0xFFFF0000)
        return self._made(op("or", 32, low, high), -(q // 2) - 1, q // 2 + 1)


def can_pair(loop: n.For, field: PrimeField, indices: Indices, factors: set[n.Variable]) -> bool:
    """Whether two trips can be one: they do the same sums, and products with the same `factors`,
    on neighbouring elements. No trip may read what an earlier one wrote."""
    if loop.step != 1 or indices.trips.get(loop.counter, 1) % 2:
        return False
    own = {one.variable for one in loop.body if isinstance(one, n.Declare)}

    def is_factor(expr: n.Expr) -> bool:
        return (
            isinstance(expr, n.Const) or isinstance(expr, n.Var) and expr.variable in factors - own
        )

    def is_pair(expr: n.Expr) -> bool:
        match expr:
            case n.Var():
                return expr.variable in own & indices.straight and expr.type == field
            case n.Op(op="add" | "sub"):
                return all(map(is_pair, expr.args))
            case n.Op(op="mul", args=(a, b)):
                return (is_pair(a) and is_factor(b)) or (is_factor(a) and is_pair(b))
            case n.Index() if expr.type == field and isinstance(n.root(expr), n.Variable):
                path = indices.path(expr)
                start = path.regions[-1].start
                others = dict(start.terms)
                moves_on = path.exact and others.pop(loop.counter, 0) == 1
                return moves_on and all(k % 2 == 0 for k in (start.constant, *others.values()))
        return False

    steps = [one for one in loop.body if not isinstance(one, n.Declare)]
    return all(isinstance(x, n.Assign) and is_pair(x.target) and is_pair(x.value) for x in steps)
