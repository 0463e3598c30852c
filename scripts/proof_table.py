"""Proves the library's ops on each core, and writes docs/verdicts.md.

Each verdict is kept in build/verdicts, so that a run can be stopped and taken up again. A change
to the compiler, the prover or the library starts a new folder there.
`python -m scripts.proof_table` proves those that are not there yet; with OP or CPU, those anew.
"""

import hashlib
import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from codegen.check.proof import prove_text
from codegen.check.prove.verdict import Report, Status
from codegen.errors import DoesNotFit
from codegen.files import write_files
from codegen.front.library import library_ops
from codegen.options import Options
from codegen.pipeline import compile_unit
from codegen.target import find_target

CPUS = ("atmega1284p", "msp430f1611", "cortex-m4")
ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "verdicts.md"
HEAD = """# Verdicts

`codegen verify --prove` on every op of the library, with default options. `make test-all` proves
them and writes this page. A number means *proved*: result, timing and conduct, for every input and
length. It is the proof's CPU time in seconds. Any other cell names what falls short.
*Not run* and *stopped* mean that the last run did not get that far, and claim nothing.
[Proofs](proofs.md) says what the claims mean.
"""


def fingerprint(root: Path) -> str:
    """Of all that a verdict depends on."""
    digest = hashlib.sha256()
    for pattern in ("codegen/**/*", "backends/**/*", "constraints.txt"):
        for path in sorted(root.glob(pattern)):
            if path.is_file() and path.suffix != ".pyc":
                digest.update(path.relative_to(root).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:16]


KEPT = ROOT / "build" / "verdicts" / fingerprint(ROOT)


def proved(op: str, cpu: str, options: Options) -> tuple[Report, float]:
    """With the seconds of CPU time that the proof took."""
    unit = compile_unit([], [op], find_target(cpu=cpu), options, "unit")
    text, start = unit.files["unit.S"], time.process_time()
    return prove_text(text, unit.target, unit.options, unit.program), time.process_time() - start


def record(op: str, cpu: str) -> Report | None:
    """Proves an op, and keeps its cell. None if it does not fit the part."""
    try:
        report, seconds = proved(op, cpu, Options())
    except DoesNotFit:
        keep(op, cpu, "does not fit")
        return None
    short = [each for each in report.verdicts if each.status is not Status.PROVED]
    named = dict.fromkeys(f"**{each.claim} {each.status}**" for each in short)
    keep(op, cpu, ", ".join(named) or f"{seconds:.1f}", [str(each) for each in short])
    return report


def keep(op: str, cpu: str, cell: str, details: Sequence[str] = ()) -> None:
    write_files({_path(op, cpu): json.dumps({"cell": cell, "details": details})})


def _path(op: str, cpu: str) -> Path:
    return KEPT / f"{op}.{cpu}.json"


def cell(op: str, cpu: str) -> str:
    path = _path(op, cpu)
    return json.loads(path.read_text())["cell"] if path.exists() else "**not run**"


def page() -> str:
    lines = [HEAD]
    lines += [f"| Op | {' | '.join(CPUS)} |", "|---|--:|--:|--:|"]
    lines += [f"| `{op}` | {' | '.join(cell(op, cpu) for cpu in CPUS)} |" for op in library_ops()]
    return "\n".join(lines) + "\n"


def main(chosen: Sequence[str]) -> None:
    ops = [each for each in chosen if each not in CPUS]
    for op in ops or library_ops():
        for cpu in [each for each in CPUS if each in chosen] or CPUS:
            if chosen or not _path(op, cpu).exists():
                record(op, cpu)
                print(op, cpu, cell(op, cpu), flush=True)
    write_files({PAGE: page()})


if __name__ == "__main__":
    main(sys.argv[1:])
