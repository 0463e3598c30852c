"""Damages real kernels, to show that the prover can fail.

A mutant that is proved is then run in the simulator: it must behave as the kernel did.
"""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from codegen.check.image import build_image
from codegen.check.proof import prove_text
from codegen.check.simulate.compare import check_op
from codegen.errors import InputError
from codegen.options import Options
from codegen.pipeline import compile_unit, load_program
from codegen.target import find_target

KINDS = (
    "drop a carry",
    "swap an operand",
    "drop an instruction",
    "drop the last reduction",
    "add a secret branch",
    "clobber a saved register",
    "fail on one input in 2^32",
)
SURVEYS = (
    ("atmega1284p", "fpmul", 2),
    ("msp430f1611", "fpmul", 3),
    ("cortex-m3", "fpmul", 3),
    ("cortex-m4", "fp2mul", 4),
)
"""The CPU, the op, and how many mutants of each kind."""
HARMLESS, MISSED = "proved, and harmless", "proved, though it fails"

# Each is a kernel with a fault, to be checked against the library's op of the same name.
_UNREDUCED = """
export fn fpadd(a: u128, b: u128) -> u128 { return a + b }
"""
_RARE = """
export fn mul128(a: u128, b: u128) -> u256 {{
    return u256(a) * u256(b) ^ u256(u32(a >> {shift}) == {value})
}}
"""
_INSTRUCTION = re.compile(r" +([a-z][\w.]*) +(.*)")


@dataclass(frozen=True)
class Style:
    carries: dict[str, str]
    """For each instruction that takes a carry, the one that does not."""
    branch: str
    """Skips nothing, on the carry flag."""
    clobber: str
    leave: str
    """Matches the instruction that returns."""


STYLES = {
    "avr": Style(
        {"adc": "add", "sbc": "sub", "rol": "lsl", "ror": "lsr"},
        "brcs 9f\nnop\n9:",
        "inc r{}",
        "ret",
    ),
    "msp430": Style(
        {"addc": "add", "subc": "sub", "rlc": "rla", "adc": "tst", "rrc": "rra"},
        "jc 9f\nnop\n9:",
        "inc r{}",
        "ret",
    ),
    "armv7m": Style(
        {"adcs": "adds", "adc": "add", "sbcs": "subs", "umaal": "umull"},
        "bcs 9f\nnop\n9:",
        "add r{0}, r{0}, #1",
        r"bx|pop",
    ),
}


def _text(cpu: str, op: str, source: str = "") -> str:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "source.cg").write_text(source)
        return compile_unit(
            [path] if source else [], [op], find_target(cpu=cpu), Options(), "unit"
        ).files["unit.S"]


def mutants(cpu: str, op: str, count: int, seed: int = 0) -> Iterator[tuple[str, str, str]]:
    """The kind, op and text of each; `count` of each kind that edits `op` at a random place."""
    random, target, text = Random(seed), find_target(cpu=cpu), _text(cpu, op)
    style, lines = STYLES[target.backend_name], text.splitlines()
    start = lines.index(f"{op}:")
    code = [
        (at, found[1].removesuffix(".w"), found[2])
        for at, line in enumerate(lines)
        if at > start and (found := _INSTRUCTION.fullmatch(line + " "))
    ]

    def edited(at: int, new: str) -> str:
        return "\n".join([*lines[:at], new, *lines[at + 1 :], ""])

    def some(places: list[tuple[int, str, str]]) -> list[tuple[int, str, str]]:
        return random.sample(places, min(count, len(places)))

    carries = [each for each in code if each[1] in style.carries]
    for at, name, operands in some(carries):
        yield KINDS[0], op, edited(at, f"{style.carries[name]} {operands}")
    registers = sorted({name for _, _, operands in code for name in re.findall(r"r\d+", operands)})
    for at, name, operands in some([each for each in code if re.search(r"r\d+ $", each[2])]):
        others = [each for each in registers if not operands.endswith(f"{each} ")]
        changed = re.sub(r"r\d+ $", random.choice(others), operands)
        yield KINDS[1], op, edited(at, f"{name} {changed}")
    for at, _, _ in some(code):
        yield KINDS[2], op, edited(at, "")
    yield KINDS[3], "fpadd", _text(cpu, "fpadd", _UNREDUCED)
    for at, _, _ in some([each for each in carries if each[1] != "umaal"][4:]):
        yield KINDS[4], op, edited(at, f"{style.branch}\n{lines[at]}")
    at, name, operands = [each for each in code if re.fullmatch(style.leave, each[1])][-1]
    for number in random.sample(range(4, 11), min(count, 2)):
        ending = (
            f"pop {operands.replace('pc', 'lr')}\n{{}}\nbx lr"
            if name == "pop"
            else f"{{}}\n{lines[at]}"
        )
        yield KINDS[5], op, edited(at, ending.replace("{}", style.clobber.format(number)))
    for _ in range(min(count, 2)):
        source = _RARE.format(shift=32 * random.randrange(4), value=random.getrandbits(32))
        yield KINDS[6], "mul128", _text(cpu, "mul128", source)


def survey(cpu: str, op: str, count: int) -> Counter[tuple[str, str]]:
    """How many mutants of each kind got each verdict."""
    target, options, tally = find_target(cpu=cpu), Options(), Counter[tuple[str, str]]()
    programs = {
        name: load_program([], [name], target, options)
        for name in dict.fromkeys((op, "fpadd", "mul128"))
    }
    for kind, name, text in mutants(cpu, op, count):
        try:
            outcome = str(prove_text(text, target, options, programs[name]).status)
        except InputError:
            continue  # The assembler refused it.
        if outcome == "proved":
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder) / "unit.S").write_text(text)
                checked = check_op(
                    build_image(target, [path], Path(folder)),
                    programs[name].functions[name],
                    options,
                    2000,
                )
            outcome = MISSED if checked.failed else HARMLESS
        tally[kind, outcome] += 1
    return tally


def section() -> str:
    """The counts, for docs/figures.md."""
    outcomes = ("wrong", "not proved", HARMLESS, MISSED)
    tally = sum((survey(*each) for each in SURVEYS), Counter[tuple[str, str]]())
    if any(tally[kind, MISSED] for kind in KINDS):
        raise SystemExit(f"a mutant that fails was proved: {tally}")
    kernels = ", ".join(f"`{op}` on {cpu}" for cpu, op, _ in SURVEYS)
    return "\n".join(
        [
            "## Mutants",
            "",
            f"Verdicts on damaged kernels: {kernels}; "
            "but `fpadd` for the last reduction and `mul128` for the rare fault. A harmless mutant "
            "passes 2,000 tests.",
            "",
            f"| Mutation | {' | '.join(each.capitalize() for each in outcomes)} |",
            "|---|--:|--:|--:|--:|",
            *(
                f"| {kind.capitalize()} | "
                + "".join(f"{tally[kind, each]} | " for each in outcomes).rstrip()
                for kind in KINDS
            ),
            "",
        ]
    )


if __name__ == "__main__":
    print(section())
