"""How to multiply and reduce polynomials: the defaults, and what a schedule changes."""

from dataclasses import dataclass, replace

from codegen.errors import InputError
from codegen.formula.directives import checked
from codegen.front.prepared import BLOCK, fills_blocks
from codegen.front.schedule import Directive, Schedule
from codegen.machine.context import Context

REDUCTIONS = ("fold", "bits", "barrett")
_MOST_LEVELS = 7
_SPARE_REGISTERS = 4  # of a comb: its masks or garbage, and its counter
_COMPACT_BYTES = 4


@dataclass(frozen=True)
class Plan:
    base: str
    """The base case: masks, holes or branches."""
    block: int
    """The most limbs that it takes."""
    levels: int | None
    """Of Karatsuba; None is as many as reach the block. Below them, blocks go row by row."""
    halves: bool = False
    """Within a block, Karatsuba goes on while the limbs are even in number."""
    paired: bool = False
    """An encoded comb takes its rows in pairs, which needs every register."""
    reduce: str = ""
    """One of REDUCTIONS, or empty for the one that suits the polynomial."""
    squares: bool = True
    tables: bool = False
    """Every product first makes tables of one factor."""
    fuse: bool | None = None

    @property
    def encoded(self) -> bool:
        """The multiplier is transposed, which makes room for the largest block."""
        return self.base == "branches" and self.block == BLOCK

    def directives(self) -> list[Directive]:
        """Those that ask for this plan."""
        levels = {"levels": self.levels} if self.levels else {}
        block = {} if self.halves else {"block": self.block}
        return [
            Directive("multiply", ("schoolbook" if self.levels == 0 else "karatsuba",), levels),
            Directive("base", ("tables",))
            if self.tables
            else Directive("base", (self.base,), block),
        ]


def make_plan(schedule: Schedule, limbs: int, context: Context, reserved: int) -> Plan:
    """For factors of `limbs` limbs, when `reserved` registers may not be used."""
    target, options = context.target, context.options
    tiles = target.core.carryless
    conventions = target.core.abi
    free = len(conventions.ORDER) - len(conventions.FRAME_POINTER) - reserved
    compact = options.opt == "size"

    def blocks(base: str) -> list[int]:
        if base == "holes":
            return [1]
        encodes = base == "branches" and target.word_bits == 8 and free >= 3 * BLOCK + 5
        most = max((free - _SPARE_REGISTERS + 1) // 4, 1)
        return [*range(1, most + 1), *([BLOCK] if encodes else [])]

    bases = list(tiles.BLOCKS)
    base = bases[0]
    if "branches" in options.allow and target.word_bits < 32:
        base = "branches"
    elif compact:
        base = "masks"
    plan, block = Plan(base, 0, 0 if compact else None), None
    if directive := schedule.get("base"):
        kind, settings = checked(
            directive, {name: {"block": blocks(name)} for name in bases} | {"tables": {}}
        )
        if (needs := {"branches": "branches", "tables": "lookups"}.get(kind)) and (
            needs not in options.allow
        ):
            raise InputError(
                f"base {kind} breaks the default timing policy",
                directive.location,
                f"build with --allow {needs}, or write base {bases[0]}",
            )
        plan = replace(plan, tables=True) if kind == "tables" else replace(plan, base=kind)
        block = settings.get("block")
    if directive := schedule.get("multiply"):
        plan = replace(plan, levels=_levels(directive, limbs, block))
    if plan.base == "masks" and block is None and plan.levels is None:
        plan = replace(plan, halves=True)
    if block is None:
        legal = blocks(plan.base)
        block = max(size for size in legal if size <= tiles.BLOCKS[plan.base])
        part = -(-limbs >> (plan.levels or 0))
        if BLOCK in legal and plan.base == "branches" and fills_blocks(part):
            block = BLOCK
        elif plan.levels is not None:
            most = min(block, max(_COMPACT_BYTES // target.word_bytes, 1)) if compact else block
            block = max(size for size in range(1, most + 1) if part % size == 0 or not compact)
    plan = replace(plan, block=block)
    return _with_others(
        replace(plan, paired=plan.encoded and not reserved and not compact), schedule
    )


def _levels(directive: Directive, limbs: int, block: int | None) -> int | None:
    kind, settings = checked(
        directive, {"schoolbook": {}, "karatsuba": {"levels": range(1, _MOST_LEVELS + 1)}}
    )
    if kind == "schoolbook":
        return 0
    levels: int | None = settings.get("levels")
    parts = -(-limbs // BLOCK) if block == BLOCK else limbs
    if levels and levels > (most := (parts - 1).bit_length()):
        hint = f"give levels from 1 to {most}" if most else "use multiply schoolbook"
        raise InputError(
            f"the factors have {parts} {'block' if block == BLOCK else 'word'}(s) on "
            f"this core, too few for {levels} level(s) of Karatsuba",
            directive.location,
            hint,
        )
    return levels


def _with_others(plan: Plan, schedule: Schedule) -> Plan:
    def choice(name: str, *kinds: str) -> str:
        directive = schedule.get(name)
        return checked(directive, {kind: {} for kind in kinds})[0] if directive else ""

    choice("invert", "chain")
    fuse = choice("fuse", "always", "never")
    return replace(
        plan,
        reduce=choice("reduce", *REDUCTIONS),
        fuse=fuse == "always" if fuse else None,
        squares=choice("square", "dedicated", "product") != "product",
    )
