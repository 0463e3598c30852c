"""python -m benchmarks [PRIMITIVE | CPU | speed | size ...]: exits 1 if a row misses a bar."""

import sys

from .report import CPUS, MODES, primitives, report


def main(words: list[str]) -> int:
    groups = [primitives(), CPUS, MODES]
    if unknown := set(words).difference(*groups):
        legal = ", ".join(word for group in groups for word in group)
        print(f"unknown: {', '.join(sorted(unknown))}; choose from {legal}", file=sys.stderr)
        return 2
    names, cpus, modes = ([word for word in group if word in words] or group for group in groups)
    missed = False
    for line, misses in report(names, cpus, modes):
        print(line, flush=True)
        missed |= misses
    return int(missed)


sys.exit(main(sys.argv[1:]))
