"""Seeded random sources that use most of the language. Each has one export, `f`."""

from dataclasses import dataclass
from random import Random

WIDTHS = (8, 8, 16, 16, 32, 32, 64, 4, 13, 24, 80)
PRIMES = ("2^31 - 1", "2^61 - 1", "2^89 - 1", "2^64 - 189")


@dataclass(frozen=True)
class Name:
    """A place in scope. `type` is uN or F; with a `length`, it is an array of those."""

    text: str
    type: str
    length: int = 0
    mutable: bool = False

    @property
    def written(self) -> str:
        return f"[{self.type}; {self.length}]" if self.length else self.type


@dataclass(frozen=True)
class Helper:
    name: str
    parameters: tuple[Name, ...]
    result: Name | None


def random_program(seed: int, fields: bool = False) -> str:
    return _Writer(Random(seed), fields).program()


class _Writer:
    def __init__(self, rng: Random, fields: bool) -> None:
        self.rng, self.fields = rng, fields
        self.words = [f"u{bits}" for bits in rng.sample(WIDTHS, 2)]
        self.types = self.words + ["F", "F", "F2"] * fields
        self.shapes = [
            (type_, rng.choice([2, 4, 4, 8] + [32] * (type_[0] == "u"))) for type_ in self.types
        ]
        self.helpers: list[Helper] = []
        self.scope: list[Name] = []
        self.publics: list[tuple[str, int]] = []  # with a bound
        self.count = 0

    def program(self) -> str:
        rng, lines = self.rng, []
        if self.fields:
            prime = rng.choice(PRIMES)
            lines += [f"field F = prime({prime})", "field F2 = extension(F, i^2 + 1)"]
        self.tables = [
            Name(f"T{n}", type_, rng.choice([4, 16]))
            for n, type_ in enumerate(self.types)
            if type_ != "F2"
        ]
        for table in self.tables:
            items = ", ".join(self.number(table.type) for _ in range(table.length))
            lines.append(f"const {table.text}: {table.written} = [{items}]")
        for n in range(rng.randrange(3)):
            lines += self.function(f"g{n}", "fn")
        return "\n".join(lines + self.function("f", "export fn")) + "\n"

    def fresh(self, mutable: bool) -> Name:
        self.count += 1
        type_, length = self.rng.choice(self.shapes)
        return Name(f"v{self.count}", type_, length if self.rng.random() < 0.5 else 0, mutable)

    def function(self, name: str, keyword: str) -> list[str]:
        rng = self.rng
        parameters = (self.fresh(rng.random() < 0.7), self.fresh(False), self.fresh(False))
        parameters = parameters[: rng.randint(2, 3)]
        result = self.fresh(True) if rng.random() < 0.6 or not parameters[0].mutable else None
        self.scope, self.publics = [*parameters, *self.tables], [("usize(n & 3)", 4)]
        head = ", ".join(
            f"{each.text}: {'inout ' * each.mutable}{each.written}" for each in parameters
        )
        lines = [
            f"{keyword} {name}({head}, n: public u8)"
            + (f" -> {result.written} {{" if result else " {")
        ]
        if result:
            lines.append(f"var {result.text}: {result.written} = {self.value(result)}")
            self.scope.append(result)
        lines += self.block(2, rng.randint(2, 6))
        # Everything that was computed reaches an output.
        for each in self.scope[len(parameters) + len(self.tables) :]:
            output = result or parameters[0]
            if each.type[0] == output.type[0] == "u" or each.type == output.type:
                source = self.item(each)
                source = f"{output.type}({source})" if each.type != output.type else source
                lines.append(f"{self.item(output)} += {source}")
        lines += [f"return {result.text}", "}"] if result else ["}"]
        directives = [rng.choice(["inline always", "inline never"])] * (rng.random() < 0.5)
        if (
            any(line.startswith("for") and "n &" not in line for line in lines)
            and rng.random() < 0.5
        ):
            directives.append(f"unroll {rng.choice(['full', 'none', 'none', 2, 3])}")
        self.helpers.append(Helper(name, parameters, result))
        return lines + [f"schedule {name} {{ {'; '.join(directives)} }}"] * bool(directives)

    def block(self, depth: int, length: int) -> list[str]:
        return [line for _ in range(length) for line in self.statement(depth)]

    def nested(self, depth: int) -> list[str]:
        outer = list(self.scope)
        lines = self.block(depth - 1, self.rng.randint(1, 3))
        self.scope = outer
        return lines

    def statement(self, depth: int) -> list[str]:
        rng = self.rng
        target = rng.choice([each for each in self.scope if each.mutable])
        kind = rng.choice(
            ["set"] * 4
            + ["whole", "var", "var", "swap", "call", "view", "turn"]
            + ["for", "for", "for", "if", "while"] * (depth > 0)
        )
        if kind == "var":
            new = self.fresh(True)
            line = f"var {new.text}: {new.written} = {self.value(new)}"
            self.scope.append(new)
            return [line]
        if kind == "whole":
            return [f"{target.text} = {self.value(target)}"]
        if kind == "swap" and target.length:
            return [f"swap({self.condition()}, {target.text}[0], {target.text}[1])"]
        if kind == "swap":
            others = [each for each in self.like(target) if each.mutable and each != target]
            return [f"swap({self.condition()}, {target.text}, {each.text})" for each in others[:1]]
        if kind == "turn" and 0 < target.length <= 8:
            items = rng.sample([f"{target.text}[{n}]" for n in range(target.length)], target.length)
            return [f"{target.text} = [{', '.join(items)}]"]
        if kind == "view" and target.length > 2:
            size = rng.randint(1, target.length - 1)
            ends = [rng.randint(0, target.length - size) for _ in range(2)]
            source = rng.choice(self.like(target))
            return [
                f"{target.text}[{ends[0]}..{ends[0] + size}] = "
                f"{source.text}[{ends[1]}..{ends[1] + size}]"
            ]
        if kind == "call" and self.helpers:
            return self.call(rng.choice(self.helpers))
        if kind == "for":
            return self.loop(depth)
        if kind == "if":
            lines = [f"if {rng.choice(self.publics)[0]} {rng.choice(['<', '==', '>='])} 1 {{"]
            return [*lines, *self.nested(depth), "} else {", *self.nested(depth), "}"]
        if kind == "while":
            self.count += 1
            left = f"w{self.count}"
            return [
                f"var {left}: public u8 = n & 3",
                f"while {left} != 0 {{",
                *self.nested(depth),
                f"{left} -= 1",
                "}",
            ]
        operator = rng.choice(["=", "+=", "-="] + ["^="] * (target.type[0] == "u"))
        return [f"{self.item(target)} {operator} {self.expression(target.type, 3)}"]

    def loop(self, depth: int) -> list[str]:
        rng = self.rng
        self.count += 1
        counter, end = f"i{self.count}", rng.choice([1, 2, 4, 4, 7, 8, 32 if depth == 2 else 3])
        bound, end = ("usize(n & 3)", 4) if rng.random() < 0.2 else (end, end)
        head = (
            f"for {counter} in 0..{bound}"
            + rng.choice(["", "", " step 2"])
            + rng.choice(["", "", " reversed"])
        )
        self.publics.append((counter, end))
        lines = [f"{head} {{", *self.nested(depth), "}"]
        self.publics.pop()
        return lines

    def call(self, helper: Helper) -> list[str]:
        lines, args = [], []
        for parameter in helper.parameters:
            found = [each for each in self.like(parameter) if each.mutable or not parameter.mutable]
            if not found:
                self.count += 1
                found = [Name(f"v{self.count}", parameter.type, parameter.length, True)]
                lines.append(f"var {found[0].text}: {parameter.written} = {self.value(parameter)}")
                self.scope += found
            args.append(self.rng.choice(found).text)
        call = f"{helper.name}({', '.join(args)}, n + {self.rng.randrange(4)})"
        if helper.result is None:
            return [*lines, call]
        targets = [
            each
            for each in self.like(helper.result)
            if each.mutable and not (helper.parameters[0].mutable and each.text == args[0])
        ]
        if targets:
            return [*lines, f"{self.rng.choice(targets).text} = {call}"]
        self.count += 1
        self.scope.append(Name(f"v{self.count}", helper.result.type, helper.result.length, True))
        return [*lines, f"var v{self.count} = {call}"]

    def like(self, name: Name) -> list[Name]:
        return [each for each in self.scope if each.written == name.written]

    def value(self, name: Name) -> str:
        rng, others = self.rng, self.like(name)
        if not name.length:
            return self.expression(name.type, 2)
        if others and rng.random() < 0.7:
            first, second = rng.choice(others).text, rng.choice(others).text
            return rng.choice([first, f"select({self.condition()}, {first}, {second})"])
        if name.length > 4:
            return rng.choice(
                [f"zero({name.written})", f"[{self.expression(name.type, 0)}; {name.length}]"]
            )
        return f"[{', '.join(self.expression(name.type, 1) for _ in range(name.length))}]"

    def item(self, name: Name) -> str:
        if not name.length:
            return name.text
        rng = self.rng
        public, bound = rng.choice(self.publics[-2:])
        choices = [
            str(rng.randrange(name.length)),
            f"({public} * {rng.randint(1, 3)} + {rng.randrange(4)}) & {name.length - 1}",
        ]
        if bound <= name.length:
            choices += [
                f"{public} + {rng.randint(0, name.length - bound)}",
                f"{name.length - 1} - {public}",
            ]
        return f"{name.text}[{rng.choice(choices)}]"

    def number(self, type_: str) -> str:
        bits = int(type_[1:]) if type_[0] == "u" else 30
        return hex(
            self.rng.choice(
                [
                    0,
                    1,
                    3,
                    (1 << bits) - 1,
                    1 << self.rng.randrange(bits),
                    self.rng.getrandbits(bits),
                    self.rng.getrandbits(bits),
                ]
            )
        )

    def condition(self) -> str:
        rng = self.rng
        if self.fields and rng.random() < 0.15:
            return f"is_zero({self.expression('F', 1)})"
        type_ = rng.choice(self.words)
        operator = rng.choice(["<", "<", "<=", "!=", "=="])
        return f"{self.expression(type_, 1)} {operator} {self.expression(type_, 0)}"

    def expression(self, type_: str, depth: int) -> str:
        rng = self.rng
        if depth == 0 or rng.random() < 0.15:
            return self.leaf(type_)
        x, y = self.expression(type_, depth - 1), self.expression(type_, depth - 1)
        forms = [f"({x} + {y})", f"({x} - {y})", f"({x} * {y})"]
        if rng.random() < 0.1:
            return f"select({self.condition()}, {x}, {y})"
        arrays = [each for each in self.scope if each.type == type_ and 0 < each.length <= 16]
        if arrays and rng.random() < 0.12:
            array = rng.choice(arrays)
            index = self.expression(rng.choice(self.words), 0)
            return f"lookup({array.text}, u8({index}) & {array.length - 1})"
        if type_ == "F":
            return rng.choice([*forms, f"(-{x})", f"{self.leaf('F2')}[{rng.randrange(2)}]"])
        if type_ == "F2":
            return rng.choice([*forms, f"conjugate({x})", f"({x} * {self.leaf('F')})"])
        bits = int(type_[1:])
        amount = rng.choice([rng.randrange(bits), 8 * rng.randrange(-(-bits // 8))])
        forms += [
            f"({x} ^ {y})",
            f"({x} ^ {y})",
            f"({x} & {y})",
            f"({x} | {y})",
            f"(~{x})",
            f"({x} << {amount})",
            f"({x} >> {amount})",
            f"rotl({x}, {amount})",
            f"rotr({x}, {amount})",
            f"{type_}({self.expression(rng.choice(self.words), 1)})",
        ]
        if bits.bit_count() == 1:
            y = f"({y} & {bits - 1})"
            forms.append(
                rng.choice([f"rotl({x}, {y})", f"rotr({x}, {y})", f"({x} << {y})", f"({x} >> {y})"])
            )
        if bits % 8 == 0:
            forms.append(f"bswap({x})")
        return rng.choice(forms)

    def leaf(self, type_: str) -> str:
        rng = self.rng
        names = [each for each in self.scope if each.type == type_ and each not in self.tables]
        if names and rng.random() < 0.75:
            return self.item(rng.choice(names))
        if type_ == "F2":
            return f"F2({self.leaf('F')}, {self.leaf('F')})"
        table = next(each for each in self.tables if each.type == type_)
        words = [each for each in self.scope if each.type[0] == "u"]
        return rng.choice(
            [
                f"{type_}({self.number(type_)})",
                self.item(table),
                f"{type_}({'u16' * (type_ == 'F')}({self.item(rng.choice(words))}))",
                f"{type_}(u8({rng.choice(self.publics)[0]}))",
            ]
        )
