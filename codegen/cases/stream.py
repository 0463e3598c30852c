"""A seeded stream of cases for any export."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import combinations, count, cycle, islice
from random import Random

from codegen.errors import CheckFailed, InputError
from codegen.front.layout import encode, in_range, limit_of, size_of
from codegen.front.nodes import Function, Statement
from codegen.front.oracle import Machine, OutOfSteps
from codegen.front.signature import Parameter, Signature, signature_of
from codegen.front.types import Array, Slice, Type, Word, is_byte_string
from codegen.target import Target

from .aimed import aimed_case
from .case import Case, answer
from .producers import can_refuse, producer_of
from .samples import leaves, sample
from .source import constants

_ORACLE_STEPS = 50_000_000
_LONG_STEPS = 10_000_000
_LONG_BYTES = 4400
_MOST_LONG = 3
_TRIES_FOR_AN_OUTCOME = 100
_KINDS = (
    *("random", "carry-heavy", "aliased", "aimed", "extreme", "one-byte", "constant", "equal"),
    *("carry-heavy", "aimed", "one-byte", "aliased", "long", "constant", "aimed", "carry-heavy"),
)

Data = dict[str, bytes]


class Cases:
    def __init__(
        self,
        function: Function,
        target: Target,
        seed: int,
        producers: Sequence[Function] = (),
        steps: int = _ORACLE_STEPS,
        aliasing: bool = True,
    ) -> None:
        """`producers` are ops whose outputs are valid inputs, as a key generator's are."""
        self.function, self.target, self.producers = function, target, producers
        self.signature = signature_of(function)
        self.source = Random(f"{seed} {function.name}")
        self.reached: set[Statement] = set()
        """The first statement of each block that a case has run."""
        self.spent = 0
        """The oracle's steps on the latest case."""
        self._steps = steps
        self._inputs = [one for one in self.signature.parameters if one.mode != "out"]
        self._patterns = cycle(
            list(islice(_alias_patterns(self.signature), 256 if aliasing else 0))
        )
        self._positions, self._long = count(), count()
        self._makers: dict[str, Callable[[], Case | None]] = {
            "aliased": self._aliased,
            "aimed": self._aimed,
            "equal": self._equal,
            "one-byte": self._one_byte,
            "constant": self._constant,
            "long": self._long_counts,
        }

    def take(self, number: int) -> list[Case]:
        """Inputs that the source itself rejects, such as an index out of range, are passed over."""
        cases: list[Case] = []
        refusal = None
        for kind in islice(cycle(_KINDS), 20 * number + 100):
            try:
                cases.append(self.make(kind))
            except InputError as error:
                refusal = error
            except OutOfSteps:
                cause = f"{self.function.name} does not end, even in the oracle"
                hint = "bound its loops for every input"
                raise CheckFailed(cause, self.function.location, hint) from None
            if len(cases) == number:
                break
        if refusal and not cases:
            cause = f"found no input that {self.function.name} accepts: {refusal.cause}"
            raise InputError(cause, refusal.location)
        if can_refuse(self.function) and len({case.succeeds for case in cases}) == 1 < number:
            cases[-1] = self._with_outcome(not cases[0].succeeds) or cases[-1]
        return cases

    def make(self, kind: str) -> Case:
        """A kind that does not suit the op gives way to another."""
        if kind not in self._makers:
            if kind == "random" and self.producers:
                return self.answered(Case("produced", self.produced()))
            return self.answered(Case(kind, self.arguments(kind)))
        return self._makers[kind]() or self.make("one-byte" if kind == "aimed" else "random")

    def answered(self, case: Case, steps: int | None = None) -> Case:
        oracle = Machine(steps=steps or self._steps)
        case = answer(case, self.function, self.target, oracle)
        self.reached |= oracle.reached
        self.spent = int((steps or self._steps) - oracle.steps)
        return case

    def arguments(
        self, flavour: str, signature: Signature | None = None, length: int | None = None
    ) -> Data:
        source, data = self.source, {}
        lengths = [self._length() for _ in range(3)]
        apart = source.random() < 0.5
        for parameter in (signature or self.signature).parameters:
            type_: Type = parameter.type
            if isinstance(type_, Slice):
                size = size_of(type_.element, self.target)
                short = lengths[source.randrange(3) if apart else 0] % (2 + 300 // size)
                type_ = Array(type_.element, short if length is None else length)
            data[parameter.name] = (
                source.randbytes(size_of(type_, self.target))
                if parameter.mode == "out"
                else sample(type_, self.target, flavour, source, not parameter.variable.secret)
            )
        return data

    def _length(self) -> int:
        source = self.source
        edge = source.choice(self._edges) + source.choice([-1, 0, 0, 1])
        return source.choice(
            [source.randrange(4), source.randrange(20), source.randrange(300), edge, edge]
        )

    @cached_property
    def _edges(self) -> list[int]:
        found = [v for _, v in constants(self.function) if isinstance(v, int) and 0 < v < 300]
        return found[:12] or [2]

    def produced(self, given: Callable[[Parameter], bytes | None] = lambda parameter: None) -> Data:
        """Arguments from the producers. Ops share the inputs that have one name and type."""
        made: dict[tuple[str, Type], bytes] = {}

        def fill(function: Function, waiting: Sequence[Function]) -> Data:
            signature = signature_of(function)
            inputs = [one for one in signature.parameters if one.mode != "out"]
            others = [other for other in self.producers if other not in (function, *waiting)]
            for parameter in inputs:
                key = parameter.name, parameter.type
                if key in made or given(parameter) is not None:
                    continue
                if found := producer_of(parameter, function, others):
                    outputs = run(found[0], [*waiting, function])
                    made[key] = outputs[found[1]]
            data = self.arguments("random", signature)
            for parameter in inputs:
                chosen = given(parameter)
                known = made.setdefault((parameter.name, parameter.type), data[parameter.name])
                data[parameter.name] = known if chosen is None else chosen
            return data

        def run(producer: Function, waiting: Sequence[Function]) -> Data:
            case = Case("produced", fill(producer, waiting))
            case = answer(case, producer, self.target, Machine(steps=self._steps))
            if can_refuse(producer) and not case.succeeds:
                raise InputError(f"{producer.name} refuses its inputs", producer.location)
            outputs = {}
            for parameter in signature_of(producer).parameters:
                if parameter.mode != "in":
                    data = encode(parameter.type, case.expected[parameter.name], self.target)
                    outputs[parameter.name] = made[parameter.name, parameter.type] = data
            return outputs

        return fill(self.function, [])

    def _with_outcome(self, succeeds: bool) -> Case | None:
        kinds = ["random"] if succeeds else ["one-byte", "extreme", "constant"]
        spent = 0
        for kind in islice(cycle(kinds), _TRIES_FOR_AN_OUTCOME):
            with suppress(InputError, OutOfSteps):
                if (case := self.make(kind)).succeeds == succeeds:
                    return case
            if (spent := spent + self.spent) > 2 * _LONG_STEPS:
                break
        return None

    def _aliased(self) -> Case | None:
        if not (same := next(self._patterns, None)):
            return None
        data = self.arguments(self.source.choice(["random", "carry-heavy"]))
        return self.answered(Case("aliased", {n: data[same.get(n, n)] for n in data}, same))

    def _aimed(self) -> Case | None:
        data = self.arguments("random")
        return aimed_case(self.signature, data, self.answered, self.target, self.source)

    def _alike(self) -> tuple[Data, list[Parameter]]:
        """Random arguments in which inputs of one type are equal, and those that were made so."""
        data = self.arguments("random")
        first: dict[Type, Parameter] = {}
        copies = [one for one in self._inputs if first.setdefault(one.type, one) is not one]
        return data | {one.name: data[first[one.type].name] for one in copies}, copies

    def _equal(self) -> Case | None:
        data, copies = self._alike()
        return self.answered(Case("equal", data)) if copies else None

    def _one_byte(self) -> Case | None:
        """Inputs that a comparison accepts, with one bit changed: in each byte, in turn."""
        if self.producers:
            data = self.produced()
            made = [x for x in self._inputs if producer_of(x, self.function, self.producers)]
            changing = sorted(made, key=lambda one: len(data[one.name]))
        else:
            data, changing = self._alike()
        places = [(one, at) for one in changing for at in range(len(data[one.name]))]
        if not places:
            return None
        parameter, at = places[next(self._positions) % len(places)]
        changed = bytearray(data[parameter.name])
        changed[at] ^= 1 << self.source.randrange(8)
        if not in_range(parameter.type, bytes(changed), self.target):
            return None
        return self.answered(Case("one-byte", data | {parameter.name: bytes(changed)}))

    @cached_property
    def _plantings(self) -> Iterator[tuple[Parameter, bytes]]:
        """Each constant as each input that can hold it, in both orders for a string of bytes."""
        found: dict[tuple[Parameter, bytes], None] = {}
        for type_, value in constants(self.function)[:200]:
            for parameter in self._inputs:
                if isinstance(parameter.type, Slice):
                    continue
                size = size_of(parameter.type, self.target)
                if type_ == parameter.type:
                    found[parameter, encode(type_, value, self.target)] = None
                elif isinstance(value, int) and value.bit_length() <= 8 * size:
                    found[parameter, value.to_bytes(size, "little")] = None
                    if is_byte_string(parameter.type):
                        found[parameter, value.to_bytes(size, "big")] = None
        return cycle(found)

    def _constant(self) -> Case | None:
        if not (planting := next(self._plantings, None)):
            return None
        with suppress(OutOfSteps):  # the constant may be a count
            data = self.arguments("random") | {planting[0].name: planting[1]}
            if in_range(planting[0].type, planting[1], self.target):
                return self.answered(Case("constant", data), 2 * self.spent + _LONG_STEPS // 10)
        return None

    def _long_counts(self) -> Case | None:
        """Lengths and public words that do not fit a byte."""
        number = 256 + self.source.randrange(1, 16)
        slices = [one.type for one in self._inputs if isinstance(one.type, Slice)]
        fits = number * sum(size_of(one.element, self.target) for one in slices) <= _LONG_BYTES
        data = self.arguments("random", length=number if fits else None)
        counts = self._public_words(number, data)
        if not (slices and fits or counts) or next(self._long) >= _MOST_LONG:
            return None
        # A count may also be an index, which the source then rejects.
        for chosen in (data | counts, data) if slices and fits else (data | counts,):
            with suppress(OutOfSteps, InputError):
                return self.answered(Case("long", chosen), _LONG_STEPS)
        return None

    def _public_words(self, number: int, data: Mapping[str, bytes]) -> Data:
        """The inputs that have a public word wide enough, with `number` in each such word."""
        found = {}
        for parameter in self._inputs:
            if isinstance(parameter.type, Slice):
                continue
            changed = bytearray(data[parameter.name])
            for leaf in leaves(parameter.type, self.target, not parameter.variable.secret):
                wide = isinstance(leaf.type, Word) and limit_of(leaf.type, self.target) >= number
                if leaf.public and wide:
                    changed[leaf.place] = encode(leaf.type, number, self.target)
                    found[parameter.name] = bytes(changed)
        return found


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
