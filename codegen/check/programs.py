"""Finding and running outside programs."""

import hashlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from codegen.errors import InputError, ToolMissing
from codegen.files import is_current, write_files


def cache_folder() -> Path:
    """Where tools built on this machine are kept."""
    if chosen := os.environ.get("CODEGEN_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "codegen"


@dataclass(frozen=True)
class Tool:
    name: str
    purpose: str
    install: str
    """The command that gets it on Debian."""

    def find(self) -> str | None:
        """The user's own copy comes before the one in the cache."""
        return shutil.which(self.name) or shutil.which(self.name, path=cache_folder() / "bin")

    @property
    def path(self) -> str:
        if found := self.find():
            return found
        raise ToolMissing(
            f"{self.name} is not installed; it {self.purpose}", hint=f"get it with: {self.install}"
        )

    def run(self, *arguments: str | Path) -> str:
        """Returns what the tool prints. Its refusal is reported as bad input, in its own words."""
        try:
            done = subprocess.run(
                [self.path, *arguments],
                capture_output=True,
                text=True,
                errors="replace",
                stdin=subprocess.DEVNULL,
            )
        except OSError as error:
            raise self._damaged(error.strerror) from None
        if done.returncode < 0:
            raise self._damaged(signal.strsignal(-done.returncode))
        if done.returncode:
            complaints = (done.stderr or done.stdout).splitlines()
            raise InputError(f"{self.name} failed", hint="\n  ".join(complaints[:20]))
        return done.stdout

    def _damaged(self, symptom: str | None) -> ToolMissing:
        hint = f"if it is damaged, remove it and get it again with: {self.install}"
        return ToolMissing(f"{self.path} does not run: {symptom}", hint=hint)


def built_once(name: str, sources: Sequence[Path], build: Callable[[Path], object]) -> Path:
    """A helper from the cache, which `build` makes anew if it is damaged or its sources change."""
    path = cache_folder() / "helpers" / f"{_digest(*sources)}-{name}"
    seal = path.with_name(f"{path.name}.sha256")
    if not (path.is_file() and is_current(seal, _digest(path))):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                build(Path(scratch) / name)
                (Path(scratch) / name).replace(path)
            write_files({seal: _digest(path)})
        except OSError as error:
            raise InputError(
                f"cannot write to {path.parent}: {error.strerror}",
                hint="set CODEGEN_CACHE to a folder that you may write",
            ) from error
    return path


def _digest(*files: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
