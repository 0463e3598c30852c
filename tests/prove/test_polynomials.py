"""The polynomials of `prove/residues` and their rules agree with every value of small programs."""

from random import Random

import numpy as np
import pytest

from codegen.check.prove.residues.gates import Gates
from codegen.check.prove.residues.rules import (
    Cases,
    bounds,
    implied_ranges,
    is_multiple,
    range_given,
    without_floor,
)
from codegen.check.prove.residues.splits import is_multiple_by_index
from codegen.check.prove.residues.terms import Terms, computed, evaluated
from codegen.check.prove.residues.words import RangedWords, Words
from codegen.front.primitives import primitive
from codegen.front.types import BOOL, Word


class Inputs:
    """Two unknowns, and arrays that hold every pair of their values."""

    def __init__(self, first: range, second: range) -> None:
        self.terms = Terms()
        self.values = [self.terms.unknown(each.start, each.stop - 1) for each in (first, second)]
        self.arrays = [each.ravel().astype(object) for each in np.meshgrid(first, second)]
        self._known = {x.atom.number: a for x, a in zip(self.values, self.arrays, strict=True)}

    def of(self, value):
        known = self._known
        for atom in list(self.terms.atoms.values()):
            if atom.operands and atom.number not in known:
                known[atom.number] = found = computed(atom, atom.operands, known)
                assert atom.low <= found.min() and found.max() <= atom.high, atom
                assert atom.definition is None or (evaluated(atom.definition, known) == found).all()
            if atom.remainder is not None and atom.remainder.atom.number not in known:
                dropped = evaluated(atom.operands[0], known) % (1 << atom.start)
                known[atom.remainder.atom.number] = dropped
        return evaluated(value, known) + 0 * self.arrays[0]


STEPS = [
    lambda a, b, k: a + b,
    lambda a, b, k: a - b + k,
    lambda a, b, k: a * k,
    lambda a, b, k: (a & 15) * (b & 7),
    lambda a, b, k: a >> k % 6,
    lambda a, b, k: a & k,
    lambda a, b, k: a & ~k,
    lambda a, b, k: a & (1 << k % 7) - 1,
    lambda a, b, k: (a & 15) + (b << 4),
    lambda a, b, k: (a & 7) | (b << k % 5),
    lambda a, b, k: a ^ b,
    lambda a, b, k: a ^ k,
    lambda a, b, k: (a & 31) ^ ((a & 31) ^ (b & 7)),
    lambda a, b, k: (a & 7) ^ ((a & 7) ^ (b & 7)) & ((a >> 3) & 1) * 7,
    lambda a, b, k: a & b,
    lambda a, b, k: a + ((a - k) >> 20 & k),
]


def random_values(seed):
    rng = Random(seed)
    inputs = Inputs(range(low := rng.choice([0, 0, -9, 5]), low + 24), range(rng.choice([2, 16])))
    pairs = list(zip(inputs.values, inputs.arrays, strict=True))
    for _ in range(10):
        step, k = rng.choice(STEPS), rng.randrange(1, 100)
        (x, a), (y, b) = rng.choice(pairs[-3:]), rng.choice(pairs)
        pairs.append((step(x, y, k), step(a, b, k)))
    return inputs, [(x, a) for x, a in pairs if not isinstance(x, int) or (a != x).any()]


@pytest.mark.parametrize(
    "seeds", [range(200), pytest.param(range(200, 4000), marks=pytest.mark.long)]
)
def test_values_and_their_bounds(seeds):
    for seed in seeds:
        inputs, pairs = random_values(seed)
        for value, truth in pairs:
            assert (inputs.of(value) == truth).all(), seed
            assert (inputs.of(inputs.terms.merged(value)) == truth).all(), seed
            low, high = bounds(value)
            assert low <= truth.min() and truth.max() <= high, seed
            assert not (truth & ~inputs.terms.ones(value)).any(), seed
            assert (inputs.of(value.is_zero()) == (truth == 0)).all(), seed


@pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 1500), marks=pytest.mark.long)]
)
def test_no_rule_shows_a_false_congruence(seeds):
    for seed in seeds:
        inputs, pairs = random_values(seed)
        terms, rng = inputs.terms, Random(seed)
        for _ in range(12):
            (x, a), (y, b), bits = rng.choice(pairs), rng.choice(pairs), rng.choice([1, 1, 2, 4])
            if not isinstance(x - y, int) and ((a - b) % (1 << bits)).any():
                assert not is_multiple(x - y, 1 << bits), seed
                assert not Cases(terms).is_multiple(x - y, 1 << bits), seed
                assert not Gates(terms).are_congruent(x, y, bits), seed
        for atom in [each for each in terms.atoms.values() if each.kind == "floor"]:
            same = without_floor(terms, atom, 17)
            floor = terms.of({(atom.number,): 1})
            assert same is None or not (inputs.of(same - floor) % 17).any(), seed


@pytest.mark.parametrize("drops_a_carry", [False, True])
def test_the_top_of_a_product_by_bytes(drops_a_carry):
    terms = Terms()
    x, y = terms.unknown(0, 0xFFFF), terms.unknown(0, 0xFFFF)
    (a, b), (c, d) = ((each & 0xFF, each >> 8) for each in (x, y))
    first = ((a * c) >> 8) + ((a * d) & 0xFF)
    second = (first & 0xFF) + ((b * c) & 0xFF)
    carries = (first >> 8) + (0 if drops_a_carry else second >> 8)
    top = b * d + ((a * d) >> 8) + ((b * c) >> 8) + carries
    assert is_multiple(top - ((x * y) >> 16), 1 << 16) != drops_a_carry


@pytest.mark.parametrize("last", [3, 2])
def test_a_choice_by_masks(last):
    terms = Terms()
    word, entries = terms.unknown(0, 255), [terms.unknown(0, 2**32) for _ in range(4)]
    low, high = word & 1, (word >> 1) & 1
    masks = [(1 - low) * (1 - high), low * (1 - high), (1 - low) * high, low * high]
    scanned = sum(mask * entries[at] for mask, at in zip(masks, (0, 1, 2, last), strict=True))
    gap = scanned - terms.choice(word & 3, entries)
    assert is_multiple_by_index(terms, gap, 1 << 40) == (last == 3)


@pytest.mark.parametrize("weights", [(1, 2, 4, 8), (1, 4, 2, 8), (1, 2, 4, 4)])
def test_a_comparison_of_bits_that_were_shifted_one_at_a_time(weights):
    terms = Terms()
    x, y = terms.unknown(0, 2**64 - 1), terms.unknown(0, 255)
    in_source = ((x >> 60) + 16 * y + 767) >> 12
    by_bits = sum(((x >> at) & 1) * k for at, k in enumerate(weights, 60))
    gap = ((by_bits + 16 * y + 62207) >> 16) - in_source
    assert Cases(terms).is_multiple(gap, 2) == (weights == (1, 2, 4, 8))


def test_a_branch_narrows_a_count():
    inputs = Inputs(range(64), range(2))
    (count, bit), words = inputs.values, Words(inputs.terms)
    moved = (count + bit + 3) & 63
    for name in ("lt", "le"):
        for operands in ([(count, 6), (20, 6)], [(20, 6), (count, 6)]):
            condition = words.apply(name, 1, operands)
            for holds in (0, 1):
                reached = inputs.of(moved)[inputs.of(condition) == holds]
                found = range_given(moved, implied_ranges(condition, holds))
                assert found == (reached.min(), reached.max())


NAMES = ["add", "sub", "mul", "neg", "not", "and", "or", "xor", "cast", "sext"]
NAMES += ["shl", "shr", "sar", "rotl", "rotr", "eq", "ne", "lt", "le"]


@pytest.mark.parametrize("kind", [Words, RangedWords])
def test_primitives_are_the_oracles(kind):
    for seed in range(150):
        rng, inputs = Random(seed), Inputs(range(16), range(16))
        words = kind(inputs.terms)
        made = [(x, a, 8) for x, a in zip(inputs.values, inputs.arrays, strict=True)]
        for _ in range(8):
            name, (x, a, bits) = rng.choice(NAMES), rng.choice(made[-3:])
            k = rng.randrange(bits if name[:2] in ("sh", "sa", "ro") else 1 << bits)
            others = [] if name[:2] in ("sh", "sa", "ro") else [m for m in made if m[2] == bits]
            given = [(x, a, bits), rng.choice([*others, (k, 0 * a + k, bits)])]
            given = given[: 1 if name in ("neg", "not", "cast", "sext") else 2]
            type_ = {"cast": Word(rng.choice([3, 8, 16])), "sext": Word(bits + 4)}.get(
                name, Word(bits)
            )
            type_ = BOOL if name in ("eq", "ne", "lt", "le") else type_
            meaning = primitive(name, type_, [Word(bits)] * len(given))
            truth = np.frompyfunc(meaning, len(given), 1)(*(each for _, each, _ in given))
            value = words.apply(name, type_.bits, [(each, bits) for each, _, _ in given])
            value = words.kept(value, type_.bits) if rng.random() < 0.6 else value
            assert (inputs.of(words.unsigned(value, type_.bits)) == truth).all(), (seed, name)
            made.append((value, truth, type_.bits))
