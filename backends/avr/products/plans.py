"""Multi-precision arithmetic on AVR: which plans to try, and how a program becomes code.

lower, heap, rows, squares         bounded integers -> steps on bytes (graph)
units, order                       the order of the steps
place, registers, lives, lending   registers and spills
frame                              frame slots, and the instructions themselves
loops                              instead of those, a product as two loops
"""

from collections.abc import Sequence

from codegen.errors import InputError
from codegen.formula.integer.builder import Builder
from codegen.formula.integer.ir import Input, Program, Term, Value
from codegen.formula.integer.karatsuba import ORDERS, folds, karatsuba
from codegen.formula.integer.plan import Plan, Traits, Workload
from codegen.front.layout import Representation
from codegen.machine.builder import Builder as MachineBuilder
from codegen.machine.code import Placed, Signature
from codegen.options import Options
from codegen.target import Target
from codegen.target.operands import Mem

from .. import abi
from . import loops
from .frame import Frame
from .lower import Lowering
from .order import order
from .place import place
from .registers import Resources
from .rows import STRIP

_ARGUMENTS = (24, 22, 20, 18, 26, 30)
"""Where a private kernel takes its pointers: pairs that cannot be reserved, with Z last."""
_STREAMS = ((30, 31), (24, 25), (26, 27))
"""Where a looped product takes t, x and y."""
_LONGEST_PRODUCT, _LONGEST_SQUARE = 7, 17
"""Factors of more bytes than this are split."""
_BEAM = 4
_SETTINGS = {"order": range(len(ORDERS) + 1), "beam": range(33)}
"""Of Karatsuba's outermost products, with 0 for the compiler's choice; and the placements kept."""


def traits(target: Target, options: Options) -> Traits:
    # An addition is one cycle, but each term of a sum also has its loads and its carry to move on.
    return Traits(
        product_cycles=5,
        add_cycles=2.5,
        shift_cycles=1,
        product_bytes=6.7,
        add_bytes=6,
        fuse_bytes=6700 if options.opt == "speed" else 1000,
        loops_rows=True,
        searches=True,
        settings=_SETTINGS,
    )


def _levels(size: int, longest: int) -> int:
    return 0 if size <= longest else 1 + _levels((size + 1) // 2, longest)


def plans(work: Workload, target: Target, options: Options) -> Sequence[Plan]:
    size = (work.bits + 7) // 8
    if options.opt == "size":
        return [Plan(looped=size, extension="karatsuba")]
    # One level pays a little sooner than further ones.
    squares = max(_levels(size, _LONGEST_SQUARE), size > _LONGEST_SQUARE - 4)
    return [
        Plan(
            levels=_levels(size, _LONGEST_PRODUCT),
            square_levels=int(squares),
            extension="karatsuba",
            top_first=True,
        )
    ]


def multiply(
    builder: Builder, x: Value, y: Value, plan: Plan, field: Representation | None
) -> list[Term]:
    levels = plan.square_levels if x is y else plan.levels
    order = ""
    if chosen := plan.settings.get("order"):
        order = ORDERS[chosen - 1]
    elif x is y and x.words(8) > 2 * STRIP and not (field and folds(field, 8)):
        order = "MHL"  # the top of the low product is then still in registers at the end
    elif levels > 1 and not isinstance(x, Input) and not isinstance(y, Input):
        order = "MLH"  # factors that were just computed give their differences at once
    return karatsuba(builder, x, y, levels, plan.kind, field, order)


def lower(
    program: Program,
    machine: MachineBuilder,
    parameters: Sequence[Mem],
    plan: Plan,
    options: Options,
) -> None:
    function = machine.function
    if plan.looped and (operands := loops.match(program)):
        if not function.exported:
            places = (operand.place.parameter for operand in operands)
            function.parameter_registers = dict(zip(places, _STREAMS, strict=True))
        loops.multiply_add(machine, parameters, operands)
        return
    orders = order(Lowering(plan).run(program), program.aliasing, len(parameters))
    if not function.exported:
        function.parameter_registers = {
            index: (low, low + 1) for index, low in enumerate(_ARGUMENTS[: len(parameters)])
        }

    def placer(usable: tuple[int, ...], signature: Signature) -> Placed:
        arguments = [
            [register for register in limbs if register is not None]
            for limbs in signature.parameters
        ]
        if not all(arguments):
            raise InputError(
                f"{function.name} has too many parameters for the registers",
                hint="pass some of them in a struct",
            )
        costly = frozenset(abi.PRESERVED if function.exported else abi.FRAME_POINTER)
        lines = place(
            orders,
            Resources(usable, costly, arguments),
            plan.settings.get("beam", _BEAM),
            plan.seed,
        )
        return Placed(list(Frame(lines).items))

    function.placer = placer
