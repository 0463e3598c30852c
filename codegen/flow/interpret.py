"""Runs a flow unit on bytes. It is the layer's reference, and checks the layer's own rules."""

from collections.abc import Callable, Sequence

from codegen.front import layout, types
from codegen.target import Target

from . import ir
from .arithmetic import evaluate, ones
from .formula import FormulaFunction, Place
from .formula_values import node_value


class Machine:
    """One address space, in which each object is checked for its bounds."""

    def __init__(self, unit: ir.Unit, target: Target) -> None:
        self.target = target
        self.functions = {function.name: function for function in unit.functions}
        self.externals: dict[str, Callable[..., int | None]] = {}
        self.memory = bytearray(64)
        self.owned = bytearray(64)  # 1 for RAM, 2 for flash
        self.separate_flash = target.capabilities.separate_flash
        self.tables = {table: self.place(table.data, flash=True) for table in unit.tables}

    def place(self, data: bytes, misalign: int = 0, flash: bool = False) -> int:
        """Put an object in memory, and return its address."""
        gap = 8 + -len(self.memory) % 8 + misalign
        self.memory += bytes(gap) + data
        self.owned += bytes(gap) + bytes([1 + flash]) * len(data)
        return len(self.memory) - len(data)

    def read(self, address: int, size: int, flash: bool = False) -> bytes:
        spaces = {1 + flash} if self.separate_flash else {1, 2}
        owners = self.owned[address : address + size]
        assert len(owners) == size and spaces.issuperset(owners), f"stray read at {address}"
        return bytes(self.memory[address : address + size])

    def write(self, address: int, data: bytes) -> None:
        assert self.owned[address : address + len(data)] == b"\1" * len(data), "stray write"
        self.memory[address : address + len(data)] = data

    def call(self, name: str, args: Sequence[int]) -> int | None:
        if name in self.externals:
            return self.externals[name](*args)
        function = self.functions[name]
        if isinstance(function, FormulaFunction):
            self._formula(function, args)
            return None
        top = len(self.memory)
        frame = _Frame(self, self.place(b"\xa5" * function.frame_size))
        frame.values.update(zip(function.params, args, strict=True))
        frame.block(function.body)
        del self.memory[top:], self.owned[top:]
        return frame.word(function.result) if function.result else None

    def _formula(self, function: FormulaFunction, args: Sequence[int]) -> None:
        formula, target = function.formula, self.target
        values: list[types.Value] = []
        reads = []
        for node in formula.nodes:
            if isinstance(node.value, Place):
                size = layout.size_of(node.type, target)
                data = self.read(args[node.value.parameter] + node.value.offset, size)
                assert layout.in_range(node.type, data, target), "an element is out of range"
                values.append(layout.decode(node.type, data, target))
                reads.append((node.value, size))
            else:
                values.append(
                    node_value(
                        node,
                        [formula.nodes[n].type for n in node.operands],
                        [values[n] for n in node.operands],
                        target,
                    )
                )
        for place, n in formula.outputs:
            data = layout.encode(formula.nodes[n].type, values[n], target)
            start = args[place.parameter] + place.offset
            for other, size in reads:
                other_start = args[other.parameter] + other.offset
                assert (
                    start + len(data) <= other_start
                    or other_start + size <= start
                    or formula.aliasing.overlap(place, len(data), other, size)
                ), "undeclared alias"
            self.write(start, data)


class _Frame:
    def __init__(self, machine: Machine, start: int) -> None:
        self.machine, self.start = machine, start
        self.values: dict[ir.Value, int] = {}

    def word(self, operand: ir.Operand) -> int:
        value = operand.value if isinstance(operand, ir.Const) else self.values[operand]
        assert 0 <= value <= ones(operand.width)
        return value

    def address(self, address: ir.Address) -> int:
        base = address.base
        if isinstance(base, ir.Value):
            start = self.values[base]
        else:
            start = (
                self.start + base.offset if isinstance(base, ir.Slot) else self.machine.tables[base]
            )
        total = start + address.offset + (self.word(address.index) if address.index else 0)
        return total & ones(self.machine.target.pointer_bits)

    def _accessed(self, address: ir.Address) -> int:
        assert self.address(address) % address.align == 0, "a false claim of alignment"
        return self.address(address)

    def block(self, body: list[ir.Statement]) -> None:
        machine, values = self.machine, self.values
        for statement in body:
            match statement:
                case ir.Op(result, kind, args):
                    values[result] = evaluate(kind, result.width, args, list(map(self.word, args)))
                case ir.Pointer(result, address):
                    values[result] = self.address(address)
                case ir.Load(result, address):
                    data = machine.read(self._accessed(address), result.width // 8, address.flash)
                    values[result] = int.from_bytes(data, "little")
                case ir.Store(value, address):
                    machine.write(
                        self._accessed(address),
                        self.word(value).to_bytes(value.width // 8, "little"),
                    )
                case ir.Lookup(result, _, entries, index):
                    values[result] = entries[self.word(index)]
                case ir.Call():
                    returned = machine.call(
                        statement.callee,
                        [
                            self.address(arg) if isinstance(arg, ir.Address) else self.word(arg)
                            for arg in statement.args
                        ],
                    )
                    if statement.result and returned is not None:
                        values[statement.result] = returned
                case ir.Loop():
                    self._loop(statement)
                case ir.If():
                    taken = self.word(statement.condition)
                    self._scoped(
                        statement.then if taken else statement.otherwise,
                        [merge.result for merge in statement.merged],
                        [merge.then if taken else merge.otherwise for merge in statement.merged],
                    )

    def _scoped(
        self, body: list[ir.Statement], names: list[ir.Value], ends: list[ir.Operand]
    ) -> None:
        """Run a block, and keep nothing of it but `ends`."""
        visible = len(self.values)
        self.block(body)
        words = list(map(self.word, ends))
        while len(self.values) > visible:
            self.values.popitem()
        self.values.update(zip(names, words, strict=True))

    def _loop(self, loop: ir.Loop) -> None:
        inside, again = [variable.inside for variable in loop.carried], ir.Value(1)
        self.values.update(
            zip(inside, [self.word(variable.initial) for variable in loop.carried], strict=True)
        )
        left = self.word(loop.count) if loop.count else None
        assert left != 0, "a loop of no trips"
        while left != 0 and self.values.get(again, 1):
            self._scoped(
                loop.body,
                [*inside, again],
                [*(variable.next for variable in loop.carried), loop.repeat or ir.Const(1, 1)],
            )
            left = left and left - 1
        self.values.update(
            (variable.result, self.values.pop(variable.inside)) for variable in loop.carried
        )
