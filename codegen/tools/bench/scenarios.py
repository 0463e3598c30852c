"""The block scenarios as calls and expected answers, whoever wrote the cipher."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from codegen.check.image import Image
from codegen.check.simulate.harness import Call, Outcome, Run, simulate
from codegen.errors import CheckFailed, InputError

_MESSAGE = bytes((37 * n + 11) % 256 for n in range(256))


@dataclass(frozen=True)
class Script:
    """A run, with what some buffers must hold after each call."""

    run: Run
    expected: Sequence[Mapping[str, bytes]]

    @property
    def data(self) -> int:
        """The bytes of RAM that its buffers take."""
        return sum(
            len(data) for name, data in self.run.buffers.items() if name not in self.run.flash
        )


@dataclass(frozen=True)
class BlockCipher:
    """The calls take the buffers key, keys and block. `encrypted` is the reference."""

    key: bytes
    block: bytes
    keys: bytes
    """The round keys for encryption; only their length matters, except in flash."""
    expand: Call | None
    """None if the round keys are the key itself."""
    expand_decrypt: Call | None
    encrypt: str
    decrypt: str
    encrypted: Callable[[bytes], bytes]


def message(length: int) -> bytes:
    return (_MESSAGE * (length // len(_MESSAGE) + 1))[:length]


def xor(first: bytes, second: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(first, second, strict=True))


def check_block_size(size: int) -> None:
    if not size or 128 % size:
        raise InputError(f"a block of {size} bytes does not divide the scenario's 128")


def block_script(scenario: str, cipher: BlockCipher) -> Script:
    size = len(cipher.block)
    if scenario == "block2":
        data, counter, stream = message(16 + -16 % size), cipher.block, b""
        while len(stream) < len(data):
            stream += cipher.encrypted(counter)
            counter = counter[:-1] + bytes([counter[-1] + 1 & 255])
        call = Call("bench_ctr", ["data", "counter", "keys"], writes=["data", "counter"])
        return Script(
            Run(
                {"data": data, "counter": cipher.block, "keys": cipher.keys}, [call], flash=["keys"]
            ),
            [{"data": xor(data, stream), "counter": counter}],
        )
    if scenario == "block0":
        plain, hidden = cipher.block, cipher.encrypted(cipher.block)
        forward, backward = cipher.encrypt, cipher.decrypt
    else:
        plain, hidden = cipher.block + message(128), cipher.block
        for at in range(size, len(plain), size):
            hidden += cipher.encrypted(xor(plain[at : at + size], hidden[-size:]))
        forward, backward = "bench_cbc_encrypt", "bench_cbc_decrypt"
    steps: list[tuple[Call | None, dict[str, bytes]]] = [
        (cipher.expand, {}),
        (Call(forward, ["block", "keys"], writes=["block"]), {"block": hidden}),
        (cipher.expand_decrypt, {}),
        (Call(backward, ["block", "keys"], writes=["block"]), {"block": plain}),
    ]
    buffers = {"block": plain} | (
        {"key": cipher.key, "keys": bytes(len(cipher.keys))}
        if cipher.expand
        else {"keys": cipher.key}
    )
    return Script(
        Run(buffers, [call for call, _ in steps if call]),
        [expected for call, expected in steps if call],
    )


def perform(image: Image, script: Script, modelled: bool) -> list[Outcome]:
    """Runs it, and raises CheckFailed at the first fault or wrong answer."""
    [outcomes] = simulate(image, [script.run], seconds=120, modelled=modelled)
    for call, expected, outcome in zip(script.run.calls, script.expected, outcomes, strict=True):
        if outcome.faults:
            raise CheckFailed(f"{call.function}: {outcome.faults[0]}")
        for name, data in expected.items():
            if outcome.buffers[name] != data:
                raise CheckFailed(
                    f"{call.function} gave a wrong answer",
                    hint=f"expected {data.hex()}, got {outcome.buffers[name].hex()}",
                )
    return outcomes


def counted(image: Image, script: Script, known: int | None) -> tuple[int, int]:
    """The cycles and the deepest stack of a checked run. `known` is the compiler's own count."""
    outcomes = perform(image, script, modelled=False)
    if outcomes[0].cycles is None and known is None:
        outcomes = perform(image, script, modelled=True)
    cycles = sum(each.cycles or 0 for each in outcomes) or known
    assert cycles
    return cycles, max(each.stack for each in outcomes)
