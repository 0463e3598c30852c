"""Loads a source that a test gives as text."""

from pathlib import Path
from tempfile import TemporaryDirectory

from codegen.errors import InputError
from codegen.front.config import Config
from codegen.front.load import load_program
from codegen.front.nodes import Program
from codegen.front.oracle import run


def load_text(text: str | bytes, ops=(), config: Config | None = None, **others: str) -> Program:
    """`others` are further files beside the source, by stem."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "k.cg")
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        for stem, other in others.items():
            Path(folder, f"{stem}.cg").write_text(other)
        try:
            return load_program([path], ops, config)
        except InputError as error:
            error.message = str(error).replace(f"{folder}/", "")
            raise


def outputs(text: str, *inputs, config: Config | None = None):
    """Runs the export `f` in the oracle. A single output is given bare."""
    found = run(load_text(text, ["f"], config).functions["f"], inputs)
    return next(iter(found.values())) if len(found) == 1 else found
