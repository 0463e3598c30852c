"""A report as one HTML page that needs nothing else: sortable tables, and plots in SVG."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from .formats import describe_failure, printable, title
from .merit import Ranking, Report

_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 470, 12, 380
_LETTER_WIDTH, _LINE_HEIGHT = 5.6, 10


@dataclass(frozen=True)
class _Point:
    x: float
    y: float
    name: str
    text: str
    best: bool
    label: tuple[float, float] | None


def as_html(report: Report) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["printable"] = printable
    return environment.get_template("page.html.j2").render(
        report=report,
        title=title,
        plot=_plot,
        failures=map(describe_failure, report.failures),
        left=_LEFT,
        right=_RIGHT,
        top=_TOP,
        bottom=_BOTTOM,
    )


def _axis(
    values: Sequence[int], start: float, end: float
) -> tuple[Callable[[float], float], list[tuple[float, str]]]:
    """A logarithmic scale, and its ticks."""
    low, high = log10(min(values)) - 0.1, log10(max(values)) + 0.2

    def place(value: float) -> float:
        return round(start + (end - start) * (log10(value) - low) / (high - low), 1)

    digits = (1, 3) if high - low > 2.5 else (1, 2, 5) if high - low > 0.9 else (1, 2, 3, 4, 6, 8)
    ticks = [
        digit * 10**power for power in range(max(floor(low), 0), ceil(high) + 1) for digit in digits
    ]
    return place, [(place(tick), _short(tick)) for tick in ticks if low <= log10(tick) <= high]


def _short(number: int) -> str:
    return next(
        (
            f"{number // size}{unit}"
            for size, unit in ((10**6, "M"), (10**3, "k"))
            if number >= size
        ),
        str(number),
    )


def _plot(ranking: Ranking, cpu: str) -> dict[str, object] | None:
    best = {row.best.get(cpu) for row in ranking.rows}
    runs = [
        (each, each.figures)
        for each in sorted(ranking.scores, key=ranking.scores.__getitem__)
        if each.job.cpu == cpu and each.figures
    ]
    if not runs:
        return None
    across, columns = _axis([figures.code for _, figures in runs], _LEFT, _RIGHT)
    up, rows = _axis([figures.cycles for _, figures in runs], _BOTTOM, _TOP)
    taken = [
        (across(figures.code) - 4, up(figures.cycles) + 4, 8.0)
        for run, figures in runs
        if run in best
    ]
    points = []
    for run, figures in runs:
        x, y, name = across(figures.code), up(figures.cycles), printable(run.job.entry.name)
        text = (
            f"{name}, {run.job.build}: {figures.code:,} bytes of code, {figures.ram:,} of RAM, "
            f"{figures.cycles:,} cycles"
        )
        label = _free_place(x, y, _LETTER_WIDTH * len(name), taken) if run in best else None
        points.append(_Point(x, y, name, text, run in best, label))
    return {
        "points": sorted(points, key=lambda point: point.best),
        "columns": columns,
        "rows": rows,
    }


def _free_place(
    x: float, y: float, width: float, taken: list[tuple[float, float, float]]
) -> tuple[float, float] | None:
    """Where a label can start without covering another, or a dot. Crowded dots go without."""
    for left, base in (
        (x + 6, y + 3),
        (x - 6 - width, y + 3),
        (x + 4, y - 6),
        (x + 4, y + 13),
        (x - 4 - width, y - 6),
        (x - 4 - width, y + 13),
    ):
        if _LEFT <= left <= _RIGHT - width and not any(
            left < other + extent and other < left + width and abs(base - line) < _LINE_HEIGHT
            for other, line, extent in taken
        ):
            taken.append((left, base, width))
            return round(left, 1), round(base, 1)
    return None
