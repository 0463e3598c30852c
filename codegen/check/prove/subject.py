"""An op that is to be proved, with all that is known of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from codegen.contract.claims import Contract, Number
from codegen.contract.survey import notable_numbers
from codegen.front import nodes
from codegen.target import Target

from .execute.call import Overlay
from .samples import Sample, is_admitted, samples

_COMMON_BLOCKS = (16, 64)
"""Stands in for a source's constants where there is no source."""


@dataclass(frozen=True)
class Export:
    contract: Contract
    target: Target
    source: nodes.Function | None = None
    stack: int | None = None
    """The depth that the file claims, if it does."""
    lengths: Sequence[int] | None = None
    """The caller's choice of samples."""

    def overlays(self) -> list[Overlay]:
        """Each way for its outputs to be its inputs."""
        return [
            {name: (output, 0) for name, output in pattern.items()}
            for pattern in self.contract.aliasings()
        ]

    def samples(self, numbers: Sequence[Number]) -> Iterator[Sample]:
        if not numbers:
            return iter([{}])
        if self.lengths:
            chosen = (dict.fromkeys(numbers, length) for length in self.lengths)
            return (each for each in chosen if is_admitted(self.contract, each))
        constants = notable_numbers(self.source) if self.source else _COMMON_BLOCKS
        return samples(self.contract, numbers, constants)
