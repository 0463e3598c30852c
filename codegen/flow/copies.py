"""Removes copies of whole objects, by letting a local live where it is copied to or from."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from . import ir
from .access import Access, accesses, all_accesses
from .arithmetic import ones
from .bulk import Action, Bulk
from .dead import live_after, live_bytes
from .ir import Address
from .traits import Traits, may_alias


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
            body[:] = [statement for statement in body if statement not in idle]


def shrink_copies(function: ir.Function, traits: Traits) -> bool:
    """A copy to a local, of which only a few words are ever read, becomes a copy of those."""
    calls = [call for call in ir.walk(function.body) if isinstance(call, ir.Call)]
    passed = Counter(address.base for call in calls for address in ir.addresses(call))
    copies = {
        call: target.base
        for call in calls
        if isinstance(call, Bulk) and call.action is Action.COPY
        for target in ir.addresses(call)[:1]
        if isinstance(target.base, ir.Slot) and passed[target.base] == 1 and not target.index
    }
    live = live_after(function) if copies else {}
    instead: dict[ir.Statement, list[ir.Statement]] = {}
    for copy, slot in copies.items():
        wanted = live_bytes(live[copy], slot) & accesses(copy)[0].mask
        if wanted.bit_count() <= traits.register_bytes // 2:
            instead[copy] = list(_copy_of_bytes(copy, wanted, traits))
    for body in ir.all_blocks(function.body) if instead else ():
        body[:] = [new for old in body for new in instead.get(old, [old])]
    return bool(instead)


def _copy_of_bytes(copy: Bulk, wanted: int, traits: Traits) -> Iterator[ir.Statement]:
    """`wanted` has a bit for each byte of the target's object."""
    target, source = ir.addresses(copy)
    unit = traits.word_bytes if traits.unaligned_words else min(target.align, source.align)
    for offset in range(0, copy.size, unit):
        size = min(unit, copy.size - offset)
        if (wanted >> (target.offset + offset)) & ones(size):
            word = ir.Value(8 * size, secret=True)
            places = [
                replace(at, offset=at.offset + offset, align=min(at.align, unit))
                for at in (source, target)
            ]
            yield ir.Load(word, places[0], note=copy.note)
            yield ir.Store(word, places[1], note=copy.note)


class _Block:
    def __init__(self, body: list[ir.Statement]) -> None:
        self.body = body
        self.declared: dict[ir.Root, int] = {
            each.slot: n for n, each in enumerate(body) if isinstance(each, ir.Declare)
        }
        self.touched = [_accesses(statement) for statement in body]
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
        reach, written = Access(home, size, True, True).mask, any(access.writes for access in own)
        for n in range(users[0], users[-1] + 1):
            # The step that first writes the slot has read all its inputs by then.
            first = self.body[n] if outward and n == users[0] else None
            reads_first = isinstance(first, Bulk) and first.action is Action.STEP
            if n != position and any(
                may_alias(access.address.base, home.base)
                and access.mask & reach
                and (access.writes or ((outward or written) and not reads_first))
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
