"""A function with all that it calls as one piece of word code, which is what masking works on."""

from dataclasses import replace

from codegen.errors import InputError
from codegen.front import nodes

from . import bulk, ir
from .builder import Builder, Tables
from .instances import Instances
from .notes import Notes
from .passes import optimise
from .plan import planned_alone
from .rewrite import Rewriter
from .traits import Traits


def flatten(function: nodes.Function, traits: Traits, tables: Tables, notes: Notes) -> ir.Function:
    """It has the signature of a plain export, and its only calls are to `ir.RANDOM`.

    Loops are unrolled only as for size, or as a schedule asks. It still needs `passes.finish`.
    """
    traits = replace(traits, for_size=True, native_kinds=frozenset(), masked=True)
    whole = _Flat([function], traits, tables, notes).by_name[function.name].function
    whole = optimise(_InPlace(Builder(traits, tables)).function(whole), traits, tables)
    return planned_alone(whole, traits, tables, None)


class _Flat(Instances):
    def _admit(self, source: nodes.Function) -> None:
        pass

    def _must_inline(self, source: nodes.Function) -> bool:
        return True


class _InPlace(Rewriter):
    def call(self, call: ir.Call) -> None:
        if not isinstance(call, bulk.Bulk):
            super().call(call)
        elif call.action is bulk.Action.STEP:
            raise InputError(
                "field arithmetic and wide products cannot be masked",
                call.note.location if call.note else None,
                "a masked function works on words",
            )
        else:
            bulk.expand(self.b, call)
