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
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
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

`codegen verify --prove` on every op of the library. `make test-all` proves them all on one version
of the code, and writes this page. [Proofs](proofs.md) says what the claims mean.

A number means *proved*: result, timing and conduct, for every input and length. It is the proof's
CPU time in seconds. Words in bold name what falls short.

Symmetric ops have four builds in a cell: the default, `--opt size`, `--allow lookups`, and both of
those. Masked ops have the first two, and the other ops the first. `=` stands for a build with the
same code as an earlier one.
"""
SAME, TOO_LARGE, NOT_RUN = "=", "does not fit", "**not run**"


@dataclass
class Cell:
    """The verdicts on one op and core."""

    builds: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    megabytes: int = 0


def fingerprint(root: Path) -> str:
    """Of all that a verdict depends on."""
    digest = hashlib.sha256()
    for pattern in ("codegen/**/*", "backends/**/*", "constraints.txt"):
        for path in sorted(root.glob(pattern)):
            if path.is_file() and path.suffix != ".pyc":
                digest.update(path.relative_to(root).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:16]


KEPT = ROOT / "build" / "verdicts" / fingerprint(ROOT)


def builds_of(op: str) -> list[Options]:
    return BUILDS[: BUILD_COUNTS.get(library_ops()[op].path.parent.name, 1)]


def verdicts(op: str, cpu: str, builds: Sequence[Options]) -> Iterator[tuple[str, list[str]]]:
    """For each build, its entry in the table and the verdicts that fall short.

    The stricter policy comes first, so its proof holds for the same code under the looser.
    """
    seen: set[str] = set()
    for options in builds:
        try:
            unit = compile_unit([], [op], find_target(cpu=cpu), options, "unit")
        except DoesNotFit:
            yield TOO_LARGE, []
            continue
        text, start = unit.files["unit.S"], time.process_time()
        if (code := re.sub(r"(?s)/\*.*?\*/", "", text, count=1)) in seen:  # but for its banner
            yield SAME, []
            continue
        seen.add(code)
        report = prove_text(text, unit.target, unit.options, unit.program)
        short = [each for each in report.verdicts if each.status is not Status.PROVED]
        named = ", ".join(dict.fromkeys(f"**{each.claim} {each.status}**" for each in short))
        yield named or f"{time.process_time() - start:.1f}", [str(each) for each in short]


def record(job: tuple[str, str]) -> str:
    cell = Cell()
    for entry, details in verdicts(*job, builds_of(job[0])):
        cell.builds.append(entry)
        cell.details += details
    cell.megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    write_files({_path(*job): json.dumps(asdict(cell))})
    return "\n".join([f"{' '.join(job)}: {' / '.join(cell.builds)}", *cell.details])


def _path(op: str, cpu: str) -> Path:
    return KEPT / f"{op}.{cpu}.json"


def kept(op: str, cpu: str) -> Cell:
    path = _path(op, cpu)
    return Cell(**json.loads(path.read_text())) if path.exists() else Cell([NOT_RUN])


def page() -> str:
    cells = {job: kept(*job) for job in product(library_ops(), CPUS)}
    entries = [entry for cell in cells.values() for entry in cell.builds]
    short = sum(entry.startswith("**") for entry in entries)
    op, cpu = max(cells, key=lambda job: cells[job].megabytes)
    lines = [
        HEAD,
        f"{sum(entry[0].isdigit() for entry in entries):,} builds are proved, and {short} fall"
        f" short. The most memory goes to `{op}` on the\n{cpu}: {cells[op, cpu].megabytes:,} MB.\n",
        f"| Op | {' | '.join(CPUS)} |",
        "|---|--:|--:|--:|",
    ]
    for op in library_ops():
        lines.append(f"| `{op}` | {' | '.join(' / '.join(cells[op, e].builds) for e in CPUS)} |")
    return "\n".join(lines) + "\n"


def main(chosen: Sequence[str]) -> int:
    ops = [each for each in chosen if each not in CPUS] or library_ops()
    cpus = [each for each in CPUS if each in chosen] or CPUS
    jobs = [job for job in product(ops, cpus) if chosen or not _path(*job).exists()]
    # Each in a process of its own, so that its peak of memory is its own.
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        for line in pool.imap_unordered(record, jobs):
            print(line, flush=True)
    write_files({PAGE: page()})
    return any(kept(*job).details for job in product(ops, cpus))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
