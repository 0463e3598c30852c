"""ML-KEM in the simulators, against NIST's known answers and against kyber-py."""

import json
from hashlib import sha3_512, sha256, shake_128
from itertools import count, product
from pathlib import Path
from random import Random

import pytest
from kyber_py import ml_kem
from support.symmetric import CPUS, execute
from support.words import unit_of

from codegen.check.simulate.harness import Call, Run

VECTORS = json.loads(Path(__file__).with_name("mlkem_vectors.json").read_text())
RANKS = {"512": 2, "768": 3, "1024": 4}
QUICK = {
    ("768", "cortex-m4", "speed"),
    ("512", "atmega1284p", "size"),
}
BUILDS = pytest.mark.parametrize(
    ("size", "cpu", "opt"),
    [
        pytest.param(*build, marks=() if build in QUICK else pytest.mark.long)
        for build in product(RANKS, CPUS, ("speed", "size"))
    ],
)


def reference(size):
    return getattr(ml_kem, f"ML_KEM_{size}")


def call(size, op, cpu, opt, outputs: dict[str, int], inputs: list[dict[str, bytes]]):
    """One outcome for each set of inputs. Every buffer lies at an odd address."""
    returns = 0 if op == "keypair" else 16
    runs = []
    for given in inputs:
        buffers = {name: b"\xa5" * length for name, length in outputs.items()} | given
        step = Call(f"mlkem{size}_{op}", list(buffers), returns, list(outputs))
        runs.append(Run(buffers, [step], dict.fromkeys(buffers, 1)))
    return [outcome for (outcome,) in execute(runs, cpu, opt)]


def blocks_needed(rho: bytes, x: int, y: int) -> int:
    stream = int.from_bytes(shake_128(rho + bytes([x, y])).digest(5 * 168), "little")
    accepted = [k for k in range(5 * 112) if (stream >> 12 * k) & 0xFFF < 3329]
    return accepted[255] // 112 + 1


def seed_that_needs_a_fourth_block(rank: int) -> bytes:
    for number in count():
        seed = Random(number).randbytes(64)
        rho = sha3_512(seed[:32] + bytes([rank])).digest()[:32]
        if any(blocks_needed(rho, x, y) > 3 for x, y in product(range(rank), repeat=2)):
            return seed


def key_pairs(size):
    seeds = [Random(size).randbytes(64), seed_that_needs_a_fourth_block(RANKS[size])]
    return [(seed, *reference(size).key_derive(seed)) for seed in seeds]


def with_coefficient(ek: bytes, position: int, value: int) -> bytes:
    number = int.from_bytes(ek, "little") & ~(0xFFF << 12 * position) | value << 12 * position
    return number.to_bytes(len(ek), "little")


def flipped(data: bytes, bit: int) -> bytes:
    return (int.from_bytes(data, "little") ^ 1 << bit).to_bytes(len(data), "little")


@BUILDS
def test_keypair(size, cpu, opt):
    known, pairs = VECTORS[size]["keypair"], key_pairs(size)
    seeds = [bytes.fromhex(case["seed"]) for case in known] + [seed for seed, _, _ in pairs]
    lengths = {"ek": len(pairs[0][1]), "dk": len(pairs[0][2])}
    found = call(size, "keypair", cpu, opt, lengths, [{"seed": seed} for seed in seeds])
    for case, outcome in zip(known, found, strict=False):
        assert all(sha256(outcome.buffers[key]).hexdigest() == case[key] for key in lengths)
    for (_, ek, dk), outcome in zip(pairs, found[len(known) :], strict=True):
        assert (outcome.buffers["ek"], outcome.buffers["dk"]) == (ek, dk)


@BUILDS
def test_encapsulate(size, cpu, opt):
    (known,), pairs, last = VECTORS[size]["encapsulate"], key_pairs(size), 256 * RANKS[size] - 1
    keys = [ek for _, ek, _ in pairs]
    largest = keys[0]
    for position in range(last + 1):
        largest = with_coefficient(largest, position, 3328)
    unreduced = [with_coefficient(keys[0], *change) for change in ((0, 3329), (last, 4095))]
    message = Random(size).randbytes(32)
    inputs = [{key: bytes.fromhex(known[key]) for key in ("ek", "random")}]
    inputs += [{"ek": ek, "random": message} for ek in (*keys, largest, *unreduced)]
    length = len(VECTORS[size]["decapsulate"][0]["ct"]) // 2
    first, *found = call(size, "encapsulate", cpu, opt, {"ct": length, "ss": 32}, inputs)
    assert (first.result, first.buffers["ss"].hex()) == (0, known["ss"])
    assert sha256(first.buffers["ct"]).hexdigest() == known["ct"]
    for ek, outcome in zip((*keys, largest), found, strict=False):
        made = outcome.buffers["ss"], outcome.buffers["ct"]
        assert outcome.result == 0 and made == reference(size)._encaps_internal(ek, message)
    for (_, _, dk), outcome in zip(pairs, found, strict=False):
        assert reference(size).decaps(dk, outcome.buffers["ct"]) == outcome.buffers["ss"]
    for outcome in found[-len(unreduced) :]:
        assert outcome.result != 0 and not any(outcome.buffers["ct"] + outcome.buffers["ss"])


@BUILDS
def test_decapsulate(size, cpu, opt):
    cases = [
        [bytes.fromhex(case[key]) for key in ("ct", "dk", "ss")]
        for case in VECTORS[size]["decapsulate"]
    ]
    for _, ek, dk in key_pairs(size):
        ss, ct = reference(size)._encaps_internal(ek, Random(ek).randbytes(32))
        cases.append([ct, dk, ss])
    for damaged in (flipped(ct, 0), flipped(ct, 8 * len(ct) - 1), b"\xff" * len(ct)):
        cases.append([damaged, dk, reference(size).decaps(dk, damaged)])
        assert cases[-1][2] != ss
    wrong_keys = [flipped(dk, 8 * at) for at in (len(dk) - 33, 384 * RANKS[size])]
    inputs = [{"ct": ct, "dk": dk} for ct, dk, _ in cases] + [
        {"ct": ct, "dk": x} for x in wrong_keys
    ]
    found = call(size, "decapsulate", cpu, opt, {"ss": 32}, inputs)
    assert [(x.result, x.buffers["ss"]) for x in found[: len(cases)]] == [(0, x[2]) for x in cases]
    assert all(x.result != 0 and not any(x.buffers["ss"]) for x in found[len(cases) :])


@pytest.mark.long
@pytest.mark.parametrize("cpu", ["atmega1284p", "msp430f1611", "cortex-m4"])
@pytest.mark.parametrize("op", ["keypair", "encapsulate", "decapsulate"])
@pytest.mark.parametrize("size", RANKS)
def test_the_stack_under_opt_size(size, op, cpu):
    name = f"mlkem{size}_{op}"
    assert unit_of(cpu, [name], "", "size", "").costs[name].stack <= 3000
