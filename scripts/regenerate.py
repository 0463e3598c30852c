"""Rebuilds generated/: every field kernel, and a sample of the rest. `make generated` runs it."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from codegen.cli.main import run

FOLDER = Path(__file__).parent.parent / "generated"
CPUS = ("atmega1284p", "msp430f1611", "msp430fr5969", "cortex-m3", "cortex-m4")
FIELD_OPS = (
    *(
        field + op
        for field in ("fp", "fp2")
        for op in ("add", "sub", "neg", "mul", "sqr", "inv", "canon")
    ),
    "mul128",
    "sqr128",
    "mul256",
    "sqr256",
)

UNITS = [
    *((cpu, op, ("--op", op)) for cpu in CPUS for op in FIELD_OPS),
    *((cpu, "fp2mul_small", ("--op", "fp2mul", "--opt", "size")) for cpu in CPUS),
    *((cpu, "speck64_128", ("--op", "speck64_128_expand,speck64_128_encrypt")) for cpu in CPUS),
    *((cpu, "gf128mul", ("--op", "gf128mul")) for cpu in CPUS),
    ("cortex-m4", "x25519", ("--op", "x25519")),
    ("cortex-m3", "masked_add32", ("--op", "masked_add32")),
]
"""The CPU, the name and the options of each."""


def command(cpu: str, name: str, options: tuple[str, ...]) -> list[str]:
    return ["build", "--cpu", cpu, *options, "--name", name, "-o", str(FOLDER / cpu)]


def strays() -> list[Path]:
    expected = {FOLDER / cpu / f"{name}.{suffix}" for cpu, name, _ in UNITS for suffix in "Sh"}
    return sorted(set(FOLDER.glob("*/*")) - expected)


def main() -> int:
    with ProcessPoolExecutor() as pool:
        status = max(pool.map(run, [command(*unit) for unit in UNITS]))
    for path in strays():
        print(f"{path} is no unit of scripts/regenerate.py", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
