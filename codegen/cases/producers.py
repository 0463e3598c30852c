"""Ops that make valid inputs for an op that checks its own, as a key generator does."""

from collections.abc import Mapping, Sequence
from os.path import commonprefix
from pathlib import Path

from codegen.front.check.values import Module
from codegen.front.config import Config
from codegen.front.load import load_program
from codegen.front.modules import Modules
from codegen.front.nodes import Function, Program
from codegen.front.signature import Parameter, signature_of
from codegen.front.syntax import tree
from codegen.front.types import Struct, Word
from codegen.options import Options
from codegen.target import Target


def can_refuse(op: Function) -> bool:
    """An `int` result is a status, which is 0 on success."""
    return bool(op.result and isinstance(op.result.type, Word) and op.result.type.role == "int")


def find_producers(
    program: Program, op: Function, target: Target, options: Options
) -> Sequence[Function]:
    """Exports of its file or its imports that write an input of `op`, or of another such."""
    modules = Modules()
    for file in map(Path, reversed(program.files)):
        home = modules.load(file)
        if op.name in _exports(home):
            near = dict.fromkeys([*home.imports.values(), home])
            owners = {name: module for module in near for name in _exports(module)}
            names = _writers(op.name, {name: _exports(owners[name])[name] for name in owners})
            return [
                function
                for module in near
                if (own := [name for name in names if owners[name] is module])
                for function in load_program([module.path], own, Config.of(target, options)).exports
                if function.kind == "plain"
            ]
    return ()


def _exports(module: Module) -> dict[str, tree.Function]:
    functions = (node for node in module.source.declarations if isinstance(node, tree.Function))
    return {function.name: function for function in functions if function.exported}


def producer_of(
    wanted: Parameter, op: Function, producers: Sequence[Function]
) -> tuple[Function, str] | None:
    """An op with an output of that type and name, and the name. A named struct needs only match."""
    by_type = isinstance(wanted.type, Struct) and bool(wanted.type.name)
    found = [
        (producer, output.name)
        for producer in producers
        for output in signature_of(producer).parameters
        if _is_made(output) and output.type == wanted.type
        if by_type or output.name == wanted.name
    ]
    if _is_made(wanted):
        return None
    return max(found, key=lambda pair: _kinship(op.name, pair[0].name), default=None)


def _is_made(parameter: Parameter) -> bool:
    return parameter.mode == "out" or parameter.variable.starts_unset


def _writers(op: str, exports: Mapping[str, tree.Function]) -> list[str]:
    """By the parameters' names alone, so that no other export need be checked."""

    def parameters(name: str, written: bool) -> list[str]:
        return [
            node.name
            for node in exports[name].parameters
            if isinstance(node, tree.Parameter) and ("out" in node.annotation.qualifiers) == written
        ]

    found = [op]
    for reader in found:
        for wanted in parameters(reader, written=False):
            writers = [x for x in exports if x != reader and wanted in parameters(x, written=True)]
            nearest = max((_kinship(op, name) for name in writers), default=0)
            found += [x for x in writers if x not in found and _kinship(op, x) == nearest]
    return found[1:]


def _kinship(first: str, second: str) -> int:
    """The words with which both names start."""
    return commonprefix([first, second]).count("_")
