"""Dependency files, as Make, Ninja and CMake read them."""

import re
from collections.abc import Iterable
from pathlib import Path

from codegen.errors import InputError

FORMATS = ("make", "cmake")


def render_depfile(targets: Iterable[Path], sources: Iterable[Path], format_: str) -> str:
    """This very file is listed too, since installing another version of codegen replaces it."""
    for_make = format_ == "make"
    listed = dict.fromkeys([*sources, Path(__file__)])
    needed = [_quoted(path.absolute(), for_make) for path in listed]
    made = " ".join(_quoted(path, for_make) for path in targets)
    if not for_make:
        return " \\\n  ".join([f"{made}:", *needed]) + "\n"
    # Each source also gets an empty rule, so that deleting one does not stop the build.
    rule = " \\\n  ".join([_as_target(made), *needed])
    return "\n".join([rule, "", *map(_as_target, needed), ""])


def _as_target(text: str) -> str:
    """Only before the colon would a % make a pattern."""
    return text.replace("%", r"\%") + ":"


def _quoted(path: Path, for_make: bool) -> str:
    """Make wants a colon escaped, and CMake would keep the backslash."""
    text = path.as_posix()
    if bad := re.search(r"[\x00-\x1f;=|\\*?\[]", text):
        raise InputError(
            f"the path {text!r} cannot stand in a dependency file",
            hint=f"Make gives {bad[0]!r} a meaning; rename the file or its folder",
        )
    return re.sub("[ #:]" if for_make else "[ #]", r"\\\g<0>", text).replace("$", "$$")
