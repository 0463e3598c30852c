"""The figures of `benchmarks/`: plain sources against plain C, and the growth of build time."""

from benchmarks.growth import DIRECTIONS, rows
from benchmarks.measure import MESSAGE_BYTES, PLAIN
from benchmarks.report import CPUS, MODES, primitives, report
from codegen.options import Options
from codegen.pipeline import compile_unit
from codegen.target import find_target

_GROWN_ON = "atmega1284p"


def _aes(cpu: str, allow: tuple[str, ...]) -> str:
    target, options = find_target(cpu=cpu), Options(allow=frozenset(allow))
    plain = compile_unit([PLAIN / "aes.cg"], [], target, options).costs["aes"].cycles
    library = compile_unit([], ["aes128_encrypt"], target, options).costs["aes128_encrypt"].cycles
    policy = f"`--allow {allow[0]}`" if allow else "Default"
    return f"| {cpu} | {policy} | {plain:,} | {library:,} | {plain / library:.2f} |"


def section() -> str:
    lines = [
        "## Plain sources against C",
        "",
        "`python -m benchmarks`; [flow.md](flow.md#against-c) has the method.",
        f"SipHash takes {MESSAGE_BYTES} bytes.",
        "",
        *(line for line, _ in report(primitives(), CPUS, MODES)),
        "| AES-128 | Policy | As FIPS 197 writes it | The library's | Ratio |",
        "|---|---|--:|--:|--:|",
        *(_aes(cpu, allow) for cpu in CPUS for allow in ((), ("lookups",))),
        "",
        "## Growth of build time",
        "",
        f"`python -m benchmarks.growth {_GROWN_ON}`: the whole command, with its start-up.",
        "",
        *rows(_GROWN_ON, DIRECTIONS),
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(section())
