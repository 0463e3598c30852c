"""Reads a source file as text, whatever editor wrote it."""

import codecs
from pathlib import Path

from codegen.errors import InputError, Location

from . import limits

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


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
    return decode(data, shown)


def decode(data: bytes, shown: str) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        # Bytes of a legacy code page are harmless in a comment, and are refused anywhere else.
        text = data.decode(encoding) if encoding else data.decode("utf-8-sig", "replace")
    except UnicodeDecodeError:
        cause = f"the file starts like {str(encoding).upper()} text, but is not"
        raise InputError(cause, Location(shown, 1, 1), "save it as UTF-8") from None
    if "\0" in text:
        cause = "the file holds NUL bytes: it is binary, or UTF-16 with no byte order mark"
        raise InputError(cause, Location(shown, 1, 1), "save it as UTF-8")
    return text
