"""Carry-less products of any size: Karatsuba, over rows of blocks, over a backend's base case.

Small products are written out in line. Larger ones are private functions on memory, one for each
size, so that code grows with the factors and not with their product.
"""

from collections.abc import Callable, Sequence

from codegen.front.prepared import BLOCK
from codegen.labels import tag
from codegen.machine.context import Context
from codegen.machine.ir import Value

from .comb import comb, encoded_comb
from .limbs import Atom, Cell, Emitter, Limb, Polynomial, add, of_cells, of_values, padded
from .plan import Plan

_LEAST_SPREAD_LOOP = 5
_ENCODING = "encode the multiplier: transpose each 8 by 8 block of bits"


def new_emitter(
    context: Context, name: str, exported: bool, reserved: Sequence[str], mirrored: bool
) -> Emitter:
    tiles = context.target.core.carryless(context.builder(name, exported, reserved), mirrored)
    return Emitter(tiles, context.options.opt == "size")


class Products:
    """Limbs are in working order throughout."""

    def __init__(self, emitter: Emitter, plan: Plan, context: Context) -> None:
        self.emitter, self.plan, self.context = emitter, plan, context
        self.builder, self.tiles = emitter.builder, emitter.tiles
        self.ready: dict[frozenset[Atom], Limb] = {}
        """Sums of limbs that lie in memory already."""
        self._in_block = False

    def product(
        self, a: Sequence[Limb], b: Sequence[Limb], transposed: bool = False, shared: bool = False
    ) -> Polynomial:
        """`transposed` says that `b` is so already, which only an encoded plan can use.

        A `shared` product is one call, for where there are several.
        """
        count = max(len(a), len(b))
        if self.plan.encoded:
            count += -count % BLOCK
            b = b if transposed else self._encoded(b)
        whole = self._product(
            self._held(padded(a, count)), self._held(padded(b, count)), self.plan.levels, not shared
        )
        return whole[: len(a) + len(b)]

    def square(self, a: Sequence[Limb]) -> Polynomial:
        emitter = self.emitter
        if len(a) < (2 if emitter.compact else _LEAST_SPREAD_LOOP):
            return [(half,) for limb in a for half in self.tiles.spread(emitter.value(limb))]
        source, result = emitter.placed(a), emitter.temporary(2 * len(a))
        steps = [emitter.bytes, 2 * emitter.bytes]
        with emitter.walk(len(a), [source[0], result[0]], steps) as walk:
            halves = self.tiles.spread(emitter.load(walk.cells[0]))
            emitter.write(emitter.row(walk.cells[1], 2), of_values(halves))
        return of_cells(result)

    def transposed(self, limbs: Sequence[Limb]) -> Polynomial:
        """Each block of eight bytes, as a bit matrix. Doing it twice changes nothing."""

        def body(inner: Products) -> Sequence[Value]:
            out, rows = (inner._cells(BLOCK) for _ in range(2))
            values = inner.tiles.transposed(inner.emitter.values(of_cells(rows)))
            inner.emitter.write(out, of_values(values))
            return ()

        limbs = padded(limbs, len(limbs) + -len(limbs) % BLOCK)
        result = self.emitter.temporary(len(limbs))
        self.builder.note(_ENCODING)
        for start in range(0, len(limbs), BLOCK):
            self._call(
                self._function("transpose", (), body),
                result[start],
                self.emitter.placed(limbs[start : start + BLOCK])[0],
            )
        return of_cells(result)

    def _encoded(self, limbs: Sequence[Limb]) -> Polynomial:
        """Two blocks are transposed in line, so that their sum is made while both are at hand."""
        emitter = self.emitter
        if not BLOCK < len(limbs) <= 2 * BLOCK or emitter.compact or self.plan.levels == 0:
            return self.transposed(limbs)
        self.builder.note(_ENCODING)
        values = emitter.values(padded(limbs, 2 * BLOCK))
        low, high = (of_values(self.tiles.transposed(values[at : at + BLOCK])) for at in (0, BLOCK))
        cells = of_cells(emitter.copied([*low, *high, *add(low, high)]))
        sums = add(cells[:BLOCK], cells[BLOCK : 2 * BLOCK])
        self.ready.update(zip(map(frozenset, sums), cells[2 * BLOCK :], strict=True))
        return cells[: 2 * BLOCK]

    def _held(self, limbs: Polynomial) -> Polynomial:
        """Karatsuba reads a factor often, so work out once any that is more than a load."""
        if all(
            len(limb) <= 1
            and all(
                isinstance(atom, int | Value)
                or isinstance(atom, Cell)
                and (atom.aligned or self.emitter.bytes == 1)
                for atom in limb
            )
            for limb in limbs
        ):
            return limbs
        if len(limbs) <= self.tiles.IN_REGISTERS and not self.emitter.compact:
            return self.emitter.forced(limbs)
        return of_cells(self.emitter.copied(limbs))

    def _product(
        self, a: Polynomial, b: Polynomial, levels: int | None, inline: bool = False
    ) -> Polynomial:
        count, unit = len(a), BLOCK if self.plan.encoded else 1
        if not any(a) or not any(b):
            return padded([], 2 * count)
        if count <= unit or count <= self.plan.block and not levels:
            return self._block(a, self._shortened(b))
        small = count <= self.tiles.IN_REGISTERS and not self.emitter.compact
        if levels != 0 and (inline or small):
            return self._karatsuba(a, b, -(-count // (2 * unit)) * unit, levels and levels - 1)
        if levels == 0:
            count += -count % self.plan.block
        factors = [
            self.emitter.placed(padded(factor, count))[0] for factor in (a, self._shortened(b))
        ]
        result = self.emitter.temporary(2 * count)
        self._call(self._in_memory(count, levels), result[0], *factors)
        return of_cells(result[: 2 * len(a)])

    def _shortened(self, limbs: Polynomial) -> Polynomial:
        return [self.ready.get(frozenset(limb), limb) for limb in limbs]

    def _karatsuba(self, a: Polynomial, b: Polynomial, half: int, levels: int | None) -> Polynomial:
        """(1 + y)(L + y H) + y M, where y is x to the bits of `half` limbs."""
        bits = 8 * self.emitter.bytes * len(a)
        self.builder.note(f"{bits}-bit Karatsuba: the low halves")
        low = self._product(a[:half], b[:half], levels)
        self.builder.note(f"{bits}-bit Karatsuba: the high halves")
        high = self._product(a[half:], b[half:], levels)
        both = add(low, [*padded([], half), *high])
        if all(isinstance(atom, Value) for limb in high[:half] for atom in limb):
            both[half : 2 * half] = self.emitter.forced(both[half : 2 * half])
        self.builder.note(f"{bits}-bit Karatsuba: the sums of the halves")
        middle = self._product(add(a[:half], a[half:]), add(b[:half], b[half:]), levels)
        total = padded(add(both, [*padded([], half), *add(both, middle)]), 2 * len(a))
        if len(a) <= self.tiles.IN_REGISTERS and not self.emitter.compact:
            return self.emitter.forced(total)
        return total

    def _in_memory(self, count: int, levels: int | None) -> str:
        def body(inner: Products) -> Sequence[Value]:
            out, a, b = (inner._cells(size) for size in (2 * count, count, count))
            if levels == 0:
                inner._rows(out, a, b)
            else:
                inner.emitter.write(out, inner._product(of_cells(a), of_cells(b), levels, True))
            return ()

        return self._function(f"clmul{self.emitter.bits * count}", (levels, self.plan.block), body)

    def _rows(self, out: list[Cell], a: list[Cell], b: list[Cell]) -> None:
        emitter, block = self.emitter, self.plan.block
        blocks, steps = len(a) // block, [block * emitter.bytes] * 2
        emitter.write(out, [])
        with (
            emitter.walk(blocks, [out[0], b[0]], steps) as outer,
            emitter.walk(blocks, [outer.cells[0], a[0]], steps) as inner,
        ):
            total = emitter.row(inner.cells[0], 2 * block)
            product = self._block(
                *(of_cells(emitter.row(factor.cells[1], block)) for factor in (inner, outer))
            )
            emitter.write(total, add(of_cells(total), product))

    def _block(self, a: Polynomial, b: Polynomial) -> Polynomial:
        emitter, plan, count = self.emitter, self.plan, len(a)
        if plan.base == "holes":
            return of_values(self.tiles.holes(*emitter.values([*a, *b])))
        if self._in_block and plan.halves and count % 2 == 0:
            return self._karatsuba(a, b, count // 2, None)
        if self._in_block:
            return of_values(
                comb(emitter, emitter.values(a), emitter.values(b), plan.base == "branches")
            )

        def body(inner: Products) -> Sequence[Value]:
            # The factors keep clear of the registers that the result comes back in.
            order = self.context.target.core.abi.private_registers()
            width = count + count % 2
            fits = len(order) >= 2 * count + (2 - plan.encoded) * width
            spare = order[2 * count :] if fits else ()
            first = inner.builder.parameter(count, spare[:count])
            if plan.encoded:
                return encoded_comb(inner.emitter, first, inner._cells(count)[0], plan.paired)
            second = inner.builder.parameter(count, spare[width : width + count])
            inner._in_block = True
            return inner.emitter.values(inner._block(of_values(first), of_values(second)))

        name = self._function(f"clmul{emitter.bits * count}_{plan.base}", (), body)
        stream = emitter.placed(b)[0] if plan.encoded else None
        arguments = [emitter.values(a), emitter.address(stream) if stream else emitter.values(b)]
        return of_values(self.builder.call(name, arguments, [2 * count], pure=True)[0])

    def _cells(self, count: int) -> list[Cell]:
        """The next parameter, which points to limbs."""
        return self.emitter.cells(self.emitter.parameter(), 0, count * self.emitter.bytes)

    def _call(self, name: str, *cells: Cell) -> None:
        self.builder.call(name, [self.emitter.address(cell) for cell in cells])

    def _function(
        self, stem: str, content: object, body: Callable[["Products"], Sequence[Value]]
    ) -> str:
        reserved, mirrored = self.builder.function.reserved, self.tiles.mirrored
        plan = self.plan
        choices = (plan.base, plan.encoded, plan.paired, plan.halves, mirrored, reserved)
        name = f"{stem}_{tag((content, choices))}"
        if name not in self.context.functions:
            emitter = new_emitter(self.context, name, False, reserved, mirrored)
            results = body(Products(emitter, self.plan, self.context))
            self.context.define(emitter.builder.finish(*([results] if results else [])))
        return name
