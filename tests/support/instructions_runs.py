"""Runs random instructions in a simulator and by the records, and finds where they differ."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from support.instructions import SIZE, Case, Harness
from support.instructions_arm import Arm
from support.instructions_avr import Avr
from support.instructions_msp430 import Msp430
from support.simulation import image_of

from codegen.check.proof import read_listing
from codegen.check.prove.execute import memory
from codegen.check.prove.execute.call import Call
from codegen.check.prove.execute.code import Code, Policy
from codegen.check.prove.execute.listing import Listing
from codegen.check.prove.execute.values import resolve
from codegen.check.simulate import harness as simulate
from codegen.contract.claims import Argument, Contract
from codegen.target import find_target
from codegen.target.record import Instruction

Difference = tuple[Case, str]
_BUFFER = (Argument("state", "out", SIZE, 4),)


def harness(cpu: str, seed: int) -> Harness:
    target = find_target(cpu=cpu)
    return {"avr": Avr, "msp430": Msp430, "armv7m": Arm}[target.backend_name](target, seed)


class Comparison:
    """`each` random instructions of every record, and what the simulator makes of random states."""

    def __init__(self, cpu: str, seed: int, each: int, states: int) -> None:
        self.harness = harness(cpu, seed)
        self.cases = self.harness.cases(each)
        self.text = self.harness.unit(self.cases)
        self.trials = [(case, self.harness.state()) for _ in range(states) for case in self.cases]
        self._folder = tempfile.TemporaryDirectory()
        self.image = image_of(cpu, self.text, Path(self._folder.name))
        assert self.harness.target.simulation.driver.can_run(self.image)
        self.expected = self._run(len(self.trials), modelled=False)

    def _run(self, count: int, modelled: bool) -> list[simulate.Outcome]:
        trials = self.trials[:count]
        runs = [
            simulate.Run({"state": data}, [simulate.Call(case.name, ["state"])], {"state": 4})
            for case, data in trials
        ]
        outcomes = [each for (each,) in simulate.simulate(self.image, runs, modelled=modelled)]
        for (case, _), outcome in zip(trials, outcomes, strict=True):
            assert not outcome.faults, (outcome.faults, case.text)
        return outcomes

    def as_read_back(self, states: int | None = None) -> list[Difference]:
        """By the records that objdump's text gives, on integers."""
        count = states * len(self.cases) if states else len(self.trials)
        found = []
        for index, outcome in enumerate(self._run(count, modelled=True)):
            found += self._differences(index, outcome.buffers["state"], outcome.cycles)
        return found

    def as_written(
        self,
        change: Callable[[Instruction], Instruction] = lambda same: same,
        states: int | None = None,
    ) -> list[Difference]:
        """By each case's own record: `clr`, say, is read back as `eor`."""
        symbols, read_back = self.image.symbols, Listing.instruction
        written = {
            symbols[f"{case.name}_tried"]: change(self.harness.as_written(case, symbols))
            for case in self.cases
        }
        with patch.object(
            Listing,
            "instruction",
            lambda listing, address: written.get(address) or read_back(listing, address),
        ):
            return self.as_read_back(states)

    def by_the_prover(self, stride: int = 1) -> list[Difference]:
        """By the lifted records, with the buffer and the stack at unknown addresses."""
        code = Code(read_listing(self.text, self.harness.target), Policy())
        found = []
        for index, (case, data) in enumerate(self.trials[: len(self.cases)]):
            if index % stride == 0 and not case.is_absolute:
                found += self._differences(index, _explore(code, case.name, data))
        return found

    def _differences(self, index: int, state: bytes, cycles: int | None = None) -> list[Difference]:
        (case, data), expected = self.trials[index], self.expected[index]
        wrong = [
            f"byte {at}: {data[at]:#x} became {theirs:#x}, not {ours:#x}"
            for at, (theirs, ours) in enumerate(zip(expected.buffers["state"], state, strict=True))
            if theirs != ours
        ]
        if cycles and expected.cycles and cycles != expected.cycles:
            wrong.append(f"{expected.cycles} cycles, not {cycles}")
        return [(case, f"{'; '.join(case.body)} {wrong}")] if wrong else []


def _explore(code: Code, name: str, data: bytes) -> bytes:
    call = Call(code, Contract(name, _BUFFER))
    key = call.objects["state"][0].key(0)
    for offset, byte in enumerate(data):
        memory.write(call.state.cells, key + offset, 1, byte)
    cells = call.explorer.run(call.state).cells
    return bytes(
        resolve(memory.read(cells, key + offset, 1, call.machine.apply)) for offset in range(SIZE)
    )
