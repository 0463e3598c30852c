"""Holds each plain primitive to its bars, and writes the results as Markdown tables."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from codegen.options import Options
from codegen.target import find_target

from .measure import PLAIN, Figures, of_c, of_codegen

CPUS = ["cortex-m4", "atmega1284p", "msp430f1611"]
MODES = ["speed", "size"]
_MEAN_BARS = {"cortex-m4": 0.5, "atmega1284p": 0.33}
# The C indexes its tables by secrets, so both sides may. Nor does it wipe, which size leaves aside.
_OPTIONS = {
    "speed": Options("speed", frozenset({"lookups"})),
    "size": Options("size", frozenset({"lookups", "residue"})),
}


def primitives() -> list[str]:
    return sorted(path.stem for path in PLAIN.glob("*.cg"))


def _peer(builds: list[Figures], mode: str) -> Figures:
    if mode == "speed":
        return min(builds, key=lambda build: (build.cycles, build.flash))
    return min(builds, key=lambda build: (build.flash, build.cycles))


def _misses(ours: Figures, c: Figures, mode: str) -> list[str]:
    if mode == "speed":
        bars = {"cycles": c.cycles, "flash": max(2.5 * c.flash, 4096), "stack": c.stack + 64}
    else:
        bars = {"cycles": 1.25 * c.cycles, "flash": 1.1 * c.flash}
    return [name for name, most in bars.items() if getattr(ours, name) > most]


def report(
    names: Sequence[str], cpus: Sequence[str], modes: Sequence[str]
) -> Iterator[tuple[str, bool]]:
    """Each line as it is measured, and whether it misses a bar."""
    for mode in modes:
        yield (
            f"| `--opt {mode}` | CPU | Cycles | C | Ratio | Flash | C | Stack | C | Misses |",
            False,
        )
        yield "|---|---|--:|--:|--:|--:|--:|--:|--:|---|", False
        for cpu in cpus:
            target, ratios = find_target(cpu=cpu), []
            for name in names:
                ours, c = of_codegen(name, target, _OPTIONS[mode]), _peer(of_c(name, target), mode)
                ratios.append(ours.cycles / c.cycles)
                misses = _misses(ours, c, mode)
                yield (
                    f"| {name} | {cpu} | {ours.cycles:,} | {c.cycles:,} | {ratios[-1]:.2f} "
                    f"| {ours.flash:,} | {c.flash:,} | {ours.stack} | {c.stack} "
                    f"| {', '.join(misses)} |",
                    bool(misses),
                )
            mean = geometric_mean(ratios)
            held = mode == "speed" and list(names) == primitives()
            missed = held and mean > _MEAN_BARS.get(cpu, 1)
            yield (
                f"| Geometric mean | {cpu} | | | {mean:.2f} | | | | | {'cycles' * missed} |",
                missed,
            )
        yield "", False
