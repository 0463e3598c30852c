"""The figures of wide integers, for `make bench`."""

from pathlib import Path

from codegen.options import Options
from codegen.pipeline import CompiledUnit, compile_unit
from codegen.target import find_target
from codegen.target.record import Instruction

_RSA = Path(__file__).parents[1] / "examples" / "rsa2048.cg"
_CPUS = ("atmega1284p", "msp430f1611", "cortex-m3", "cortex-m4")
_BARE = Options(allow=frozenset({"residue"}))
# Op, and the bytes that it reads and writes.
_AVR_PRODUCTS = (("mul128", 64), ("mul256", 128), ("sqr256", 96))
_COMPUTING = {"mul": 2} | dict.fromkeys(
    ("add", "adc", "sub", "sbc", "cp", "eor", "lsl", "rol", "lsr", "ror", "asr"), 1
)
_ACCESS_CYCLES, _SAVED_REGISTERS, _RETURN_CYCLES = 2, 18, 4


def _unit(sources: list[Path], op: str, cpu: str, options: Options) -> CompiledUnit:
    return compile_unit(sources, [op], find_target(cpu=cpu), options)


def _unavoidable(unit: CompiledUnit, operand_bytes: int) -> int:
    (code,) = unit.functions
    names = [line.record.name for line in code.lines if isinstance(line, Instruction)]
    accesses = operand_bytes + 2 * _SAVED_REGISTERS
    return (
        sum(_COMPUTING.get(name, 0) for name in names) + _ACCESS_CYCLES * accesses + _RETURN_CYCLES
    )


def section() -> str:
    lines = [
        "## Wide integers",
        "",
        "`examples/rsa2048.cg` with no option set, counted from the timing tables. The key is",
        "prepared once. The best hand-written code measured on the M4 takes 279,984 cycles.",
        "",
        "| Op | CPU | Cycles | Code | Stack |",
        "|---|---|--:|--:|--:|",
    ]
    for op in ("rsa2048_verify", "rsa2048_key"):
        for cpu in _CPUS:
            unit = _unit([_RSA], op, cpu, Options())
            cost, code = unit.costs[op], sum(function.flash for function in unit.functions)
            lines.append(f"| `{op}` | {cpu} | {cost.cycles:,} | {code:,} | {cost.stack:,} |")
    lines += [
        "",
        "On AVR, with `--allow residue`. The unavoidable cycles are those of the method's own",
        "arithmetic, one access to each byte of the operands, and saving the registers. The rest",
        "are moves and spills.",
        "",
        "| Op | Cycles | Unavoidable | Above that |",
        "|---|--:|--:|--:|",
    ]
    for op, operand_bytes in _AVR_PRODUCTS:
        unit = _unit([], op, _CPUS[0], _BARE)
        cycles, least = unit.costs[op].cycles, _unavoidable(unit, operand_bytes)
        lines.append(f"| `{op}` | {cycles:,} | {least:,} | {cycles / least - 1:.0%} |")
    return "\n".join(lines) + "\n"
