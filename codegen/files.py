"""Writing files so that a failure or an interrupt never leaves half of one."""

import os
from collections.abc import Mapping
from pathlib import Path

from codegen.errors import InputError


def is_current(path: Path, text: str | bytes) -> bool:
    """Whether the file holds this text. A checkout that turned LF into CRLF still does."""
    try:
        data = path.read_bytes()
    except OSError:
        return False
    if isinstance(text, bytes):
        return data == text
    return data.replace(b"\r\n", b"\n") == text.encode()


def write_files(files: Mapping[Path, str | bytes]) -> None:
    """Writes every file beside its place, and only then renames them all into place.

    A file that already holds its text keeps its date, so nothing that depends on it is rebuilt.
    """
    drafts: dict[Path, Path] = {}
    try:
        for path, text in files.items():
            if path.is_dir():
                raise InputError(f"cannot write {path}: it is a folder")
            if not is_current(path, text):
                path.parent.mkdir(parents=True, exist_ok=True)
                drafts[path] = path.with_name(f".{path.name}.{os.getpid()}.tmp")
                drafts[path].write_bytes(text if isinstance(text, bytes) else text.encode())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        for draft in drafts.values():
            if os.path.exists(draft):
                draft.unlink()
