"""What is measured, and what comes of it."""

from dataclasses import dataclass
from pathlib import Path

DEVICES = ("atmega128", "msp430f1611", "cortex-m3")
SCENARIOS = {
    "block0": "Both key schedules; encrypt and decrypt one block",
    "block1": "Both key schedules; CBC encryption, then decryption, of 128 bytes in place",
    "block2": "CTR encryption of 16 bytes, with the round keys already in flash",
    "stream0": "Set up, then encrypt a test vector",
    "stream1": "Set up, then encrypt 128 bytes",
    "op": "One call",
}


@dataclass(frozen=True)
class Entry:
    """A cipher, or any other op. `kind` is block, stream or op, and starts its scenarios' names."""

    name: str
    kind: str
    sources: tuple[Path, ...] = ()
    """A .cg file, or C and assembly files; none for the library."""
    foreign: bool = False
    """Whether it is C or assembly with FELICS's function names."""
    digest: str = ""
    """Of all the user's files that it depends on."""


@dataclass(frozen=True)
class Job:
    entry: Entry
    scenario: str
    cpu: str
    opt: str
    allow: tuple[str, ...] = ()

    @property
    def build(self) -> str:
        if self.entry.foreign:
            return "Os" if self.opt == "size" else "O2"
        return "+".join([self.opt, *self.allow])


@dataclass(frozen=True)
class Figures:
    code: int
    ram: int
    cycles: int


@dataclass(frozen=True)
class Result:
    """Figures of a run that gave the right answer, or else why there are none."""

    job: Job
    figures: Figures | None = None
    error: str = ""
