"""Measures an entry that is written in the language."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from random import Random

from codegen.cases.stream import Cases
from codegen.check.image import Image, build_image
from codegen.check.simulate.compare import as_run, wrong_values
from codegen.check.simulate.harness import Argument, Call, Integer, Run
from codegen.errors import CheckFailed, InputError
from codegen.front import layout, nodes, types
from codegen.front.library import library_ops
from codegen.front.oracle import run
from codegen.front.signature import register_bits, signature_of
from codegen.options import Options
from codegen.pipeline import CompiledUnit, compile_unit, load_program
from codegen.target import Target, find_target

from .model import Figures, Job
from .scenarios import (
    BlockCipher,
    Script,
    block_script,
    check_block_size,
    counted,
    message,
    perform,
)

_TEST_STREAM = 64


def measure_native(job: Job, folder: Path) -> Figures:
    # Like with like: no implementation that FELICS ranks wipes what it leaves.
    target, options = find_target(cpu=job.cpu), Options(job.opt, frozenset({*job.allow, "residue"}))
    if job.entry.kind == "op":
        return _op(job, target, options, folder)
    prepare = _block if job.entry.kind == "block" else _stream
    unit, script = prepare(job, target, options, folder)
    costs = [unit.costs[call.function] for call in script.run.calls]
    known = sum(cost.cycles for cost in costs) if all(cost.exact for cost in costs) else None
    cycles, stack = counted(_image(unit, folder), script, known)
    in_flash = sum(len(script.run.buffers[name]) for name in script.run.flash)
    return Figures(
        unit.flash + in_flash, script.data + max(stack, *(c.stack for c in costs)), cycles
    )


def _image(unit: CompiledUnit, folder: Path) -> Image:
    (folder / "unit.S").write_text(unit.files["unit.S"])
    return build_image(unit.target, [folder / "unit.S"], folder)


def _oracle(function: nodes.Function, target: Target, *inputs: bytes) -> list[bytes]:
    """The bytes of each parameter that the function writes."""
    taken = [each for each in function.parameters if each.mode != "out"]
    outputs = run(
        function,
        [layout.decode(each.type, data, target) for each, data in zip(taken, inputs, strict=True)],
    )
    return [
        layout.encode(each.type, outputs[each.name], target)
        for each in function.parameters
        if each.mode != "in"
    ]


def _shaped(function: nodes.Function, modes: Sequence[str], shape: str) -> list[types.Type]:
    if [each.mode for each in function.parameters] != list(modes) or function.result:
        raise InputError(
            f"{function.name} does not fit the benchmark",
            function.location,
            f"it must be {function.name}({shape})",
        )
    return [each.type for each in function.parameters]


def _block(job: Job, target: Target, options: Options, folder: Path) -> tuple[CompiledUnit, Script]:
    name, sources = job.entry.name, list(job.entry.sources)
    exports = load_program(sources, [], target, options).ops if sources else library_ops()
    ops = [
        name + part
        for part in ("_expand", "_encrypt", "_decrypt", "_expand_decrypt")
        if name + part in exports
    ]
    program = load_program(sources, ops, target, options)
    expand, encrypt, decrypt, *_ = program.exports
    keys, key = _shaped(expand, ["out", "in"], "keys: out Keys, key: [u8; N]")
    block, _ = _shaped(encrypt, ["inout", "in"], "block: inout Block, keys: Keys")
    _shaped(decrypt, ["inout", "in"], "block: inout Block, keys: Keys")
    size = layout.size_of(block, target)
    if job.scenario != "block0":
        check_block_size(size)
    secret = Random(0).randbytes(layout.size_of(key, target))
    # As in FELICS, a schedule is not run if it would only give what is there already.
    schedules, held = [], secret
    for op in (ops[0], *ops[3:]):
        [made] = _oracle(program.functions[op], target, secret)
        schedules += [op] * (made != held)
        held = made
    schedules = [ops[0], *ops[3:]] if schedules == ops[3:] != [] else schedules
    wanted = {
        "block0": [*schedules, *ops[1:3]],
        "block2": ["bench_ctr"],
        "block1": [*schedules, "bench_cbc_encrypt", "bench_cbc_decrypt"],
    }[job.scenario]
    if job.scenario != "block0":
        home = (
            json.dumps(sources[0].as_posix(), ensure_ascii=False)
            if sources
            else library_ops()[ops[0]].module
        )
        path = sources[0] if sources else library_ops()[ops[0]].path
        spelt = _keys_type(home, path, ops[1], keys)
        sources = [folder / "scenarios.cg"]
        sources[0].write_text(
            "".join(f"from {home} import {op}\n" for op in schedules)
            + _modes(home, name, block, spelt, size),
            encoding="utf-8",
        )
    [expanded] = _oracle(expand, target, secret)
    calls = [*(Call(op, ["keys", "key"], writes=["keys"]) for op in schedules), None, None]
    cipher = BlockCipher(
        secret,
        Random(1).randbytes(size),
        expanded,
        calls[0],
        calls[1],
        ops[1],
        ops[2],
        lambda data: _oracle(encrypt, target, data, expanded)[0],
    )
    unit = compile_unit(sources, wanted, target, options, "unit")
    return unit, block_script(job.scenario, cipher)


def _keys_type(home: str, path: Path, op: str, keys: types.Type) -> str:
    """Declares Keys. A struct is known by its name, so it is spelt as the op's signature has it."""
    element = keys
    while isinstance(element, types.Array):
        element = element.element
    text = re.sub(r"//.*", "", path.read_text(encoding="utf-8-sig", errors="replace"))
    found = re.search(rf"(?s)fn\s+{op}\s*\(.*?,\s*\w+\s*:(?:\s*flash\b)?(.*?),?\s*\)\s*{{", text)
    if isinstance(element, types.Word) or not found:
        return f"type Keys = {keys}"
    declared = [
        name
        for name in dict.fromkeys(re.findall(r"[^\W\d]\w*", found[1]))
        if re.search(rf"\b(type|struct|const|field|fn|import.*)\s+{name}\b", text)
    ]
    spelt = re.sub(r"\w+", lambda word: "their_" * (word[0] in declared) + word[0], found[1])
    return "".join(
        [
            *(f"from {home} import {name} as their_{name}\n" for name in declared),
            f"type Keys = {' '.join(spelt.split())}",
        ]
    )


def _modes(home: str, name: str, block: types.Type, keys: str, size: int) -> str:
    """The scenarios' source, for one cipher."""
    word = block.element if isinstance(block, types.Array) else block
    if not isinstance(word, types.Word) or word.bits % 8:
        raise InputError(
            f"the block of {name} is {block}",
            hint="the modes take a word of whole bytes, or an array of them",
        )
    last = f"counter[{block.length - 1}]" if isinstance(block, types.Array) else "counter"
    return (
        f"from {home} import {name}_encrypt as encrypt, {name}_decrypt as decrypt\n"
        f"type Block = {block}\n{keys}\n"
        f"const BYTES = {size}\n"
        f"fn count(counter: inout Block) {{ {last} += 1 << {word.bits - 8} }}\n"
        + Path(__file__).with_name("scenarios.cg").read_text()
    )


def _stream(
    job: Job, target: Target, options: Options, folder: Path
) -> tuple[CompiledUnit, Script]:
    name = job.entry.name
    unit = compile_unit(job.entry.sources, [f"{name}_init", f"{name}_xor"], target, options, "unit")
    init, encrypt = unit.program.exports
    _shaped(init, ["out"] + ["in"] * (len(init.parameters) - 1), "state: out State, key, iv, ...")
    _shaped(encrypt, ["inout", "inout"], "state: inout State, data: inout [u8]")
    source, inputs = Random(0), []
    arguments: list[Argument] = ["state"]
    buffers = {
        "state": bytes(layout.size_of(init.parameters[0].type, target)),
        "data": message(128 if job.scenario == "stream1" else _TEST_STREAM),
    }
    for n, each in enumerate(signature_of(init).parameters[1:]):
        inputs.append(source.randbytes(layout.size_of(each.type, target)))
        if each.by_value and isinstance(each.type, types.Word):
            arguments.append(
                Integer(int.from_bytes(inputs[-1], "little"), register_bits(each.type, target))
            )
        else:
            arguments.append(f"input{n}")
            buffers[f"input{n}"] = inputs[-1]
    [state] = _oracle(init, target, *inputs)
    _, hidden = _oracle(encrypt, target, state, buffers["data"])
    calls = [
        Call(init.name, arguments, writes=["state"]),
        Call(encrypt.name, ["state", "data", len(hidden)], writes=["state", "data"]),
    ]
    return unit, Script(Run(buffers, calls), [{}, {"data": hidden}])


def _op(job: Job, target: Target, options: Options, folder: Path) -> Figures:
    """One call on seeded random input. Its arguments count as RAM."""
    unit = compile_unit(job.entry.sources, [job.entry.name], target, options, "unit")
    [function], cost = unit.program.exports, unit.costs[job.entry.name]
    signature, [case] = signature_of(function), Cases(function, target, 1).take(1)
    script = Script(as_run(function.name, signature, case, target, Random(0)), [{}])
    image = _image(unit, folder)
    [outcome] = perform(image, script, modelled=False)
    if problem := next(wrong_values(signature, case, outcome, target), None):
        raise CheckFailed(f"{function.name} gave a wrong answer", hint=problem)
    cycles = outcome.cycles or counted(image, script, cost.cycles if cost.exact else None)[0]
    data = script.data - len(script.run.buffers.get("random", b"")) * signature.takes_randomness
    return Figures(unit.flash, data + cost.stack, cycles)
