"""A report as a terminal table, CSV, JSON or Markdown. A name is never taken for markup."""

import csv
import io
import json
import re
from dataclasses import asdict

from .merit import Ranking, Report
from .model import SCENARIOS, Result

METHOD = (
    "Each cell is code / RAM / cycles, for the build with the best score. Code and RAM are in "
    "bytes. Cycles are simavr's on AVR, and modelled elsewhere. A lower figure of merit (FOM) "
    "is better."
)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def title(ranking: Ranking) -> str:
    pool = "FELICS's frozen minima" if ranking.frozen else "the minima of this run"
    return f"{ranking.scenario}: {SCENARIOS[ranking.scenario]}; against {pool}"


def describe_failure(result: Result) -> str:
    job = result.job
    return printable(f"{job.entry.name}, {job.scenario}, {job.cpu}, {job.build}: {result.error}")


def _cell(result: Result | None) -> str:
    if result is None or result.figures is None:
        return "failed"
    figures = result.figures
    return f"{figures.code} / {figures.ram} / {figures.cycles} {result.job.build}"


def _grid(report: Report, ranking: Ranking) -> list[list[str]]:
    compared = any(row.felics for row in ranking.rows)
    return [["name", *report.cpus, "FOM", *["FELICS"] * compared]] + [
        [
            printable(row.name),
            *(_cell(row.best.get(cpu)) for cpu in report.cpus),
            *(
                f"{merit:.1f}" if merit is not None else "-"
                for merit in [row.merit, *[row.felics] * compared]
            ),
        ]
        for row in ranking.rows
    ]


def as_table(report: Report) -> str:
    lines = []
    for ranking in report.rankings:
        grid = _grid(report, ranking)
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        grid.insert(1, ["-" * width for width in widths])
        lines += [
            title(ranking),
            "",
            *(
                "  ".join(
                    cell.rjust(width) if n > len(report.cpus) else cell.ljust(width)
                    for n, (cell, width) in enumerate(zip(row, widths, strict=True))
                )
                for row in grid
            ),
            "",
        ]
    return "\n".join([*lines, METHOD.replace(". ", ".\n")]) + "\n"


def _literal(text: str) -> str:
    """An underscore inside a word is no emphasis, so it can stay as it is."""
    return re.sub(r"[\\`*\[\]<>|&#~!$@:]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])", r"\\\g<0>", text)


def as_markdown(report: Report) -> str:
    lines = [METHOD, ""]
    for ranking in report.rankings:
        head, *rows = _grid(report, ranking)
        rule = ["---"] * (1 + len(report.cpus)) + ["--:"] * (len(head) - 1 - len(report.cpus))
        lines += [
            f"### {title(ranking)}",
            "",
            *(
                f"| {' | '.join(row)} |"
                for row in (head, rule, *([_literal(row[0]), *row[1:]] for row in rows))
            ),
            "",
        ]
    if report.failures:
        lines += [
            "### Failures",
            "",
            *(f"- {_literal(describe_failure(each))}" for each in report.failures),
            "",
        ]
    return "\n".join(lines)


def _records(report: Report) -> list[dict[str, object]]:
    rankings = {each.scenario: each for each in report.rankings}
    records: list[dict[str, object]] = []
    for result in report.results:
        job, ranking = result.job, rankings[result.job.scenario]
        row = next(each for each in ranking.rows if each.name == job.entry.name)
        figures = (
            asdict(result.figures) if result.figures else dict.fromkeys(("code", "ram", "cycles"))
        )
        records.append(
            {
                "name": job.entry.name,
                "scenario": job.scenario,
                "cpu": job.cpu,
                "build": job.build,
                **figures,
                "score": _rounded(ranking.scores.get(result)),
                "best": row.best.get(job.cpu) == result,
                "merit": _rounded(row.merit),
                "error": result.error,
            }
        )
    return records


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, 3)


def as_csv(report: Report) -> str:
    """A spreadsheet would run a cell that starts like a formula, so that gets an apostrophe."""
    records, text = _records(report), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(records[0])
    for record in records:
        writer.writerow(
            "'" * cell.lstrip().startswith(tuple("=+-@")) + printable(cell)
            if isinstance(cell, str)
            else cell
            for cell in record.values()
        )
    return text.getvalue()


def as_json(report: Report) -> str:
    rankings = {
        ranking.scenario: {
            "frozen": ranking.frozen,
            "minima": {cpu: asdict(least) for cpu, least in ranking.minima.items()},
            "ranking": [
                {"name": row.name, "merit": _rounded(row.merit), "felics": row.felics}
                for row in ranking.rows
            ],
        }
        for ranking in report.rankings
    }
    return (
        json.dumps(
            {"weights": asdict(report.weights), "scenarios": rankings, "runs": _records(report)},
            indent=1,
        )
        + "\n"
    )
