"""CBC and CTR in the simulators, against the `cryptography` package."""

from random import Random

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from support.simulation import run_assembly
from support.words import unit_of

from codegen.check.simulate.harness import Call, Pointer, Run

CPUS = ("atmega1284p", "msp430f1611", "cortex-m3")
BYTE_STRINGS = dict.fromkeys(("key", "iv", "data"), 1)
each_build = pytest.mark.parametrize(
    ("cpu", "opt"),
    [
        pytest.param(cpu, opt, marks=() if (i + j) % 2 else pytest.mark.long)
        for i, cpu in enumerate(CPUS)
        for j, opt in enumerate(("speed", "size"))
    ],
)


def outcomes_of(unit, runs):
    results = run_assembly(unit.target.cpu, unit.files["unit.S"], runs)
    assert not [outcome.faults for outcomes in results for outcome in outcomes if outcome.faults]
    return results


def reference(algorithm, mode, data: bytes) -> bytes:
    return Cipher(algorithm, mode).encryptor().update(data)


@each_build
def test_cbc_continues_across_calls(cpu, opt):
    ops = ["aes128_expand", "aes128_expand_decrypt", "aes128_cbc_encrypt", "aes128_cbc_decrypt"]
    rng = Random(1)
    key, iv, data = rng.randbytes(16), rng.randbytes(16), rng.randbytes(80)
    calls = []
    for expand, op, chained in ((ops[0], ops[2], "iv"), (ops[1], ops[3], "again")):
        calls += [
            Call(expand, ["keys", "key"]),
            Call(op, ["data", 2, chained, "keys"]),
            Call(op, ["data", 0, chained, "keys"]),
            Call(op, [Pointer("data", 32), 3, chained, "keys"]),
        ]
    buffers = {"key": key, "iv": iv, "again": iv, "data": data, "keys": bytes(176)}
    (outcomes,) = outcomes_of(unit_of(cpu, ops, opt=opt), [Run(buffers, calls, BYTE_STRINGS)])
    assert outcomes[3].buffers["data"] == reference(algorithms.AES(key), modes.CBC(iv), data)
    assert outcomes[7].buffers["data"] == data


@each_build
def test_ctr_takes_any_length_and_carries(cpu, opt):
    rng = Random(2)
    cases = [
        (rng.randbytes(16), rng.randbytes(16 - ones) + b"\xff" * ones, rng.randbytes(length))
        for ones, length in ((0, 0), (0, 1), (1, 16), (1, 17), (5, 47), (16, 33))
    ]
    runs = [
        Run(
            {"key": key, "iv": counter, "data": data, "keys": bytes(176)},
            [
                Call("aes128_expand", ["keys", "key"]),
                Call("aes128_ctr", ["data", len(data), "iv", "keys"]),
            ],
            BYTE_STRINGS,
        )
        for key, counter, data in cases
    ]
    unit = unit_of(cpu, ["aes128_expand", "aes128_ctr"], opt=opt, allow="lookups")
    for (key, counter, data), (_, last) in zip(cases, outcomes_of(unit, runs), strict=True):
        assert last.buffers["data"] == reference(algorithms.AES(key), modes.CTR(counter), data)
        advanced = int.from_bytes(counter) + -(-len(data) // 16)
        assert int.from_bytes(last.buffers["iv"]) == advanced % 2**128


SP_800_38A = {  # F.5.1, CTR-AES128
    "key": "2b7e151628aed2a6abf7158809cf4f3c",
    "iv": "f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff",
    "data": "6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c9eb76fac45af8e51",
    "sealed": "874d6191b620e3261bef6864990db6ce9806f66b7970fdff8617187bb9fffdff",
}


@each_build
@pytest.mark.parametrize("allow", ["lookups", pytest.param("", marks=pytest.mark.long)])
def test_ctr_with_round_keys_in_flash(cpu, opt, allow):
    key, counter, data, sealed = map(bytes.fromhex, SP_800_38A.values())
    unit = unit_of(cpu, ["aes128_expand", "aes128_ctr_flash"], opt=opt, allow=allow)
    expand = Run({"key": key, "keys": bytes(176)}, [Call("aes128_expand", ["keys", "key"])])
    ((expanded,),) = outcomes_of(unit, [expand])
    lengths = (0, 1, 16, 17, 32)
    runs = [
        Run(
            {"iv": counter, "data": data[:length], "keys": expanded.buffers["keys"]},
            [Call("aes128_ctr_flash", ["data", length, "iv", "keys"], writes=["data", "iv"])],
            BYTE_STRINGS,
            flash=["keys"],
        )
        for length in lengths
    ]
    for length, (outcome,) in zip(lengths, outcomes_of(unit, runs), strict=True):
        assert outcome.buffers["data"] == sealed[:length]
        assert int.from_bytes(outcome.buffers["iv"]) == int.from_bytes(counter) + -(-length // 16)


@each_build
def test_a_users_mode_with_round_keys_in_flash(cpu, opt):
    """The counter is the plaintext of Speck64/128's published vector."""
    source = """
        from speck import Block, speck64_128_encrypt, speck64_128_expand
        from modes import ctr_blocks
        type Keys = [u32; 27]
        const fn expanded(key: [u8; 16]) -> Keys {
            var keys: Keys
            speck64_128_expand(keys, key)
            return keys
        }
        const KEYS = expanded([0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27])
        export fn seal(data: inout [Block], counter: inout [u8; 8]) {
            ctr_blocks(8, Block, Keys, speck64_128_encrypt, data, counter, KEYS)
        }
    """
    run = Run(
        {"data": bytes(16), "iv": bytes.fromhex("2d4375747465723a")},
        [Call("seal", ["data", 2, "iv"])],
    )
    ((outcome,),) = outcomes_of(unit_of(cpu, (), source, opt), [run])
    assert outcome.buffers["data"][8:].hex() == "8b024e4548a56f8c"
