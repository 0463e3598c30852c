"""Measures the kernels and the compiler, and writes docs/figures.md. `make bench` runs it.

    python -m scripts.figures [SECTION ...]     # measures only these, and keeps the others' text

It exits 1 if a figure misses its bar, after it has written them all.
"""

import csv
import platform
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import track

from codegen.errors import CodegenError, InputError
from codegen.files import write_files
from codegen.front.library import library_ops
from codegen.options import make_options
from codegen.target import find_target

from . import (
    floor_figures,
    lattice_figures,
    leak_figures,
    merit_table,
    mutants,
    plain_figures,
    symmetric_figures,
    trail_times,
    wide_figures,
)
from .measure import measure_assembly, measure_c
from .regenerate import CPUS
from .timing import timed

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "figures.md"
MISSED = "**missed**"
P521 = "field F = prime(2^521 - 1)\nexport fn product(a: F, b: F) -> F { return a * b }\n"

HEAD = """# Figures

`make bench` measures all of this and rewrites the page. Nothing here has run on a board.

| Core | Cycles |
|---|---|
| AVR | Counted by simavr, with the call and the return |
| MSP430 | Modelled: the classic or the CPUX table, with the call and the return |
| Cortex-M | Modelled: no wait states, with alignment stalls and the return |

Each kernel also runs once under simavr, mspdebug or QEMU, and its answer is compared with the
oracle's. Flash is the whole unit's, and both it and the stack are in bytes. *Cycles* include the
wiping that every export does by default. No peer wipes, so short kernels are compared under
`--allow residue`: where a row has *No wiping*, its bar, ratio and C are for that. The *bar* is the
most cycles that this project accepts.
*C* is the cycles of the same source through `--isa c` and `-O2`
(avr-gcc 5.4, clang 14 for the MSP430, arm-none-eabi-gcc 12.2), counted in the same way; its time is
not known to be constant.

The peers are in `scripts/peers.tsv`, and `make bench` does not run them. One marked *measured* was
counted by the rules above, and one marked *published* is its authors' figure on their own part. A
modelled lead of under 5% over a count from hardware is unproven.
"""

SIGNATURES = "A message has 32 bytes. Verification is timed on one signature."
KERNELS = {
    "fields": ("Field kernels", "`f_mul` is from `examples/p256.cg`, which has no schedule."),
    "curves": ("P-256 and Ed25519", SIGNATURES),
    "montgomery": ("X25519", "`--allow variable-time` shows what constant time costs."),
    "fourq": ("FourQ", SIGNATURES),
    "binary": ("Binary fields", "`ghash_update` is for one block in sixteen."),
    "masking": ("Masked code", ""),
    "words": ("Block ciphers that need S-boxes", "One block, with the round keys in RAM."),
    "ciphers": ("Block ciphers with lookups", "One block, with the round keys in RAM."),
}
COLUMNS = (
    "Op", "CPU", "Cycles", "No wiping", "Bar", "Peer", "Ours / peer", "Flash", "Stack", "C",
    "The peer",
)  # fmt: skip
WITH_C = ("fields", "binary", "ciphers")
"""C for a whole protocol takes too long to simulate, and need not fit."""


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        return f"{value:,}" if isinstance(value, int) else str(value)

    return "\n".join(
        f"| {' | '.join(map(cell, row))} |" for row in (headings, ["---"] * len(headings), *rows)
    )


def kernel_row(row: Mapping[str, str]) -> list[object]:
    """A row of peers.tsv with `residue` is held to its bar and its peer without wiping."""
    file, _, op = row["op"].rpartition(":")
    flags = dict(re.findall(r"--(\w+) (\S+)", row["options"]))
    target, sources = find_target(cpu=row["cpu"]), [ROOT / file] if file else []
    compared = make_options(flags.get("opt", "speed"), [flags.get("allow", "")])
    wiping = replace(compared, allow=compared.allow - {"residue"})
    ours = measure_assembly(op, target, wiping, sources)
    bare = None if compared == wiping else measure_assembly(op, target, compared, sources).cycles
    cycles = bare or ours.cycles
    bar, peer = (int(row[key]) if row[key] else None for key in ("bar", "peer"))
    portable: object = ""
    if row["group"] in WITH_C:
        try:
            portable = measure_c(op, target, compared, sources).cycles
        except InputError as error:  # It does not fit. A wrong answer stops the run.
            print(f"no figure for {op} as C on the {row['cpu']}: {error}", file=sys.stderr)
    shown = re.sub(r",residue| ?--allow residue", "", row["options"])
    return [
        f"`{op}` {shown}".strip(),
        row["cpu"],
        ours.cycles,
        bare or "",
        f"{bar:,} {MISSED}" if bar and cycles > bar else bar or "",
        peer or "",
        f"{cycles / peer:.2f}" if peer else "",
        ours.flash,
        ours.stack,
        portable,
        row["source"],
    ]


def kernels(group: str) -> str:
    with (ROOT / "scripts" / "peers.tsv").open() as stream:
        rows = [
            row
            for row in csv.DictReader(stream, delimiter="\t", restval="")
            if row["group"] == group and (":" in row["op"] or row["op"] in library_ops())
        ]
    if not rows:
        return ""
    with ProcessPoolExecutor() as pool:
        measured = list(
            track(pool.map(kernel_row, rows), group, len(rows), console=Console(stderr=True))
        )
    title, note = KERNELS[group]
    filled = [column for column in zip(COLUMNS, *measured, strict=True) if any(column[1:])]
    headings, *cells = zip(*filled, strict=True)
    return "\n\n".join(filter(None, [f"## {title}", note, table(headings, cells)]))


def timings(
    title: str, note: str, jobs: Mapping[str, tuple[Sequence[str], int, int | None]]
) -> str:
    """Each job has its arguments, and its limits in CPU seconds and megabytes."""
    rows = []
    for name, (arguments, most_seconds, most_megabytes) in jobs.items():
        for cpu in CPUS:
            run = timed(*arguments, "--cpu", cpu)
            seconds, megabytes = run.cpu_seconds, run.megabytes
            limit = f"{most_seconds} s" + (f", {most_megabytes:,} MB" if most_megabytes else "")
            over = seconds > most_seconds or megabytes > (most_megabytes or megabytes)
            rows.append([name, cpu, f"{seconds:.1f}", megabytes, limit + f" {MISSED}" * over])
    return "\n\n".join(
        [
            f"## {title}",
            f"{note}\nOne run each, on {machine()}.",
            table(["Job", "CPU", "CPU seconds", "Peak MB", "Limit"], rows),
        ]
    )


def machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    return f"{model[1] if model else platform.machine()} with Python {platform.python_version()}"


def build_times() -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "p521.cg").write_text(P521)
        return timings(
            "Build time",
            "The whole of `codegen build`, start-up included.",
            {
                "`fp2mul`": (["build", "--op", "fp2mul", "-o", folder], 3, 300),
                "A product modulo 2^521 - 1": (
                    ["build", f"{folder}/p521.cg", "--op", "product", "-o", folder],
                    20,
                    None,
                ),
                **{
                    f"`{op}`": (["build", "--op", op, "-o", folder], 30, 1000)
                    for op in ("schnorrq_verify", "p256_sign", "ed25519_verify")
                },
            },
        )


def proof_times() -> str:
    prove = ["verify", "--prove", "--count", "1", "--op"]
    limits = {"fp2mul": 20, "mul256": 60, "aes128_encrypt": 30, "sha256": 120, "x25519": 600}
    return timings(
        "Proof time",
        "The whole of `codegen verify --prove`, the build included.",
        {f"`{op}`": ([*prove, op], seconds, 2000) for op, seconds in limits.items()},
    )


SECTIONS: dict[str, Callable[[], str]] = {
    **{group: partial(kernels, group) for group in KERNELS},
    "wide": wide_figures.section,
    "floors": floor_figures.section,
    "symmetric": symmetric_figures.section,
    "lattice": lattice_figures.section,
    "plain": plain_figures.section,
    "merit": merit_table.section,
    "build": build_times,
    "proofs": proof_times,
    "mutants": mutants.section,
    "trails": trail_times.section,
    "leakage": leak_figures.section,
}


def main(chosen: Sequence[str]) -> int:
    if unknown := set(chosen) - set(SECTIONS):
        raise SystemExit(f"no section {', '.join(unknown)}; choose from {', '.join(SECTIONS)}")
    pieces = re.split(r"<!-- (\w+) -->\n", PAGE.read_text() if PAGE.exists() else "")
    texts = dict(zip(pieces[1::2], pieces[2::2], strict=True))
    for name in chosen or SECTIONS:
        try:
            texts[name] = SECTIONS[name]()
        except CodegenError as error:
            raise SystemExit(str(error)) from None
        print(texts[name], end="\n\n", flush=True)
        write_files(
            {
                PAGE: HEAD
                + "".join(
                    f"\n<!-- {section} -->\n{texts[section].strip()}\n"
                    for section in SECTIONS
                    if texts.get(section)
                )
            }
        )
    return int(any(MISSED in texts[name] for name in chosen or SECTIONS))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
