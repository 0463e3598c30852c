"""Runs the `codegen` command inside the test's own process."""

import io
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from codegen.cli.main import run

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


@dataclass(frozen=True)
class Done:
    status: int
    out: str
    err: str


def codegen(*arguments: object, status: int | None = 0) -> Done:
    """Insists on the exit status, unless that is None."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        done = Done(run([str(each) for each in arguments]), out.getvalue(), err.getvalue())
    assert status is None or done.status == status, f"exit {done.status}\n{done.out}{done.err}"
    return done
