"""Karatsuba's method: three products of half the size in place of four.

With x = x0 + T x1, L = x0 y0 and H = x1 y1, the subtractive kind is
    x y = (1 + T)(L + T H) - T (x0 - x1)(y0 - y1),
and the additive kind is
    x y = (1 - T)(L - T H) + T (x0 + x1)(y0 + y1).
Both add the half that L and T H share only once. Where T^2 is a small number modulo the prime,
the same identities are folded as they are put together, and no double-length product is formed.
"""

from dataclasses import dataclass

from codegen.front.layout import Representation

from .builder import Builder, scaled, term
from .ir import Term, Value

LEAST_WORDS = 2
ORDERS = ("LHM", "MLH", "MHL", "LMH")
"""In which the low, high and middle products may be made."""


def karatsuba(
    builder: Builder,
    x: Value,
    y: Value,
    levels: int,
    kind: str,
    field: Representation | None = None,
    order: str = "",
    halves: bool = True,
) -> list[Term]:
    """Terms that add up to x * y, or if `field` is given to something congruent to it.

    The factors are not negative. `order`, one of ORDERS, is for the outermost level. Without
    `halves`, a folded product is left as terms, for a core that cannot hold a half in registers.
    """
    return _Karatsuba(builder, kind, halves).product(x, y, levels, field, order)


def folds(field: Representation, word_bits: int) -> bool:
    """Whether T^2 fits a word modulo the prime, for T at half of an element's words."""
    words = 8 * field.size // word_bits
    return words % 2 == 0 and pow(2, 8 * field.size, field.modulus) >> word_bits == 0


@dataclass(frozen=True)
class _Middle:
    """The middle product is `product` negated if `negative` is -1, plus the `extra` terms."""

    product: Value
    negative: Value
    extra: list[Term]


@dataclass(frozen=True)
class _Karatsuba:
    builder: Builder
    kind: str
    forms_halves: bool

    def product(
        self, x: Value, y: Value, levels: int, field: Representation | None = None, order: str = ""
    ) -> list[Term]:
        builder, word_bits = self.builder, self.builder.word_bits
        shorter, longer = sorted((x.words(word_bits), y.words(word_bits)))
        if levels <= 0 or shorter < LEAST_WORDS or shorter << levels <= longer:
            return [term(x, y)]
        at = (longer + 1) // 2 * word_bits
        if shorter * word_bits <= at:
            return self._lopsided(x, y, levels, at)
        folded = field is not None and folds(field, word_bits) and 2 * at == 8 * field.size
        halves = (*builder.split(x, at), *builder.split(y, at))
        x0, x1, y0, y1 = halves
        inner = levels - 1
        if field and folded and self.sense > 0 and x is not y and not self.forms_halves:
            return self._folded_terms(halves, at, inner, pow(2, 2 * at, field.modulus))
        # A short square's difference can take the registers of the low half, if it comes next.
        order = order or ("LMH" if x is y and not inner else "LHM")
        middle = self._middle(halves, at, inner) if order[0] == "M" else None
        if order == "MHL":
            self._whole(x1, y1, inner)  # the builder finds it again below
        l0, l1 = builder.split(self._whole(x0, y0, inner), at)
        if order == "LMH":
            middle = self._middle(halves, at, inner)
        elif self.sense > 0 and not inner:
            # Likewise one short difference takes the place of y0 now, and the other of x1 later.
            builder.absolute(builder.subtract(y0, y1))
        if not folded:
            high = self.product(x1, y1, inner)
            if inner or self.sense < 0 or x is y or order == "MHL":  # else l1 rides in the product
                high = [term(builder.sum(high, within=_range(x1, y1)))]
            upper = builder.sum([*high, term(l1, times=self.sense)])
            middle = middle or self._middle(halves, at, inner)
            return [term(self._joined(l0, upper, middle, at, _range(x, y)))]
        assert field is not None
        square = pow(2, 2 * at, field.modulus)
        h0, h1 = builder.split(self._whole(x1, y1, inner), at)
        low = [term(l0), term(h1, times=self.sense * square)]
        if self.sense > 0 and h1.high * square >> at == 0:  # then one carry joins the halves
            joined = builder.sum([*low, term(h0, shift=at), term(l1, shift=at)])
            u, v = builder.split(joined, at)
        else:
            v, u = builder.sum([term(h0, times=self.sense), term(l1)]), builder.sum(low)
        return self._folded(u, v, middle or self._middle(halves, at, inner), at, square)

    @property
    def sense(self) -> int:
        return 1 if self.kind == "subtractive" else -1

    def _whole(self, x: Value, y: Value, levels: int) -> Value:
        return self.builder.sum(self.product(x, y, levels), within=_range(x, y))

    def _lopsided(self, x: Value, y: Value, levels: int, at: int) -> list[Term]:
        shorter, longer = (x, y) if x.bits < y.bits else (y, x)
        low, high = self.builder.split(longer, at)
        return [
            *self.product(low, shorter, levels - 1),
            *scaled(self.product(high, shorter, levels - 1), 1 << at),
        ]

    def _operands(
        self, halves: tuple[Value, ...], at: int
    ) -> tuple[Value, Value, Value, list[Term]]:
        """The factors of the middle product, when it is negated, and terms to add to it."""
        builder = self.builder
        x0, x1, y0, y1 = halves
        if self.sense < 0:
            (s, s_carry), (t, t_carry) = (
                builder.split(builder.add(*pair), at) for pair in ((x0, x1), (y0, y1))
            )
            s_mask, t_mask = (builder.sum([term(bit, times=-1)]) for bit in (s_carry, t_carry))
            extra = [
                term(builder.mask(s_mask, t), shift=at),
                term(builder.mask(t_mask, s), shift=at),
                term(builder.mask(s_mask, t_carry), shift=2 * at),
            ]
            return s, t, builder.const(0), extra
        if x0 is y0 and x1 is y1:
            difference, _ = builder.absolute(builder.subtract(x0, x1))
            return difference, difference, builder.const(-1), []
        e, e_sign = builder.absolute(builder.subtract(y0, y1))
        d, d_sign = builder.absolute(builder.subtract(x1, x0))
        return d, e, builder.flip(d_sign, e_sign), []

    def _middle(self, halves: tuple[Value, ...], at: int, levels: int) -> _Middle:
        d, e, negative, extra = self._operands(halves, at)
        return _Middle(self._whole(d, e, levels), negative, extra)

    def _signed(self, middle: _Middle) -> list[Term]:
        negative = middle.negative
        if negative.low == negative.high:
            return [term(middle.product, times=1 + 2 * negative.low), *middle.extra]
        return self.builder.negated_if(negative, middle.product)

    def _joined(
        self, l0: Value, upper: Value, middle: _Middle, at: int, within: tuple[int, int]
    ) -> Value:
        """l0 + T (sense l0 + middle + sense upper) + T^2 upper, where upper = H + sense l1."""
        builder, sense = self.builder, self.sense
        if sense < 0:
            return builder.sum(
                [
                    term(l0),
                    *scaled(
                        [*self._signed(middle), term(l0, times=-1), term(upper, times=-1)], 1 << at
                    ),
                    term(upper, shift=2 * at),
                ],
                within=within,
            )
        u0, u1 = builder.split(upper, at)
        # The middle product is used only once, so the sum takes its place, whatever its sign.
        sign = -1 if middle.negative.high < 0 else 1
        centre = builder.sum(scaled([*self._signed(middle), term(upper)], sign))
        return builder.sum(
            [
                term(l0),
                term(centre, times=sign, shift=at),
                term(l0, shift=at),
                term(u0, shift=2 * at),
                term(u1, shift=3 * at),
            ],
            within=within,
        )

    def _folded_terms(
        self, halves: tuple[Value, ...], at: int, levels: int, square: int
    ) -> list[Term]:
        """As `_folded`, with as few sums formed as can be. L's high half rides in H."""
        builder, (x0, x1, y0, y1) = self.builder, halves
        l0, l1 = builder.split(self._whole(x0, y0, levels), at)
        low, high = _range(x1, y1)
        v, h1 = builder.split(
            builder.sum([*self.product(x1, y1, levels), term(l1)], within=(low, high + l1.high)), at
        )
        u = builder.sum([term(l0), term(h1, times=square)])
        middle = self._middle(halves, at, levels)
        negative = middle.negative
        m0, m1 = (builder.flip(negative, half, at) for half in builder.split(middle.product, at))
        # -M is its complement, plus 1, less T^2.
        excess = builder.mask(negative, builder.const(square - 1))
        u0, u1 = builder.split(u, at)
        return [
            term(u),
            term(builder.add(m1, v), times=square),
            term(u1, shift=2 * at),
            *scaled([term(m0), term(v), term(u0), term(excess, times=-1)], 1 << at),
        ]

    def _folded(self, u: Value, v: Value, middle: _Middle, at: int, square: int) -> list[Term]:
        """(1 + sense T)(u + T v) + T middle, modulo T^2 - square, as two halves."""
        builder, sense, negative = self.builder, self.sense, middle.negative
        if negative.low == negative.high:
            m0, m1 = builder.split(builder.sum([term(middle.product), *middle.extra]), at)
        else:
            m0, m1 = builder.split(builder.flip(negative, middle.product, 2 * at), at)
        # In this order, each sum or difference can take the place of its first operand.
        sign = -1 if negative.high < 0 else 1
        wrapped = builder.sum([term(m1), term(v, times=sense * sign)])
        upper = builder.sum([term(v), term(m0, times=sign), term(u, times=sense)])
        lower = builder.sum([term(u), term(wrapped, times=square * sign)])
        if negative.low < negative.high:
            # -M is its complement, plus 1, less T^2. That costs least in the lower half's top word.
            excess = (
                term(negative)
                if square == 2
                else term(builder.mask(negative, builder.const(square - 1)), times=-1)
            )
            lower = builder.sum([term(lower), excess.times(1 << at)])
        return [term(lower), term(upper, shift=at)]


def _range(x: Value, y: Value) -> tuple[int, int]:
    return x.low * y.low, x.high * y.high
