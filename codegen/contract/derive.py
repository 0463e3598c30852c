"""Derives what each function must promise, from the source and the layout of its types."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from codegen.flow import ir
from codegen.flow.formula import Formula, FormulaFunction, Node, Operation, Place
from codegen.front import nodes
from codegen.front.layout import align_of, offsets_of, size_of
from codegen.front.signature import register_bits, signature_of
from codegen.front.types import (
    Array,
    ExtensionField,
    Slice,
    Struct,
    Type,
    Word,
    is_byte_string,
    parts,
)
from codegen.target import Target

from .claims import Argument, Contract, Span, Term, comments, needed
from .claims import operands as operands_of
from .conditions import conditions
from .formulas import Formulas, Integer, NotAFormula, blank
from .survey import operations


def export_contract(
    function: nodes.Function, target: Target, prefix: str = "", random_bytes: int = 0
) -> Contract:
    contract = replace(
        _signature_contract(function, target, random_bytes), name=prefix + function.name
    )
    try:
        return _with_promises(contract, _source_formulas(function, target))
    except NotAFormula:
        return contract


def _signature_contract(
    function: nodes.Function, target: Target, random_bytes: int = 0
) -> Contract:
    signature, arguments = signature_of(function), []
    for parameter in signature.parameters:
        type_, variable = parameter.type, parameter.variable
        if parameter.by_value:
            assert isinstance(type_, Word)
            arguments.append(_word(parameter.name, type_, variable.secret, target))
            continue
        unit = type_.element if isinstance(type_, Slice) else type_
        size = size_of(unit, target)
        public = tuple(_public_spans(unit, 0, target)) if variable.secret else ((0, size),)
        in_flash = getattr(variable, "flash", False) and target.capabilities.separate_flash
        arguments.append(
            Argument(
                parameter.name,
                "flash" if in_flash else parameter.mode,
                size,
                parameter.alignment(target),
                public,
            )
        )
        if isinstance(type_, Slice):
            arguments.append(
                Argument(f"{parameter.name}.length", "length", target.pointer_bits // 8)
            )
    if signature.takes_randomness:
        arguments.append(Argument("random", "in", random_bytes))
    returns = None
    if signature.returns and function.result:
        returns = _word("return", signature.returns, function.result.secret, target)
    aliases = tuple(
        (output.name, each.name)
        for output in signature.parameters
        if output.mode != "in"
        for each in signature.may_alias(output)
    )
    given, left = function.invariants
    return Contract(
        function.name,
        tuple(arguments),
        returns,
        aliases,
        declassifies=any(each.op == "declassify" for each in operations(function)),
        requires=tuple(filter(None, conditions(function, function.requires + given, target))),
        restores=tuple(filter(None, conditions(function, function.ensures + left, target))),
    )


def _word(name: str, type_: Word, secret: bool, target: Target) -> Argument:
    return Argument(
        name,
        "secret" if secret else "public",
        register_bits(type_, target) // 8,
        signed=type_.signed,
        limit=int(type_.role == "bool"),
    )


def _public_spans(type_: Type, offset: int, target: Target) -> Iterator[Span]:
    if isinstance(type_, Struct):
        for member, at in zip(type_.members, offsets_of(type_, target), strict=True):
            if member.public:
                yield offset + at, size_of(member.type, target)
            else:
                yield from _public_spans(member.type, offset + at, target)
    elif isinstance(type_, Array) and not isinstance(type_.element, Word):
        for at in offsets_of(type_, target):
            yield from _public_spans(type_.element, offset + at, target)


def _source_formulas(function: nodes.Function, target: Target) -> Formulas:
    signature, formulas = signature_of(function), Formulas(target)
    named = {parameter.variable: parameter for parameter in signature.parameters}
    if signature.takes_randomness or any(isinstance(each.type, Slice) for each in named):
        raise NotAFormula
    scope = formulas.call(
        function,
        [
            blank(each.type)
            if each.mode == "out" or named[each].by_value
            else formulas.read(each.type, named[each].name, 0)
            for each in function.parameters
        ],
    )
    for variable, parameter in named.items():
        if parameter.mode != "in":
            formulas.write(variable.type, scope[variable], parameter.name, 0)
    if signature.returns and function.result:
        formulas.write(signature.returns, scope[function.result], "return", 0)
    domains = {(promise.modulus, promise.relation) for promise in formulas.promises}
    if len(domains) > 1 and any(relation.startswith("gf2") for _, relation in domains):
        raise NotAFormula  # the private function for each field has a contract of its own
    return formulas


def _with_promises(contract: Contract, formulas: Formulas) -> Contract:
    """Keeps only the terms that the promises need."""
    terms = list(formulas.terms)
    kept = needed(terms, [term for promise in formulas.promises for term in promise.terms])
    new = {old: index for index, old in enumerate(kept)}

    def renumbered(term: Any) -> Term:
        changes = {name: new[old] for name, old in operands_of(term).items()}
        return replace(term, **changes) if changes else term  # type: ignore[no-any-return]

    return replace(
        contract,
        terms=tuple(renumbered(terms[old]) for old in kept),
        promises=tuple(
            replace(
                promise, term=new[promise.term], others=tuple(new[old] for old in promise.others)
            )
            for promise in formulas.promises
        ),
    )


def private_contract(
    name: str, formula: Formula, target: Target, registers: Sequence[tuple[int, ...]]
) -> Contract | None:
    """Of a stretch of arithmetic that the compiler made into a function of pointers."""
    formulas, values = Formulas(target, reads_short_words=True), list[Any]()
    try:
        for node in formula.nodes:
            values.append(_node_value(formulas, formula, node, values))
        for place, index in formula.outputs:
            type_ = formula.nodes[index].type
            value = values[index]
            if isinstance(type_, Word) and isinstance(value, list):
                value = formulas.packed(value)
            formulas.write(type_, value, f"p{place.parameter}", place.offset)
    except NotAFormula:
        return None
    reads = [(node.value, node.type) for node in formula.nodes if isinstance(node.value, Place)]
    writes = [(place, formula.nodes[index].type) for place, index in formula.outputs]
    arguments = []
    for index in range(formula.parameters):
        read, written = (
            [(place, type_) for place, type_ in uses if place.parameter == index]
            for uses in (reads, writes)
        )
        uses = read + written
        arguments.append(
            Argument(
                f"p{index}",
                "inout" if read and written else "out" if written else "in",
                max((place.offset + size_of(type_, target) for place, type_ in uses), default=0),
                max(
                    (
                        1
                        if is_byte_string(type_)
                        else min(align_of(type_, target), target.word_bytes)
                        for _, type_ in uses
                    ),
                    default=1,
                ),
                registers=tuple(registers[index]),
            )
        )
    return _with_promises(Contract(name, tuple(arguments), exported=False), formulas)


def _node_value(formulas: Formulas, formula: Formula, node: Node, values: list[Any]) -> Any:
    operands, type_ = [values[index] for index in node.operands], node.type
    source = formula.nodes[node.operands[0]].type if node.operands else type_
    match node.operation, node.value:
        case Operation.INPUT, Place(parameter, offset):
            return formulas.read(type_, f"p{parameter}", offset)
        case Operation.CONSTANT, value:
            return formulas.constant(type_, value)
        case Operation.COEFFICIENT, int(index):
            return operands[0][index]
        case Operation.CONSTRUCT, _:
            return operands
        case Operation.POWER, int(exponent):
            return formulas.arithmetic("pow", type_, operands, exponent)
        case Operation.FROM_BYTES, _ if isinstance(operands[0], list) or not isinstance(
            type_, ExtensionField
        ):
            return formulas.from_bytes(type_, operands[0])
        case Operation.TO_BYTES, _:
            return formulas.to_bytes(
                source, operands[0], len(parts(type_)) or size_of(type_, formulas.target)
            )
        case Operation.IS_ZERO, _:
            return formulas.is_zero(source, operands[0])
        case Operation.ADD | Operation.SUB | Operation.NEG | Operation.WIDE_MUL, _ if isinstance(
            type_, Word
        ):
            name = node.operation.value.removeprefix("wide_")
            return formulas.integers(name, operands, type_.bits)
        case Operation.SHIFT, int(amount) if isinstance(type_, Word):
            return formulas.shifted(operands[0], amount, type_.bits)
        case Operation.SIGN_EXTEND, _ if isinstance(type_, Word) and isinstance(source, Word):
            return formulas.sign_extended(operands[0], source.bits, type_.bits)
        case Operation.CLMUL, _ if isinstance(type_, Word) and isinstance(source, Word):
            places = [formula.nodes[index].value for index in node.operands]
            left, right = (
                Integer(
                    formulas.term(formulas.number(source, f"p{place.parameter}", place.offset)),
                    1 << source.bits,
                    exact=True,
                )
                if isinstance(place, Place)
                else value
                for place, value in zip(places, operands, strict=True)
            )
            return formulas.carryless(left, right, type_.bits)
        case Operation.CONVERT, _:
            return operands[0]
        case Operation.ADD | Operation.SUB | Operation.NEG | Operation.MUL | Operation.INVERSE | (
            Operation.CANONICAL
        ), _:
            return formulas.arithmetic(node.operation.value, type_, operands)
    raise NotAFormula


def function_contract(function: nodes.Function, target: Target, hint: Contract) -> Contract | None:
    """Of private word code, if a call of it is a function with outputs of fixed size.

    The hint only says where the arguments lie. What they are comes from the source.
    """
    slices = [each for each in function.parameters if isinstance(each.type, Slice)]
    if any(each.mode != "in" for each in slices) or any(
        each.kind != "plain" or each.external for each in nodes.reached(function)
    ):
        return None
    whole = _signature_contract(function, target)
    if len(hint.arguments) != len(whole.arguments) or bool(hint.returns) != bool(whole.returns):
        return None
    pairs = list(zip(whole.arguments, hint.arguments, strict=True))
    pairs += [(whole.returns, hint.returns)] if whole.returns and hint.returns else []
    placed = []
    for own, given in pairs:
        size = target.pointer_bits // 8 if own.is_pointer else own.size
        words = -(-size // target.word_bytes)
        if own.is_pointer != given.is_pointer or len(given.registers) != words:
            return None
        kind = given.kind if {own.kind, given.kind} <= {"in", "flash"} else own.kind
        placed.append(
            replace(own, kind=kind, align=given.align, registers=given.registers, signed=False)
        )
    returns = placed.pop() if whole.returns else None
    return replace(
        whole,
        name=hint.name,
        arguments=tuple(placed),
        returns=returns,
        aliases=(),
        exported=False,
        declassifies=False,
        computes=function.name,
    )


def _function_hint(
    program: nodes.Program,
    function: ir.Function,
    target: Target,
    registers: Sequence[tuple[int, ...]],
) -> Contract | None:
    source = program.functions.get(function.name.rpartition("_")[0])
    if source is None or len(registers) != len(function.params) + bool(function.result):
        return None
    arguments = [
        Argument("", "flash" if to.flash else "in", 0, to.align, registers=place)
        if (to := parameter.referent)
        else Argument("", "secret", 0, registers=place)
        for parameter, place in zip(function.params, registers, strict=False)
    ]
    returns = Argument("", "secret", 0, registers=registers[-1]) if function.result else None
    found = function_contract(source, target, Contract("", tuple(arguments), returns))
    return found and replace(found, requires=(), restores=())


def contract_lines(
    program: nodes.Program,
    function: Any,
    target: Target,
    parameter_registers: Sequence[tuple[int | None, ...]],
    symbol: str = "",
    random_bytes: int = 0,
) -> list[str]:
    """The comments that carry a flow function's contract. `symbol` is its name in the file.

    The registers of a result follow those of the parameters.
    """
    contract, symbol = None, symbol or function.name
    registers = [tuple(each for each in limbs if each is not None) for limbs in parameter_registers]
    are_in_registers = list(map(len, registers)) == list(map(len, parameter_registers))
    if function.exported:
        contract = export_contract(program.functions[function.name], target, "", random_bytes)
    elif isinstance(function, FormulaFunction):
        if are_in_registers:
            contract = private_contract(symbol, function.formula, target, registers)
        contract = contract or Contract(symbol, (), exported=False)  # a formula with no claim
    elif are_in_registers:
        contract = _function_hint(program, function, target, registers)
    return comments(replace(contract, name=symbol)) if contract else []
