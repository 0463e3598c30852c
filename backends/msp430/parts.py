"""The MSP430 parts that are known by name. Each MSP430X part has a twin for the large model."""

from collections.abc import Collection, Iterator

from codegen.target import Part
from codegen.target.operands import Mem, Symbol
from codegen.target.record import Instruction

# Flash and RAM in bytes, and the multiplier's address.
_CLASSIC = {
    "msp430f149": (61440, 2048, 0x130),
    "msp430f169": (61440, 2048, 0x130),
    "msp430f1611": (49152, 10240, 0x130),
    "msp430f1612": (56320, 5120, 0x130),
    "msp430f2274": (32768, 1024, None),
    "msp430g2553": (16384, 512, None),
}
# Flash below 64 KB, which is all that the small model reaches; all the flash; RAM.
_EXTENDED = {
    "msp430f5438a": (41984, 262144, 16384),
    "msp430f5529": (48128, 131072, 8192),
    "msp430fr5969": (48128, 64512, 2048),
    "msp430fr5994": (49152, 262144, 8192),
    "msp430fr6989": (48128, 130048, 2048),
}


def _parts() -> Iterator[Part]:
    for name, (flash, ram, multiplier) in _CLASSIC.items():
        yield Part(
            name,
            "msp430",
            "classic",
            flash,
            ram,
            frozenset({"mul"} if multiplier else ()),
            multiplier,
        )
    for name, (low, flash, ram) in _EXTENDED.items():
        features = frozenset({"mul", "mpy32", "msp430x", *(["fram"] if name[6:8] == "fr" else [])})
        yield Part(name, "msp430", "cpux", low, ram, features, 0x4C0)
        yield Part(f"{name}-large", "msp430", "cpux", flash, ram, features | {"large"}, 0x4C0)


PARTS = list(_parts())
DEFAULTS = {"msp430": "msp430f1611"}

FEATURES = {"mul": "a hardware multiplier", "msp430x": "the MSP430X instructions"}
ALWAYS_NEEDED: tuple[str, ...] = ()


def needs(instruction: Instruction) -> str:
    for operand in instruction.operands:
        base = operand.base if isinstance(operand, Mem) else operand
        if isinstance(base, Symbol) and base.name == "CODEGEN_MULTIPLIER":
            return "mul"
    return instruction.record.feature


def guards(part: Part, needed: Collection[str]) -> list[tuple[str, str]]:
    large = "large" in part.features
    return [
        ("!defined(__MSP430__)", "an MSP430"),
        (
            "!" * large + "defined(__MSP430X_LARGE__)",
            "the large memory model (-mlarge)" if large else "the small memory model",
        ),
    ]
