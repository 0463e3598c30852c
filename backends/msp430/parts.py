"""The MSP430 parts that are known by name."""

from codegen.target import Part

PARTS = [
    Part("msp430f1611", "msp430", "classic", 49152, 10240, frozenset({"mul"}), 0x130),
    Part("msp430fr5969", "msp430", "cpux", 64512, 2048, frozenset({"mul", "msp430x"}), 0x4C0),
]
DEFAULTS = {"msp430": "msp430f1611"}
