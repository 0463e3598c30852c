"""Finds and parses sources: the user's, what they import, and the bundled library."""

import os
from pathlib import Path

from codegen.errors import InputError, Location, alternatives

from .check.declarations import distinct
from .check.values import Module
from .library import LIBRARY, library_modules
from .syntax import limits, tree
from .syntax.parser import parse
from .syntax.reading import read_source


class Modules:
    def __init__(self) -> None:
        self._by_path: dict[Path, Module] = {}
        self._depth = 0
        self.ordered: list[Module] = []  # importers after what they import

    def load(self, path: Path, wanted_at: Location | None = None) -> Module:
        real = Path(os.path.realpath(path))
        if real in self._by_path:
            return self._by_path[real]
        if self._depth > limits.CALL_DEPTH:
            cause = f"imports nest deeper than the limit of {limits.CALL_DEPTH}"
            raise InputError(cause, wanted_at)
        bundled = real.is_relative_to(LIBRARY)
        shown = real.relative_to(LIBRARY.parent).as_posix() if bundled else str(path)
        source = parse(read_source(path, shown, wanted_at), shown)
        module = self._by_path[real] = Module(path, shown, source, distinct(source.declarations))
        self._depth += 1
        for node in source.declarations:
            if isinstance(node, tree.Import):
                module.imports[node] = self.load(_imported(module, node), node.module.location)
        self._depth -= 1
        self.ordered.append(module)
        return module


def _imported(importer: Module, node: tree.Import) -> Path:
    if isinstance(node.module, tree.Text):
        return importer.path.parent / node.module.value.replace("\\", "/")
    name = node.module.name
    if name not in library_modules():
        hint = alternatives(name, library_modules())
        if importer.path.with_name(f"{name}.cg").exists():
            hint = f'for the file beside this one, write "{name}.cg" in quotes'
        raise InputError(f"the library has no module {name}", node.module.location, hint)
    return library_modules()[name]
