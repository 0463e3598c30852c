"""MSP430 instructions for the nodes of a limb graph. A load becomes the operand of its one use."""

from collections.abc import Sequence

from codegen.machine.ir import Value
from codegen.select.combine import accumulate_in_place, lone_nodes
from codegen.select.emit import WordEmitter
from codegen.select.graph import Limb, Node, Place, Test, ones
from codegen.select.limbs import is_op, with_constant
from codegen.target.operands import Mem, Operand, Reg, Symbol

from ..isa.multiplier import MPY, OP2, RESHI, RESLO, port
from ..isa.semantics import SR
from ..primitives import release_multiplier, take_multiplier

BYTE = "byte"
_SHORT_RUN, _LONG_RUN = 3, 5
"""Runs of neighbouring loads that repay a copy of the pointer, and moving it."""
_PRODUCT_GAP, _MOST_PRODUCTS = 24, 8
"""In nodes, and in products: these bound the time for which interrupts are masked."""
_NAMES = {
    "and": "and",
    "or": "bis",
    "xor": "xor",
    "bic": "bic",
    "add": "add",
    "adc": "addc",
    "sub": "sub",
    "sbc": "subc",
}
_COMMUTATIVE = ("and", "or", "xor", "add", "adc")
_CONDITIONS = {"eq": "eq", "ne": "ne", "lt": "cc", "ge": "cs"}


class Emitter(WordEmitter):
    LOAD_COST, STORE_COST = 2.5, 4.0
    _products = 0
    _latched: Limb | None = None
    _status: Value
    _folded: tuple[Node, Mem] | None = None

    def keeps_carry(self, node: Node) -> bool:
        return node.op in ("load", "or", "bic", "swap")

    def spares(self, node: Node) -> bool:
        """It is `mov.b`."""
        limb, mask = with_constant(node, "and") or (0, 0)
        return bool(mask) and not ones(limb) & 0xFF & ~mask and not ones(limb) & mask & 0xFF00

    def seeking_cost(self, place: Place, gap: int) -> float:
        return 0.5 * bool(gap and place.base)

    def combined(self, nodes: list[Node]) -> list[Node]:
        """A mask of the low byte joins the XOR before it."""
        lone, absorbed = lone_nodes(nodes, self.escapes), set()
        for node in nodes:
            inner, mask = with_constant(node, "and") or (0, 0)
            if mask == 0xFF and isinstance(inner, Node) and inner in lone and is_op(inner, "xor"):
                node.op, node.args, node.data = "xor", inner.args, BYTE
                absorbed.add(inner)
        return accumulate_in_place([node for node in nodes if node not in absorbed], self.escapes)

    def _suffix(self, node: Node, source: Limb) -> str | None:
        """The form of `node` that can take a load as its source, if there is one."""
        if not isinstance(source, Node) or not source.place:
            return None
        if node.op == "store":
            assert node.place
            same = node.place.size == source.place.size and node.args[-1] is source
            return None if not same else ".b" if source.place.size == 1 else ""
        if node.op not in _NAMES or (node.args[1] is not source and node.op not in _COMMUTATIVE):
            return None
        if source.place.size == 2:
            return None if node.data == BYTE else ""
        narrow = node.op in ("and", "or", "xor", "bic") and node.ones <= 0xFF
        return ".b" if narrow or node.data == BYTE else None

    def _memory(self, node: Node, may_step: bool) -> Mem:
        place = node.place
        assert place
        if not place.base:
            return Mem(self.frame, place.offset)
        (base,) = place.base
        if place.symbol:
            return Mem(Symbol(place.symbol, place.offset), index=self.value(base))
        cursor = self.cursor(place)
        run = self.run_length(place, ("load", "address")) if may_step else 0
        if run >= _LONG_RUN and not self.carry_is_live:
            self.seek(place, place.offset)
        if cursor.offset == place.offset and run >= (
            _SHORT_RUN if base in self.escapes and not cursor.offset else 2
        ):
            return Mem(cursor.values[0], step=place.size)
        if isinstance(symbol := cursor.values[0].constant, Symbol):
            return Mem(Symbol(symbol.name, place.offset))
        return Mem(cursor.values[0], place.offset - cursor.offset)

    def _with_source(
        self, name: str, source: Operand, place: Place | None, *rest: Operand
    ) -> Sequence[Value]:
        made = self.builder.emit_all(name, source, *rest)
        if isinstance(source, Mem) and source.step and place:
            cursor = self.cursor(place)
            cursor.values, cursor.offset = made[-1:], cursor.offset + source.step
            return made[:-1]
        return made

    def emit_load(self, node: Node) -> Value | None:
        assert node.place
        assert not self._folded, "a load was left for an instruction that did not take it"
        memory, user = self._memory(node, True), next(iter(self.coming(1)), None)
        if (
            user
            and not self.spares(user)
            and self.uses_left(node) == 1
            and node in user.args
            and node not in self.escapes
            and self._suffix(user, node) is not None
            and not (user.place and user.place.base == node.place.base and memory.step)
        ):
            self._folded = node, memory
            return None
        return self._with_source("mov.b" if node.place.size == 1 else "mov", memory, node.place)[0]

    def _source(self, limb: Limb) -> tuple[Operand, Place | None]:
        if self._folded and self._folded[0] is limb:
            (load, memory), self._folded = self._folded, None
            return memory, load.place
        return limb if isinstance(limb, int) else self.value(limb), None

    def emit_store(self, node: Node) -> None:
        assert node.place
        name = "mov.b" if node.place.size == 1 else "mov"
        limb = node.args[-1]
        if isinstance(limb, int) and node.place.size == 1:
            limb &= 0xFF
        self._with_source(name, *self._source(limb), self._memory(node, False))

    def _binary(self, node: Node) -> Value | None:
        name, (target, source) = _NAMES[node.op], node.args
        suffix = ".b" if node.data == BYTE else ""
        if self._folded:
            suffix = self._suffix(node, self._folded[0]) or ""
            if self._folded[0] is target:
                target, source = source, target
        elif node.op in _COMMUTATIVE:
            target, source = self.overwritten_first(target, source)
        if self.spares(node):
            return self.builder.emit("mov.b", self.value(target))
        if node.op == "and" and isinstance(source, int) and ones(target) & ~source in (1, 2, 4, 8):
            name, source = "bic", ones(target) & ~source
        elif node.op == "xor" and source == 0xFF and node.ones <= 0xFF:
            suffix = ".b"
        if isinstance(source, int) and suffix:
            source &= 0xFF
        if node.op == "sub" and self.only_borrows(node):
            name = "cmp"
        made = self._with_source(name + suffix, *self._source(source), self.value(target))
        return made[0] if made else None

    emit_and = emit_or = emit_xor = emit_bic = emit_add = emit_adc = emit_sub = emit_sbc = _binary

    def emit_borrow(self, node: Node) -> Value:
        return self.builder.emit("borrowmask")

    def _unary(self, name: str, node: Node) -> Value:
        return self.builder.emit(name + ".b" * (node.data == BYTE), self.value(node.args[0]))

    def emit_lsl(self, node: Node) -> Value:
        return self._unary("rla", node)

    def emit_rol(self, node: Node) -> Value:
        return self._unary("rlc", node)

    def emit_asr(self, node: Node) -> Value:
        return self._unary("rra", node)

    def emit_ror(self, node: Node) -> Value:
        return self._unary("rrc", node)

    def emit_sxt(self, node: Node) -> Value:
        return self._unary("sxt", node)

    def emit_swap(self, node: Node) -> Value:
        return self._unary("swpb", node)

    def emit_lsr(self, node: Node) -> Value:
        if ones(node.args[0]) < 0x8000:
            return self.emit_asr(node)
        self.builder.emit_all("clrc")
        return self.emit_ror(node)

    def emit_low_bit(self, node: Node) -> None:
        """The node's data may name another bit."""
        bit = node.data if isinstance(node.data, int) else 0
        self.builder.emit_all("bit", 1 << bit, self.value(node.args[0]))

    def emit_multiply(self, node: Node) -> Sequence[Value]:
        """An interrupt handler cannot save the multiplier's state, so none may run meanwhile.

        Products that follow closely share one such time, and a first operand that they both have.
        """
        builder = self.builder
        near = next((x for x in self.coming(_PRODUCT_GAP) if x.op == "multiply"), None)
        first, second = node.args
        if second == self._latched or (first != self._latched and near and second in near.args):
            first, second = second, first
        if not self._products:
            self._take_multiplier()
        if first != self._latched:
            builder.emit_all("mov", self.value(first), port(MPY), volatile=True)
        builder.emit_all("mov", self.value(second), port(OP2), volatile=True)
        halves = [
            builder.undefined() if self.dies(part) else builder.emit("mov", port(at), volatile=True)
            for part, at in zip(node.parts, (RESLO, RESHI), strict=False)
        ]
        self._products, self._latched = self._products + 1, first
        if near is None or self._products == _MOST_PRODUCTS:
            self._release_multiplier()
            self._products, self._latched = 0, None
        return halves

    def _take_multiplier(self) -> None:
        if self.builder.target.has("mpy32"):
            take_multiplier(self.builder)
            return
        self._status = self.builder.emit("mov", Reg(SR), volatile=True)
        self.builder.emit_all("dint")
        self.builder.emit_all("nop")

    def _release_multiplier(self) -> None:
        if self.builder.target.has("mpy32"):
            release_multiplier(self.builder)
            return
        self.builder.emit_all("mov", self._status, Reg(SR), volatile=True)
        self.builder.emit_all("nop")

    def compare(self, test: Test) -> str:
        builder = self.builder
        left, right = self.all_values(test.left), self.all_values(test.right)
        if len(left) > 1 and test.kind in ("eq", "ne"):
            differences = [builder.emit("xor", b, a) for a, b in zip(left, right, strict=True)]
            return self._any_set(differences, test.kind)
        for i, (a, b) in enumerate(zip(left, right, strict=True)):
            builder.emit_all("subc" if i else "cmp", b, a)
        return _CONDITIONS[test.kind]

    def _any_set(self, values: Sequence[Value], condition: str) -> str:
        merged = values[0]
        for value in values[1:]:
            merged = self.builder.emit("bis", value, merged)
        self.builder.emit_all("tst", merged)
        return condition

    def count_down(self, counter: Sequence[Value]) -> Sequence[Value]:
        less = [self.builder.emit("sbc" if i else "dec", limb) for i, limb in enumerate(counter)]
        if len(less) > 1:
            self._any_set(less, "ne")
        return less

    def moved(self, pointer: Sequence[Value], distance: int) -> tuple[Value, ...]:
        return self.builder.emit_all("add" if distance > 0 else "sub", abs(distance), pointer[0])
