"""The body of a flow function as C99.

Nothing here branches on or indexes by a secret that the policy protects. All arithmetic is
unsigned and at least as wide as an int, so that none of it is undefined whatever an int's size.
"""

from codegen.emit.names import comment_safe
from codegen.flow import ir
from codegen.flow.arithmetic import ones
from codegen.flow.ir import Const, Kind, Operand, Value
from codegen.labels import tag

_OPERATORS = {
    Kind.ADD: "+",
    Kind.SUB: "-",
    Kind.MUL: "*",
    Kind.AND: "&",
    Kind.OR: "|",
    Kind.XOR: "^",
}


def container(width: int) -> int:
    return next(bits for bits in (8, 16, 32, 64) if bits >= width)


def type_of(word: Operand) -> str:
    pointer = isinstance(word, Value) and word.pointer
    return "uint8_t *" if pointer else f"uint{container(word.width)}_t "


class Needs:
    """The helpers and tables that the functions so far have used."""

    def __init__(self) -> None:
        self.loads: set[int] = set()
        self.stores: set[int] = set()
        self.tables: dict[str, tuple[int, tuple[int, ...]]] = {}  # bits of an entry, and entries


def private(name: str) -> str:
    """No op or type may start like this, so the name is free."""
    return f"codegen_{name}"


class Body:
    def __init__(self, function: ir.Function, needs: Needs, lookups: bool) -> None:
        self.function, self.needs, self.lookups = function, needs, lookups
        self.names: dict[Value, str] = {}
        self.lines: list[str] = []
        self.depth = 1
        self.note: ir.Note | None = None

    def name(self, value: Value) -> str:
        return self.names.setdefault(value, f"{'p' if value.pointer else 'v'}{len(self.names)}_")

    def write(self, line: str) -> None:
        self.lines.append("    " * self.depth + line)

    def define(self, value: Value, text: str | None) -> None:
        self.write(f"{type_of(value)}{self.name(value)}" + (f" = {text};" if text else ";"))

    def word(self, word: Operand) -> str:
        if isinstance(word, Value):
            return self.name(word)
        digits = str(word.value) if word.value < 256 else hex(word.value)
        return digits + ("u" if word.value < 1 << 16 else "ul" if word.value < 1 << 32 else "ull")

    def at(self, word: Operand, width: int) -> str:
        """The word, in an unsigned type that holds `width` bits and is not promoted."""
        if width > 16 and isinstance(word, Value) and container(word.width) == container(width):
            return self.name(word)
        if width <= 16 and isinstance(word, Const):
            return self.word(word)
        return f"({f'uint{container(width)}_t' if width > 16 else 'unsigned'}){self.word(word)}"

    def address(self, address: ir.Address) -> str:
        base, offset = address.base, address.offset
        if isinstance(base, ir.Slot):
            text, offset = "frame_", offset + base.offset
        elif isinstance(base, ir.Table):
            self.needs.tables[private(base.name)] = (8, tuple(base.data))
            text = f"(uint8_t *){private(base.name)}"
        else:
            text = self.name(base)
        step = f" {'-' if offset < 0 else '+'} {abs(offset)}" if offset else ""
        if address.index:
            return f"{text} + (int32_t)({self.name(address.index)}{step})"
        return text + step

    def run(self) -> list[str]:
        function = self.function
        if function.frame_size:
            self.write(f"uint8_t frame_[{function.frame_size}];")
        used = {value for statement in ir.walk(function.body) for value in ir.uses(statement)}
        for value in function.params:
            if value not in used and value is not function.result:
                self.write(f"(void){self.name(value)};")
        self.used = used | {function.result}
        self.block(function.body)
        if function.result:
            self.write(f"return {self.word(function.result)};")
        return self.lines

    def block(self, body: list[ir.Statement]) -> None:
        for statement in body:
            if statement.note and statement.note != self.note:
                self.note = statement.note
                self.write(f"/* {comment_safe(statement.note.text)} */")
            match statement:
                case ir.Op(result):
                    self.define(result, self.operation(statement))
                case ir.Pointer(result, address):
                    self.define(result, self.address(address))
                case ir.Load(result, address):
                    self.needs.loads.add(result.width)
                    self.define(result, f"codegen_load{result.width}({self.address(address)})")
                case ir.Store(value, address):
                    self.needs.stores.add(value.width)
                    self.write(
                        f"codegen_store{value.width}({self.address(address)}, {self.word(value)});"
                    )
                case ir.Lookup():
                    self.lookup(statement)
                case ir.Call():
                    self.call(statement)
                case ir.Loop():
                    self.loop(statement)
                case ir.If():
                    self.branch(statement)

    def operation(self, op: ir.Op) -> str:
        width = op.result.width
        text = self._unreduced(op)
        exact = op.kind in (
            Kind.AND,
            Kind.OR,
            Kind.XOR,
            Kind.SHR,
            Kind.CONCAT,
            Kind.EQ,
            Kind.NE,
            Kind.LT,
        )
        if width != container(width) and not exact:
            text = f"({text}) & {self.word(Const(width, ones(width)))}"
        same = width > 16 and all(arg.width <= container(width) for arg in op.args)
        return text if same else f"({type_of(op.result).strip()})({text})"

    def _unreduced(self, op: ir.Op) -> str:
        kind, width = op.kind, max(op.result.width, op.args[0].width)
        x, amount = self.at(op.args[0], width), op.args[-1]
        if kind in _OPERATORS:
            return f"{x} {_OPERATORS[kind]} {self.at(amount, width)}"
        n = self.word(amount)
        match kind:
            case Kind.NOT:
                return f"~{x}"
            case Kind.MASK:
                return f"0u - {x}"
            case Kind.SHL:
                return f"{x} << {n}"
            case Kind.SHR | Kind.EXTRACT:
                return f"{x} >> {n}" if amount != Const(amount.width, 0) else x
            case Kind.ROTL | Kind.ROTR:
                ahead, back = ("<<", ">>") if kind is Kind.ROTL else (">>", "<<")
                if isinstance(amount, Const):
                    return f"{x} {ahead} {n} | {x} {back} {width - amount.value}u"
                return f"{x} {ahead} {n} | {x} {back} 1u {back} ({width - 1}u - {n})"
            case Kind.CONCAT:
                parts, low = [], 0
                for part in op.args:
                    if part != Const(part.width, 0):
                        parts.append(self.at(part, width) + (f" << {low}u" if low else ""))
                    low += part.width
                return " | ".join(parts)
        return self._comparison(kind, op.args[0], amount)

    def _comparison(self, kind: Kind, first: Operand, second: Operand) -> str:
        """By arithmetic alone: a C compiler is apt to branch on `==` and `<`."""
        bits = max(container(first.width), 32)
        x, y = self.at(first, bits), self.at(second, bits)
        if kind is Kind.LT:
            return f"((~{x} & {y}) | (~({x} ^ {y}) & ({x} - {y}))) >> {bits - 1}u"
        differs = f"(({x} - {y}) | ({y} - {x})) >> {bits - 1}u"
        return differs if kind is Kind.NE else f"1u ^ {differs}"

    def lookup(self, lookup: ir.Lookup) -> None:
        result, bits = lookup.result, container(lookup.result.width)
        table = private(f"{lookup.name}_{tag((bits, lookup.entries))}")
        self.needs.tables[table] = (bits, lookup.entries)
        if self.lookups and lookup.method in ("", "direct"):
            self.define(result, f"{table}[{self.name(lookup.index)}]")
            return
        self.define(result, "0")
        self.write(f"for (uint32_t n_ = 0; n_ < {len(lookup.entries)}u; n_++) {{")
        self.write(f"    uint32_t hit_ = ((n_ ^ (uint32_t){self.name(lookup.index)}) - 1u) >> 31u;")
        self.write(
            f"    {self.name(result)} |= {table}[n_] & (uint{bits}_t)(0u - "
            f"(uint{max(bits, 32)}_t)hit_);"
        )
        self.write("}")

    def call(self, call: ir.Call) -> None:
        form = "(void *)({})" if call.external else "{}"
        args = (
            form.format(self.address(arg)) if isinstance(arg, ir.Address) else self.word(arg)
            for arg in call.args
        )
        text = f"{call.callee if call.external else private(call.callee)}({', '.join(args)})"
        if call.result and call.result in self.used:
            self.define(call.result, text)
        else:
            self.write(f"{text};")

    def _nested(self, body: list[ir.Statement], moves: list[tuple[Value, Operand]]) -> None:
        self.depth += 1
        self.block(body)
        for variable, word in moves:
            self.write(f"{self.name(variable)} = {self.word(word)};")
        self.depth -= 1

    def loop(self, loop: ir.Loop) -> None:
        """Each variable is kept in its `result`, and copied at the top of a trip."""
        for variable in loop.carried:
            self.define(variable.result, self.word(variable.initial))
        control = Value(max(loop.count.width, 32) if loop.count else 1)
        self.define(control, self.word(loop.count) if loop.count else None)
        self.write("do {")
        self.depth += 1
        for variable in loop.carried:
            if variable.inside in self.used:
                self.define(variable.inside, self.name(variable.result))
        self.depth -= 1
        moves = [(variable.result, variable.next) for variable in loop.carried]
        self._nested(loop.body, moves + ([(control, loop.repeat)] if loop.repeat else []))
        self.write(f"}} while ({'--' * bool(loop.count)}{self.name(control)});")

    def branch(self, branch: ir.If) -> None:
        for merge in branch.merged:
            self.define(merge.result, None)
        self.write(f"if ({self.word(branch.condition)}) {{")
        self._nested(branch.then, [(merge.result, merge.then) for merge in branch.merged])
        if branch.otherwise or branch.merged:
            self.write("} else {")
            self._nested(
                branch.otherwise, [(merge.result, merge.otherwise) for merge in branch.merged]
            )
        self.write("}")
