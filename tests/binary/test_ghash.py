"""GHASH in the simulators, against GCM's test cases and the `cryptography` package."""

from functools import cache
from random import Random

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from support.simulation import CPUS, run_assembly
from support.words import unit_of

from codegen.check.simulate.harness import Call, Pointer, Run

OPS = ("ghash_init", "ghash_update", "ghash_final")
SETTINGS = [(cpu, allow, "speed") for cpu in CPUS for allow in ("", "branches", "lookups")] + [
    (cpu, "", "size") for cpu in CPUS
]
raw = bytes.fromhex
CIPHERTEXT = raw(
    "42831ec2217774244b7221b784d0d49ce3aa212f2c02a4e035c17e2329aca12e"
    "21d514b25466931c7d8f6a5aac84aa051ba30b396a0aac973d58e091473f5985"
)
# Test cases 1 to 4 of McGrew and Viega's GCM specification: H, A, C and GHASH(H, A, C).
CASES = [
    (raw("66e94bd4ef8a2c3b884cfa59ca342b2e"), b"", b"", bytes(16)),
    (
        raw("66e94bd4ef8a2c3b884cfa59ca342b2e"),
        b"",
        raw("0388dace60b6a392f328c2b971b2fe78"),
        raw("f38cbb1ad69223dcc3457ae5b6b0f885"),
    ),
    (
        raw("b83b533708bf535d0aa6e52980d53b78"),
        b"",
        CIPHERTEXT,
        raw("7f1b32b81b820d02614f8895ac1d4eac"),
    ),
    (
        raw("b83b533708bf535d0aa6e52980d53b78"),
        raw("feedfacedeadbeeffeedfacedeadbeefabaddad2"),
        CIPHERTEXT[:60],
        raw("698e57f70e6ecc7fd9463b7260a9ae5f"),
    ),
]


def blocks_of(associated, ciphertext):
    parts = (associated, ciphertext)
    padded = b"".join(part + bytes(-len(part) % 16) for part in parts)
    return padded + b"".join((8 * len(part)).to_bytes(8, "big") for part in parts)


@cache
def tagged(associated_length, length):
    """A case from a tag, which is the hash plus the first block of the key stream."""
    random = Random(length)
    key, nonce, associated = (random.randbytes(size) for size in (16, 12, associated_length))
    sealed = AESGCM(key).encrypt(nonce, random.randbytes(length), associated)
    encrypt = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update
    pad = encrypt(nonce + (1).to_bytes(4, "big"))
    return (
        encrypt(bytes(16)),
        associated,
        sealed[:-16],
        bytes(a ^ b for a, b in zip(sealed[-16:], pad, strict=True)),
    )


def hashing(key, data, skew, cuts):
    """The data goes in pieces that end at `cuts`, and every byte string is `skew` off alignment."""
    ends = [*cuts, len(data) // 16]
    updates = [
        Call(
            "ghash_update",
            ["context", Pointer("data", skew + 16 * start), end - start],
            writes=["context"],
        )
        for start, end in zip([0, *cuts], ends, strict=True)
    ]
    buffers = {
        "context": bytes(528),
        "key": bytes(skew) + key,
        "data": bytes(skew) + data + b"\0",
        "hash": bytes(skew + 16),
    }
    return Run(
        buffers,
        [
            Call("ghash_init", ["context", Pointer("key", skew)], writes=["context"]),
            *updates,
            Call("ghash_final", ["context", Pointer("hash", skew)], writes=["hash"]),
        ],
        dict.fromkeys(buffers, 4),
    )


@pytest.mark.parametrize(("cpu", "allow", "opt"), SETTINGS)
def test_known_hashes_whole_and_split_at_any_alignment(cpu, allow, opt):
    longest = 4200 if cpu == CPUS[0] and not allow else 600  # once, more blocks than a byte counts
    cases = [*CASES, tagged(0, 0), tagged(5, 1), tagged(33, 47), tagged(16, longest)]
    random, runs, hashes = Random(1), [hashing(CASES[2][0], b"", 0, [])], [bytes(16)]
    for index, (key, associated, ciphertext, expected) in enumerate(cases):
        data = blocks_of(associated, ciphertext)
        cuts = sorted(random.randint(0, len(data) // 16) for _ in range(3))
        runs += [hashing(key, data, index % 4, []), hashing(key, data, (index + 1) % 4, cuts)]
        hashes += [expected, expected]
    assembly = unit_of(cpu, OPS, opt=opt, allow=allow).files["unit.S"]
    for outcomes, expected in zip(run_assembly(cpu, assembly, runs), hashes, strict=True):
        assert not any(outcome.faults for outcome in outcomes)
        assert outcomes[-1].buffers["hash"][-16:] == expected


@pytest.mark.parametrize(
    ("cpu", "op", "allow", "bar", "flash"),
    [
        ("atmega1284p", "clmul128", "branches", 3490, 6000),
        ("atmega1284p", "ghash_update", "branches", 3700, 6000),
        ("atmega1284p", "ghash_update", "lookups", 2300, 3000),
        ("atmega1284p", "gf128mul", "", 6500, 8000),
        ("msp430f1611", "gf128mul", "", 6000, 6000),
        ("cortex-m4", "ghash_update", "", 900, 3500),
        ("cortex-m3", "ghash_update", "", 1350, 4500),
    ],
)
def test_cycles_and_flash(cpu, op, allow, bar, flash):
    unit = unit_of(cpu, OPS if op in OPS else [op], allow=allow)
    assert unit.flash <= flash
    if op in OPS and cpu.startswith("atmega"):
        run = hashing(bytes(16), bytes(256), 0, [])
        (outcomes,) = run_assembly(cpu, unit.files["unit.S"], [run])
        assert outcomes[1].cycles <= 16 * bar
    else:
        assert unit.costs[op].cycles <= bar  # for a hash, of a call on one block
