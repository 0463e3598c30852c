"""Looks for an input that shows a fault in code around formulas, by running all of it on numbers.

With symbols for products, a proof that fails has no such input to offer.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from random import Random
from typing import Any

from codegen.check.prove.execute import memory
from codegen.check.prove.execute.call import Call
from codegen.check.prove.execute.code import Code
from codegen.check.prove.subject import Export
from codegen.check.prove.verdict import RESULT, Failure, Status
from codegen.contract.claims import Number, whole
from codegen.errors import InputError
from codegen.front import oracle
from codegen.front.layout import decode, encode, in_range
from codegen.front.signature import signature_of
from codegen.front.types import BinaryField, PrimeField, Slice, Type, Word, parts

MOST_STEPS, MOST_TRIES = 2_000_000, 16


def fault_in(code: Code, export: Export, hunches: Sequence[Mapping[str, str]]) -> Failure | None:
    """`hunches` have the bytes of each argument. As many random inputs follow as fit the steps."""
    assert export.source
    if signature_of(export.source).takes_randomness or not export.general_runs:
        return None
    aimed = ({name: bytes.fromhex(text) for name, text in each.items()} for each in hunches)
    count = min(max(MOST_STEPS // export.general_runs[0].machine.time, len(hunches)), MOST_TRIES)
    tries = islice(chain(aimed, _random_inputs(export)), count)
    return next(filter(None, (_tried(code, export, each) for each in tries)), None)


def _random_inputs(export: Export) -> Iterator[dict[str, bytes]]:
    assert export.source
    parameters, random = signature_of(export.source).parameters, Random(0)
    while not any(isinstance(each.type, Slice) for each in parameters):
        inputs = (each for each in parameters if each.mode != "out")
        yield {e.name: encode(e.type, _any(e.type, random), export.target) for e in inputs}


def _any(type_: Type, random: Random) -> Any:
    if isinstance(type_, Word | BinaryField | PrimeField):
        return random.randrange(type_.modulus if isinstance(type_, PrimeField) else 1 << type_.bits)
    return [_any(each, random) for each in parts(type_)]


def _tried(code: Code, export: Export, data: Mapping[str, bytes]) -> Failure | None:
    assert export.source
    contract, target, signature = export.contract, export.target, signature_of(export.source)
    inputs = [(each.type, data[each.name]) for each in signature.parameters if each.mode != "out"]
    given = [decode(*each, target) for each in inputs]
    if not (all(in_range(*each, target) for each in inputs) and oracle.meets(export.source, given)):
        return None
    by_value = (each for each in contract.arguments if not each.is_pointer)
    words = {whole(each): int.from_bytes(data[each.name], "little") for each in by_value}
    call = Call(code, contract, None, words)
    for name in data.keys() & call.objects.keys():
        for at, byte in enumerate(data[name]):
            memory.write(call.state.cells, call.key(Number(name, at, 1, 0)), 1, byte)
    call.state.facts = ()
    try:
        state = call.run()
        expected = oracle.run(export.source, given)
    except (Failure, InputError):
        return None
    outputs = [(e.name, e.variable) for e in signature.parameters if e.mode != "in"]
    outputs += (
        [("return", export.source.result)] if signature.returns and export.source.result else []
    )
    for name, variable in outputs:
        size = len(encode(variable.type, expected[variable.name], target))
        found = [k for k in call.words(state, Number(name, 0, size, 0)) if isinstance(k, int)]
        left = b"".join(each.to_bytes(call.word, "little") for each in found)[:size]
        if len(left) == size and not (
            in_range(variable.type, left, target)
            and decode(variable.type, left, target) == expected[variable.name]
        ):
            shown = {name: each.hex() for name, each in data.items()}
            detail = f"{'its result' if name == 'return' else name} differs from the source's"
            return Failure(RESULT, Status.WRONG, detail, None, shown)
    return None
