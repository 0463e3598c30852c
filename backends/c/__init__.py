"""Portable C99, for tests on a host. Data lies as it does on a 32-bit core."""

from pathlib import Path
from typing import TYPE_CHECKING

from codegen.target.backend import Backend, Capabilities, Simulation

from . import parts

if TYPE_CHECKING:
    from codegen.emit.unit import SourceWriter


def _source_writer() -> "SourceWriter":
    from .source import render_source

    return render_source


def _simulation() -> Simulation:
    from .sim import simulator, toolchain

    return Simulation(toolchain, simulator)


BACKEND = Backend(
    Path(__file__).parent,
    parts,
    Capabilities(
        word_bits=32,
        pointer_bits=32,
        register_bytes=52,
        barrel_shifter=True,
        wide_words=False,
    ),
    _simulation,
    load_source_writer=_source_writer,
)
