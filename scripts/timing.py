"""The time and the memory of a whole `codegen` command."""

import subprocess
import sys
import time
from dataclasses import dataclass

# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Timed:
    output: str
    seconds: float
    cpu_seconds: float
    megabytes: int


def timed(*arguments: str) -> Timed:
    began = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, "-m", "codegen", *arguments],
        stdout=subprocess.PIPE,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f"codegen {' '.join(arguments)} failed")
    *output, usage = done.stdout.splitlines()
    cpu_seconds, kibibytes = map(float, usage.split())
    return Timed(
        "\n".join(output), time.monotonic() - began, cpu_seconds, round(kibibytes * 1024 / 1e6)
    )
