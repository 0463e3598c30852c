"""The AVR parts that are known by name."""

from codegen.target import Part

PARTS = [
    Part("atmega1284p", "avr", "avr", 131072, 16384, frozenset({"mul", "call", "elpm"})),
    Part("atmega328p", "avr", "avr", 32768, 2048, frozenset({"mul", "call"})),
    Part("atmega128", "avr", "avr", 131072, 4096, frozenset({"mul", "call", "elpm"})),
    Part("atmega2560", "avr", "avr6", 262144, 8192, frozenset({"mul", "call", "elpm", "pc3"})),
]
DEFAULTS = {"avr": "atmega1284p"}
