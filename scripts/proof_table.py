"""Proves the library's ops on each core, and writes docs/verdicts.md. Fails if any falls short.

Each verdict is kept in build/verdicts, so that a run can be stopped and taken up again. A change
to the compiler, the prover or the library starts a new folder there.
`python -m scripts.proof_table` proves those that are not there yet; with OP or CPU, those anew.
"""

import hashlib
import json
import multiprocessing
import re
import resource
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import product
from pathlib import Path

from codegen.check.proof import prove_text
from codegen.check.prove.verdict import Status
from codegen.errors import DoesNotFit
from codegen.files import write_files
from codegen.front.library import library_ops
from codegen.options import Options, make_options
from codegen.pipeline import compile_unit
from codegen.target import find_target

CPUS = ("atmega1284p", "msp430f1611", "cortex-m4")
BUILDS = [make_options(opt, allow) for allow in ([], ["lookups"]) for opt in ("speed", "size")]
BUILD_COUNTS = {"binary": 4, "ciphers": 4, "hashes": 4, "masking": 2}
"""By folder of the library, where more than the first is proved."""
ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "verdicts.md"
HEAD = """# Verdicts

`codegen verify --prove` on every op of the library. `make test-all` proves them, which takes
hours on two cores, and writes this page. [Proofs](proofs.md) says what the claims mean.

Symmetric ops have four builds in a cell: the default, `--opt size`, `--allow lookups`, and both of
those. Masked ops have the first two, and the other ops the first.

| Entry | Means |
|---|---|
| A number | *Proved*: result, timing and conduct, for every input and length, in CPU seconds |
| = | The build has the same code as an earlier one in its cell |
| A number in brackets | Proved on an earlier version of the code. The run was stopped before it |
| **not run** | The run was stopped before the rest of this cell, of which nothing is claimed |
| Other words in bold | The claim that falls short |
"""
SAME, TOO_LARGE, NOT_RUN = "=", "does not fit", "**not run**"


@dataclass
class Cell:
    """The verdicts on one op and core."""

    builds: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    codes: list[str] = field(default_factory=list)
    """A digest of each that was proved."""
    megabytes: int = 0


def fingerprint(root: Path) -> str:
    """Of all that a verdict depends on."""
    digest = hashlib.sha256()
    for pattern in ("codegen/**/*", "backends/**/*", "constraints.txt"):
        for path in sorted(root.glob(pattern)):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(path.relative_to(root).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:16]


KEPT = ROOT / "build" / "verdicts" / fingerprint(ROOT)


def builds_of(op: str) -> list[Options]:
    return BUILDS[: BUILD_COUNTS.get(library_ops()[op].path.parent.name, 1)]


def add_verdict(cell: Cell, op: str, cpu: str, options: Options) -> str:
    """Gives the build's entry in the table.

    The stricter policy comes first, so its proof holds for the same code under the looser.
    """
    try:
        unit = compile_unit([], [op], find_target(cpu=cpu), options, "unit")
    except DoesNotFit:
        return TOO_LARGE
    text, start = unit.files["unit.S"], time.process_time()
    code = hashlib.sha256(text.partition("*/")[2].encode()).hexdigest()  # without its banner
    if code in cell.codes:
        return SAME
    cell.codes.append(code)
    report = prove_text(text, unit.target, unit.options, unit.program)
    short = [each for each in report.verdicts if each.status is not Status.PROVED]
    cell.details += map(str, short)
    named = ", ".join(dict.fromkeys(f"**{each.claim} {each.status}**" for each in short))
    return named or f"{time.process_time() - start:.1f}"


def record(count: int, job: tuple[str, str]) -> str:
    """Proves those of an op's first few builds that are not kept yet."""
    cell = kept(*job)
    for options in builds_of(job[0])[len(cell.builds) : count]:
        cell.builds.append(add_verdict(cell, *job, options))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        cell.megabytes = max(cell.megabytes, peak)
        write_files({_path(*job): json.dumps(asdict(cell))})
    return "\n".join([f"{' '.join(job)}: {' / '.join(cell.builds)}", *cell.details])


def _path(op: str, cpu: str) -> Path:
    return KEPT / f"{op}.{cpu}.json"


def kept(op: str, cpu: str) -> Cell:
    path = _path(op, cpu)
    return Cell(**json.loads(path.read_text())) if path.exists() else Cell()


def entries_of(op: str, cpu: str, earlier: str) -> list[str]:
    """`earlier` is the page as it was."""
    found = kept(op, cpu).builds
    row = re.search(rf"(?m)^\| `{op}` \| (.*) \|$", earlier)
    seconds = row and re.match(r"\(?(\d+\.\d)", row[1].split(" | ")[CPUS.index(cpu)])
    if seconds and not found:
        found = [f"({seconds[1]})"]
    return found + [NOT_RUN] * (len(found) < len(builds_of(op)))


def page(earlier: str) -> str:
    jobs = list(product(library_ops(), CPUS))
    cells = {job: entries_of(*job, earlier) for job in jobs}
    proved = sum(entry[0].isdigit() for entries in cells.values() for entry in entries)
    short = sum(bool(kept(*job).details) for job in jobs)
    peak, op, cpu = max((kept(*job).megabytes, *job) for job in jobs)
    lines = [
        HEAD,
        f"This run proved {proved:,} builds, and {short} of its cells fell short.",
        f"The most memory went to `{op}` on the {cpu}: {peak:,} MB, with the build.",
        "",
        f"| Op | {' | '.join(CPUS)} |",
        "|---|--:|--:|--:|",
    ]
    for op in library_ops():
        lines.append(f"| `{op}` | {' | '.join(' / '.join(cells[op, each]) for each in CPUS)} |")
    return "\n".join(lines) + "\n"


def main(chosen: Sequence[str]) -> int:
    ops = [each for each in chosen if each not in CPUS] or library_ops()
    cpus = [each for each in CPUS if each in chosen] or CPUS
    jobs = list(product(ops, cpus))
    for job in jobs if chosen else ():
        _path(*job).unlink(missing_ok=True)
    # Each in a process of its own, so that its peak of memory is its own. The defaults come first.
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        for count in (1, len(BUILDS)):
            for line in pool.imap_unordered(partial(record, count), jobs):
                print(line, flush=True)
    write_files({PAGE: page(PAGE.read_text())})
    return any(kept(*job).details for job in jobs)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
