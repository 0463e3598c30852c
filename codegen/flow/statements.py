"""Lowers the statements of one typed function, with its signature as the C interface has it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from codegen.errors import InputError, Location
from codegen.front import layout, nodes, types
from codegen.front.schedule import Schedule
from codegen.front.types import Type, Word

from . import directives, ir
from .builder import Builder, like
from .bulk import Action
from .expressions import Expressions, bits_of, element_of, is_signed
from .formula_steps import WIDEST_WORD, add_step, is_formula
from .ir import Address, Const, Effect, Kind, Operand, Value
from .traits import may_alias


class Surroundings(Protocol):
    """What one function needs from the rest of the unit."""

    def note(self, location: Location) -> ir.Note: ...

    def entries(self, function: nodes.Function) -> tuple[int, ...] | None:
        """Every result of a function that is to be tabulated."""

    def call(
        self,
        builder: Builder,
        function: nodes.Function,
        schedule: Schedule,
        args: Sequence[Operand | Address],
        effects: Sequence[Effect],
    ) -> Operand | None: ...


def by_value(variable: nodes.Variable, result: bool, exported: bool) -> bool:
    if not result and variable.mode != "in":
        return False
    private = not exported and isinstance(variable.type, Word) and variable.type.bits <= 32
    return private or types.passes_by_value(variable.type)


def register_width(type_: Type) -> int:
    return next(width for width in (8, 16, 32, 64) if width >= bits_of(type_))


def pointed(function: nodes.Function, exported: bool) -> list[nodes.Variable]:
    """The result and the parameters that are passed by pointer, in order."""
    return [
        parameter
        for parameter in (function.result, *function.parameters)
        if parameter and not by_value(parameter, parameter is function.result, exported)
    ]


class Statements(Expressions):
    def __init__(
        self, builder: Builder, source: nodes.Function, schedule: Schedule, unit: Surroundings
    ) -> None:
        super().__init__(builder, schedule, directives.lookup_method(source, builder.traits))
        self.source, self.unit = source, unit
        self.factors = directives.unrolling(source)

    def function(self, name: str, exported: bool, referents: Sequence[ir.Referent]) -> ir.Function:
        source, b, params = self.source, self.b, []
        width = b.traits.pointer_bits
        pointers = dict(zip(pointed(source, exported), referents, strict=True))
        for variable in (source.result, *source.parameters):
            if variable in pointers:
                label = "out" if variable is source.result else variable.name
                params.append(Value(width, name=label, pointer=True, referent=pointers[variable]))
                self.homes[variable] = b.start(params[-1])
                if isinstance(variable.type, types.Slice):
                    params.append(Value(width, name="length", is_size=True))
                    self.lengths[variable] = params[-1]
            elif variable and variable is source.result:
                self.words[variable] = Const(bits_of(variable.type), 0)
            elif variable:
                params.append(Value(register_width(variable.type), variable.secret, variable.name))
                params[-1].is_size = str(variable.type) == "usize"
                self.words[variable] = b.resize(params[-1], bits_of(variable.type))
        self.block(source.body)
        result = None
        if source.result in self.words:
            result = self._in_register(self.words[source.result], source.result.type, exported)
        return ir.Function(name, exported, params, b.body, result, location=source.location)

    def _in_register(self, word: Operand, type_: Type, for_c: bool) -> Operand:
        if for_c and is_signed(type_):  # C expects the sign in the whole register
            return self.b.sign_extend(word, max(word.width, self.b.traits.word_bits))
        return self.b.resize(word, register_width(type_))

    def block(self, block: nodes.Block) -> None:
        for statement in block:
            self.b.note = self.unit.note(statement.location)
            match statement:
                case nodes.Declare(variable=variable):
                    if isinstance(variable.type, Word) and variable.type.bits <= WIDEST_WORD:
                        self.words[variable] = Const(variable.type.bits, 0)
                    else:
                        self.homes[variable] = self.b.slot(
                            variable.name.replace("%", "t"), self.size(variable.type)
                        )
                case nodes.Assign():
                    self.assign(statement.target, statement.value)
                case nodes.Call():
                    self.call(statement)
                case nodes.Swap():
                    self.swap(statement)
                case nodes.If():
                    self.choose(statement)
                case nodes.For():
                    self.count(statement)
                case nodes.While():
                    self.repeat(statement)

    def set_word(self, target: nodes.Place, word: Operand) -> None:
        if isinstance(target, nodes.Var) and target.variable in self.words:
            self.words[target.variable] = word
            if isinstance(word, Value) and not word.name and target.variable.name[0] != "%":
                word.name = target.variable.name
        else:
            self.write(self.address(target), target.type, word)

    def assign(self, target: nodes.Place, value: nodes.Expr) -> None:
        if not self.in_memory(target):
            self.set_word(target, self.word(value))
            return
        address = self.address(target)
        if self._overlaps(address, target, value):
            self.put(temporary := self.temporary(value.type), value)
            self.whole(Action.COPY, value.type, [address, temporary])
        else:
            name = target.variable.name if isinstance(target, nodes.Var) else ""
            self.put(address, value, "" if name.startswith("%") else name)

    def _overlaps(self, address: Address, target: nodes.Place, value: nodes.Expr) -> bool:
        """Whether writing the target piece by piece could spoil what is still to be read."""
        if is_formula(value) or (self._copied(value) is None and self._all_words(value)):
            return False
        piecewise = isinstance(value, nodes.Aggregate) or (
            isinstance(value, nodes.Op) and value.op == "lookup"
        )
        for place in nodes.reads(value):
            variable = nodes.root(place)
            if (
                isinstance(variable, nodes.Variable)
                and variable in self.homes
                and may_alias(self.homes[variable].base, address.base)
            ):
                if piecewise:
                    return True
                # Two objects of one type are equal or apart, unless they are views.
                if place.type == target.type and not any(
                    isinstance(side, nodes.View) for side in (place, target)
                ):
                    continue
                if not isinstance(place.type, Word) and not self._apart(address, target, place):
                    return True
        return False

    def _apart(self, address: Address, target: nodes.Place, place: nodes.Place) -> bool:
        other = self.address(place)
        return address.index is other.index and (
            address.offset + self.size(target.type) <= other.offset
            or other.offset + self.size(place.type) <= address.offset
        )

    def _all_words(self, value: nodes.Expr) -> bool:
        """Whether `put` reads all of the value into registers before it writes."""
        if isinstance(value, nodes.Aggregate):
            return all(self._all_words(item) and self._copied(item) is None for item in value.items)
        return isinstance(value.type, Word) or (
            isinstance(value, nodes.Op) and value.op == "unpack"
        )

    def _copied(self, value: nodes.Expr) -> nodes.Expr | None:
        """The place whose bytes are the value's, if it is too large to go through registers."""
        source = value
        while isinstance(source, nodes.Op) and source.op in ("pack", "unpack"):
            if not self.is_dense(source.type if source.op == "unpack" else source.args[0].type):
                return None
            source = source.args[0]
        large = not isinstance(value.type, Word) or value.type.bits > WIDEST_WORD
        same = large and self.in_memory(source) and self.size(source.type) == self.size(value.type)
        return source if same else None

    def put(self, address: Address, value: nodes.Expr, name: str = "") -> None:
        stores: list[tuple[Address, Type, Operand]] = []
        self._put(address, value, name, stores, self._all_words(value))
        for store in stores:
            self.write(*store)

    def _put(
        self,
        address: Address,
        value: nodes.Expr,
        name: str,
        stores: list[tuple[Address, Type, Operand]],
        in_registers: bool,
    ) -> None:
        b, type_ = self.b, value.type
        if is_formula(value):
            add_step(self, address, value, name)
        elif source := self._copied(value):
            self.whole(Action.COPY, type_, [address, self.address(source)])
        elif isinstance(type_, Word):
            stores.append((address, type_, self.word(value)))
        elif isinstance(value, nodes.Const):
            data = layout.encode(type_, value.value, self.target)
            if any(data):
                self.whole(Action.COPY, type_, [address, b.table("constant", data)])
            else:
                self.whole(Action.ZERO, type_, [address])
        elif isinstance(value, nodes.Aggregate):
            for offset, item in zip(
                layout.offsets_of(type_, self.target), value.items, strict=True
            ):
                if in_registers and isinstance(item.type, Word):
                    stores.append((b.moved(address, offset), item.type, self.word(item)))
                else:
                    self._put(b.moved(address, offset), item, "", stores, in_registers)
        else:
            assert isinstance(value, nodes.Op)
            self._put_operation(address, value, stores)

    def _put_operation(
        self, address: Address, value: nodes.Op, stores: list[tuple[Address, Type, Operand]]
    ) -> None:
        b, type_ = self.b, value.type
        if value.op == "unpack":
            word, element = self.word(value.args[0]), element_of(type_)
            if self.is_dense(type_):
                stores.append((address, type_, word))
                return
            bits = bits_of(element)
            stores += [
                (b.moved(address, offset), element, b.extract(word, n * bits, bits))
                for n, offset in enumerate(layout.offsets_of(type_, self.target))
            ]
        elif value.op == "select":
            arms = [self.address(arm) for arm in value.args[1:]]
            self.whole(
                Action.SELECT, type_, [address, *arms, b.resize(self.word(value.args[0]), 8)]
            )
        else:
            array, index = value.args[0], self.word(value.args[1])
            if self.direct_lookups or not index.secret:
                entry = self.element(self.address(array), type_, index)
                self.whole(Action.COPY, type_, [address, entry])
            else:
                self.scan(address, array, index)

    def swap(self, swap: nodes.Swap) -> None:
        b, condition, type_ = self.b, self.word(swap.condition), swap.left.type
        if not isinstance(type_, Word) or type_.bits > WIDEST_WORD:
            self.whole(
                Action.SWAP,
                type_,
                [self.address(swap.left), self.address(swap.right), b.resize(condition, 8)],
            )
            return
        words, width = [self.word(swap.left), self.word(swap.right)], type_.bits
        change = b.op(
            Kind.AND, width, b.op(Kind.XOR, width, *words), b.op(Kind.MASK, width, condition)
        )
        self._set_all(
            [
                (place, b.op(Kind.XOR, width, word, change))
                for place, word in zip((swap.left, swap.right), words, strict=True)
            ]
        )

    def _set_all(self, changes: list[tuple[nodes.Place, Operand]]) -> None:
        # Memory goes first, as its indices may be among the variables that change.
        for place, word in sorted(changes, key=lambda change: not self.in_memory(change[0])):
            self.set_word(place, word)

    def call(self, call: nodes.Call) -> None:
        callee, b = call.function, self.b
        if entries := self.unit.entries(callee):
            assert call.target
            name = callee.source_name or callee.name
            self.set_word(
                call.target,
                b.lookup(name, entries, self.word(call.args[0]), bits_of(call.target.type)),
            )
            return
        args: list[Operand | Address] = []
        effects: list[Effect] = []
        written: list[tuple[nodes.Place, Address, bool]] = []  # what goes through a temporary
        for variable, arg in zip(
            (callee.result, *callee.parameters), (call.target, *call.args), strict=True
        ):
            if variable is None or arg is None:
                continue
            result = variable is callee.result
            if by_value(variable, result, callee.external):
                if not result:
                    args.append(self._in_register(self.word(arg), variable.type, callee.external))
                continue
            reads, writes = not result and variable.mode != "out", result or variable.mode != "in"
            # The prover is quick on data that is marked. A call that stays one would mark nothing.
            is_marked = result and variable.secret and not arg.secret and b.traits.for_size
            is_direct = self.in_memory(arg) and not (is_marked and isinstance(arg.type, Word))
            if is_direct:
                address = self.address(arg)
                if callee.external and address.flash:
                    address = self._in_ram(arg, variable)
            elif isinstance(arg.type, Word) and reads:
                address = self.spilled(self.word(arg))
            else:
                address = self.temporary(arg.type)
                if reads:
                    self.put(address, arg)
            if writes and not is_direct:
                assert isinstance(arg, nodes.Place)
                written.append((arg, address, variable.secret or arg.secret))
            args.append(address)
            if isinstance(variable.type, types.Slice):
                args.append(self.length(arg))
            size = None if isinstance(arg.type, types.Slice) else self.size(arg.type)
            effects.append(Effect(size, reads, writes))
        word = self.unit.call(b, callee, self.schedule, args, effects)
        changes = [(x, self.read(address, x.type, secret)) for x, address, secret in written]
        if word is not None and call.target:
            changes.append((call.target, b.resize(word, bits_of(call.target.type))))
        self._set_all([(x, new if x.secret else b.declassify(new)) for x, new in changes])

    def _in_ram(self, arg: nodes.Expr, parameter: nodes.Variable) -> Address:
        """A copy of a constant, for C code that cannot read program memory."""
        if isinstance(arg, nodes.View) and isinstance(arg.length, nodes.Const):
            assert isinstance(arg.length.value, int)
            arg = replace(arg, type=types.Array(element_of(arg.type), max(arg.length.value, 1)))
        if isinstance(arg.type, types.Slice):
            cause = f"{parameter.name} lies in program memory, which an extern fn cannot read"
            raise InputError(cause, arg.location, "copy it to an array first")
        self.put(copy := self.temporary(arg.type), arg)
        return copy

    def _assigned(self, block: nodes.Block) -> list[nodes.Variable]:
        """The words in scope that a block may change."""
        places = [place for statement in nodes.walk(block) for place in nodes.targets(statement)]
        return list(
            dict.fromkeys(
                place.variable
                for place in places
                if isinstance(place, nodes.Var) and place.variable in self.words
            )
        )

    def choose(self, branch: nodes.If) -> None:
        self._fork(
            self.word(branch.condition),
            self._assigned(branch.then + branch.otherwise),
            lambda: self.block(branch.then),
            lambda: self.block(branch.otherwise),
        )

    def _fork(
        self,
        condition: Operand,
        changed: list[nodes.Variable],
        then: Callable[[], None],
        otherwise: Callable[[], None] = lambda: None,
    ) -> None:
        if isinstance(condition, Const):
            (then if condition.value else otherwise)()
            return
        before, arms, ends = dict(self.words), [], []
        for arm in (then, otherwise):
            with self.b.nested() as body:
                arm()
            arms.append(body)
            ends.append([self.words[variable] for variable in changed])
            self.words = dict(before)
        merged = [
            ir.Merged(Value(first.width, variable.secret, variable.name), first, second)
            for variable, first, second in zip(changed, *ends, strict=True)
        ]
        self.words.update(zip(changed, (merge.result for merge in merged), strict=True))
        self.b.add(ir.If(condition, arms[0], arms[1], merged))

    def _loop(
        self,
        changed: list[nodes.Variable],
        body: Callable[[], Operand | None],
        count: Operand | None,
    ) -> ir.Loop:
        before = dict(self.words)
        inside = [
            Value(before[variable].width, variable.secret, variable.name) for variable in changed
        ]
        self.words.update(zip(changed, inside, strict=True))
        with self.b.nested() as statements:
            repeat = body()
        carried = [
            ir.Carried(value, before[variable], self.words[variable], like(value))
            for variable, value in zip(changed, inside, strict=True)
        ]
        self.words = before | {
            variable: word.result for variable, word in zip(changed, carried, strict=True)
        }
        self.b.add(loop := ir.Loop(carried, statements, count, repeat))
        return loop

    def repeat(self, loop: nodes.While) -> None:
        def body() -> Operand:
            self.block(loop.body)
            return self.word(loop.condition)

        def enter() -> None:
            self._loop(changed, body, None).unroll = self.factors.get(loop)

        changed = self._assigned(loop.body)
        self._fork(self.word(loop.condition), changed, enter)

    def count(self, loop: nodes.For) -> None:
        b, bits = self.b, bits_of(loop.counter.type)
        start, count = self.word(loop.start), self.word(loop.trips)
        width = bits
        if isinstance(count, Const):
            needed = b.traits.word_bits * b.traits.limbs(count.value.bit_length())
            count = Const(max(b.traits.pointer_bits, needed), count.value)
            if isinstance(start, Const):
                # The counter never wraps, so it may as well be as wide as the registers it takes.
                most = max(start.value, start.value + loop.step * (count.value - 1))
                width = b.traits.word_bits * b.traits.limbs(max(most.bit_length(), 1))
        counter = Value(width, name=loop.counter.name)
        start = b.resize(start, width)
        b.counter(counter, start, loop.step, count)
        following: list[Operand] = []

        def body() -> None:
            self.words[loop.counter] = b.resize(counter, bits)
            self.block(loop.body)
            b.note = self.unit.note(loop.location)
            following.append(b.op(Kind.ADD, width, counter, Const(width, loop.step % (1 << width))))

        def enter() -> None:
            lowered = self._loop(changed, body, count)
            lowered.carried.append(ir.Carried(counter, start, following[0], like(counter)))
            lowered.unroll = self.factors.get(loop)

        changed = self._assigned(loop.body)
        self._fork(b.op(Kind.NE, 1, count, Const(count.width, 0)), changed, enter)
