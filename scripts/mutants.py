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
from codegen.front.nodes import Program
from codegen.options import Options
from codegen.pipeline import compile_unit, load_program
from codegen.target import Target, find_target

KINDS = (
    "drop a carry",
    "swap an operand",
    "drop an instruction",
    "drop the last reduction",
    "add a secret branch",
    "clobber a saved register",
    "fail on one input in 2^32",
    "change a constant",
    "be off by one in a bound",
    "fail at one length",
)
SURVEYS = (
    ("atmega1284p", "fpmul", 2),
    ("msp430f1611", "fpmul", 3),
    ("cortex-m3", "fpmul", 3),
    ("cortex-m4", "fp2mul", 4),
)
"""The CPU, the op, and how many mutants of each kind."""
WORD_SURVEYS = (
    ("atmega1284p", "speck64_128_encrypt", "speed", 6),
    ("msp430f1611", "aes128_encrypt", "speed", 4),
    ("cortex-m4", "present80_encrypt", "speed", 6),
    ("cortex-m4", "chacha20_xor", "speed", 3),
    ("cortex-m4", "x159", "size", 3),
)
"""The same for word code, a loop over a slice and a protocol, with the value of `--opt`."""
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
_PERMUTATION = """
export fn probe(x: inout [u32; 2], key: u32) {{
    for i in 0..4 {{ x[0] = (rotr(x[0], 8) + x[1]) ^ key; x[1] = rotl(x[1], 3) ^ x[0] }}
    {}
}}
"""
_LOOP = """
export fn probe(data: inout [u8], key: u8) {{
    for i in 0..len(data){} {{ data[i] ^= key }}
    {}
}}
"""
# A kind, a source, and the same with a fault.
_PLANTED = (
    (KINDS[6], _PERMUTATION.format(""), _PERMUTATION.format("x[1] ^= u32(x[0] == 0x9e3779b9)")),
    (KINDS[8], _LOOP.format("", ""), _LOOP.format(" + 1", "")),
    (KINDS[8], _LOOP.format("", ""), _LOOP.format(" & ~1", "")),
    (KINDS[9], _LOOP.format("", ""), _LOOP.format("", "if len(data) == 77 { data[77] = 0 }")),
    (KINDS[9], _LOOP.format("", ""), _LOOP.format("", "if len(data) == 77 { data[76] = 0 }")),
)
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
        if outcome := _outcome(text, target, options, programs[name]):
            tally[kind, outcome] += 1
    return tally


def word_mutants(text: str, count: int, seed: int = 0) -> Iterator[tuple[str, str]]:
    """The kind and text of each. Private formulas are left alone: the other survey has those."""
    random, lines, code = Random(seed), text.splitlines(), []
    is_word_code = has_contract = False
    for at, line in enumerate(lines):
        has_contract |= "codegen: private" in line
        if re.fullmatch(r"[a-zA-Z]\w*:", line):
            is_word_code, has_contract = not has_contract, False
        elif is_word_code and _INSTRUCTION.fullmatch(line):
            code.append(at)
    registers = sorted({name for at in code for name in re.findall(r"\br\d+\b", lines[at])})
    edits = {
        KINDS[1]: (r"\br\d+$", lambda old: random.choice([r for r in registers if r != old[0]])),
        KINDS[2]: (r".+", lambda old: ""),
        KINDS[7]: (r"(?<=[# ])(0x[0-9a-f]+|\d+)(?=,|$)", lambda old: str(int(old[0], 0) ^ 1)),
    }
    for kind, (pattern, change) in edits.items():
        places = [at for at in code if re.search(pattern, lines[at])]
        for at in random.sample(places, min(count, len(places))):
            new = re.sub(pattern, change, lines[at], count=1)
            yield kind, "\n".join([*lines[:at], new, *lines[at + 1 :], ""])


def _outcome(text: str, target: Target, options: Options, program: Program) -> str | None:
    """None if the assembler refuses it."""
    try:
        outcome = str(prove_text(text, target, options, program).status)
    except InputError:
        return None
    if outcome != "proved":
        return outcome
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "unit.S").write_text(text)
        image = build_image(target, [path], Path(folder))
        return MISSED if check_op(image, program.exports[0], options, None).failed else HARMLESS


def word_survey(cpu: str, op: str, opt: str, count: int) -> Counter[tuple[str, str]]:
    target, options = find_target(cpu=cpu), Options(opt)
    unit = compile_unit([], [op], target, options, "unit")
    return Counter(
        (kind, outcome)
        for kind, text in word_mutants(unit.files["unit.S"], count)
        if (outcome := _outcome(text, target, options, unit.program))
    )


def planted_survey(cpu: str) -> Counter[tuple[str, str]]:
    """Each of these is known to be wrong, though tests would hardly show it."""
    target, tally = find_target(cpu=cpu), Counter[tuple[str, str]]()
    for kind, right, faulty in _PLANTED:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "source.cg").write_text(right)
            program = load_program([path], ["probe"], target, Options())
        outcome = str(prove_text(_text(cpu, "probe", faulty), target, Options(), program).status)
        tally[kind, MISSED if outcome == "proved" else outcome] += 1
    return tally


def section() -> str:
    """The counts, for docs/figures.md."""
    outcomes = ("wrong", "not proved", "partly proved", HARMLESS, MISSED)
    tallies = [
        *(survey(*each) for each in SURVEYS),
        *(word_survey(*each) for each in WORD_SURVEYS),
        *(planted_survey(cpu) for cpu in ("atmega1284p", "msp430f1611", "cortex-m4")),
    ]
    tally = sum(tallies, Counter[tuple[str, str]]())
    if any(tally[kind, MISSED] for kind in KINDS):
        raise SystemExit(f"a mutant that fails was proved: {tally}")
    kernels = ", ".join(f"`{op}` on {cpu}" for cpu, op, *_ in (*SURVEYS, *WORD_SURVEYS))
    return "\n".join(
        [
            "## Mutants",
            "",
            f"Verdicts on damaged kernels: {kernels}; "
            "`fpadd` for the last reduction, and small sources for the rare faults and the bounds. "
            "A harmless mutant passes the tests of `verify`. A result that is wrong at one length "
            "alone is only *partly proved*, unless that length is a sample.",
            "",
            f"| Mutation | {' | '.join(each.capitalize() for each in outcomes)} |",
            "|---|--:|--:|--:|--:|--:|",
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
