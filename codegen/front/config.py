"""All that a source can learn about the target. Nothing else in this layer depends on it."""

from dataclasses import dataclass

from codegen.options import Options
from codegen.target import Target, all_targets


@dataclass(frozen=True)
class Config:
    """The default stands for no CPU in particular, for uses that only interpret a source."""

    isa: str = ""
    cpu: str = ""
    word_bits: int = 32
    size_bits: int = 32
    opt: str = "speed"
    allow: frozenset[str] = frozenset()
    unaligned_bytes: int = 1  # how many one access takes at any address
    long_products: bool = True  # whether 32 x 32 -> 64 bits is one instruction, in constant time
    portable: bool = False
    flash_bytes: int = 1 << 30
    ram_bytes: int = 1 << 30

    @staticmethod
    def of(target: Target, options: Options) -> "Config":
        return Config(
            target.isa, target.cpu, target.word_bits, target.pointer_bits,
            options.opt, options.allow,
            target.word_bytes if target.capabilities.barrel_shifter else 1,
            target.portable or target.has("umaal"), target.portable,
            target.part.flash or Config.flash_bytes, target.part.ram or Config.ram_bytes,
        )  # fmt: skip


def known_isas() -> list[str]:
    return sorted({target.isa for target in all_targets().values()} | {"c"})


def known_cpus() -> list[str]:
    return sorted(all_targets())
