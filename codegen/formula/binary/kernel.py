"""Writes a formula with one output and no inverse or power as one function."""

from collections.abc import Sequence

from codegen.flow.formula import Formula, Node, Operation, Place
from codegen.formula.graph import labels
from codegen.front import layout, prepared
from codegen.front.prepared import Form
from codegen.front.types import BinaryField, Type, Word
from codegen.machine.context import Context
from codegen.machine.ir import Function

from .limbs import Cell, Limb, Polynomial, add, cells_of, of_cells, turned, xor
from .plan import Plan
from .products import Products, new_emitter
from .reduction import Reducer, scaled
from .steps import field_of, sparse_factor
from .tables import table_product


class Kernel:
    """Between nodes, limbs are in the order in which the plain field stores them."""

    def __init__(
        self,
        name: str,
        exported: bool,
        reserved: Sequence[str],
        formula: Formula,
        plan: Plan,
        context: Context,
    ) -> None:
        self.formula, self.plan, self.target = formula, plan, context.target
        self.field = field_of(formula)
        reflected = bool(self.field and self.field.reflected)
        mirrored = reflected and not prepared.unreflects(self.target.word_bits)
        self.emitter = new_emitter(context, name, exported, reserved, mirrored)
        self.tiles, self.builder = self.emitter.tiles, self.emitter.builder
        self.turns = reflected and self.tiles.turns()
        self.products = Products(self.emitter, plan, context)
        self.pointers = [self.emitter.parameter() for _ in range(formula.parameters)]
        self.reductions: list[str] = []
        self._labels = labels(formula)
        self._made: dict[int, Polynomial] = {}

    def build(self) -> Function:
        ((place, index),) = self.formula.outputs
        node = self.formula.nodes[index]
        cells = self._cells(place, node.type)
        if isinstance(node.value, Place):
            limbs = of_cells(self._cells(node.value, node.type))
        else:
            limbs = self._limbs(index)
        self.builder.note(f"store {self.formula.describe(place)}")
        if self._overwrites(place, cells, limbs):
            limbs = of_cells(self.emitter.copied(limbs))
        self.emitter.write(cells, limbs)
        return self.builder.finish()

    def _overwrites(self, place: Place, cells: list[Cell], limbs: Polynomial) -> bool:
        """Whether writing in order might destroy an input that a later limb still reads."""
        aliasing = self.formula.aliasing
        nodes = self.formula.nodes
        loose = any(
            isinstance(node.value, Place) and not isinstance(node.type, BinaryField)
            for node in nodes
        ) and not isinstance(nodes[-1].type, BinaryField)
        for k, limb in enumerate(limbs[: len(cells)]):
            for cell in (source for source in cells_of(limb) if source.base in self.pointers):
                read = Place(
                    [pointer is cell.base for pointer in self.pointers].index(True), cell.offset
                )
                pair = (min(place.parameter, read.parameter), max(place.parameter, read.parameter))
                # Elements are the same or apart, but views of bytes may be any distance apart.
                if pair in aliasing.anywhere and not loose:
                    continue
                if k and aliasing.overlap(place, k * self.emitter.bytes, read, cell.size):
                    return True
        return False

    def _cells(self, place: Place, type_: Type) -> list[Cell]:
        aligned = layout.align_of(type_, self.target) == self.target.word_bytes
        return self.emitter.cells(
            self.pointers[place.parameter],
            place.offset,
            layout.size_of(type_, self.target),
            aligned,
        )

    def _form(self, type_: Type) -> Form:
        return (
            prepared.form_of(type_, self.target.word_bits)
            if isinstance(type_, BinaryField)
            else Form.PLAIN
        )

    def _turned(self, limbs: Sequence[Limb]) -> Polynomial:
        return [turned(limb) if self.turns else limb for limb in limbs]

    def _limbs(self, index: int) -> Polynomial:
        if index not in self._made:
            self._made[index] = self._evaluate(index, self.formula.nodes[index])
        return self._made[index]

    def _evaluate(self, index: int, node: Node) -> Polynomial:
        match node.operation:
            case Operation.INPUT:
                return self._input(node)
            case Operation.CONSTANT:
                assert isinstance(node.value, int)
                data, size = layout.encode(node.type, node.value, self.target), self.emitter.bytes
                return [
                    xor((int.from_bytes(data[at : at + size], "little"),))
                    for at in range(0, len(data), size)
                ]
            case Operation.MUL:
                return self._multiply(index, node)
        operands = [self._limbs(operand) for operand in node.operands]
        self.builder.note(self._labels[index])
        match node.operation:
            case Operation.ADD:
                return add(*operands)
            case Operation.CLMUL:
                if node.operands[0] == node.operands[1] and self.plan.squares:
                    return self.products.square(operands[0])
                return self.products.product(operands[0], operands[1])
            case Operation.FROM_BYTES:
                source = self.formula.nodes[node.operands[0]].type
                length = (
                    source.bits
                    if isinstance(source, Word)
                    else 8 * layout.size_of(source, self.target)
                )
                return self._reduced(self._turned(operands[0]), length)
            case Operation.IS_ZERO:
                return [self._is_zero(operands[0])]
            case Operation.CONVERT:
                own, form = operands[0], self._form(node.type)
                own = self._turned(own) if form is Form.UNREFLECTED else own
                own = self.products.transposed(own) if form is Form.TRANSPOSED else own
                return own + self._sums(node.type, own)
        return operands[0]

    def _sums(self, type_: Type, own: Polynomial) -> Polynomial:
        """The limbs that follow a prepared element."""
        size = self.emitter.bytes
        sums = prepared.sums_of(type_, 8 * size) if isinstance(type_, BinaryField) else []
        return [xor(*(own[at // size] for at in places)) for places in sums[::size]]

    def _stored(self, node: Node) -> Polynomial:
        """An input as it lies, without any sums, which products are told of."""
        assert isinstance(node.value, Place)
        limbs = of_cells(self._cells(node.value, node.type))
        sums = self._sums(node.type, limbs)
        count = len(limbs) - len(sums)
        self.products.ready.update(zip(map(frozenset, sums), limbs[count:], strict=True))
        return limbs[:count]

    def _input(self, node: Node) -> Polynomial:
        limbs, form = self._stored(node), self._form(node.type)
        if form is Form.PLAIN:
            return limbs
        assert self.field
        count = self.emitter.count(self.field.bits)
        if form is Form.TABLES:
            first = count * prepared.factors_of(self.field, count * self.emitter.bytes).index(1)
            return limbs[first : first + count]
        return (
            self.products.transposed(limbs)[:count]
            if form is Form.TRANSPOSED
            else (self._turned(limbs))
        )

    def _multiply(self, index: int, node: Node) -> Polynomial:
        assert self.field
        bits, (left, right) = self.field.bits, node.operands
        a, other = self._limbs(left), self.formula.nodes[right]
        form = self._form(other.type)
        ready = form is Form.TABLES or form is Form.TRANSPOSED and self.plan.encoded
        factor = sparse_factor(self.formula, node)
        b = a if ready or factor else self._limbs(right)
        self.builder.note(self._labels[index])
        if factor:
            return self._reduced(
                scaled(self.emitter, self._turned(a), bits, factor), bits + factor.bit_length() - 1
            )
        if form is Form.TABLES:
            assert isinstance(other.value, Place)
            whole = table_product(self.emitter, a, self._cells(other.value, other.type)[0])
            # An entry is reduced, then shifted by the bytes below the one that chose it.
            return self._reduced(self._turned(whole), bits + 8 * (self.field.byte_length - 1))
        if ready:
            whole = self.products.product(a, self._stored(other), transposed=True)
        elif left == right and self.plan.squares:
            whole = self.products.square(self._turned(a))
        else:
            whole = self.products.product(self._turned(a), self._turned(b))
        return self._reduced(whole, 2 * bits - 1)

    def _reduced(self, limbs: Polynomial, length: int) -> Polynomial:
        """From working order to stored order."""
        assert self.field
        reducer = Reducer(self.products, self.field.polynomial)
        if length > self.field.bits:
            self.reductions.append(reducer.method(length))
        return self._turned(reducer.reduced(limbs, length))

    def _is_zero(self, limbs: Polynomial) -> Limb:
        emitter, tiles = self.emitter, self.tiles
        seen = None
        for start in range(0, len(limbs), tiles.BATCH):
            for value in emitter.values(limbs[start : start + tiles.BATCH]):
                seen = value if seen is None else tiles.or_(seen, value)
        assert seen is not None
        return (tiles.and_(tiles.mask_of_nonzero(seen), self.builder.const(1)), 1)
