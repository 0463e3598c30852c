"""Dependency files, as Make, Ninja and CMake read them."""

import re
from collections.abc import Iterable
from pathlib import Path

from codegen.errors import InputError


def render_depfile(targets: Iterable[Path], sources: Iterable[Path]) -> str:
    """Each source also gets an empty rule, so that deleting one does not stop the build.

    This very file is listed too, since installing another version of codegen replaces it.
    """
    needed = [_quoted(path.absolute()) for path in dict.fromkeys([*sources, Path(__file__)])]
    rule = " \\\n  ".join([" ".join(map(_quoted, targets)) + ":", *needed])
    return "\n".join([rule, "", *(f"{path}:" for path in needed), ""])


def _quoted(path: Path) -> str:
    text = path.as_posix()
    if bad := re.search(r"[\x00-\x1f;=|%\\*?\[]", text):
        raise InputError(
            f"the path {text!r} cannot stand in a dependency file",
            hint=f"Make gives {bad[0]!r} a meaning; rename the file or its folder",
        )
    return re.sub(r"[ #:]", r"\\\g<0>", text).replace("$", "$$")
