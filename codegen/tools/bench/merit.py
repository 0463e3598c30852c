"""FELICS's figure of merit, and the ranking that it gives."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from codegen.target import find_target

from .model import SCENARIOS, Figures, Result


@dataclass(frozen=True)
class Weights:
    code: float = 1
    ram: float = 1
    cycles: float = 1


@dataclass(frozen=True)
class Row:
    """One entry's best build on each device. Without one on every device it has no merit."""

    name: str
    best: Mapping[str, Result]
    merit: float | None
    felics: float | None


@dataclass(frozen=True)
class Ranking:
    scenario: str
    frozen: bool
    minima: Mapping[str, Figures]
    rows: Sequence[Row]
    scores: Mapping[Result, float]


@dataclass(frozen=True)
class Report:
    cpus: Sequence[str]
    weights: Weights
    rankings: Sequence[Ranking]
    results: Sequence[Result]

    @property
    def failures(self) -> list[Result]:
        return [each for each in self.results if each.figures is None]


@cache
def _felics() -> dict[str, Any]:
    published: dict[str, Any] = json.loads(
        (Path(__file__).parent / "felics/results.json").read_text()
    )
    return published


def _frozen(scenario: str, cpus: Sequence[str]) -> dict[str, Figures] | None:
    known = _felics().get(scenario, {}).get("minima", {})
    isas = {cpu: find_target(cpu=cpu).isa for cpu in cpus}
    if not all(isa in known for isa in isas.values()):
        return None
    return {cpu: Figures(*known[isa]) for cpu, isa in isas.items()}


def make_report(
    results: Sequence[Result], cpus: Sequence[str], weights: Weights, frozen: bool
) -> Report:
    """With `frozen`, FELICS's minima stand in for the pool's wherever it published them."""
    groups = {
        scenario: [each for each in results if each.job.scenario == scenario]
        for scenario in SCENARIOS
    }
    return Report(
        cpus,
        weights,
        [
            _rank(scenario, group, cpus, weights, frozen)
            for scenario, group in groups.items()
            if group
        ],
        results,
    )


def _rank(
    scenario: str, results: Sequence[Result], cpus: Sequence[str], weights: Weights, frozen: bool
) -> Ranking:
    published = _frozen(scenario, cpus) if frozen else None
    pools = {
        cpu: [astuple(each.figures) for each in results if each.figures and each.job.cpu == cpu]
        for cpu in cpus
    }
    minima = published or {
        cpu: Figures(*map(min, zip(*pool, strict=True))) for cpu, pool in pools.items() if pool
    }
    scores = {
        each: sum(
            weight * figure / max(least, 1)
            for weight, figure, least in zip(
                astuple(weights), astuple(each.figures), astuple(minima[each.job.cpu]), strict=True
            )
        )
        for each in results
        if each.figures
    }
    # FELICS's own figure compares only on its terms: its minima, its devices and equal weights.
    comparable = (
        published
        and weights == Weights()
        and len({find_target(cpu=cpu).isa for cpu in cpus}) == len(cpus) == 3
    )
    rows = []
    for entry in dict.fromkeys(each.job.entry for each in results):
        best: dict[str, Result] = {}
        for each in sorted(
            (each for each in scores if each.job.entry == entry), key=scores.__getitem__
        ):
            best.setdefault(each.job.cpu, each)
        merit = fmean(map(scores.__getitem__, best.values())) if len(best) == len(cpus) else None
        theirs = _felics()[scenario]["merit"] if comparable and not entry.sources else {}
        rows.append(Row(entry.name, best, merit, theirs.get(entry.name)))
    rows.sort(key=lambda row: (row.merit is None, row.merit, row.name))
    return Ranking(scenario, bool(published), minima, rows, scores)
