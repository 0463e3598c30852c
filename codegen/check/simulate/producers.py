"""Ops that make valid inputs for an op that checks its own, as a key generator does."""

from pathlib import Path

from codegen.front.modules import Modules
from codegen.front.nodes import Function, Program
from codegen.front.syntax import tree
from codegen.front.types import Word
from codegen.options import Options
from codegen.pipeline import load_program
from codegen.target import Target


def can_refuse(op: Function) -> bool:
    """An `int` result is a status, which is 0 on success."""
    return bool(op.result and isinstance(op.result.type, Word) and op.result.type.role == "int")


def find_producers(
    program: Program, op: Function, target: Target, options: Options
) -> dict[str, Function]:
    """For an input of `op`, an export of its source with an output of the same name and type."""
    if not can_refuse(op):
        return {}
    wanted = {each.name: each.type for each in op.parameters if each.mode != "out"}
    modules = Modules()
    for file in map(Path, reversed(program.files)):
        exports = {
            each.name: each
            for each in modules.load(file).source.declarations
            if isinstance(each, tree.Function) and each.exported
        }
        if op.name not in exports:
            continue
        names = [
            name
            for name, export in exports.items()
            if name != op.name
            and any(
                isinstance(each, tree.Parameter)
                and each.name in wanted
                and "out" in each.annotation.qualifiers
                for each in export.parameters
            )
        ]
        siblings = load_program([file], names, target, options).exports if names else ()
        return {
            each.name: sibling
            for sibling in reversed(siblings)
            if sibling.kind == "plain"
            for each in sibling.parameters
            if each.mode == "out" and wanted.get(each.name) == each.type
        }
    return {}
