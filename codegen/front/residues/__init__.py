"""Turns arithmetic modulo a small prime into arithmetic on words, from typed tree to typed tree.

`layers` merges the passes of an in-place transform, `lowering` follows the range of every value and
array, and `arithmetic` reduces a value only when its range would outgrow its word.
"""

from dataclasses import replace

from codegen.front import nodes as n
from codegen.front.types import ExtensionField, PrimeField
from codegen.options import Options
from codegen.target import Target

from .arithmetic import Core
from .lowering import lower_exports
from .regions import holds


def as_words(program: n.Program, target: Target, options: Options) -> n.Program:
    """The same ops, with the same interface. Masked ones are left as they are."""
    core = Core.of(target, options)
    for field in program.fields:
        if isinstance(field, PrimeField) and field.is_small and _is_our_own(program, field):
            exports = [function for function in program.exports if function.kind == "plain"]
            lowered = {function.name: function for function in lower_exports(exports, field, core)}
            program = replace(program, functions=program.functions | lowered)
    return program


def _is_our_own(program: n.Program, field: PrimeField) -> bool:
    """Formulas and the firmware both expect least residues, so their fields stay formulas."""
    extended = any(isinstance(x, ExtensionField) and x.base == field for x in program.fields)
    seen_by_c = (v for f in program.externals for v in (*f.parameters, f.result) if v)
    return not extended and not any(holds(variable.type, field) for variable in seen_by_c)
