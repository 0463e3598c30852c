"""Test cases for any export: its arguments, and what the oracle says must come of them."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations, cycle, islice

from codegen.errors import CheckFailed, InputError
from codegen.front.layout import decode, encode, representation, size_of
from codegen.front.nodes import Function
from codegen.front.oracle import Machine, OutOfSteps
from codegen.front.signature import Parameter, Signature, signature_of
from codegen.front.types import Array, PrimeField, Slice, Type, Value
from codegen.target import Target

from .samples import Leaf, leaves, sample

_ORACLE_STEPS = 50_000_000
_KINDS = ("random", "carry-heavy", "aliased", "aimed", "extreme", "carry-heavy", "aliased", "aimed")


@dataclass(frozen=True)
class Case:
    kind: str
    data: Mapping[str, bytes]
    """By parameter; for an output, the junk that it starts with."""
    same: Mapping[str, str] = field(default_factory=dict)
    """Parameters that are the same object as another."""
    expected: Mapping[str, Value] = field(default_factory=dict)
    """By output; a result that comes back in registers has the empty name."""


def value_of(parameter: Parameter, data: bytes, target: Target) -> Value:
    """What the source sees in these bytes."""
    if parameter.masked:
        return output_of(parameter, data, target)
    return decode(parameter.type, data, target)


def output_of(parameter: Parameter, data: bytes, target: Target) -> Value:
    """What an output stands for. Its shares depend on the randomness, and only their XOR not."""
    if parameter.shared:
        half = len(data) // 2
        data = bytes(a ^ b for a, b in zip(data[:half], data[half:], strict=True))
    return decode(parameter.unshared, data, target)


class Cases:
    """A seeded stream of cases for one op."""

    def __init__(
        self,
        function: Function,
        target: Target,
        seed: int,
        producers: Mapping[str, Function] | None = None,
    ) -> None:
        """`producers` has, for some inputs, an op with an output of that name to take them from."""
        self.function, self.target = function, target
        self.producers = {
            name: Cases(producer, target, seed) for name, producer in (producers or {}).items()
        }
        self.signature = signature_of(function)
        self.source = random.Random(f"{seed} {function.name}")
        self.patterns = cycle(list(islice(_alias_patterns(self.signature), 256)))

    def take(self, count: int) -> list[Case]:
        """Inputs that the source itself rejects, such as an index out of range, are passed over."""
        cases: list[Case] = []
        refusal = None
        for kind in islice(cycle(_KINDS), 20 * count + 100):
            try:
                cases.append(self._make(kind))
            except InputError as error:
                refusal = error
            if len(cases) == count:
                break
        if refusal and not cases:
            raise InputError(
                f"found no input that {self.function.name} accepts: {refusal.cause}",
                refusal.location,
            )
        return cases

    def _make(self, kind: str) -> Case:
        if kind in ("random", "aimed") and self.producers:
            return self.answered(Case("produced", self.produced()))
        if kind == "aliased" and (same := next(self.patterns, None)):
            data = self.arguments(self.source.choice(["random", "carry-heavy"]))
            return self.answered(
                Case(kind, {name: data[same.get(name, name)] for name in data}, same)
            )
        if kind == "aimed" and (aimed := self._aimed()):
            return aimed
        if kind in ("aliased", "aimed"):
            kind = "random"
        return self.answered(Case(kind, self.arguments(kind)))

    def arguments(self, flavour: str) -> dict[str, bytes]:
        source, data = self.source, {}
        lengths = [
            source.choice([0, 1, 2, 3, source.randrange(20), source.randrange(300)])
            for _ in range(2)
        ]
        for parameter in self.signature.parameters:
            type_: Type = parameter.type
            if isinstance(type_, Slice):
                length = lengths[source.random() < 0.2]
                type_ = Array(
                    type_.element, length % (2 + 300 // size_of(type_.element, self.target))
                )
            data[parameter.name] = (
                source.randbytes(size_of(type_, self.target))
                if parameter.mode == "out"
                else sample(type_, self.target, flavour, source, not parameter.variable.secret)
            )
        return data

    def produced(self) -> dict[str, bytes]:
        """Arguments that a producer has made, with those inputs of its own that the op shares."""
        data = self.arguments("random")
        types = {each.name: each.type for each in self.signature.parameters}
        for name, producer in self.producers.items():
            given = producer.arguments("random") | {
                each.name: data[each.name]
                for each in producer.signature.parameters
                if each.mode == "in" and types.get(each.name) == each.type
            }
            made = producer.answered(Case("random", given)).expected[name]
            data[name] = encode(types[name], made, self.target)
        return data

    def answered(self, case: Case) -> Case:
        parameters = self.signature.parameters
        try:
            outputs = Machine(steps=_ORACLE_STEPS).run(
                self.function,
                [
                    value_of(each, case.data[each.name], self.target)
                    for each in parameters
                    if each.mode != "out"
                ],
            )
        except OutOfSteps:
            raise CheckFailed(
                f"{self.function.name} does not end, even in the oracle",
                self.function.location,
                "bound its loops for every input",
            ) from None
        expected = {
            each.name: outputs[each.variable.name] for each in parameters if each.mode != "in"
        }
        for each in parameters:
            if each.name in expected and each.shared and not each.masked:
                shares = encode(each.type, expected[each.name], self.target)
                expected[each.name] = output_of(each, shares, self.target)
        if self.signature.returns and self.function.result:
            expected[""] = outputs[self.function.result.name]
        return replace(case, expected=expected)

    def _coefficients(self, outputs: bool) -> list[tuple[Parameter, Leaf, PrimeField]]:
        return [
            (parameter, leaf, leaf.type)
            for parameter in self.signature.parameters
            if parameter.mode != ("in" if outputs else "out")
            and not isinstance(parameter.type, Slice)
            for leaf in leaves(parameter.type, self.target)
            if isinstance(leaf.type, PrimeField)
        ]

    def _aimed(self) -> Case | None:
        """Solves for one input coefficient, so that an output lands next to 0 or to p."""
        source, target = self.source, self.target
        outputs = self._coefficients(outputs=True)
        if not outputs:
            return None
        output, landing, prime = source.choice(outputs)
        inputs = [each for each in self._coefficients(outputs=False) if each[2] == prime]
        if not inputs:
            return None
        parameter, free, _ = source.choice(inputs)
        data = self.arguments("random")

        def attempt(x: int) -> tuple[Case, int]:
            changed = bytearray(data[parameter.name])
            changed[free.place] = encode(prime, x, target)
            case = self.answered(Case("aimed", data | {parameter.name: bytes(changed)}))
            stored = encode(output.type, case.expected[output.name], target)[landing.place]
            return case, representation(prime, target).element(int.from_bytes(stored, "little"))

        distance = source.choice(
            [
                0,
                1,
                2,
                source.getrandbits(8),
                source.getrandbits(source.randrange(1, prime.bits // 2)),
            ]
        )
        goal = representation(prime, target).element(source.choice([distance, -distance]))
        for x in _guesses([attempt(x)[1] for x in range(3)], goal, prime.modulus):
            case, reached = attempt(x)
            if reached == goal:
                return case
        return None


def _guesses(first: list[int], goal: int, p: int) -> Iterator[int]:
    """Solutions of f(x) = goal if f has degree 1 or 2, or is 1/x. `first` is f(0), f(1), f(2)."""
    a = (first[2] - 2 * first[1] + first[0]) * pow(2, -1, p) % p
    b, c = (first[1] - first[0] - a) % p, first[0] - goal
    if a:
        from sympy.ntheory import sqrt_mod

        root = sqrt_mod((b * b - 4 * a * c) % p, p)
        if root is not None:
            yield (int(root) - b) * pow(2 * a, -1, p) % p
    elif b:
        yield -c * pow(b, -1, p) % p
    if goal:
        yield pow(goal, -1, p)


def _alias_patterns(signature: Signature) -> Iterator[dict[str, str]]:
    """Each output as each set of inputs, and each two inputs as one."""
    for output in signature.parameters:
        inputs = signature.may_alias(output)
        if output.mode == "in":
            if output in inputs:
                yield from ({each.name: output.name} for each in inputs[inputs.index(output) + 1 :])
            continue
        for size in range(1, min(len(inputs), 3) + 1):
            for first, *rest in combinations(inputs, size):
                yield {each.name: first.name for each in (output, *rest)}
