"""Word tiles for ARMv7-M. A shift is an operand of its user, and a rotation waits until it must.

The data of a two-operand node is None, or the (kind, amount) by which its second is shifted.
"""

from dataclasses import replace

from codegen.select.graph import Limb, Limbs, Node, Place, ones
from codegen.select.limbs import with_constant
from codegen.select.words import WordTiles

from ..isa.encodings import is_modified_immediate
from ..isa.semantics import WORD

_SHIFTS = ("lsl", "lsr", "ror")
_INVERTED = {"and": "bic", "or": "orn"}


def _rotated(bits: int, amount: int) -> int:
    return (bits >> amount % 32 | bits << -amount % 32) & WORD


def _shift_of(limb: Limb) -> tuple[Limb, str, int]:
    """(x, kind, amount), with no kind if the limb is not a constant shift of some x."""
    if isinstance(limb, Node) and limb.op in _SHIFTS and isinstance(limb.data, int):
        return limb.args[0], limb.op, limb.data
    return limb, "", 0


class Tiles(WordTiles):
    UNALIGNED_ACCESS = True
    KEEPS_WORDS_CLEAN = False
    PACKS_TABLES = True
    SHIFTS_FOR_A_PRODUCT = 2

    def rotated_right(self, limb: Limb, amount: int) -> Limb:
        inner, kind, done = _shift_of(limb)
        if kind == "ror":
            limb, amount = inner, amount + done
        if isinstance(limb, int) or not amount % 32:
            return _rotated(limb, amount) if isinstance(limb, int) else limb
        return self.graph.node("ror", limb, bits=_rotated(limb.ones, amount), data=amount % 32)

    def shifted(self, limb: Node, amount: int) -> Limb:
        inner, kind, done = _shift_of(limb)
        bits = (limb.ones << amount if amount > 0 else limb.ones >> -amount) & WORD
        if kind == "lsl" and amount > 0:
            return self.shift_left(inner, amount + done)
        if kind == "lsr" and amount < 0:
            return self.shift_right(inner, done - amount)
        if kind == "ror" and amount < 0:
            return self.and_(self.rotated_right(limb, -amount), WORD >> -amount)
        return self.graph.node("lsl" if amount > 0 else "lsr", limb, bits=bits, data=abs(amount))

    def _flexible(self, op: str, a: Limb, b: Limb, bits: int) -> Node:
        inner, kind, amount = _shift_of(b)
        return self.graph.node(op, a, inner, bits=bits, data=(kind, amount) if kind else None)

    def bitwise(self, op: str, a: Node, b: Limb, bits: int) -> Limb:
        if isinstance(b, int):
            return self._with_constant(op, a, b, bits)
        for kept, other in ((a, b), (b, a)):
            inverted = with_constant(other, "xor")
            if inverted and inverted[1] == WORD:
                if op == "xor":
                    return self.not_(self.xor(kept, inverted[0]))
                return self._deferring(_INVERTED[op], kept, inverted[0], bits)
        if _shift_of(a)[1] and (not _shift_of(b)[1] or _shift_of(b)[1] == "ror" != a.op):
            a, b = b, a
        return self._deferring(op, a, b, bits)

    def _deferring(self, op: str, a: Limb, b: Limb, bits: int) -> Limb:
        """A rotation of the first operand is left for the user of the result to do."""
        inner, kind, amount = _shift_of(a)
        if kind != "ror" or _shift_of(b)[1] in ("lsl", "lsr"):
            return self._flexible(op, a, b, bits)
        result = self._flexible(op, inner, self.rotated_right(b, -amount), _rotated(bits, -amount))
        return self.rotated_right(result, amount)

    def _with_constant(self, op: str, a: Node, b: int, bits: int) -> Limb:
        inner, kind, amount = _shift_of(a)
        width = b.bit_length()
        if op == "and" and not b & b + 1 and kind in ("lsr", "ror"):
            if amount + width < 32:
                return self.graph.node("ubfx", inner, bits=bits, data=(amount, width))
            if amount + width == 32 and kind == "ror":
                return self.graph.node("lsr", inner, bits=bits, data=amount)
        if kind == "ror" and b != WORD and not (op == "and" and b in (0xFF, 0xFFFF)):
            turned = _rotated(b, -amount)
            if is_modified_immediate(turned) or not is_modified_immediate(b):
                method = {"and": self.and_, "or": self.or_, "xor": self.xor}[op]
                return self.rotated_right(method(inner, turned), amount)
        if op == "and" and not b & b + 1 and a.op == "ubfx" and isinstance(a.data, tuple):
            return self.graph.node("ubfx", a.args[0], bits=bits, data=(a.data[0], width))
        return self.graph.node(op, a, b, bits=bits)

    def xor(self, a: Limb, b: Limb) -> Limb:
        """The two halves of a wide rotation are added one by one, each as a shifted operand."""
        for total, halves in ((a, b), (b, a)):
            parts = self.graph.memo.get(("halves", halves))
            if parts and isinstance(total, Node) and total is not halves:
                return self.xor(self.xor(total, parts[0]), parts[1])
        return super().xor(a, b)

    def funnel(self, run: Limbs, amount: int) -> list[Limb]:
        result = []
        for low, high in zip(run, run[1:], strict=False):
            halves = self.shift_right(low, amount), self.shift_left(high, 32 - amount)
            result.append(self.rotated_right(low, amount) if low is high else self.or_(*halves))
            if low is not high and all(isinstance(half, Node) for half in halves):
                self.graph.memo["halves", result[-1]] = halves
        return result

    def step(self, op: str, a: Limb, b: Limb, bits: int) -> Node:
        if op in ("add", "adc") and _shift_of(a)[1] and not _shift_of(b)[1]:
            a, b = (b, a) if isinstance(b, Node) else (a, b)
        elif (
            op == "sub"
            and isinstance(b, Node)
            and not _shift_of(b)[1]
            and (isinstance(a, int) or _shift_of(a)[1])
        ):
            op, a, b = "rsb", b, a
        return self._flexible(op, a, b, bits)

    def rotate_odd(self, word: Limbs, width: int, amount: int) -> list[Limb]:
        """A narrow word is put beside itself, after which any rotation of it is a shift."""
        if width > 16 or isinstance(word[0], int):
            return super().rotate_odd(word, width, amount)
        limb = self.low_bits(word[0], width)
        assert isinstance(limb, Node)
        if limb.ones >> width:
            doubled: Limb = self.graph.node("double", limb, data=width)
        else:
            doubled = self.or_(limb, self.shift_left(limb, width))
        return [self.rotated_right(doubled, width - amount)]

    def shift_by(self, word: Limbs, width: int, amount: Limbs, left: bool) -> list[Limb]:
        if width > 32:
            return super().shift_by(word, width, amount, left)
        source = word[0] if left else self.clean(word, width)[0]
        bits = WORD if left else (1 << ones(source).bit_length()) - 1
        return [self.graph.node("lsl" if left else "lsr", source, amount[0], bits=bits)]

    def rotate_by(
        self, word: Limbs, width: int, amount: Limbs, left: bool, first_bit: int = 0
    ) -> list[Limb]:
        if width not in (8, 16, 32):
            return super().rotate_by(word, width, amount, left)
        (limb,) = self.clean(word, width)
        while width < 32:
            limb, width = self.or_(limb, self.shift_left(limb, width)), 2 * width
        turns = self.subtract([0], amount[:1], 32)[0] if left else amount[0]
        return [self.graph.node("ror", limb, turns)]

    def spread_bit(self, limb: Node, bit: int) -> Limb:
        inner, kind, amount = _shift_of(limb)
        if kind in ("ror", "lsr"):
            return self.graph.node("sbfx", inner, data=((bit + amount) % 32, 1))
        return self.graph.node("sbfx", limb, data=(bit, 1))

    def product(self, a: Limb, b: Limb, whole: bool, secret: bool) -> tuple[Limb, Limb]:
        bits = self.product_bits(a, b)
        if not whole:
            return self.graph.node("mul", a, b, bits=bits[0]), 0
        steady = self.target.has("umaal") or "variable-time" in self.context.options.allow
        if steady or not secret:
            low, high = self.graph.several("umull", (a, b), bits)
            return low, high
        # This core's long multiplies end early, so the product is made of 16-bit halves.
        (a0, a1), (b0, b1) = ((self.and_(x, 0xFFFF), self.shift_right(x, 16)) for x in (a, b))
        total: Limbs = [self.limb_product(x, y, False, secret)[0] for x, y in ((a0, b0), (a1, b1))]
        for x, y in ((a0, b1), (a1, b0)):
            middle, _ = self.limb_product(x, y, False, secret)
            total = self.add(total, [self.shift_left(middle, 16), self.shift_right(middle, 16)], 64)
        return total[0], total[1]

    def accessed(self, place: Place, index: Limbs, size: int) -> Place:
        inner, kind, amount = _shift_of(index[0])
        if kind != "lsl" or amount > 3:
            inner, amount = index[0], 0
        if isinstance(inner, int) or (place.base and place.offset and not _is_table(place)):
            return self.indexed(place, index)
        return replace(place, base=tuple(self.pointer(place)), offset=0, index=inner, shift=amount)

    def read_plane(self, name: str, entries: tuple[int, ...], index: Limbs) -> Limb:
        """A plane that is a rotation of one in the unit, or of a narrower one, is read as that."""
        turns = {
            amount: tuple(_rotated(entry, amount) for entry in entries) for amount in (0, 8, 16, 24)
        }

        def size(amount: int) -> int:
            return self.plane_size(turns[amount])

        best = min(
            turns, key=lambda each: (not self.stored_plane(turns[each], size(each)), size(each))
        )
        return self.rotated_right(super().read_plane(name, turns[best], index), -best)


def _is_table(place: Place) -> bool:
    return isinstance(place.base[0], Node) and place.base[0].op == "symbol"
