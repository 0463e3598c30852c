"""The Cortex-M cores and parts that are known by name."""

from codegen.target import Part

PARTS = [
    Part("cortex-m3", "armv7m", "m3", features=frozenset({"mul"})),
    Part("cortex-m4", "armv7em", "m4", features=frozenset({"mul", "umaal"})),
]
DEFAULTS = {"armv7m": "cortex-m3", "armv7em": "cortex-m4"}
