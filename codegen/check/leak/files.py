"""A plot of the t-test, and traces as NumPy files."""

from io import BytesIO
from pathlib import Path

import numpy as np

from codegen.errors import InputError

from .assessment import Assessment, Experiment
from .inputs import row_names
from .replay import BLOCK
from .ttest import FIXED, batch, groups_of

_MOST_EXPORTED_BYTES, _PLOTTED_POINTS, _TALLEST = 1 << 30, 2000, 1000


def plot(assessment: Assessment, path: Path) -> bytes:
    from matplotlib.backend_bases import FigureCanvasBase
    from matplotlib.figure import Figure

    kinds = FigureCanvasBase.get_supported_filetypes()
    if path.suffix[1:] not in kinds:
        raise InputError(f"cannot plot to {path}", hint="end its name in .png, .svg or .pdf")
    experiment, result = assessment.experiment, assessment.result
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    steps = np.array(experiment.recording.steps)
    starts = np.arange(0, len(steps), len(steps) // _PLOTTED_POINTS + 1)
    for name, colour, test in (
        ("masks off", "0.7", assessment.control),
        ("as built", "C0", result),
    ):
        if test and len(steps):
            peaks = np.maximum.reduceat(np.minimum(test.peaks, _TALLEST), starts)
            axes.plot(
                steps[starts], peaks, colour, linewidth=0.8, label=f"{name}, {test.traces:,} traces"
            )
    axes.axhline(
        result.threshold, color="C3", linestyle="--", label=f"threshold {result.threshold:.2f}"
    )
    target = experiment.subject.target
    axes.set(
        xlabel="instructions run",
        ylabel="largest |t|",
        yscale="symlog",
        ylim=(0, None),
        title=f"{experiment.function.name} on the {target.cpu}: {assessment.verdict} "
        f"(simulated, model {target.core.leakage.NAME})",
    )
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(buffer := BytesIO(), format=path.suffix[1:], dpi=120)
    return buffer.getvalue()


def export(experiment: Experiment, noise: float) -> bytes:
    """An .npz file. A row of `traces` and of `inputs` is a run, and `groups` indexes `labels`."""
    settings, recording = experiment.settings, experiment.recording
    runs = settings.traces + -settings.traces % BLOCK
    size = runs * experiment.replay.samples * (4 if noise else 1)
    if size > _MOST_EXPORTED_BYTES:
        raise InputError(
            f"{runs:,} traces would take {size >> 20:,} MiB",
            hint="export fewer with --traces, or shorter ones with --window",
        )
    inputs = batch(experiment.inputs, runs, (settings.seed, 0))
    traces = experiment.replay.traces(inputs).T
    if noise:
        traces = traces + noise * np.random.default_rng(settings.seed).standard_normal(
            traces.shape, np.float32
        )
    np.savez(
        buffer := BytesIO(),
        traces=traces,
        inputs=inputs.T,
        groups=groups_of(runs),
        labels=["random", *FIXED],
        input_names=row_names(experiment.inputs),
        addresses=np.array(recording.addresses),
        places=recording.places,
        model=experiment.subject.target.core.leakage.NAME,
    )
    return buffer.getvalue()
