"""Simulated power analysis of FourQ on the Cortex-M4: what the countermeasures stop.

    python -m scripts.fourq_power attack [DIGITS]    # correlation, on plain and protected code
    python -m scripts.fourq_power t-test [TRACES [PART]]    # fixed against random keys

PART is loop (the whole main loop), column (one trip of it), decomposition or reduction.

The attacker has the code and chooses the public keys, but knows none of the device's randomness.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from codegen.check.leak.assessment import Assessment, Experiment, Settings
from codegen.check.leak.attack import Victim
from codegen.check.leak.subject import Subject
from codegen.front.layout import encode
from codegen.front.load import load_program
from codegen.front.nodes import Function
from codegen.front.oracle import run
from codegen.options import Options
from codegen.target import find_target

N = 0x29CBC14E5E0A72F05397829CBC14E5DFBD004DFE0F79992FB2540EC7768CE7
UPSILON = 0x6D9069DC876C883C18F03C13D737624874F0B5E4DAA9BCDF0E63CE8997864 * pow(4, -1, N)
MINUS_CHI = -0x18C475353519268C4C2510AB53B51ECB3688CA09EF0E885DC7F2B7CDFD2A88 * pow(4, -1, N)
COLUMNS = 62
TARGET = find_target(cpu="cortex-m4")
MEASURES = ("blind_point", "randomize_coordinates", "randomize_scalar")
# The function that is watched, with its callees, and which of its instructions. The column is one
# in which even the unrandomised scalar has bits, so that the control can leak.
PARTS = {
    "loop": ("blinded_walk", None),
    "column": ("blinded_walk", range(80_000, 86_000)),
    "decomposition": ("randomized_rows", None),
    "reduction": ("reduce_share", None),
}
RUNS, NOISE = 256, 1.0
Digit = tuple[int, int]  # a column's index, and whether the next one's sign differs from the top's


@cache
def _function(op: str) -> Function:
    sources = [Path(__file__).with_name("fourq_digits.cg")] if op == "digits" else []
    return load_program(sources, [op]).functions[op]


def _oracle(op: str, data: bytes) -> Any:
    return next(iter(run(_function(op), [data]).values()))


@cache
def _public_keys() -> Any:
    keys = [_oracle("fourq_public", Random(seed).randbytes(32)) for seed in range(RUNS)]
    return np.array(keys, np.uint8).T


def digits_of(sk: bytes) -> list[Digit]:
    """Those of columns 61 down to 1: what decides the point that each doubling is given."""
    negative, rows, _ = _oracle("digits", sk)
    signs, *bits = (int.from_bytes(bytes(row), "little") for row in (negative, *rows))
    return [
        (
            sum((row >> i & 1) << j for j, row in enumerate(bits)),
            (signs >> i - 1 ^ signs >> COLUMNS - 1) & 1,
        )
        for i in range(COLUMNS - 1, 0, -1)
    ]


def _key_starting_with(prefix: Sequence[Digit], rng: Random) -> bytes | None:
    """Some key with these first digits, unless hardly any has them."""
    for _ in range(100):
        rest = [(rng.randrange(8), rng.randrange(2)) for _ in range(COLUMNS - len(prefix))]
        scalar, sign = 0, 1
        for index, negative in (*prefix, *rest):
            images = (UPSILON, UPSILON * MINUS_CHI, MINUS_CHI)
            entry = 1 + sum(image for j, image in enumerate(images) if index >> j & 1)
            scalar, sign = 2 * scalar + sign * entry, -1 if negative else 1
        key = (rng.choice((1, -1)) * scalar * pow(7, -1, N) % N).to_bytes(32, "little")
        if digits_of(key)[: len(prefix)] == list(prefix):
            return key
    return None


def _doublings(
    subject: Subject, given: dict[str, bytes], first: int, count: int
) -> tuple[Victim, Any]:
    """Noisy traces of some doublings of an op, and the doubling that each sample is from."""
    listing, (function,) = subject.listing, subject.program.exports
    length = sum(listing.function_at(at)[1].startswith("double") for at in listing.lines)
    window = range(first * length, (first + count) * length)
    settings = Settings(given=given, varied=("sk", "pk"), within="double", window=window)
    experiment = Experiment(subject, function, settings)
    victim = Victim.measure(
        experiment.replay, experiment.inputs, "sk", {"pk": _public_keys()}, RUNS, NOISE, seed=1
    )
    return victim, np.array(experiment.recording.steps) // length - first


def recover_digits(sk: bytes, count: int) -> list[Digit]:
    """From plain fourq_shared, one by one: the guess that best predicts the next doubling."""
    given = {"sk": sk, "pk": bytes(_public_keys()[:, 0])}
    # Four doublings clear the cofactor before the main loop.
    victim, doubling = _doublings(Subject([], ["fourq_shared"], TARGET, Options()), given, 4, count)
    found: list[Digit] = []
    rng = Random(2)
    for step in range(count):
        guesses = [(index, negative) for index in range(8) for negative in (0, 1)]
        keys = {guess: _key_starting_with([*found, guess], rng) for guess in guesses}
        scores = {
            guess: victim.correlations(key)[doubling == step].mean()
            for guess, key in keys.items()
            if key
        }
        found.append(max(scores, key=scores.__getitem__))
    return found


def _protected(measures: Sequence[str]) -> tuple[Subject, dict[str, bytes]]:
    settings = ", ".join(f"{name} = {str(name in measures).lower()}" for name in MEASURES)
    with TemporaryDirectory() as folder:
        source = Path(folder, "study.cg")
        source.write_text(
            "from fourq_protected import fourq_shared_protected, multiply_protected\n"
            f"schedule multiply_protected {{ set {settings} }}\n"
        )
        subject = Subject([source], ["fourq_shared_protected"], TARGET, Options())
    state = _function("fourq_blinding_init").parameters[0]
    value = _oracle("fourq_blinding_init", Random(3).randbytes(32))
    return subject, {"state": encode(state.type, value, TARGET), "pk": bytes(_public_keys()[:, 0])}


def correlation_of_right_key(sk: bytes, measures: Sequence[str]) -> tuple[float, float]:
    """The mean correlation of the whole right key, which no guess of digits can beat, and of the
    best of four wrong keys. It is over columns 59 to 56, where the unrandomised scalar has bits."""
    subject, given = _protected(measures)
    victim, _ = _doublings(subject, {**given, "sk": sk}, 10 + 20, 4)
    right, *wrong = (
        float(victim.correlations(key).mean())
        for key in (sk, *(Random(seed).randbytes(32) for seed in range(10, 14)))
    )
    return right, max(wrong)


def t_test(traces: int, part: str) -> Assessment:
    within, window = PARTS[part]
    subject, given = _protected(MEASURES)
    (function,) = subject.program.exports
    settings = Settings(traces, given=given, varied=("sk",), within=within)
    # The run ends with its window, which saves simulating what follows.
    window = window or range(max(Experiment(subject, function, settings).recording.steps) + 1)
    return Experiment(subject, function, replace(settings, window=window)).assess()


def main(what: str = "", size: str = "", part: str = "loop") -> int:
    if what == "t-test" and part in PARTS:
        report = t_test(int(size or 100_000), part)
        print("\n".join(report.lines()))
        return int(report.verdict != "clean")
    if what != "attack":
        raise SystemExit(__doc__)
    sk, count = Random(4).randbytes(32), int(size or 8)
    right = sum(a == b for a, b in zip(recover_digits(sk, count), digits_of(sk), strict=False))
    print(
        f"{RUNS} simulated traces in the model {TARGET.core.leakage.NAME}, with noise of "
        f"{NOISE} bits\nfourq_shared: {right} of the first {count} digits recovered"
    )
    for measures in ((), *((name,) for name in MEASURES[1:]), MEASURES):
        key, other = correlation_of_right_key(sk, measures)
        print(
            f"fourq_shared_protected with {', '.join(measures) or 'no measure'}: mean "
            f"correlation {key:.3f} for the right key, {other:.3f} for the best wrong one"
        )
    return int(right != count)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:4]))
