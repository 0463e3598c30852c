"""Calls functions of a linked image in the target's simulator, a batch at a time.

Every call starts with junk in the registers that carry no argument, and its buffers lie between
guards at addresses that differ from run to run. Interrupts are enabled in every other run.
"""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from codegen.cases.case import Integer as Integer
from codegen.check.image import Image, Segment
from codegen.errors import InputError
from codegen.front.signature import address_bits

from .driver import Driver, Return, Step

GUARD = 16
STACK_ARGUMENTS = 64
"""Room at the start of the arena for the arguments that miss the registers."""


@dataclass(frozen=True)
class Pointer:
    buffer: str
    offset: int = 0


@dataclass(frozen=True)
class Symbol:
    """The address of something in the image, such as a table in flash."""

    name: str


Argument = str | int | Integer | Pointer | Symbol
"""A string names a buffer, and a plain integer is a size_t."""


@dataclass(frozen=True)
class Call:
    function: str
    arguments: Sequence[Argument] = ()
    returns: int = 0
    """The bits of a result that comes back in registers."""
    writes: Collection[str] | None = None
    """The buffers that may change; by default, all."""


@dataclass(frozen=True)
class Run:
    """Calls that share their buffers, one after the other."""

    buffers: Mapping[str, bytes]
    calls: Sequence[Call]
    align: Mapping[str, int] = field(default_factory=dict)
    """By default a buffer is aligned to a word. It is aligned no further than promised."""
    flash: Collection[str] = ()
    """Read-only buffers that go in program memory, where that has addresses of its own."""


@dataclass(frozen=True)
class Outcome:
    """The state after one call."""

    faults: tuple[str, ...]
    buffers: Mapping[str, bytes] = field(default_factory=dict)
    """Empty if the call did not return."""
    result: int | None = None
    cycles: int | None = None
    """With the call and the return; None where the simulator counts none."""
    residue: bytes = b""
    """What the call left on the stack."""
    returned: bool = True

    @property
    def stack(self) -> int:
        """Bytes used below the caller's stack pointer, a pushed return address included."""
        return len(self.residue)


@dataclass(frozen=True)
class _Plan:
    run: Run
    places: Mapping[str, slice]
    steps: Sequence[Step]
    stacked: Sequence[int]
    """For each step, the bytes of arguments on the stack."""


def simulate(
    image: Image,
    runs: Sequence[Run],
    reserved: Collection[int] = (),
    seconds: float = 300,
    modelled: bool = False,
) -> list[list[Outcome]]:
    """One outcome for each call of each run. `reserved` numbers more registers that must survive.

    A call that crashes, or is still running after `seconds`, ends the batch: it and all later
    calls get a fault and no buffers. `modelled` asks for codegen's own simulator, which is slower
    and less independent, but counts cycles on every core.
    """
    driver = image.target.simulation.driver
    execute = driver.execute
    if modelled or not driver.can_run(image):
        from .model import execute
    kept = sorted({*driver.PRESERVED, *driver.FIXED, *reserved})
    outcomes: list[list[Outcome]] = []
    while len(outcomes) < len(runs):
        constants, places = _fill_flash(driver.free_flash(image), runs[len(outcomes) :])
        plans = [
            _plan(driver, image, runs[index], index, in_flash)
            for index, in_flash in enumerate(places, len(outcomes))
        ]
        returns = iter(
            execute(
                replace(image, segments=(*image.segments, *constants)),
                [step for plan in plans for step in plan.steps],
                seconds,
            )
        )
        outcomes += [list(_judge(driver, plan, returns, kept)) for plan in plans]
    return outcomes


def simulator_name(image: Image) -> str:
    driver = image.target.simulation.driver
    return driver.NAME if driver.can_run(image) else "codegen's own simulator"


def _fill_flash(
    room: range | None, runs: Sequence[Run]
) -> tuple[list[Segment], list[dict[str, int]]]:
    """Places the flash buffers of as many runs as fit, and gives each run's addresses."""
    segments: list[Segment] = []
    places: list[dict[str, int]] = []
    for run in runs:
        addresses = {}
        for name in run.flash if room else ():
            assert room
            start = segments[-1].end if segments else room.start
            addresses[name] = start + -start % run.align.get(name, 1)
            if addresses[name] + len(run.buffers[name]) > room.stop:
                if places:
                    return segments, places
                raise InputError(f"there is no room for '{name}' in flash beside this code")
            segments.append(Segment(addresses[name], run.buffers[name], False))
        places.append(addresses)
    return segments, places


def _plan(driver: Driver, image: Image, run: Run, index: int, in_flash: Mapping[str, int]) -> _Plan:
    junk = random.Random(index)
    room, target = driver.arena(image), image.target
    base = room.start + junk.randrange(0, 256, driver.STACK_ALIGN)
    places, end = {}, STACK_ARGUMENTS + GUARD
    for name, data in run.buffers.items():
        align = run.align.get(name, target.word_bytes)
        start = end + -(base + end) % align + (align * junk.randrange(4) if align < 8 else 0)
        places[name] = slice(start, start + len(data))
        end = start + len(data) + GUARD
    if base + end > room.stop:
        raise InputError(
            f"the arguments take {end} bytes, and {driver.NAME} has room for "
            f"{max(room.stop - base, 0)} beside this code"
        )
    arena = bytearray(junk.randbytes(end))
    for name, data in run.buffers.items():
        arena[places[name]] = data

    def word(argument: Argument) -> tuple[int, int]:
        match argument:
            case Integer(value, bits):
                return value % (1 << bits), bits
            case str():
                return word(Pointer(argument))
            case Pointer(buffer, offset):
                start = in_flash.get(buffer, base + places[buffer].start)
                return start + offset, address_bits(target)
            case Symbol(name):
                return word(image.address(name))
            case _:
                return word(Integer(argument, address_bits(target)))

    steps: list[Step] = []
    sizes = []
    for call in run.calls:
        registers = [
            driver.FIXED.get(number, junk.getrandbits(target.word_bits))
            for number in range(driver.REGISTERS)
        ]
        stacked = driver.pass_arguments([word(each) for each in call.arguments], registers)
        if len(stacked) > STACK_ARGUMENTS:
            raise InputError(f"{call.function} has too many arguments to simulate")
        sizes.append(len(stacked))
        load = stacked if steps else stacked + arena[len(stacked) :]
        steps.append(
            Step(image.address(call.function), tuple(registers), index % 2 == 0, base, end, load)
        )
    return _Plan(run, places, steps, sizes)


def _judge(
    driver: Driver, plan: _Plan, returns: Iterator[Return], kept: Sequence[int]
) -> Iterator[Outcome]:
    before = b""
    for call, step, stacked in zip(plan.run.calls, plan.steps, plan.stacked, strict=True):
        after = next(returns, Return("it was not run, since an earlier call failed"))
        if after.fault:
            yield Outcome((after.fault,), returned=False)
            continue
        before = step.load + before[len(step.load) :]
        faults = [
            *_broken_conventions(step, after, kept),
            *_stray_writes(plan.places, call, stacked, before, after),
        ]
        result = driver.result(after.registers, call.returns) if call.returns else None
        buffers = {name: after.arena[place] for name, place in plan.places.items()}
        yield Outcome(tuple(faults), buffers, result, after.cycles, after.stack)
        before = after.arena


def _broken_conventions(step: Step, after: Return, kept: Sequence[int]) -> Iterator[str]:
    changed = [f"r{number}" for number in kept if after.registers[number] != step.registers[number]]
    if changed:
        yield f"it did not preserve {', '.join(changed)}"
    if after.imbalance:
        yield f"it moved the stack pointer by {after.imbalance:+}"
    if after.interrupts != step.interrupts:
        yield f"it left interrupts {'enabled' if after.interrupts else 'disabled'}"


def _stray_writes(
    places: Mapping[str, slice], call: Call, stacked: int, before: bytes, after: Return
) -> Iterator[str]:
    """A function owns its `stacked` bytes of arguments, and the buffers that it may write."""
    if after.stray is not None:
        yield f"it wrote to {after.stray:#x}, outside its arguments and its stack"
    allowed = bytearray(before)
    for place in [
        slice(stacked),
        *(places[name] for name in (places if call.writes is None else call.writes)),
    ]:
        allowed[place] = after.arena[place]
    if allowed == after.arena:
        return
    offset = next(index for index, byte in enumerate(allowed) if byte != after.arena[index])
    if offset < STACK_ARGUMENTS or not places:
        yield "it wrote to its caller's stack frame"
        return
    name, place = min(
        places.items(), key=lambda item: max(item[1].start - offset, offset - item[1].stop + 1)
    )
    what = "its input" if place.start <= offset < place.stop else "outside"
    yield f"it wrote {what} '{name}', at offset {offset - place.start}"
