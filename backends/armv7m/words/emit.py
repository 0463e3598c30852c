"""ARMv7-M instructions for the nodes of a limb graph."""

from collections.abc import Sequence

from codegen.machine.ir import Value
from codegen.select.combine import lone_nodes
from codegen.select.emit import WordEmitter
from codegen.select.graph import Node, Test, ones
from codegen.select.limbs import is_op
from codegen.target.operands import Mem, Operand, Shifted

from ..isa.encodings import is_add_immediate, is_modified_immediate
from ..isa.semantics import WORD
from .order import cluster_loads

_NAMES = {"or": "orr", "xor": "eor"}
_SUFFIXES = {1: "b", 2: "h", 4: ""}
_CONDITIONS = {"eq": "eq", "ne": "ne", "lt": "cc", "ge": "cs"}


class Emitter(WordEmitter):
    def keeps_carry(self, node: Node) -> bool:
        return node.chain is None

    def combined(self, nodes: list[Node]) -> list[Node]:
        """A product that is only added becomes `mla`."""
        lone, absorbed = lone_nodes(nodes, self.escapes), set()
        for node in nodes:
            for product, total in (node.args, node.args[::-1]) if is_op(node, "add") else ():
                if (
                    isinstance(product, Node)
                    and product.op == "mul"
                    and product in lone
                    and (not node.chain and isinstance(total, Node))
                ):
                    node.op, node.args = "mla", (*product.args, total)
                    absorbed.add(product)
                    break
        return [node for node in nodes if node not in absorbed]

    def rearranged(self, order: list[Node]) -> list[Node]:
        return cluster_loads(order, self.escapes, 4 if self.for_size else 8)

    def _second(self, node: Node) -> Operand:
        value = self.value(node.args[1])
        return Shifted(value, *node.data) if isinstance(node.data, tuple) else value

    def _binary(self, node: Node) -> Value:
        sets_carry = node.chain is not None and node is not node.chain[-1]
        name = _NAMES.get(node.op, node.op) + "s" * sets_carry
        return self.builder.emit(name, self.value(node.args[0]), self._second(node))

    emit_bic = emit_orn = emit_adc = emit_sbc = emit_rsb = emit_mul = _binary

    def emit_add(self, node: Node) -> Value:
        a, b = node.args
        if isinstance(b, int) and not node.chain:
            return self.moved([self.value(a)], b if node.op == "add" else -b)[0]
        return self._binary(node)

    emit_sub = emit_add

    def emit_and(self, node: Node) -> Value:
        a, mask = node.args
        if not isinstance(mask, int):
            return self._binary(node)
        source = self.value(a)
        cleared = ones(a) & ~mask
        if mask in (0xFF, 0xFFFF):
            return self.builder.emit("uxtb" if mask == 0xFF else "uxth", source)
        if is_modified_immediate(mask):
            return self._binary(node)
        if is_modified_immediate(mask & ones(a)):
            return self.builder.emit("and", source, mask & ones(a))
        for bits in (mask ^ WORD, cleared):
            if is_modified_immediate(bits):
                return self.builder.emit("bic", source, bits)
        if not mask & mask + 1:
            return self.builder.emit("ubfx", source, 0, mask.bit_length())
        return self._binary(node)

    def emit_or(self, node: Node) -> Value:
        a, b = node.args
        if isinstance(b, int) and not is_modified_immediate(b) and is_modified_immediate(b ^ WORD):
            return self.builder.emit("orn", self.value(a), b ^ WORD)
        return self._binary(node)

    def emit_xor(self, node: Node) -> Value:
        if node.args[1] == WORD:
            return self.builder.emit("mvn", self.value(node.args[0]))
        return self._binary(node)

    def _shift(self, node: Node) -> Value:
        amount = node.data if isinstance(node.data, int) else self.value(node.args[1])
        return self.builder.emit(node.op, self.value(node.args[0]), amount)

    emit_lsl = emit_lsr = emit_ror = _shift

    def _field(self, node: Node) -> Value:
        assert isinstance(node.data, tuple)
        return self.builder.emit(node.op, self.value(node.args[0]), *node.data)

    emit_ubfx = emit_sbfx = _field

    def emit_double(self, node: Node) -> Value:
        """The low `data` bits, and a copy just above them."""
        assert isinstance(node.data, int)
        source = self.value(node.args[0])
        return self.builder.emit("bfi", source, source, node.data, node.data)

    def emit_borrow(self, node: Node) -> Value:
        return self.builder.emit("borrowmask")

    def emit_mla(self, node: Node) -> Value:
        return self.builder.emit("mla", *self.all_values(node.args))

    def emit_umull(self, node: Node) -> Sequence[Value]:
        return self.builder.emit_all("umull", *self.all_values(node.args))

    def _access(self, node: Node) -> Sequence[Value]:
        place = node.place
        assert place
        step = 0
        if place.index:
            memory = Mem(
                self.value(place.base[0]), index=self.value(place.index), shift=place.shift
            )
        elif not place.base:
            memory = Mem(self.frame, place.offset, exact=place.aligned)
        else:
            cursor, upcoming = self.cursor(place), self.upcoming(place)
            if not -256 < place.offset - cursor.offset < 4096:
                self.seek(place, place.offset)
            if cursor.offset == place.offset and upcoming[-1][0] == "address":
                step = upcoming[1][1].offset - place.offset
                step *= len(upcoming) == 2 and 0 < step < 256
            memory = Mem(cursor.values[0], place.offset - cursor.offset, step, exact=place.aligned)
        if node.op == "store":
            made = self.builder.emit_all(
                "str" + _SUFFIXES[place.size], self.value(node.args[-1]), memory
            )
        else:
            made = self.builder.emit_all("ldr" + _SUFFIXES[place.size], memory)
        if step:
            cursor.values, cursor.offset = made[-1:], cursor.offset + memory.step
        return made

    def emit_load(self, node: Node) -> Value:
        return self._access(node)[0]

    def emit_store(self, node: Node) -> None:
        self._access(node)

    def compare(self, test: Test) -> str:
        builder = self.builder
        pairs = list(zip(self.all_values(test.left), self.all_values(test.right), strict=True))
        if len(pairs) > 1 and test.kind in ("eq", "ne"):
            self._any_set([builder.emit("eor", a, b) for a, b in pairs])
        else:
            for i, (a, b) in enumerate(pairs):
                builder.emit_all("sbcs" if i else "cmp", a, b)
        return _CONDITIONS[test.kind]

    def _any_set(self, values: Sequence[Value]) -> None:
        merged = values[0]
        for value in values[1:]:
            merged = self.builder.emit("orrs", merged, value)

    def count_down(self, counter: Sequence[Value]) -> Sequence[Value]:
        less = [
            self.builder.emit("sbcs" if i else "subs", limb, int(i == 0))
            for i, limb in enumerate(counter)
        ]
        self._any_set(less)
        return less

    def moved(self, pointer: Sequence[Value], distance: int) -> tuple[Value, ...]:
        up, down = distance & WORD, -distance & WORD
        if is_add_immediate(down) and (down < up or not is_add_immediate(up)):
            return self.builder.emit_all("sub", pointer[0], down)
        return self.builder.emit_all("add", pointer[0], self.builder.const(up))
