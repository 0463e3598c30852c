"""Word tiles for ARMv7-M: its shifts and products, and here its ways to address memory."""

from dataclasses import replace

from codegen.select.graph import Limb, Limbs, Node, Place

from .products import ProductTiles
from .shifts import rotated, shift_of


class Tiles(ProductTiles):
    UNALIGNED_ACCESS = True
    PACKS_TABLES = True

    def accessed(self, place: Place, index: Limbs, size: int) -> Place:
        inner, kind, amount = shift_of(index[0])
        if kind != "lsl" or amount > 3:
            inner, amount = index[0], 0
        if isinstance(inner, int) or (place.base and place.offset and not _is_table(place)):
            return self.indexed(place, index)
        return replace(place, base=tuple(self.pointer(place)), offset=0, index=inner, shift=amount)

    def read_plane(self, name: str, entries: tuple[int, ...], index: Limbs) -> Limb:
        """A plane that is a rotation of one in the unit, or of a narrower one, is read as that."""
        turns = {
            amount: tuple(rotated(entry, amount) for entry in entries) for amount in (0, 8, 16, 24)
        }

        def size(amount: int) -> int:
            return self.plane_size(turns[amount])

        best = min(
            turns, key=lambda turn: (not self.stored_plane(turns[turn], size(turn)), size(turn))
        )
        return self.rotated_right(super().read_plane(name, turns[best], index), -best)


def _is_table(place: Place) -> bool:
    return isinstance(place.base[0], Node) and place.base[0].op == "symbol"
