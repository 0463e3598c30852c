"""A correlation attack. The attacker has the code and the known inputs, but none of the masks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .inputs import Bytes, Input, encoded, repeated
from .replay import Replay

_NOTEWORTHY = 4.0
"""In standard deviations: below this a correlation is taken for chance."""


@dataclass(frozen=True)
class Victim:
    """Traces of one secret, with Gaussian noise, and what an attacker knows of each."""

    replay: Replay
    inputs: Sequence[Input]
    secret: str
    known: Mapping[str, Bytes]
    measured: NDArray[np.float32]
    """By sample and run, each sample with mean 0 and length 1."""

    @classmethod
    def measure(
        cls,
        replay: Replay,
        inputs: Sequence[Input],
        secret: str,
        known: Mapping[str, Bytes],
        runs: int,
        noise: float,
        seed: int,
    ) -> "Victim":
        """The secret and the known inputs must all be among those that vary."""
        rng = np.random.default_rng(seed)
        value = next(each.value for each in inputs if each.name == secret)
        traces = replay.traces(encoded(inputs, {**known, secret: repeated(value, runs)}, runs, rng))
        noisy = traces + noise * rng.standard_normal(traces.shape, np.float32)
        return cls(replay, inputs, secret, known, _normalised(noisy))

    def correlations(self, guess: bytes | Bytes) -> NDArray[np.float32]:
        """For each sample, between the traces and what the model predicts under this guess.

        A guess may differ from run to run, in the bits that it leaves open.
        """
        runs = self.measured.shape[1]
        values = {
            **self.known,
            self.secret: repeated(guess, runs) if isinstance(guess, bytes) else guess,
        }
        own_masks = np.random.default_rng(0xA77AC)
        predicted = self.replay.traces(encoded(self.inputs, values, runs, own_masks))
        found: NDArray[np.float32] = np.einsum(
            "ij,ij->i", _normalised(predicted.astype(np.float32)), self.measured
        )
        return found

    def scores(self, guesses: Iterable[bytes | Bytes]) -> list[float]:
        """For each guess, the sum of its squared correlations that stand out from chance.

        A sample that all guesses predict as well tells them apart no better, and is left out.
        """
        table = np.array([self.correlations(guess) for guess in guesses])
        table[table < _NOTEWORTHY / np.sqrt(self.measured.shape[1])] = 0
        return [float(score) for score in (table**2 - (table**2).min(axis=0)).sum(axis=1)]


def _normalised(traces: NDArray[np.float32]) -> NDArray[np.float32]:
    traces = traces - traces.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(traces, axis=1, keepdims=True)
    unit: NDArray[np.float32] = traces / np.where(lengths > 0, lengths, 1)
    return unit
