"""Reads a source file as text, whatever editor wrote it."""

import json
from pathlib import Path

from codegen.errors import InputError, Location

from . import limits


def read_source(path: Path, shown: str, wanted_at: Location | None = None) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limits.SOURCE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else str(error)
        raise InputError(f"cannot read {shown}: {reason}", wanted_at) from None
    if len(data) > limits.SOURCE_BYTES:
        raise InputError(
            f"the source is larger than the limit of {limits.SOURCE_BYTES:,} bytes",
            Location(shown, 1, 1),
            "split it into files that import each other, or compute tables with a const fn",
        )
    # Bytes of a legacy code page are harmless in a comment, and are refused anywhere else.
    return data.decode(json.detect_encoding(data), "replace")
