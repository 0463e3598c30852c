"""A function with all that it calls as word code, which is what masking works on."""

from dataclasses import dataclass, replace

from codegen.errors import InputError
from codegen.front import nodes

from . import bulk, directives, ir
from .builder import Builder, Tables
from .instances import Instances
from .notes import Notes
from .passes import optimise
from .plan import planned_alone
from .rewrite import Rewriter
from .traits import Traits


def flatten(function: nodes.Function, traits: Traits, tables: Tables, notes: Notes) -> ir.Function:
    """It has the signature of a plain export, and its only calls are to `ir.RANDOM`."""
    traits = _for_masking(traits)
    whole = _Flat([function], traits, tables, notes).by_name[function.name].function
    return rolled(_InPlace(Builder(traits, tables)).function(whole), traits, tables)


def rolled(function: ir.Function, traits: Traits, tables: Tables) -> ir.Function:
    """With loops unrolled only as for size, or as a schedule asks. It is not yet finished."""
    traits = _for_masking(traits)
    return planned_alone(optimise(function, traits, tables), traits, tables, None)


def flatten_apart(
    function: nodes.Function, traits: Traits, tables: Tables, notes: Notes
) -> dict[str, ir.Function]:
    """By name, the function and those that it may never inline. Arrays stay in memory."""
    traits = _InMemory(**vars(_for_masking(traits)))
    return {
        name: optimise(_InPlace(Builder(traits, tables)).function(code), traits, tables)
        for name, code in _Apart([function], traits, tables, notes).in_order().items()
    }


def keeps_calls(function: nodes.Function) -> bool:
    return any(directives.inlining(callee) is False for callee in nodes.reached(function)[1:])


def _for_masking(traits: Traits) -> Traits:
    return replace(traits, for_size=True, native_kinds=frozenset(), masked=True)


@dataclass(frozen=True)
class _InMemory(Traits):
    @property
    def state_bytes(self) -> int:
        return 0


class _Flat(Instances):
    def _admit(self, source: nodes.Function) -> None:
        pass

    def _must_inline(self, source: nodes.Function) -> bool:
        return True


class _Apart(_Flat):
    def _must_inline(self, source: nodes.Function) -> bool:
        return directives.inlining(source) is not False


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
