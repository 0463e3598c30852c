"""Removes copies of whole objects, by letting a local live where it is copied to or from."""

from bisect import insort
from collections import defaultdict
from dataclasses import replace

from . import ir
from .access import Access, all_accesses
from .bulk import Action, Bulk
from .ir import Address
from .traits import may_alias


def remove_copies(function: ir.Function) -> None:
    for body in ir.all_blocks(function.body):
        copies = [
            (n, each)
            for n, each in enumerate(body)
            if isinstance(each, Bulk) and each.action is Action.COPY
        ]
        if copies:
            block = _Block(body)
            idle = {copy for position, copy in copies if block.removes(position, copy)}
            body[:] = [each for each in body if each not in idle]


class _Block:
    def __init__(self, body: list[ir.Statement]) -> None:
        self.body = body
        self.declared: dict[ir.Root, int] = {
            each.slot: n for n, each in enumerate(body) if isinstance(each, ir.Declare)
        }
        self.touched = [_accesses(each) for each in body]
        self.users: dict[ir.Root, list[int]] = defaultdict(list)
        for n, here in enumerate(self.touched):
            for root in {access.address.base for access in here}:
                self.users[root].append(n)

    def removes(self, position: int, copy: Bulk) -> bool:
        target, source = ir.addresses(copy)
        if replace(target, align=1) != replace(source, align=1):
            # The newer local moves if it can, or a chain would be renamed at each link.
            if self._can_move(position, copy.size, target, source, outward=False):
                self._move(target.base, source)
            elif self._can_move(position, copy.size, source, target, outward=True):
                self._move(source.base, target)
            else:
                return False
        self.touched[position] = []
        return True

    def _can_move(
        self, position: int, size: int, local: Address, home: Address, outward: bool
    ) -> bool:
        """Whether the slot could lie at `home` unnoticed. An `outward` copy reads the slot."""
        slot, users = local.base, self.users[local.base]
        if (
            not isinstance(slot, ir.Slot)
            or slot not in self.declared
            or slot is home.base
            or slot.size != size
            or home.flash
            or home.align < slot.align
            or position != users[-1 if outward else 0]
        ):
            return False
        own = [
            access
            for n in users
            if n != position
            for access in self.touched[n]
            if access.address.base is slot
        ]
        if home.index and (outward or any(access.address.index for access in own)):
            return False
        reach, written = Access(home, size, True, True).mask, any(each.writes for each in own)
        for n in range(users[0], users[-1] + 1):
            # The step that first writes the slot has read all its inputs by then.
            first = self.body[n] if outward and n == users[0] else None
            reads_first = isinstance(first, Bulk) and first.action is Action.STEP
            if n != position and any(
                may_alias(access.address.base, home.base)
                and access.mask & reach
                and (access.writes or (outward or written) and not reads_first)
                for access in self.touched[n]
            ):
                return False
        # A local that changes may take over its source only if that is a local which is done with.
        return (
            outward
            or not written
            or (home.base in self.declared and self.users[home.base][-1] == position)
        )

    def _move(self, slot: ir.Root, home: Address) -> None:
        def moved(address: Address) -> Address:
            if address.base is not slot:
                return address
            return replace(
                address,
                base=home.base,
                offset=home.offset + address.offset,
                index=address.index or home.index,
            )

        for n in self.users.pop(slot):
            for statement in ir.walk([self.body[n]]):
                ir.map_addresses(statement, moved)
            self.touched[n] = self.touched[n] and _accesses(self.body[n])
            insort(self.users[home.base], n)
        early, late = self.declared.pop(slot), self.declared.get(home.base, -1)
        if late > early:
            self.body[early], self.body[late] = self.body[late], self.body[early]
            self.declared[home.base] = early


def _accesses(statement: ir.Statement) -> list[Access]:
    return [access for _, access in all_accesses([statement])]
