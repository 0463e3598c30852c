"""The assembly files that OLD and NEW stand for: a file, a folder, or a git revision."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from codegen.check.programs import Tool
from codegen.errors import InputError

GIT = Tool("git", "reads revisions", "apt-get install git")
_SUFFIXES = (".S", ".s", ".inc")


@dataclass(frozen=True)
class Version:
    texts: dict[str, str]
    """By path within the folder or revision."""
    is_file: bool = False


def read_versions(old: str, new: str, paths: Sequence[Path]) -> tuple[Version, Version]:
    """A bare revision beside a file or a folder means that file or folder, in the revision."""

    def read(name: str, other: str) -> Version:
        if Path(name).exists():
            return _on_disk(Path(name))
        revision, colon, inside = name.partition(":")
        if not colon:
            beside = Path(other).exists()
            inside = "./" + _relative(Path(other)) if beside else "./"
        return _in_git(revision, inside, must_exist=bool(colon))

    versions = read(old, new), read(new, old)
    if versions[0].is_file != versions[1].is_file and all(each.texts for each in versions):
        raise InputError(
            "one side is a file and the other a folder",
            hint="give two files, two folders, or a revision and either",
        )
    if versions[0].is_file and versions[1].is_file:
        [before], [name] = versions[0].texts.values(), versions[1].texts
        return Version({name: before}), versions[1]
    kept = [
        Version(
            {
                name: text
                for name, text in each.texts.items()
                if not paths or any(Path(name).is_relative_to(path) for path in paths)
            }
        )
        for each in versions
    ]
    if not kept[0].texts and not kept[1].texts:
        raise InputError(
            f"neither '{old}' nor '{new}' holds an assembly file",
            hint=f"it looks for {', '.join(_SUFFIXES)}",
        )
    return kept[0], kept[1]


def _relative(path: Path) -> str:
    return (
        path.resolve().relative_to(Path.cwd().resolve()).as_posix()
        if (path.resolve().is_relative_to(Path.cwd().resolve()))
        else path.as_posix()
    )


def _on_disk(path: Path) -> Version:
    try:
        if not path.is_dir():
            text = path.read_text(errors="replace")
            if path.suffix in (".c", ".cg", ".h") or "\0" in text:
                raise InputError(f"{path} is not assembly", hint="give the .S file, or its folder")
            return Version({path.name: text}, is_file=True)
        names = (
            each.relative_to(path)
            for each in sorted(path.rglob("*"))
            if each.suffix in _SUFFIXES and each.is_file()
        )
        return Version(
            {
                name.as_posix(): (path / name).read_text(errors="replace")
                for name in names
                if not any(part.startswith(".") for part in name.parts)
            }
        )
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error


def _git(*arguments: str) -> str | None:
    done = subprocess.run([GIT.path, *arguments], capture_output=True, text=True, errors="replace")
    return None if done.returncode else done.stdout


def _in_git(revision: str, inside: str, must_exist: bool) -> Version:
    tree = (
        None
        if revision.startswith("-")
        else _git("rev-parse", "--verify", "--quiet", f"{revision}^{{tree}}")
    )
    if tree is None:
        raise InputError(
            f"'{revision}' is no file, folder or git revision",
            hint="give a path, a revision such as HEAD~1, or REVISION:PATH",
        )
    name = f"{tree.strip()}:{inside}"
    kind = _git("cat-file", "-t", name)
    if kind is None and must_exist:
        raise InputError(f"the revision '{revision}' has no '{inside}'")
    if kind == "blob\n":
        return Version({PurePosixPath(inside).name: _git("cat-file", "blob", name) or ""}, True)
    texts = {}
    for entry in (_git("ls-tree", "-r", "-z", "--full-tree", name) or "").split("\0"):
        head, _, path = entry.partition("\t")
        if path.endswith(_SUFFIXES):
            texts[path] = _git("cat-file", "blob", head.split()[2]) or ""
    return Version(texts)
