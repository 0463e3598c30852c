"""The Cortex-M cores and parts that are known by name."""

from collections.abc import Collection

from codegen.target import Part
from codegen.target.record import Instruction

_M3 = frozenset({"thumb2", "mul"})
_M4 = _M3 | {"umaal"}

# Flash and RAM in KB.
_M3_PARTS = {
    "atsam3x8e": (512, 96),
    "cc2538sf53": (512, 32),
    "lpc1768": (512, 64),
    "stm32f103c8": (64, 20),
    "stm32f103rb": (128, 20),
    "stm32l152re": (512, 80),
}
_M4_PARTS = {
    "atsamd51j19a": (512, 192),
    "mk20dx256": (256, 64),
    "nrf52832": (512, 64),
    "nrf52840": (1024, 256),
    "stm32f401re": (512, 96),
    "stm32f407vg": (1024, 192),
    "stm32f411re": (512, 128),
    "stm32l476rg": (1024, 128),
    "tm4c123gh6pm": (256, 32),
}

PARTS = [
    Part("cortex-m3", "armv7m", "m3", features=_M3),
    Part("cortex-m4", "armv7em", "m4", features=_M4),
    *(
        Part(name, "armv7m", "m3", 1024 * flash, 1024 * ram, _M3)
        for name, (flash, ram) in _M3_PARTS.items()
    ),
    *(
        Part(name, "armv7em", "m4", 1024 * flash, 1024 * ram, _M4)
        for name, (flash, ram) in _M4_PARTS.items()
    ),
    # Known only so that the refusal can say why.
    Part("cortex-m0", "armv6m", "m3"),
    Part("cortex-m0plus", "armv6m", "m3"),
]
DEFAULTS = {"armv7m": "cortex-m3", "armv7em": "cortex-m4"}

FEATURES = {
    "thumb2": "the 32-bit Thumb-2 instructions",
    "umaal": "`umaal` and the other DSP instructions",
}
ALWAYS_NEEDED = ("thumb2",)


def needs(instruction: Instruction) -> str:
    return instruction.record.feature


def guards(part: Part, needed: Collection[str]) -> list[tuple[str, str]]:
    """Code for the M4 is kept off an M3 even with no `umaal`: long multiplies end early there."""
    found = [("!defined(__thumb2__)", "a Cortex-M3 or M4, in Thumb-2 mode")]
    if "umaal" in part.features:
        found.append(
            (
                "!defined(__ARM_FEATURE_DSP)",
                "a Cortex-M4, for umaal and constant-time long multiplies",
            )
        )
    return found
