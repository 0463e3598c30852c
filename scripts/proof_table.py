"""Proves the library's ops on each core, and names all that falls short of *proved*.

`python -m scripts.proof_table OP...` does so for a few.
"""

import sys
import time
from collections.abc import Sequence

from codegen.check.proof import prove_text
from codegen.check.prove.verdict import Report, Status
from codegen.errors import InputError
from codegen.front.library import library_ops
from codegen.options import Options
from codegen.pipeline import compile_unit
from codegen.target import find_target

CPUS = ("atmega1284p", "msp430f1611", "cortex-m4")


def proved(op: str, cpu: str, options: Options) -> tuple[Report, float]:
    """With the seconds of CPU time that the proof took."""
    unit = compile_unit([], [op], find_target(cpu=cpu), options, "unit")
    text, start = unit.files["unit.S"], time.process_time()
    return prove_text(text, unit.target, unit.options, unit.program), time.process_time() - start


def _cell(op: str, cpu: str) -> str:
    try:
        report, seconds = proved(op, cpu, Options())
    except InputError:
        return "does not fit"
    short = {
        f"{each.claim} {_shortfall(each.status, each.detail)}": None
        for each in report.verdicts
        if each.status is not Status.PROVED
    }
    return f"{'; '.join(short) or 'proved'} ({seconds:.1f} s)"


def _shortfall(status: Status, detail: str) -> str:
    if status is Status.PARTLY:
        return "sampled" if "samples" in detail else "left out"
    return str(status)


def section(ops: Sequence[str] = ()) -> str:
    """The table, for docs/figures.md."""
    return "\n".join(
        [
            "## Proofs",
            "",
            "Verdicts with default options, and the CPU time of the proof alone. A claim that a "
            "cell does not name is proved. A *sampled* one holds for all data at some lengths.",
            "",
            f"| Op | {' | '.join(CPUS)} |",
            "|---|---|---|---|",
            *(
                f"| `{op}` | {' | '.join(_cell(op, cpu) for cpu in CPUS)} |"
                for op in ops or library_ops()
            ),
            "",
        ]
    )


if __name__ == "__main__":
    print(section(sys.argv[1:]))
