"""Lengths and public words at which to try an op, where a proof for all of them is lacking."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, product

from codegen.contract.claims import Contract, Number, whole
from codegen.contract.conditions import value_of

from .execute.expression import is_zero

Sample = dict[Number, int]
LONGEST = 300
"""In bytes. A constant above this is not taken for a length."""
_MOST_CANDIDATES = 20_000


def lengths_in(contract: Contract) -> list[Number]:
    return [whole(each) for each in contract.arguments if each.kind == "length"]


def conditioned(contract: Contract) -> list[Number]:
    """The numbers that the caller must keep in range."""
    parts = (part for condition in contract.requires for part in condition.parts())
    return list(dict.fromkeys(part for part in parts if isinstance(part, Number)))


def is_admitted(contract: Contract, sample: Mapping[Number, int]) -> bool:
    return all(value_of(each, sample.__getitem__, is_zero) for each in contract.requires)


def samples(
    contract: Contract, numbers: Sequence[Number], constants: Iterable[int]
) -> Iterator[Sample]:
    """Small values, and those next to each constant; first all alike, then each pair apart."""
    stated = (part for each in contract.requires for part in each.parts() if isinstance(part, int))
    near = {constant + step for constant in chain(constants, stated) for step in (-1, 0, 1)}
    units = {contract.length_of(each): max(each.size, 1) for each in contract.arguments}
    values = sorted(each for each in near | {0, 1, 2, 3} if 0 <= each <= LONGEST)
    count, seen = len(numbers), set[tuple[int, ...]]()
    alike = ((value,) * count for value in values)
    apart = (
        tuple(value if at == odd else rest for at in range(count))
        for value in values
        for rest in (1, value + 1, 0)
        for odd in range(count)
    )
    # Only conditions that admit few of the others need these.
    every = islice(product(values, repeat=count), _MOST_CANDIDATES)
    for listed in (chain(alike, apart), every):
        for row in listed:
            sample = dict(zip(numbers, row, strict=True))
            fits = all(
                value <= number.limit and (value <= 3 or value * units.get(number, 1) <= LONGEST)
                for number, value in sample.items()
            )
            if row not in seen and fits and is_admitted(contract, sample):
                seen.add(row)
                yield sample
        if len(seen) > 3:
            return


def described(sample: Mapping[Number, int]) -> str:
    return ", ".join(f"{name_of(number)} = {value}" for number, value in sample.items())


def name_of(number: Number) -> str:
    name, _, part = number.argument.partition(".")
    return f"len({name})" if part else str(number)
