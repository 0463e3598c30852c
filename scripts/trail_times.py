"""Times `codegen trails` on the five Speck rounds, for `make bench`."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass

from codegen.trails.search import available_cores

MOST_SECONDS = 300
MOST_MEGABYTES = 1000
# Op, rounds, and the best weight in Table 1 of Biryukov, Velichkov and Le Corre (FSE 2016).
SEARCHES = (
    ("speck32_round", 9, 30),
    ("speck48_round", 8, 26),
    ("speck64_round", 7, 21),
    ("speck96_round", 7, 21),
    ("speck128_round", 7, 21),
    ("speck32_round", 10, 34),
    ("speck48_round", 9, 33),
    ("speck64_round", 8, 29),
)


@dataclass(frozen=True)
class Measured:
    weights: list[int]
    counts: list[int]
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(op: str, rounds: int) -> Measured:
    """The whole command, in a process of its own."""
    program = "from codegen.cli.main import main; raise SystemExit(main())"
    arguments = ["--op", op, "--rounds", str(rounds), "--time-limit", str(MOST_SECONDS)]
    began = time.monotonic()
    with subprocess.Popen(
        [sys.executable, "-c", program, "trails", *arguments, "--count", "--json", "--quiet"],
        stdout=subprocess.PIPE,
    ) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"codegen trails failed on {op}")
    data = json.loads(output)
    return Measured(data["weights"], data["counts"], time.monotonic() - began,
                    usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def section() -> str:
    measure("speck32_round", 2)  # So that Numba's one compilation is charged to no row.
    lines = [
        "## Trail searches",
        "",
        f"`codegen trails --op OP --rounds N --count` on {available_cores()} cores, from round 1.",
        "",
        "| Op | Rounds | Weight | Trails | Seconds | CPU seconds | Peak MB |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for op, rounds, weight in SEARCHES:
        run = measure(op, rounds)
        if len(run.weights) < rounds or run.megabytes > MOST_MEGABYTES:
            raise SystemExit(f"{op} missed {rounds} rounds in {MOST_SECONDS} s and "
                             f"{MOST_MEGABYTES} MB: {run}")
        if run.weights[-1] != weight:
            raise SystemExit(f"{op} weighs {run.weights[-1]} at {rounds} rounds, not {weight}")
        lines.append(f"| `{op}` | {rounds} | {weight} | {run.counts[-1]} | {run.seconds:.1f} "
                     f"| {run.cpu_seconds:.1f} | {run.megabytes:.0f} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(section(), end="")
