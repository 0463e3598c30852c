"""Removes copies of whole objects, by letting a local live where it is copied to or from."""

from dataclasses import replace

from codegen.flow import ir
from codegen.flow.access import Access, accesses, all_accesses
from codegen.flow.bulk import Action, Bulk
from codegen.flow.ir import Address
from codegen.flow.traits import may_alias


def remove_copies(function: ir.Function) -> None:
    for body in [function.body, *(block for each in ir.walk(function.body)
                                  for block in ir.blocks(each))]:
        for copy in [
            each for each in body if isinstance(each, Bulk) and each.action is Action.COPY
        ]:
            target, source = ir.addresses(copy)
            if replace(target, align=1) == replace(source, align=1) or any(
                    _merge(body, copy, local, other)
                    for local, other in ((source, target), (target, source))):
                body.remove(copy)


def _merge(body: list[ir.Statement], copy: Bulk, local: Address, other: Address) -> bool:
    """Move the slot at `local` to `other`, if nothing can tell. The copy is then idle."""
    slot = local.base
    if (not isinstance(slot, ir.Slot) or slot is other.base or slot.size != copy.size
            or other.flash or other.align < slot.align):
        return False
    declared = {each.slot: n for n, each in enumerate(body) if isinstance(each, ir.Declare)}
    if slot not in declared:
        return False
    touched = [[access for _, access in all_accesses([each])] for each in body]
    users = [n for n, here in enumerate(touched) if any(a.address.base is slot for a in here)]
    position, outward = body.index(copy), local == ir.addresses(copy)[1]
    if position != users[-1 if outward else 0] or (outward and other.index):
        return False
    if other.index and any(a.address.base is slot and a.address.index for h in touched for a in h):
        return False
    reach = Access(other, copy.size, True, True).mask
    written = any(access.writes and access.address.base is slot
                  for n in users if n != position for access in touched[n])
    for n in range(users[0], users[-1] + 1):
        for access in touched[n] if n != position else ():
            clash = may_alias(access.address.base, other.base) and access.mask & reach
            if clash and (outward or written or access.writes) and not (
                    outward and n == users[0] and _reads_first(body[n], access)):
                return False
    # A local that changes may take over its source only if that is a local which is done with.
    if not outward and written and not (other.base in declared and not any(
            access.address.base is other.base and access.mask & reach
            for here in touched[position + 1:] for access in here)):
        return False
    _rename(body, copy, slot, other)
    if isinstance(other.base, ir.Slot) and declared.get(other.base, -1) > declared[slot]:
        body.insert(declared[slot], body.pop(declared[other.base]))
    return True


def _reads_first(statement: ir.Statement, access: Access) -> bool:
    """Whether the access is a read that its statement makes before it writes anything."""
    return (isinstance(statement, Bulk) and statement.action is Action.STEP
            and not access.writes and access in accesses(statement))


def _rename(body: list[ir.Statement], copy: Bulk, slot: ir.Slot, home: Address) -> None:
    def moved(address: Address) -> Address:
        if address.base is not slot:
            return address
        return replace(address, base=home.base, offset=home.offset + address.offset,
                       index=address.index or home.index)

    for statement in ir.walk(body):
        if isinstance(statement, ir.Load | ir.Store):
            statement.address = moved(statement.address)
        elif isinstance(statement, ir.Call) and statement is not copy:
            statement.args = tuple(moved(arg) if isinstance(arg, Address) else arg
                                   for arg in statement.args)
