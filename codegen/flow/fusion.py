"""Joins each straight run of field arithmetic into one formula."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

from codegen.front import layout, types
from codegen.front.schedule import Schedule
from codegen.front.types import Type
from codegen.target import Target

from . import ir
from .access import accesses
from .bulk import Action, Bulk
from .dead import Live, live_after_calls, live_bytes
from .formula import Aliasing, Formula, Node, Operation, Place
from .formula_steps import FIELDS
from .ir import Address, Effect
from .traits import may_alias

_MOST_COPIED = 8  # elements; a larger copy is better off as a loop
_MOST_SEPARATE = 3


@dataclass(eq=False)
class FormulaCall(Bulk):
    """A formula whose places are still addresses: its outputs first, then its inputs."""

    outputs: tuple[int, ...] = ()


def join_formulas(function: ir.Function, target: Target) -> None:
    live = live_after_calls(function)
    for body in ir.all_blocks(function.body):
        body[:] = _joined(body, live, target)


def _elements(type_: Type | None, target: Target) -> list[tuple[int, Type]] | None:
    """The offset and type of each field element, if that is all there is to the type."""
    if isinstance(type_, FIELDS):
        return [(0, type_)]
    if type_ is None or not 0 < len(types.parts(type_)) <= _MOST_COPIED:
        return None
    found = []
    for offset, part in zip(layout.offsets_of(type_, target), types.parts(type_), strict=True):
        inner = _elements(part, target)
        if inner is None:
            return None
        found += [(offset + more, element) for more, element in inner]
    return found if len(found) <= _MOST_COPIED else None


def _joined(
    body: list[ir.Statement], live: dict[ir.Call, Live], target: Target
) -> list[ir.Statement]:
    done: list[ir.Statement] = []
    run: list[Bulk] = []
    for statement in body:
        if isinstance(statement, Bulk) and (
            statement.action is Action.STEP
            or (statement.action is Action.COPY and _elements(statement.type, target))
        ):
            run.append(statement)
            continue
        # Work on words, and declarations, can go ahead of the run that they interrupt.
        if not isinstance(statement, ir.Op | ir.Lookup | ir.Declare):
            done += _formulas(run, live, target)
            run = []
        done.append(statement)
    return done + list(_formulas(run, live, target))


def _formulas(run: list[Bulk], live: dict[ir.Call, Live], target: Target) -> Iterator[Bulk]:
    while run:
        graph, length = _Graph(target), 0
        while length < len(run) and graph.accepts(run[length]):
            graph.add(run[length])
            length += 1
        # A copy at either end joins only if that saves it from being made.
        while (
            length
            and run[length - 1].action is Action.COPY
            and not any(_meets(earlier, run[length - 1]) for earlier in run[: length - 1])
        ):
            length -= 1
        first = accesses(run[0])[0]
        if not any(member.action is Action.STEP for member in run[:length]) or (
            run[0].action is Action.COPY
            and first.mask & live_bytes(live[run[length - 1]], first.address.base)
            and not any(
                member.action is Action.STEP
                and accesses(member)[0].address.base is first.address.base
                for member in run[:length]
            )
        ):
            yield run[0]
            run = run[1:]
            continue
        graph = _Graph(target)
        for member in run[:length]:
            graph.add(member)
        if joined := graph.finish(live[run[length - 1]]):
            joined.note = next(member.note for member in run if member.action is Action.STEP)
            yield joined
        run = run[length:]


def _meets(writer: Bulk, copy: Bulk) -> bool:
    written, read = accesses(writer)[0], accesses(copy)[1]
    return written.address.base is read.address.base and bool(written.mask & read.mask)


class _Graph:
    """Follows the values through a run of steps, coefficient by coefficient."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.nodes: list[Node] = []
        self.numbers: dict[Node, int] = {}
        self.inputs: list[Address] = []
        self.written: dict[Address, int] = {}
        self.wholes: dict[Address, Type] = {}  # where extension elements were written
        self.schedule: Schedule | None = None
        self.domain: object = None

    def _size(self, type_: Type) -> int:
        return layout.size_of(type_, self.target)

    def _at(self, address: Address, offset: int) -> Address:
        return replace(address, offset=address.offset + offset, align=1)

    def _leaves(self, address: Address, type_: Type) -> list[tuple[Address, Type]]:
        if isinstance(type_, types.ExtensionField):
            return [(self._at(address, n * self._size(type_.base)), type_.base) for n in (0, 1)]
        return [(self._at(address, 0), type_)]

    def _objects(self, operation: Bulk) -> list[tuple[Address, Type]]:
        places = ir.addresses(operation)
        if operation.action is Action.COPY:
            return [
                (self._at(place, offset), type_)
                for place in places
                for offset, type_ in _elements(operation.type, self.target) or ()
            ]
        return [
            (places[0], operation.nodes[-1].type),
            *(
                (places[node.value.parameter], node.type)
                for node in operation.nodes
                if isinstance(node.value, Place)
            ),
        ]

    def _domain(self, operation: Bulk) -> object:
        """A formula works in one base field, or is one expression on integers."""
        for type_ in (
            *(node.type for node in operation.nodes),
            *(t for _, t in self._objects(operation)),
        ):
            if isinstance(type_, FIELDS):
                return type_.base if isinstance(type_, types.ExtensionField) else type_
        return operation

    def accepts(self, operation: Bulk) -> bool:
        if operation.action is Action.STEP and self.schedule not in (None, operation.schedule):
            return False
        if self.domain not in (None, self._domain(operation)):
            return False
        for address, type_ in (
            leaf for item in self._objects(operation) for leaf in self._leaves(*item)
        ):
            for other, node in self.written.items():
                if other.base is not address.base:
                    continue
                other_type = self.nodes[node].type
                apart = (
                    other.offset + self._size(other_type) <= address.offset
                    or address.offset + self._size(type_) <= other.offset
                )
                if other.index is not address.index or not (
                    apart
                    or (other == address and other_type == type_ and isinstance(type_, FIELDS))
                ):
                    return False
        return True

    def add(self, operation: Bulk) -> None:
        objects, self.domain = self._objects(operation), self._domain(operation)
        if operation.action is Action.COPY:
            half = len(objects) // 2
            values = [self._read(*source) for source in objects[half:]]
            for (address, _), value in zip(objects[:half], values, strict=True):
                self._write(address, value)
            return
        self.schedule = operation.schedule
        places, numbers = ir.addresses(operation), list[int]()
        for node in operation.nodes:
            if isinstance(node.value, Place):
                numbers.append(self._read(places[node.value.parameter], node.type, node.name))
            else:
                operands = tuple(numbers[operand] for operand in node.operands)
                numbers.append(self._node(replace(node, operands=operands)))
        self._write(places[0], numbers[-1])

    def _node(self, node: Node) -> int:
        operands = [self.nodes[operand] for operand in node.operands]
        if node.operation is Operation.COEFFICIENT and operands[0].operation is Operation.CONSTRUCT:
            assert isinstance(node.value, int)
            return operands[0].operands[node.value]
        if node.operation is Operation.CONSTRUCT and all(
            operand.operation is Operation.COEFFICIENT
            and operand.value == n
            and operand.operands == operands[0].operands
            and self.nodes[operand.operands[0]].type == node.type
            for n, operand in enumerate(operands)
        ):
            return operands[0].operands[0]
        if node not in self.numbers:
            self.numbers[node] = len(self.nodes)
            self.nodes.append(node)
        return self.numbers[node]

    def _read(self, address: Address, type_: Type, name: str = "") -> int:
        address, leaves = self._at(address, 0), self._leaves(address, type_)
        if not any(leaf in self.written for leaf, _ in leaves):
            if address not in self.inputs:
                self.inputs.append(address)
            return self._node(
                Node(Operation.INPUT, type_, (), Place(self.inputs.index(address)), name)
            )
        if len(leaves) == 1:
            return self.written[address]
        return self._node(
            Node(Operation.CONSTRUCT, type_, tuple(self._read(*pair) for pair in leaves))
        )

    def _write(self, address: Address, value: int) -> None:
        leaves = self._leaves(address, self.nodes[value].type)
        for n, (leaf, type_) in enumerate(leaves):
            self.written[leaf] = (
                value
                if len(leaves) == 1
                else self._node(Node(Operation.COEFFICIENT, type_, (value,), n))
            )
        if len(leaves) == 2:
            self.wholes[leaves[0][0]] = self.nodes[value].type

    def finish(self, live: Live) -> FormulaCall | None:
        pending = {}
        for address, value in self.written.items():
            mask = (1 << self._size(self.nodes[value].type)) - 1
            if live_bytes(live, address.base) & (-1 if address.index else mask << address.offset):
                pending[address] = value
        outputs: dict[Address, int] = {}
        for address, type_ in self.wholes.items():
            leaves = [leaf for leaf, _ in self._leaves(address, type_)]
            if all(leaf in pending for leaf in leaves):
                outputs[address] = self._node(
                    Node(Operation.CONSTRUCT, type_, tuple(pending.pop(leaf) for leaf in leaves))
                )
        outputs = {
            address: node
            for address, node in (outputs | pending).items()
            if not self._unchanged(address, self.nodes[node])
        }
        if not outputs:
            return None
        needed = set(outputs.values())
        for number in range(len(self.nodes) - 1, -1, -1):
            if number in needed:
                needed.update(self.nodes[number].operands)
        renumbered = {old: new for new, old in enumerate(sorted(needed))}
        args = list(outputs)
        effects = [Effect(self._size(self.nodes[n].type), False, True) for n in outputs.values()]
        kept = []
        for node in (self.nodes[old] for old in renumbered):
            if isinstance(node.value, Place):
                args.append(self.inputs[node.value.parameter])
                effects.append(Effect(self._size(node.type), True, False))
                node = replace(node, value=Place(len(args) - 1))
            kept.append(
                replace(node, operands=tuple(renumbered[operand] for operand in node.operands))
            )
        return FormulaCall(
            Action.STEP,
            tuple(args),
            effects=tuple(effects),
            nodes=tuple(kept),
            schedule=self.schedule or Schedule(),
            outputs=tuple(renumbered[node] for node in outputs.values()),
        )

    def _unchanged(self, address: Address, node: Node) -> bool:
        return isinstance(node.value, Place) and self.inputs[node.value.parameter] == address


def _types(joined: FormulaCall) -> list[Type]:
    return [
        *(joined.nodes[output].type for output in joined.outputs),
        *(node.type for node in joined.nodes if isinstance(node.value, Place)),
    ]


def _formula(
    joined: FormulaCall, places: list[Place], names: list[str], relation: Callable[[int, int], str]
) -> Formula:
    written = {place.parameter for place in places[: len(joined.outputs)]}
    pairs = {
        pair: relation(*pair)
        for pair in combinations(range(len(names)), 2)
        if written.intersection(pair)
    }
    aliasing = Aliasing(
        *(
            frozenset(pair for pair, found in pairs.items() if found == kind)
            for kind in ("same", "anywhere")
        )
    )
    nodes = tuple(
        replace(node, value=places[node.value.parameter]) if isinstance(node.value, Place) else node
        for node in joined.nodes
    )
    outputs = tuple(zip(places, joined.outputs, strict=False))
    return Formula(len(names), nodes, outputs, aliasing, tuple(names))


def as_whole_function(function: ir.Function) -> tuple[Formula, FormulaCall] | None:
    """The function as one formula on its own parameters, if that is all it is."""
    body = [statement for statement in function.body if not isinstance(statement, ir.Declare)]
    params = function.params
    if (
        function.result
        or len(body) != 1
        or not isinstance(joined := body[0], FormulaCall)
        or not all(param.referent and not param.referent.flash for param in params)
        or any(address.index or address.base not in params for address in ir.addresses(joined))
    ):
        return None
    numbers: dict[ir.Root, int] = {param: number for number, param in enumerate(params)}
    places = [Place(numbers[address.base], address.offset) for address in ir.addresses(joined)]
    return _formula(
        joined,
        places,
        [param.name for param in params],
        lambda i, j: "same" if may_alias(params[i], params[j]) else "",
    ), joined


def as_call(joined: FormulaCall) -> tuple[Formula, list[Address], list[Effect]]:
    """A formula for the call, and the pointers to call it with.

    A short one takes a pointer for each operand, so that all like it share one function. A long
    one takes a pointer for each object, as the core can hold only so many.
    """
    addresses, kinds = ir.addresses(joined), _types(joined)
    separate = len(addresses) <= _MOST_SEPARATE
    owners: dict[object, list[int]] = {}
    for n, address in enumerate(addresses):
        alone = separate or address.index or isinstance(address.base, ir.Table)
        owners.setdefault(n if alone else address.base, []).append(n)
    groups = list(owners.values())
    places, pointers, effects = [Place(0)] * len(addresses), [], []
    for parameter, group in enumerate(groups):
        start = min(addresses[n].offset for n in group)
        end = max(addresses[n].offset + (joined.effects[n].size or 0) for n in group)
        for n in group:
            places[n] = Place(parameter, addresses[n].offset - start)
        pointers.append(replace(addresses[group[0]], offset=start))
        effects.append(
            Effect(
                end - start,
                len(group) > 1 or group[0] >= len(joined.outputs),
                group[0] < len(joined.outputs),
            )
        )

    def relation(i: int, j: int) -> str:
        first, second = groups[i], groups[j]
        if (
            len(first) == len(second) == 1
            and kinds[first[0]] == kinds[second[0]]
            and isinstance(kinds[first[0]], FIELDS)
            and (separate or may_alias(pointers[i].base, pointers[j].base))
        ):
            return "same"
        if not may_alias(pointers[i].base, pointers[j].base):
            return ""
        if pointers[i].index is pointers[j].index:
            gap = pointers[j].offset - pointers[i].offset
            if gap == 0:
                return "same"
            if gap >= (effects[i].size or 0) or -gap >= (effects[j].size or 0):
                return ""
        return "anywhere"

    names = (
        [chr(ord("a") + n - 1) if n else "out" for n in range(len(groups))]
        if separate
        else [pointer.base.name for pointer in pointers]
    )
    return _formula(joined, places, names, relation), pointers, effects
