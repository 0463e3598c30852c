"""The three simulator drivers, on hand-written assembly that keeps or breaks one rule each."""

import pytest
from support.simulation import CORES, image_of, run_assembly

from codegen.check.simulate.harness import Call, Integer, Run, simulate

AVR, MSP430, ARM = CORES

# Each function takes (out, in). Instructions are separated by "|".
BODIES = {
    "increment": (
        "movw r30, r22 | ld r0, Z | inc r0 | movw r30, r24 | st Z, r0",
        "mov.b @r13, r14 | inc r14 | mov.b r14, 0(r12)",
        "ldrb r2, [r1] | adds r2, #1 | strb r2, [r0]",
    ),
    "deep": ("push r1 | push r1 | pop r1 | pop r1", "push #0 | incd r1", "push {r0} | pop {r0}"),
    "clobber": ("inc r7", "inc r7", "adds r7, #1"),
    "overrun": (
        "movw r30, r24 | ldd r0, Z+4 | com r0 | std Z+4, r0",
        "inv.b 4(r12)",
        "ldrb r2, [r0, #4] | mvns r2, r2 | strb r2, [r0, #4]",
    ),
    "scribble": ("movw r30, r22 | std Z+1, r1", "clr.b 1(r13)", "movs r2, #0 | strb r2, [r1, #1]"),
    "wild": ("sts 0x1000, r1", "clr &0x3f0", "mov r2, #0x10000 | str r2, [r2]"),
    "mask": ("cli", "dint | nop", "cpsid i"),
    "spin": ("1: rjmp 1b", "1: jmp 1b", "1: b 1b"),
    # The last of ten 16-bit arguments.
    "tenth": (
        "in r30, 0x3d | in r31, 0x3e | ldd r24, Z+3 | ldd r25, Z+4",
        "mov 12(r1), r12",
        "ldr r0, [sp, #20]",
    ),
}


def assembly(cpu):
    head, mark, leave = (
        (".syntax unified\n.thumb", ".thumb_func", "bx lr") if cpu == ARM else ("", "", "ret")
    )
    lines = [head, ".text"]
    for name, bodies in BODIES.items():
        lines += [f".global {name}", mark, f"{name}:", *bodies[CORES.index(cpu)].split("|"), leave]
    return "\n".join(lines) + "\n"


def run_of(*names):
    return Run(
        {"out": bytes(4), "in": b"\1\2\3\4"},
        [Call(name, ["out", "in"], writes=["out"]) for name in names],
    )


@pytest.mark.parametrize("cpu", CORES)
def test_calls_share_their_buffers_and_runs_do_not(cpu):
    calls = [Call("increment", ["b", "a"]), Call("increment", ["a", "b"])]
    runs = [Run({"a": bytes([n % 250]), "b": b"?"}, calls, {"a": 1, "b": 1}) for n in range(150)]
    for n, (first, second) in enumerate(run_assembly(cpu, assembly(cpu), runs)):
        assert first.faults == second.faults == ()
        assert (first.buffers["b"][0], second.buffers["a"][0]) == (n + 1, n + 2)


@pytest.mark.parametrize("cpu", CORES)
def test_stack_arguments_results_depth_and_cycles(cpu):
    tenth = Call("tenth", [Integer(0x1200 + n, 16) for n in range(10)], returns=16)
    [[passed], [deep]] = run_assembly(cpu, assembly(cpu), [Run({}, [tenth]), run_of("deep")])
    assert (passed.faults, passed.result) == ((), 0x1209)
    assert (deep.faults, deep.stack, deep.cycles) == ((), 4, 16 if cpu == AVR else None)


@pytest.mark.parametrize("cpu", CORES)
def test_each_broken_rule_is_named(cpu):
    run = run_of("clobber", "overrun", "scribble", "mask", "wild")
    [outcomes] = run_assembly(cpu, assembly(cpu), [run])
    *named, (wild,) = [outcome.faults for outcome in outcomes]
    assert named == [
        ("it did not preserve r7",),
        ("it wrote outside 'out', at offset 4",),
        ("it wrote its input 'in', at offset 1",),
        ("it left interrupts disabled",),
    ]
    assert wild.startswith("the processor faulted" if cpu == ARM else "it wrote to 0x")


@pytest.mark.long
@pytest.mark.parametrize("cpu", CORES)
def test_an_endless_loop_ends_the_batch(cpu, tmp_path):
    image = image_of(cpu, assembly(cpu), tmp_path)
    [[good, hung, later]] = simulate(image, [run_of("deep", "spin", "deep")], seconds=5)
    assert good.faults == ()
    assert hung.faults[0].startswith("it did not return")
    assert later.faults[0].startswith("it was not run")
