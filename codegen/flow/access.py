"""Which bytes a statement reads and writes."""

from collections.abc import Iterator
from typing import NamedTuple

from . import ir


class Access(NamedTuple):
    address: ir.Address
    size: int | None
    reads: bool
    writes: bool

    @property
    def exact(self) -> bool:
        return self.address.index is None and self.size is not None and self.address.offset >= 0

    @property
    def mask(self) -> int:
        """A bit for each byte of the root that may be touched."""
        if not self.exact or self.size is None:
            return -1
        return ((1 << self.size) - 1) << self.address.offset


def accesses(statement: ir.Statement) -> list[Access]:
    """Those of the statement itself, without the statements nested in it."""
    match statement:
        case ir.Load(result, address):
            return [Access(address, result.width // 8, True, False)]
        case ir.Store(value, address):
            return [Access(address, value.width // 8, False, True)]
        case ir.Call():
            return [
                Access(address, effect.size, effect.reads, effect.writes)
                for address, effect in zip(ir.addresses(statement), statement.effects, strict=True)
            ]
    return []


def all_accesses(body: list[ir.Statement]) -> Iterator[tuple[ir.Statement, Access]]:
    for statement in ir.walk(body):
        for access in accesses(statement):
            yield statement, access
