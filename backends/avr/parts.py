"""The AVR parts that are known by name, and the instructions that only some of them have."""

from collections.abc import Collection

from codegen.target import Part
from codegen.target.record import Instruction

# Names, then flash in KB and RAM in bytes.
_WITH_MULTIPLIER = (
    ("atmega48p", 4, 512),
    ("atmega8 atmega88p", 8, 1024),
    ("atmega16 atmega164p atmega168 atmega168p", 16, 1024),
    ("atmega32 atmega324p atmega328 atmega328p", 32, 2048),
    ("atmega32u4", 32, 2560),
    ("atmega64 atmega644p", 64, 4096),
    ("atmega640", 64, 8192),
    ("atmega128 atmega128a at90can128", 128, 4096),
    ("atmega1280 atmega1281 at90usb1286", 128, 8192),
    ("atmega1284 atmega1284p atmega128rfa1", 128, 16384),
    ("atmega2560 atmega2561", 256, 8192),
    ("atmega256rfr2", 256, 32768),
)
_WITHOUT_MULTIPLIER = (
    ("attiny84 attiny85", 8, 512),
    ("attiny167 atmega16u2", 16, 512),
)


def _part(name: str, kilobytes: int, ram: int, multiplies: bool) -> Part:
    present = {
        "mul": multiplies,
        "call": kilobytes > 8,
        "elpm": kilobytes > 64,
        "pc3": kilobytes > 128,
    }
    return Part(
        name,
        "avr",
        "avr6" if present["pc3"] else "avr",
        1024 * kilobytes,
        ram,
        frozenset(feature for feature in present if present[feature]),
    )


PARTS = [
    _part(name, kilobytes, ram, table is _WITH_MULTIPLIER)
    for table in (_WITH_MULTIPLIER, _WITHOUT_MULTIPLIER)
    for names, kilobytes, ram in table
    for name in names.split()
]
DEFAULTS = {"avr": "atmega1284p"}

FEATURES = {
    "mul": "the `mul` instruction",
    "call": "the `call` and `jmp` instructions",
    "elpm": "the `elpm` instruction",
}
ALWAYS_NEEDED: tuple[str, ...] = ()
_MACROS = {"mul": "__AVR_HAVE_MUL__", "call": "__AVR_HAVE_JMP_CALL__", "elpm": "__AVR_HAVE_ELPM__"}


def needs(instruction: Instruction) -> str:
    return instruction.record.feature


def guards(part: Part, needed: Collection[str]) -> list[tuple[str, str]]:
    wide = "pc3" in part.features
    return [
        ("!defined(__AVR__) || !defined(__AVR_HAVE_MOVW__)", "an AVR with movw"),
        *((f"!defined({_MACROS[each]})", f"an AVR with {each}") for each in sorted(needed)),
        (
            "!" * wide + "defined(__AVR_3_BYTE_PC__)",
            f"an AVR whose return addresses take {2 + wide} bytes",
        ),
    ]
