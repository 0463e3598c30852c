"""Reads a schedule's directives into a plan, and writes a plan back as directives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from codegen.errors import InputError
from codegen.front.layout import Shape
from codegen.front.schedule import Directive

from ..directives import Legal, checked
from .costs import MOST_UNROLLED_BYTES
from .plan import KARATSUBA_KINDS, Plan, Traits, Workload

Changes = dict[str, Any]
_FLAG = range(2)
_WORDS = range(1, 17)
_MOST_LEVELS = 6


@dataclass(frozen=True)
class _Reader:
    work: Workload
    traits: Traits
    word_bits: int

    @property
    def words(self) -> int:
        return -(-self.work.bits // self.word_bits)

    def multiply(self, directive: Directive) -> Changes:
        kind, options = checked(
            directive,
            {
                "schoolbook": {"products": (3, 4)},
                "karatsuba": {
                    "levels": range(1, _MOST_LEVELS + 1),
                    "kind": KARATSUBA_KINDS,
                    "products": (3, 4),
                },
            },
        )
        self._require_room(directive)
        levels = self._levels(directive, options.get("levels", int(kind == "karatsuba")))
        changes: Changes = {"levels": levels, "square_levels": levels, "looped": 0}
        if "kind" in options:
            changes["kind"] = options["kind"]
        if "products" in options:
            changes["extension"] = "karatsuba" if options["products"] == 3 else "schoolbook"
        return changes

    def _require_room(self, directive: Directive) -> None:
        """For a directive that asks for products as straight code."""
        size = self.words**2 * self.traits.product_bytes
        if size > MOST_UNROLLED_BYTES:
            cause = f"unrolled, a {self.work.bits}-bit product takes about {size // 1000:.0f} KB"
            raise InputError(cause, directive.location, "write `base loop`, or leave it out")

    def _levels(self, directive: Directive, levels: int) -> int:
        most = max(self.words - 1, 0).bit_length()
        if levels > most and self.work.products + self.work.squares:
            hint = f"give levels from 1 to {most}" if most else "use multiply schoolbook"
            cause = (
                f"{self.work.bits}-bit factors have {self.words} word(s) on this core, "
                f"too few for {levels} level(s) of Karatsuba"
            )
            raise InputError(cause, directive.location, hint)
        return levels

    def square(self, directive: Directive) -> Changes:
        kind, options = checked(
            directive, {"dedicated": {"levels": range(_MOST_LEVELS + 1)}, "product": {}}
        )
        changes: Changes = {"dedicated_square": kind == "dedicated"}
        if kind == "dedicated" and not self.work.products:  # a loop of rows knows no square
            changes["looped"] = 0
        if "levels" in options:
            changes["square_levels"] = self._levels(directive, options["levels"])
        return changes

    def base(self, directive: Directive) -> Changes:
        tiles: Legal = {"block": _WORDS, **self.traits.settings}
        kind, options = checked(
            directive,
            dict.fromkeys(self.traits.bases, tiles) | {"loop": {"words": _WORDS, "block": _WORDS}},
        )
        if kind == "loop":
            return {"looped": options.get("words", 1), "block": options.get("block", 0)}
        self._require_room(directive)
        block = {"block": options.pop("block")} if "block" in options else {}
        return {"base": kind, "looped": 0, "settings": options} | block

    def reduce(self, directive: Directive) -> Changes:
        digits = range(self.word_bits, 257, self.word_bits)
        kind, options = checked(
            directive,
            {
                "lazy": {},
                "eager": {},
                "fold": {"chain": _FLAG, "top_first": _FLAG},
                "sparse": {"digit": digits},
                "montgomery": {"digit": digits},
            },
        )
        if kind in ("lazy", "eager"):
            return {"lazy": kind == "lazy"}
        if field := self.work.field:
            legal = {Shape.SPARSE: ("sparse", "montgomery"), Shape.GENERAL: ("montgomery",)}.get(
                field.shape, ("fold",)
            )
            if kind not in legal:
                raise InputError(
                    f"reduce {kind} does not suit a {field.shape} prime",
                    directive.location,
                    f"choose from {', '.join(legal)}, lazy, eager",
                )
        if kind == "fold":
            return {name: bool(value) for name, value in options.items()}
        dense = kind == "montgomery" and field is not None and field.shape is Shape.SPARSE
        return options | {"sparse": not dense}

    def invert(self, directive: Directive) -> Changes:
        kind, options = checked(directive, {"chain": {"window": range(1, 6)}, "divsteps": {}})
        if kind == "divsteps":  # the front end has made a call of every inverse that it suits
            cause = "invert divsteps has no effect: there is no inverse modulo a prime"
            raise InputError(cause, directive.location, "a power is always a chain")
        return {"window": Plan.window} | options

    def fuse(self, directive: Directive) -> Changes:
        return {"fuse": checked(directive, {"always": {}, "never": {}})[0] == "always"}

    def seed(self, directive: Directive) -> Changes:
        if len(directive.arguments) != 1 or not directive.kind.isdigit() or directive.options:
            raise InputError("seed takes one whole number", directive.location, "write seed 1")
        if not self.traits.searches:
            cause = "seed has no effect: this core's tiles are not found by a search"
            raise InputError(cause, directive.location, "limit it, as in `schedule f for avr`")
        return {"seed": int(directive.kind)}


def overrides(
    directives: Sequence[Directive], work: Workload, traits: Traits, word_bits: int
) -> Callable[[Plan], Plan]:
    """Checks the directives, and returns what they do to a plan."""
    reader, changes = _Reader(work, traits, word_bits), Changes()
    for directive in directives:
        changes |= getattr(reader, directive.name)(directive)
    settings = changes.pop("settings", {})
    return lambda plan: replace(plan, settings={**plan.settings, **settings}, **changes)


def describe(plan: Plan, work: Workload, traits: Traits) -> list[Directive]:
    """The directives that ask for this plan, as far as it matters to this work."""

    def line(name: str, kind: str | int, /, **options: int | str) -> None:
        lines.append(Directive(name, (kind,), options))

    lines: list[Directive] = []
    if work.products + work.squares:
        count = {"products": 3 if plan.extension == "karatsuba" else 4} if work.extension else {}
        if plan.levels:
            line("multiply", "karatsuba", levels=plan.levels, kind=plan.kind, **count)
        else:
            line("multiply", "schoolbook", **count)
        if work.squares and plan.dedicated_square:
            line("square", "dedicated", levels=plan.square_levels)
        elif work.squares:
            line("square", "product")
    block = {"block": plan.block} if plan.block else {}
    if plan.looped:
        line("base", "loop", words=plan.looped, **block)
    elif plan.block or plan.settings or plan.base:
        line("base", plan.base or traits.bases[0], **block, **plan.settings)
    if work.field and work.field.montgomery:
        sparse = plan.sparse and work.field.shape is Shape.SPARSE
        line(
            "reduce",
            "sparse" if sparse else "montgomery",
            **({"digit": plan.digit} if plan.digit else {}),
        )
    elif work.field:
        line("reduce", "fold", chain=int(plan.chain), top_first=int(plan.top_first))
    if work.field and not plan.lazy:
        line("reduce", "eager")
    if plan.fuse is not None:
        line("fuse", "always" if plan.fuse else "never")
    if plan.seed:
        line("seed", plan.seed)
    return lines
