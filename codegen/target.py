"""The CPU that code is made for, and the backend that knows it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from .errors import InputError, alternatives
from .isa.record import Record


@dataclass(frozen=True)
class Part:
    """One CPU. A backend lists them in its `parts` module, as PARTS and DEFAULTS."""

    name: str
    isa: str
    core: str
    """Names the timing table."""
    flash: int | None = None
    ram: int | None = None
    features: frozenset[str] = frozenset()
    multiplier: int | None = None
    """The address of a memory-mapped multiplier."""


@dataclass(frozen=True)
class Target:
    backend: str
    part: Part

    @property
    def cpu(self) -> str:
        return self.part.name

    @property
    def isa(self) -> str:
        return self.part.isa

    def has(self, feature: str) -> bool:
        return feature in self.part.features

    def module(self, name: str) -> Any:
        """A module of the backend, imported when first needed. Its user states its Protocol."""
        return _module(self.backend, name)

    @property
    def word_bits(self) -> int:
        return int(_module(self.backend, "").WORD_BITS)

    @property
    def word_bytes(self) -> int:
        return self.word_bits // 8

    @property
    def pointer_bits(self) -> int:
        return int(_module(self.backend, "").POINTER_BITS)

    @property
    def records(self) -> Mapping[str, Record]:
        records: Mapping[str, Record] = self.module("instructions").RECORDS
        return records


@cache
def _packages() -> dict[str, str]:
    found = entry_points(group="codegen.backends")
    return dict(sorted((entry.name, entry.value) for entry in found))


@cache
def _module(backend: str, name: str) -> Any:
    return import_module(f"{_packages()[backend]}.{name}".rstrip("."))


def all_targets() -> dict[str, Target]:
    """Every known CPU, by name."""
    return {
        part.name: Target(backend, part)
        for backend in _packages()
        for part in _module(backend, "parts").PARTS
    }


def default_cpus() -> dict[str, str]:
    """The CPU that each instruction set stands for."""
    return {
        isa: cpu
        for backend in _packages()
        for isa, cpu in _module(backend, "parts").DEFAULTS.items()
    }


def find_target(isa: str | None = None, cpu: str | None = None) -> Target:
    """The target of `--isa` or `--cpu`, in any letter case. Given both, they must agree."""
    defaults, targets = default_cpus(), all_targets()
    if isa is not None and isa.lower() not in defaults:
        raise InputError(f"unknown instruction set '{isa}'", hint=alternatives(isa, defaults))
    if cpu is None:
        if isa is None:
            raise InputError("no target", hint=f"give --isa {'|'.join(defaults)}, or --cpu CPU")
        return targets[defaults[isa.lower()]]
    if cpu.lower() not in targets:
        raise InputError(f"unknown CPU '{cpu}'", hint=alternatives(cpu, targets))
    target = targets[cpu.lower()]
    if isa is not None and target.isa != isa.lower():
        raise InputError(
            f"{target.cpu} is not an {isa.lower()} CPU",
            hint=f"leave --isa out, or give --isa {target.isa}",
        )
    return target
