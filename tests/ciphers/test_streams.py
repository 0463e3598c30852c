"""The stream ciphers in the simulators, on pieces of any size."""

from random import Random

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from support.symmetric import builds, execute, lengths_around, pieces, session

from codegen.check.simulate.harness import Call, Integer, Pointer


def chacha_stream(key: bytes, nonce: bytes, counter: int, data: bytes) -> bytes:
    algorithm = algorithms.ChaCha20(key, counter.to_bytes(4, "little") + nonce)
    return Cipher(algorithm, None).encryptor().update(data)


def chacha_run(key: bytes, nonce: bytes, counter: int, data: bytes, parts: list[list]):
    calls = [
        Call("chacha20_init", ["ctx", "key", "nonce", Integer(counter, 32)]),
        *(Call("chacha20_xor", ["ctx", *part], 16) for part in parts),
    ]
    return session(calls, key=key, nonce=nonce, data=data)


@builds(["chacha20"])
def test_chacha20_in_pieces(name, cpu, opt, allow):
    rng = Random(name)
    counters = (0, 0xFF, 0xFFFF, 0xFFFFFF, 0x12345678)
    cases = [
        (bytes(32), bytes(12), 0, bytes(64)),  # RFC 8439, A.1
        *(
            (rng.randbytes(32), rng.randbytes(12), counters[i % 5], rng.randbytes(length))
            for i, length in enumerate(lengths_around(64, 500))
        ),
    ]
    runs = [chacha_run(*case, pieces(rng, "data", len(case[3]))) for case in cases]
    results = execute(runs, cpu, opt, allow)
    assert results[0][-1].buffers["data"][:8].hex() == "76b8e0ada0f13d90"
    for case, outcomes in zip(cases, results, strict=True):
        assert outcomes[-1].buffers["data"] == chacha_stream(*case)
        assert not any(outcome.result for outcome in outcomes)


@builds(["chacha20"], first=6)
def test_chacha20_fails_where_its_counter_would_wrap(name, cpu, opt, allow):
    key, nonce, counter, data = bytes(range(32)), bytes(12), 2**32 - 2, b"\1" * 140
    sizes = [(128, 1, 1), (70, 58, 0, 1), (129, 1), (1, 128, 1), (64, 64, 12), (127, 2, 1)]
    runs = [
        chacha_run(
            key,
            nonce,
            counter,
            data,
            [[Pointer("data", sum(case[:i])), size] for i, size in enumerate(case)],
        )
        for case in sizes
    ]
    for case, outcomes in zip(sizes, execute(runs, cpu, opt, allow), strict=True):
        ends = [sum(case[: i + 1]) for i in range(len(case))]
        assert [outcome.result for outcome in outcomes[1:]] == [int(end > 128) for end in ends]
        good = max((end for end in ends if end <= 128), default=0)
        expected = chacha_stream(key, nonce, counter, data[:good]).ljust(ends[-1], b"\0")
        assert outcomes[-1].buffers["data"][: ends[-1]] == expected


def test_a_chacha20_state_of_the_first_release_carries_on():
    """That state was the 16 words of the block function's input."""
    key, nonce, counter = bytes(range(32)), bytes(range(12)), 7
    old = b"expand 32-byte k" + key + counter.to_bytes(4, "little") + nonce
    arguments = ["ctx", Pointer("old", 16), Pointer("old", 52), Integer(old[48], 32)]
    calls = [Call("chacha20_init", arguments), Call("chacha20_xor", ["ctx", "data", 9], 16)]
    ((_, last),) = execute([session(calls, old=old, data=bytes(9))], "cortex-m4")
    assert last.buffers["data"] == chacha_stream(key, nonce, counter, bytes(9))


@builds(["aes128_ctr", "aes256_ctr"], ("", "lookups"), first=12)
def test_ctr_in_pieces_with_counters_about_to_carry(name, cpu, opt, allow):
    rng = Random(name)
    cases = [
        (
            rng.randbytes(int(name[3:6]) // 8),
            (rng.randbytes(16) + b"\xff" * (0, 3, 4, 7, 15)[i % 5] + bytes([255 - i % 3]))[-16:],
            rng.randbytes(length),
        )
        for i, length in enumerate(lengths_around(16, 64, 200))
    ]
    runs = [
        session(
            [
                Call(f"{name}_init", ["ctx", "key", "counter"]),
                *(Call(f"{name}_xor", ["ctx", *p]) for p in pieces(rng, "data", len(data))),
            ],
            key=key,
            counter=counter,
            data=data,
        )
        for key, counter, data in cases
    ]
    for (key, counter, data), outcomes in zip(cases, execute(runs, cpu, opt, allow), strict=True):
        expected = Cipher(algorithms.AES(key), modes.CTR(counter)).encryptor().update(data)
        assert outcomes[-1].buffers["data"] == expected


TRIVIUM = [  # eSTREAM's vector 0 of sets 1, 2 and 6
    ("80000000000000000000", "00000000000000000000", "38eb86ff730d7a9caf8df13a4420540d"),
    ("00000000000000000000", "00000000000000000000", "fbe0bf265859051b517a2e4e239fc97f"),
    ("0053a6f94c9ff24598eb", "0d74db42a91077de45ac", "f4cd954a717f26a7d6930830c4e7cf0819f80e"),
]


@builds(["trivium"], first=3)
def test_trivium_in_pieces(name, cpu, opt, allow):
    rng = Random(name)
    vectors = [[bytes.fromhex(part) for part in vector] for vector in 3 * TRIVIUM]
    runs = [
        session(
            [
                Call("trivium_init", ["ctx", "key", "iv"]),
                *(Call("trivium_xor", ["ctx", *p]) for p in pieces(rng, "data", len(stream))),
            ],
            key=key,
            iv=iv,
            data=bytes(len(stream)),
        )
        for key, iv, stream in vectors
    ]
    streams = [outcomes[-1].buffers["data"] for outcomes in execute(runs, cpu, opt, allow)]
    assert streams == [stream for _, _, stream in vectors]


RELEASED_TRIVIUM_STATE = (
    "71ff7d7a7217e2a373a07cbf0a14bff636e1b64e2d84e4046875791840d09f11b05bf06996364db7"
)
"""What the first release's trivium_init made of the last vector's key and IV."""


@pytest.mark.parametrize("cpu", ["msp430f1611", "cortex-m3"])
def test_a_trivium_state_of_the_first_release_carries_on_when_zeros_follow_it(cpu):
    state, stream = bytes.fromhex(RELEASED_TRIVIUM_STATE) + bytes(8), TRIVIUM[-1][2]
    run = session([Call("trivium_xor", ["ctx", "data", 19])], ctx=state, data=bytes(19))
    ((outcome,),) = execute([run], cpu)
    assert outcome.buffers["data"].hex() == stream
