"""What changed between two versions, function by function."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from codegen.errors import InputError
from codegen.target import Target, all_targets

from .dataflow import Reader, build_graph
from .listing import Routine, cpu_of, read_listing
from .matching import KINDS, REAL, Edit, compare

FIGURES = ("cycles", "flash", "stack")
_CONTENT_HASH = re.compile(r"[._][0-9a-f]{4,}$")


@dataclass(frozen=True)
class Change:
    file: str
    function: str
    old: Mapping[str, int] | None
    new: Mapping[str, int] | None
    """The figures; None where there is no such function."""
    edits: list[Edit]

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(edit.kind for edit in self.edits)
        return {kind: found[kind] for kind in KINDS}

    @property
    def status(self) -> str:
        if self.old is None or self.new is None:
            return "added" if self.old is None else "removed"
        kinds = {edit.kind for edit in self.edits}
        if kinds & set(REAL):
            return "changed"
        if kinds - {"same"}:
            return "equivalent"
        return "same" if self.old == self.new else "figures"

    def growth(self, figure: str) -> int | None:
        if self.old and self.new and figure in self.old and figure in self.new:
            return self.new[figure] - self.old[figure]
        return None


def find_changes(
    old: Mapping[str, str], new: Mapping[str, str], target: Target | None = None
) -> Iterator[Change]:
    """`target` is for files that do not name their CPU."""
    for file in sorted({*old, *new}):
        texts = old.get(file, ""), new.get(file, "")
        before, after = map(read_listing, texts)
        before = _under_new_names(before, after)
        for name in after | before:
            first, second = before.get(name), after.get(name)
            edits = []
            if first and second and list(map(str, first.lines)) != list(map(str, second.lines)):
                graphs = [
                    build_graph(routine.lines, _reader(file, text, target))
                    for routine, text in zip((first, second), texts, strict=True)
                ]
                edits = compare(*graphs)
            yield Change(
                file,
                name,
                first.figures if first else None,
                second.figures if second else None,
                edits,
            )
        # Code that moved into a new private function shows as growth only in the sum.
        if (one_sided := before.keys() ^ after.keys()) and not any(
            (before | after)[name].exported for name in one_sided
        ):
            old_sum, new_sum = (
                sum(each.figures.get("flash", 0) for each in side.values())
                for side in (before, after)
            )
            yield Change(file, "whole file", {"flash": old_sum}, {"flash": new_sum}, [])


def _reader(file: str, text: str, given: Target | None) -> Reader:
    target = given or all_targets().get(cpu_of(text) or "")
    if target is None or target.portable:
        raise InputError(f"{file} does not say which CPU it is for", hint="give --isa or --cpu")
    reader = target.core.listing
    return reader


def _under_new_names(old: dict[str, Routine], new: dict[str, Routine]) -> dict[str, Routine]:
    """A private function's name ends in a hash of its content, so it changes with the content."""
    arrivals = [name for name in new if name not in old]
    names = {}
    for name in old:
        stem = _CONTENT_HASH.sub("", name)
        twin = next((each for each in arrivals if _CONTENT_HASH.sub("", each) == stem), None)
        if name not in new and twin:
            arrivals.remove(twin)
            names[name] = twin

    def renamed(text: str) -> str:
        return re.sub(r"[\w.$]+", lambda found: names.get(found[0], found[0]), text)

    return (
        {
            renamed(name): replace(
                routine,
                lines=[replace(line, operands=renamed(line.operands)) for line in routine.lines],
            )
            for name, routine in old.items()
        }
        if names
        else old
    )
