"""An op that is to be proved, with all that is known of it."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from codegen.contract.claims import Contract, Number
from codegen.contract.survey import notable_numbers
from codegen.front import nodes
from codegen.front.layout import offsets_of
from codegen.front.signature import signature_of
from codegen.front.types import Word, parts
from codegen.target import Target

from .execute.call import Call, Overlay
from .samples import Sample, is_admitted, samples

_COMMON_BLOCKS = (16, 64)
"""Stands in for a source's constants where there is no source."""
_LONGEST_FOR_A_BRANCH = 2048


@dataclass(frozen=True)
class Export:
    contract: Contract
    target: Target
    source: nodes.Function | None = None
    stack: int | None = None
    """The depth that the file claims, if it does."""
    lengths: Sequence[int] | None = None
    """The caller's choice of samples."""
    general_runs: list[Call] = field(default_factory=list)
    """The run that stood for every length, once it has been made."""
    original: nodes.Function | None = None
    """The source as it was written, if `source` is the compiler's word code for a small prime."""

    unset: frozenset[tuple[str, int]] = frozenset()
    """The scalars of its inputs, by argument and offset, that a caller may not have set."""

    def overlays(self, matters: Callable[[str, str], bool] = lambda *_: True) -> list[Overlay]:
        """Each way for its outputs to be its inputs, of the pairs for which that matters."""
        aliases = tuple(pair for pair in self.contract.aliases if matters(*pair))
        return [
            {name: (output, 0) for name, output in pattern.items()}
            for pattern in replace(self.contract, aliases=aliases).aliasings()
        ]

    def samples(self, numbers: Sequence[Number]) -> Iterator[Sample]:
        if not numbers:
            return iter([{}])
        if self.lengths:
            chosen = (dict.fromkeys(numbers, length) for length in self.lengths)
            return (each for each in chosen if is_admitted(self.contract, each))
        constants = notable_numbers(self.source) if self.source else _COMMON_BLOCKS
        return self.admitted(samples(self.contract, numbers, constants))

    def samples_beyond(self, taken: Collection[tuple[int, bool]]) -> Iterator[Sample]:
        """One for each way that a branch of the machine code can go, unless it is taken by then."""
        for call in self.general_runs:
            for way, facts in call.explorer.taken.items():
                if way not in taken and (found := call.publics_where(facts, _LONGEST_FOR_A_BRANCH)):
                    yield from self.admitted([found])

    def admitted(self, found: Iterable[Sample]) -> Iterator[Sample]:
        cut = ({number: n & self._limit(number) for number, n in each.items()} for each in found)
        return (each for each in cut if is_admitted(self.contract, each))

    def _limit(self, number: Number) -> int:
        """A word of the source may have fewer bits than the bytes that hold it."""
        for parameter in signature_of(self.source).parameters if self.source else ():
            type_, offset = parameter.type, number.offset
            while parameter.name == number.argument and parts(type_):
                starts = offsets_of(type_, self.target)
                at = bisect_right(starts, offset) - 1
                type_, offset = parts(type_)[at], offset - starts[at]
            if parameter.name == number.argument and isinstance(type_, Word):
                return type_.mask
        return number.limit
