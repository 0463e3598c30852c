"""The whole assessment of one op, and its report."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from codegen.errors import CheckFailed, InputError, alternatives
from codegen.front.nodes import Function

from .attack import Victim
from .exact import leaking_samples
from .inputs import Input, encoded, inputs_of, random_bytes, repeated, varying
from .record import record
from .replay import BLOCK, PathDiffers, Replay
from .subject import Finding, Subject
from .ttest import Result, t_test

_CONTROL_TRACES, _SHOWN = 4096, 5


@dataclass(frozen=True)
class Settings:
    traces: int = 100_000
    seed: int = 1
    given: Mapping[str, bytes] = field(default_factory=dict)
    varied: Collection[str] = ()
    within: str = ""
    window: range | None = None


class Experiment:
    def __init__(
        self,
        subject: Subject,
        function: Function,
        settings: Settings,
        also_varied: Collection[str] = (),
    ) -> None:
        self.subject, self.function, self.settings = subject, function, settings
        inputs = inputs_of(
            function,
            subject.target,
            subject.random_bytes.get(function.name, 0),
            settings.given,
            settings.varied,
            settings.seed,
        )
        for name in {*also_varied} - {each.name for each in inputs}:
            raise InputError(
                f"{function.name} has no input '{name}'",
                hint=alternatives(name, (each.name for each in inputs)),
            )
        self.inputs: list[Input] = varying(
            inputs, {*also_varied, *(each.name for each in inputs if each.varies)}
        )
        first = encoded(
            self.inputs,
            {each.name: repeated(each.value, 1) for each in self.inputs},
            1,
            np.random.default_rng(settings.seed),
        )
        self.recording = record(
            subject.listing,
            subject.target,
            subject.options.prefix + function.name,
            self.inputs,
            first.tobytes(),
            settings.within,
            settings.window,
        )
        self.replay = Replay.of(self.recording.tape)

    def finding(self, sample: int) -> Finding:
        return self.subject.finding(self.recording, self.inputs, sample)

    def path_differs(self) -> CheckFailed:
        return CheckFailed(
            f"{self.function.name} leaks through its path: a branch or an address differs between "
            "runs",
            hint="build it without --allow, or hold an input that it checks with --set",
        )

    def assess(self, advance: Callable[[float], None] = lambda share: None) -> "Assessment":
        settings, inputs = self.settings, self.inputs
        try:
            result = t_test(self.replay, inputs, settings.traces, settings.seed, True, advance)
            control = None
            if any(each.varies for each in inputs) and any(x.shared or x.fresh for x in inputs):
                control = t_test(
                    self.replay,
                    inputs,
                    min(settings.traces, _CONTROL_TRACES),
                    settings.seed,
                    masked=False,
                )
        except PathDiffers:
            raise self.path_differs() from None
        return Assessment(self, leaking_samples(self.recording.tape, inputs), result, control)

    def attack_byte(self, secret: str, position: int, noise: float) -> tuple[int, list[float]]:
        """One byte of a secret whose other bytes are unknown: its value, and each guess's score."""
        value = next(each.value for each in self.inputs if each.name == secret)
        if not 0 <= position < len(value):
            raise InputError(f"{secret} has no byte {position}", hint=f"it has {len(value)} bytes")
        rng, runs = np.random.default_rng(self.settings.seed), self.settings.traces
        runs += -runs % BLOCK
        known = {
            each.name: random_bytes(rng, len(each.value), runs)
            for each in self.inputs
            if each.varies and each.name != secret
        }
        if not known:
            raise InputError(
                "an attack needs a known input that varies", hint="name one with --vary"
            )
        rest = random_bytes(rng, len(value), runs)
        chosen = np.arange(len(value))[:, None] == position
        try:
            victim = Victim.measure(
                self.replay, self.inputs, secret, known, runs, noise, self.settings.seed
            )
            return value[position], victim.scores(
                np.where(chosen, np.uint8(guess), rest) for guess in range(256)
            )
        except PathDiffers:
            raise self.path_differs() from None


@dataclass(frozen=True)
class Assessment:
    experiment: Experiment
    exact: Sequence[int] | None
    """The samples that the exact check refutes, if it applies."""
    result: Result
    control: Result | None

    @property
    def leaking(self) -> list[int]:
        return sorted({*(self.exact or ()), *self.result.leaking})

    @property
    def verdict(self) -> str:
        if self.leaking:
            return "leaks"
        if not any(each.varies for each in self.experiment.inputs):
            return "no secret varies"
        return "inconclusive" if self.control and not self.control.leaking else "clean"

    def findings(self) -> list[tuple[Finding, float]]:
        """The first few, one for each instruction and place."""
        recording, peaks = self.experiment.recording, self.result.peaks
        first = {
            (recording.addresses[sample], recording.places[sample]): sample
            for sample in reversed(self.leaking)
        }
        return [
            (self.experiment.finding(sample), float(peaks[sample]))
            for sample in sorted(first.values())[:_SHOWN]
        ]

    def as_json(self) -> dict[str, Any]:
        def finite(t: float) -> float | None:
            return round(t, 2) if np.isfinite(t) else None

        experiment, result = self.experiment, self.result
        return {
            "op": experiment.function.name,
            "cpu": experiment.subject.target.cpu,
            "model": experiment.subject.target.core.leakage.NAME,
            "simulated": True,
            "verdict": self.verdict,
            "instructions": experiment.recording.instructions,
            "samples": experiment.replay.samples,
            "traces": result.traces,
            "threshold": round(result.threshold, 2),
            "largest_t": finite(result.largest),
            "exact": None if self.exact is None else not self.exact,
            "control_leaks": self.control and bool(self.control.leaking),
            "leaking_samples": len(self.leaking),
            "leaks": [{**asdict(finding), "t": finite(t)} for finding, t in self.findings()],
        }

    def lines(self) -> Iterator[str]:
        experiment, result, control = self.experiment, self.result, self.control
        target = experiment.subject.target
        model = target.core.leakage
        yield (
            f"{experiment.function.name}: {self.verdict} on the {target.cpu}, in the simulated "
            f"model {model.NAME}"
        )
        yield f"  model    {model.DESCRIPTION}"
        yield (
            f"  trace    {experiment.recording.instructions:,} instructions, "
            f"{experiment.replay.samples:,} samples"
        )
        yield "  exact    " + (
            "too many cases to try them all"
            if self.exact is None
            else f"{len(self.exact)} samples have a bit that depends on the secrets"
            if self.exact
            else "no bit of any value or transition depends on the secrets"
        )
        yield (
            f"  t-test   largest |t| {result.largest:.2f}, threshold {result.threshold:.2f}; "
            f"{result.traces:,} traces for each of 3 fixed inputs"
        )
        if control:
            yield (
                f"  control  with masks off, largest |t| {control.largest:.1f}: "
                + ("it leaks, as it must" if control.leaking else "NO LEAK, so the test is blind")
            )
        for finding, t in self.findings():
            yield f"  |t| {t:.1f} at {finding}"
