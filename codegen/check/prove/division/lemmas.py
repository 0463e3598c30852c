"""What each function of `divsteps.cg` does, checked on the instance that a program has.

A step takes (zeta, f, g), with f odd, to (-zeta - 2, g, (g - f) / 2) if zeta < 0 and g is odd, and
else to (zeta - 1, f, (g + (g mod 2) f) / 2). The lemmas join up as follows.

1. Step i reads bit 0 of g alone, so words that are right modulo 2^n decide n steps.
2. After i steps 2^i (f, g) is a matrix times the first (f, g). A row is doubled, or has the other
   added or taken off, so each entry is in (-2^i, 2^i] and a row's sizes add up to at most 2^i.
   Steps commute with negating f and g, so the matrix may be negated. |f| and |g| stay at most p.
3. With H = 2^steps of a batch, d x = f H and e x = g H modulo p: at first, and after each batch,
   which adds less than p to the larger of |d| and |e|.
4. After n steps from (-1, p, x), with 4096 n > 9437 bits(p), g is 0. That is trusted: it is
   DIVSTEP_ENDTOEND_BITS_SIMPLE in HOL Light. Steps keep the divisors that f and g share, so f is 1
   or -1, and d f / H is the inverse. If x is 0, f is p or -p and d stays 0.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any

from codegen.check.prove.verdict import RESULT, Status, Verdict
from codegen.check.prove.words.checker.graph import Graph
from codegen.check.prove.words.elements import Fields
from codegen.check.prove.words.primitives import LeftOut, Primitives
from codegen.check.prove.words.source import Frame, unset
from codegen.check.prove.words.steps import Kind
from codegen.front import nodes
from codegen.front.types import PrimeField, Type, Word, parts
from codegen.target import Target

from .integers import Exact, Integers, Unsupported
from .running import Run, StandIn, joined, plain

ENTRY = 16
"""The bits of an entry of a round's matrix."""


def inverters(op: nodes.Function) -> Iterator[nodes.Function]:
    """The instances of `invert` that the compiler has put for the op's inverses."""
    for each in nodes.reached(op):
        if each.kind == "plain" and each.computes:
            yield from (inner for inner in nodes.reached(each) if inner.source_name == "invert")


def verdict_on(invert: nodes.Function, target: Target) -> Verdict:
    try:
        steps = _Lemmas(target).invert(invert)
    except (Unsupported, LeftOut) as reason:
        return Verdict(invert.name, RESULT, Status.NOT_PROVED, f"its division steps: {reason}")
    detail = f"its {steps} division steps give the inverse, by the published bound on their number"
    return Verdict(invert.name, RESULT, Status.PROVED, detail)


def _require(holds: object, what: str) -> None:
    if not holds:
        raise Unsupported(f"it is not shown that {what}")


def _agree(first: Any, second: Any, modulus: int = 0) -> bool:
    """Equal, or congruent."""
    if isinstance(first, list):
        return len(first) == len(second) and all(
            _agree(a, b, modulus) for a, b in zip(first, second, strict=True)
        )
    factor = (Exact.of(first) - second).factor
    return not (factor % modulus if modulus else factor)


def _bits(type_: Type) -> int:
    """Of its first word."""
    return type_.bits if isinstance(type_, Word) else _bits(parts(type_)[0])


def _state_bits(function: nodes.Function) -> list[int]:
    return [_bits(each) for each in parts(function.parameters[-1].type)]


class _Lemmas:
    def __init__(self, target: Target) -> None:
        graph = Graph()
        self.primitives = Primitives(graph, Fields(target, graph, lambda: 0))
        self.integers = Integers()
        self.p = self.limb = self.batch_steps = self.most = 0
        """`most` bounds the size of every long number."""
        self._rounds: dict[nodes.Function, int] = {}

    def _run(self, stand_in: StandIn = lambda *_: None) -> Run:
        return Run(self.primitives, self.integers, stand_in)

    def _any(self, type_: Type) -> Any:
        if isinstance(type_, Word):
            return self.integers.variable(0, type_.mask)
        return [self._any(each) for each in parts(type_)]

    def _word(self, value: Exact | int, bits: int) -> Any:
        return plain(self.integers.wrapped(Exact.of(value), bits))

    def _limbs(self, value: int, count: int) -> list[int]:
        return [(value >> self.limb * at) % (1 << self.limb) for at in range(count)]

    def invert(self, function: nodes.Function) -> int:
        """Gives the number of its steps."""
        field = function.parameters[0].type
        advances = [each for each in nodes.reached(function) if each.source_name == "advance"]
        _require(isinstance(field, PrimeField) and len(advances) == 1, "it has the known form")
        assert isinstance(field, PrimeField)
        self.p, self.limb = field.modulus, _bits(advances[0].parameters[0].type)
        combines = self._advance(advances[0])
        batches, _ = self._whole(function, advances[0], 1, False, 0)
        for f, is_long in product((1, -1, self.p, -self.p), (False, True)):
            count, last = self._whole(function, advances[0], f, is_long, batches)
            _require(count == batches, "it has the known form")
            combines.add((last, True))
        steps = batches * self.batch_steps
        _require(4096 * steps > 9437 * self.p.bit_length(), f"{steps} steps are enough")
        _require(steps + 2 < 1 << (_state_bits(advances[0])[2] - 1), "zeta fits its word")
        self.most = (1 << self.batch_steps) + batches * self.p
        for combine, is_reducing in combines:
            _require(self._combine(combine) or not is_reducing, "a cofactor is divided modulo p")
        return steps

    def _whole(
        self, function: nodes.Function, advance: nodes.Function, f: int, is_long: bool, total: int
    ) -> tuple[int, nodes.Function]:
        """For this last f; and a last number that is longer than an element's bytes, or not.

        With no `total` of batches, this only counts them.
        """
        p, half, integers = self.p, 1 << self.batch_steps, self.integers
        side, x = advance.parameters[0].type, integers.variable(0, self.p - 1)
        count = len(parts(parts(side)[0]))
        now, batches = list[Any](), 0
        ends: list[tuple[nodes.Function, Exact]] = []

        def stand_in(callee: nodes.Function, given: dict[str, Any]) -> dict[str, Any] | None:
            nonlocal now, batches
            if callee is advance:
                found = [given["first"], given["second"], given["state"][2]]
                if now:
                    _require(_agree(found, now) and not ends, "each batch goes on from the last")
                else:
                    numbers = [joined(each, self.limb) for pair in found[:2] for each in pair]
                    zeta = (1 << _state_bits(advance)[2]) - 1
                    _require(_agree([*numbers, found[2]], [p, 0, x, half, zeta]), "it starts right")
                state, batches = self._any(advance.parameters[-1].type), batches + 1
                now = [self._any(side), self._any(side), state[2]]
                now[0][0] = self._limbs(f, count) if total in (0, batches) else now[0][0]
                return {"next": now[0], "second": now[1], "state": state}
            if not callee.source_name.startswith("combine"):
                return None
            (sign, times), wrap = given["row"], 1 << self.limb
            _require(isinstance(sign, int) and isinstance(times, int), "its last row is fixed")
            _require(
                sign in ((f % wrap,) if abs(f) == 1 else (1, wrap - 1)), "d gets the sign of f"
            )
            _require(half + batches * p <= times * p < half * p, "its last row makes d positive")
            factors = [now[0][1], self._limbs(p, count)]
            _require(_agree([given["f"], given["g"]], factors), "its last row is on d and p")
            limbs = self._up_to((2 * times * p + (half - 1) * p) // half, count, is_long)
            ends.append((callee, joined(limbs, self.limb)))
            return {"result": limbs}

        result = self._run(stand_in).outputs(function, x)[""]
        _require(len(ends) == 1 and _agree(result, ends[0][1], p), "it gives its last number")
        return batches, ends[0][0]

    def _up_to(self, most: int, count: int, is_long: bool) -> list[Exact]:
        """The limbs of any such number. It has at most one bit above the bytes of p."""
        bits, limb = 8 * -(-self.p.bit_length() // 8), self.limb
        _require(most < 2 << bits and most < 1 << (limb * count - 1), "its last number fits")
        top = self._limbs((is_long and most >= 1 << bits) << bits, count)
        highs = self._limbs((1 << min(bits, most.bit_length())) - 1, count)
        return [self.integers.variable(0, high) + bit for high, bit in zip(highs, top, strict=True)]

    def _advance(self, function: nodes.Function) -> set[tuple[nodes.Function, bool]]:
        """One batch's matrix is applied to all four. Gives each `combine`, and if it needs p."""
        first, second, state = (self._any(each.type) for each in function.parameters[1:])
        matrices, rows, used = list[Any](), list[Any](), set[tuple[nodes.Function, bool]]()

        def stand_in(callee: nodes.Function, given: dict[str, Any]) -> dict[str, Any] | None:
            outputs = {e.name: self._any(e.type) for e in callee.parameters if e.mode != "in"}
            if callee.source_name == "batch":
                self.batch_steps = self._batch(callee)
                _require(
                    _agree(given["state"], [first[0][0], second[0][0], state[2]]), "it reads f"
                )
                matrices.append(outputs)
            else:
                _require(callee.source_name.startswith("combine"), "it has the known form")
                rows.append((callee, [given["row"], given["f"], given["g"], outputs["result"]]))
            return outputs

        found = self._run(stand_in).outputs(function, first, second, state)
        _require(len(matrices) == 1, "it makes one matrix")
        _require(_agree(found["state"][2], matrices[0]["state"][2]), "it keeps zeta")
        _require(self.batch_steps <= min(self.limb, *_state_bits(function)[:2]), "f is long enough")
        for row, name in zip(matrices[0]["matrix"], ("next", "second"), strict=True):
            for at in range(2):
                wanted = [row, first[at], second[at], found[name][at]]
                calls = [(callee, bool(at)) for callee, given in rows if _agree(given, wanted)]
                _require(calls, "each number is its row times the last two")
                used.update(calls)
        return used

    def _batch(self, function: nodes.Function) -> int:
        """Its matrix is the product of its rounds'. Gives the number of their steps."""
        state, steps = self._any(function.parameters[1].type), 0
        whole = [[Exact.of(int(i == j)) for j in range(2)] for i in range(2)]

        def stand_in(callee: nodes.Function, given: dict[str, Any]) -> dict[str, Any] | None:
            nonlocal state, steps, whole
            if not callee.source_name.startswith("round_by"):
                return None
            _require(_agree(given["state"], state), "each round goes on from the last")
            if callee not in self._rounds:
                self._rounds[callee] = self._round(callee)
            matrix, state = (self._any(each.type) for each in callee.parameters)
            entries = [[self.integers.signed(each, ENTRY) for each in row] for row in matrix]
            whole = [[a * whole[0][j] + b * whole[1][j] for j in range(2)] for a, b in entries]
            steps += self._rounds[callee]
            return {"matrix": matrix, "state": state}

        found = self._run(stand_in).outputs(function, state)
        _require(_agree(found["state"], state), "it leaves the last round's state")
        _require(_agree(found["matrix"], whole, 1 << self.limb), "it multiplies their matrices")
        _require(steps + 1 < self.limb or [steps] == list(self._rounds.values()), "its entries fit")
        return steps

    def _round(self, function: nodes.Function) -> int:
        """It takes steps, and gives minus their matrix. Gives their number."""
        run, state = self._run(), self._any(function.parameters[1].type)
        run.frames = [frame := Frame.of(function, [unset(function.parameters[0].type), state])]
        self._to_head(run)
        names = {each.name: each for each in frame.scope if isinstance(each, nodes.Variable)}
        rows = [["uv"], ["qr"]] if "uv" in names else [["u", "v"], ["q", "r"]]
        _require(names.keys() >= {*"fgz", *rows[0], *rows[1]}, "it has the known form")
        words = [names[each] for each in "fgz"]
        first, second = ([names[each] for each in row] for row in rows)
        bits = _bits(first[0].type)
        _require(bits * len(first) == 2 * ENTRY, "it has the known form")

        def packed(row: list[Any]) -> list[Any]:
            return [self._word(e, bits) for e in (row if bits == ENTRY else [joined(row, ENTRY)])]

        start = [frame.scope[each] for each in (*words, *first, *second)]
        _require(
            _agree(start, [*state, *packed([-1, 0]), *packed([0, -1])]), "a round starts right"
        )
        head, loop = frame.at, frame.steps.listed[frame.at].statement
        stepped = (*words, *first, *second, loop.counter)
        others = {each: frame.scope[each] for each in names.values() if each not in stepped}
        origin, trips, _ = frame.scope[loop]
        _require(isinstance(trips, int) and trips < ENTRY, "a round's entries fit")
        for trip, is_odd, is_negative in product(range(trips), (0, 1), (0, 1)):
            frame.at, frame.scope[loop] = head, [origin, trips, trip]
            self._step(run, [words, first, second], is_odd, is_negative)
            _require(all(frame.scope[each] is others[each] for each in others), "it only steps")
        half, after = 1 << (ENTRY - 1), self._any(function.parameters[1].type)
        entries = [[self.integers.variable(0, 2 * half - 1) for _ in range(2)] for _ in range(2)]
        for each in (*entries[0], *entries[1]):
            self.integers.floor(each, ENTRY)  # which is then known to be 0 inside a row too
        entries = [[each - half for each in row] for row in entries]
        values = [*after, *packed(entries[0]), *packed(entries[1])]
        frame.scope.update(zip([*words, *first, *second], values, strict=True))
        frame.at, frame.scope[loop] = head, [origin, trips, trips]
        while not run.has_returned:
            run.advance()
        matrix, left = (frame.scope[each] for each in function.parameters)
        _require(_agree(left, after) and _agree(matrix, entries, 1 << ENTRY), "it gives its rows")
        return int(trips)

    def _to_head(self, run: Run) -> None:
        frame = run.frames[0]
        while len(run.frames) > 1 or frame.steps.listed[frame.at].kind is not Kind.HEAD:
            _require(not run.has_returned, "it has the known form")
            run.advance()

    def _step(
        self, run: Run, variables: list[list[nodes.Variable]], is_odd: int, is_negative: int
    ) -> None:
        scope, variable = run.frames[0].scope, self.integers.variable
        words, first, second = variables
        low, small = _bits(words[1].type), _bits(words[2].type)
        f, g = (variable(0, (1 << (low - 1)) - 1) * 2 + bit for bit in (1, is_odd))
        z = variable(0, (1 << (small - 1)) - 1) + (is_negative << (small - 1))
        upper, lower = ([self._any(each.type) for each in row] for row in (first, second))
        names = [*words, *first, *second]
        scope.update(zip(names, [f, g, z, *upper, *lower], strict=True))
        run.advance()
        self._to_head(run)
        turns = is_odd & is_negative
        sign, found = is_odd - 2 * turns, [Exact.of(scope[each]) for each in names]
        rows = [each * 2 for each in (lower if turns else upper)]
        rows += [b + a * sign for a, b in zip(upper, lower, strict=True)]
        _require(
            _agree([found[0], found[1] * 2], [g if turns else f, g + f * sign], 1 << low)
            and _agree(found[2], z * -1 - 2 if turns else z - 1, 1 << small)
            and _agree(found[3:], rows, 1 << _bits(first[0].type)),
            "each trip is a division step",
        )

    def _combine(self, function: nodes.Function) -> bool:
        """It gives (u f + v g + m q) / H, rounded down, with 0 <= m < H.

        True if q is p and the division is exact, so that m is 0 where none is needed. Else q is 0.
        """
        limb, half = self.limb, 1 << self.batch_steps
        count, kinds = len(parts(function.parameters[0].type)), set[bool]()
        for signs in product((0, 1), repeat=4):
            self.integers = integers = Integers()
            row = self._row(*signs[:2])
            top = 1 << (limb - 1)
            f, g = (
                [integers.variable(0, 2 * top - 1) for _ in range(count - 1)]
                + [integers.variable(0, top - 1) + top * sign]
                for sign in signs[2:]
            )
            words = [self._word(each, limb) for each in row]
            total = row[0] * self._signed(f) + row[1] * self._signed(g)
            multiples = [each for each in nodes.reached(function) if each.source_name == "multiple"]
            _require(len(multiples) == 1, "it has the known form")
            m = Exact.of(self._run().outputs(multiples[0], words, f[0], g[0])[""])
            is_exact = 0 <= m.low <= m.high < half and _agree(total + m * self.p, 0, half)
            kinds.add(is_exact)
            quotient = integers.floor(total + m * self.p * is_exact, self.batch_steps)
            result = self._run().outputs(function, words, f, g)["result"]
            # Both are signed numbers of as many bits as they are congruent in.
            factor = (joined(result, limb) - quotient).factor
            bits = min((factor & -factor or 1 << limb * count).bit_length() - 1, limb * count)
            spare = bits - 1 - limb * (count - 1)
            _require(spare >= 0 and self.most + 2 * self.p < 1 << (bits - 1), "it applies a row")
            if spare < limb - 1:
                tops = {each >> spare for each in integers.values_of(Exact.of(result[-1]))}
                _require(tops <= {0, (2 * top - 1) >> spare}, "it extends its result's sign")
        _require(len(kinds) == 1, "it applies a row")
        return kinds.pop()

    def _signed(self, limbs: list[Exact]) -> Exact:
        return joined([*limbs[:-1], self.integers.signed(limbs[-1], self.limb)], self.limb)

    def _row(self, *signs: int) -> list[Exact]:
        """Any with these signs that fits its words, and whose sizes add up to at most H."""
        half, top = 1 << self.batch_steps, 1 << (self.limb - 1)
        least = signs
        most = [min(top - 1 + signs[at], half - least[1 - at]) for at in range(2)]
        corners = [
            (least[0], least[1]),
            (most[0], least[1]),
            (most[0], min(most[1], half - most[0])),
            (min(most[0], half - most[1]), most[1]),
            (least[0], most[1]),
        ]
        return [
            self.integers.at_corners([(each[at], each[at]) for each in corners]) * (1 - 2 * sign)
            for at, sign in enumerate(signs)
        ]
