"""The flow layer as text, for `explain` and for tests."""

from . import ir


def show_unit(unit: ir.Unit) -> str:
    parts = [f"table {t.name}: {len(t.data)} bytes, align {t.align}" for t in unit.tables]
    for function in unit.functions:
        if isinstance(function, ir.Function):
            parts.append(show_function(function))
        else:
            head = f"{'export ' if function.exported else ''}formula {function.name}:"
            parts.append("\n  ".join([head, *str(function.formula).splitlines()]))
    return "\n\n".join(parts) + "\n"


def show_function(function: ir.Function, notes: bool = True) -> str:
    return _Printer(notes).function(function)


class _Printer:
    def __init__(self, notes: bool) -> None:
        self.notes = notes
        self.numbers: dict[ir.Value | ir.Slot, int] = {}
        self.lines: list[str] = []
        self.note: ir.Note | None = None

    def function(self, function: ir.Function) -> str:
        params = ", ".join(map(self.define, function.params))
        self.lines.append(f"{'export ' if function.exported else ''}fn {function.name}({params}):")
        for slot in function.slots:
            self.lines.append(f"  slot {self.name(slot)}: {slot.size} bytes at {slot.offset}")
        self.block(function.body, "  ")
        if function.result is not None:
            self.lines.append(f"  return {self.name(function.result)}")
        return "\n".join(self.lines)

    def name(self, item: ir.Operand | ir.Slot | ir.Table | ir.Address) -> str:
        if isinstance(item, ir.Const):
            return str(item.value) if item.value < 100 else hex(item.value)
        if isinstance(item, ir.Table):
            return item.name
        if isinstance(item, ir.Address):
            index = f" + {self.name(item.index)}" if item.index else ""
            offset = f" {'-' if item.offset < 0 else '+'} {abs(item.offset)}" if item.offset else ""
            return f"{'flash' if item.flash else ''}[{self.name(item.base)}{index}{offset}]"
        return f"{item.name}%{self.numbers.setdefault(item, len(self.numbers))}"

    def define(self, value: ir.Value) -> str:
        kind = "ptr" if value.pointer else f"{'' if value.secret else 'public '}u{value.width}"
        return f"{self.name(value)}: {kind}"

    def block(self, body: list[ir.Statement], indent: str) -> None:
        for statement in body:
            if self.notes and statement.note and statement.note != self.note:
                self.note = statement.note
                self.lines.append(f"{indent}// {statement.note.text}")
            if isinstance(statement, ir.Loop):
                self.loop(statement, indent)
            elif isinstance(statement, ir.If):
                self.branch(statement, indent)
            else:
                defined = ", ".join(map(self.define, ir.results(statement)))
                self.lines.append(indent + (defined and f"{defined} = ") + self.simple(statement))

    def simple(self, statement: ir.Statement) -> str:
        match statement:
            case ir.Op():
                return f"{statement.kind} {', '.join(map(self.name, statement.args))}"
            case ir.Pointer():
                return f"pointer {self.name(statement.address)}"
            case ir.Load(address=address):
                return f"load {self.name(address)} align {address.align}"
            case ir.Store(address=address, value=value):
                place = f"{self.name(address)} align {address.align}"
                return f"store u{value.width} {self.name(value)} to {place}"
            case ir.Lookup():
                return f"lookup {statement.name}[{self.name(statement.index)}]"
            case ir.Call():
                verb = "call external" if statement.external else "call"
                return f"{verb} {statement.callee}({', '.join(map(self.name, statement.args))})"
        assert isinstance(statement, ir.Declare)
        return f"declare {self.name(statement.slot)}"

    def loop(self, loop: ir.Loop, indent: str) -> None:
        starts = ", ".join(
            f"{self.define(variable.inside)} = {self.name(variable.initial)}"
            for variable in loop.carried
        )
        count = f" {self.name(loop.count)} times" if loop.count else ""
        self.lines.append(f"{indent}loop{count} ({starts}):")
        self.block(loop.body, indent + "  ")
        repeat = f" while {self.name(loop.repeat)}" if loop.repeat else ""
        nexts = ", ".join(self.name(variable.next) for variable in loop.carried)
        ends = ", ".join(self.name(variable.result) for variable in loop.carried)
        self.lines.append(f"{indent}  next ({nexts}){repeat} -> ({ends})")

    def branch(self, branch: ir.If, indent: str) -> None:
        self.lines.append(f"{indent}if {self.name(branch.condition)}:")
        self.block(branch.then, indent + "  ")
        self.lines.append(f"{indent}else:")
        self.block(branch.otherwise, indent + "  ")
        for merge in branch.merged:
            arms = f"{self.name(merge.then)}, {self.name(merge.otherwise)}"
            self.lines.append(f"{indent}{self.define(merge.result)} = merge {arms}")
