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

    @staticmethod
    def of(target: Target, options: Options) -> "Config":
        return Config(
            target.isa, target.cpu, target.word_bits, target.pointer_bits,
            options.opt, options.allow,
        )  # fmt: skip


def known_isas() -> list[str]:
    return sorted({target.isa for target in all_targets().values()} | {"c"})


def known_cpus() -> list[str]:
    return sorted(all_targets())
