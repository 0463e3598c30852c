"""The hashes, MACs and HKDF in the simulators, against their standards and other libraries."""

import hashlib
import hmac
from random import Random

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers import algorithms
from cryptography.hazmat.primitives.cmac import CMAC
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.poly1305 import Poly1305
from support import ascon_reference
from support.symmetric import builds, execute, lengths_around, pieces, session

from codegen.check.simulate.harness import Call

BLOCKS = {  # the bytes of a block, and the first length whose padding takes another
    "sha256": (64, 56),
    "sha384": (128, 112),
    "sha512": (128, 112),
    "sha3_256": (136, 136),
    "sha3_512": (72, 72),
    "ascon_hash256": (8, 40),
}
KNOWN = {  # the start of the digest in NIST's examples
    "sha256": (b"abc", "ba7816bf8f01cfea414140de5dae2223"),
    "sha384": (b"abc", "cb00753f45a35e8bb5a03d699ac65007"),
    "sha512": (b"abc", "ddaf35a193617abacc417349ae204131"),
    "sha3_256": (b"", "a7ffc6f8bf1ed76651c14756a061d662"),
    "sha3_512": (b"", "a69f73cca23a9ac5c8b567dc185a756e"),
    "ascon_hash256": (b"", "0b3be5850f2f6b98caf29f8fdea89b64"),
}


def digest_of(name: str, message: bytes) -> bytes:
    if name == "ascon_hash256":
        return ascon_reference.hash256(message)
    return hashlib.new(name, message).digest()


@builds(BLOCKS)
def test_a_hash_whole_and_in_pieces(name, cpu, opt, allow):
    rng = Random(name)
    messages = [KNOWN[name][0], *map(rng.randbytes, lengths_around(*BLOCKS[name], 300))]
    blank = bytes(len(digest_of(name, b"")))
    runs = [
        session(
            [
                Call(name, ["whole", "message", len(message)], writes=["whole"]),
                Call(f"{name}_init", ["ctx"]),
                *(
                    Call(f"{name}_update", ["ctx", *piece], writes=["ctx"])
                    for piece in pieces(rng, "message", len(message))
                ),
                Call(f"{name}_final", ["ctx", "pieced"]),
            ],
            message=message,
            whole=blank,
            pieced=blank,
        )
        for message in messages
    ]
    results = [outcomes[-1].buffers for outcomes in execute(runs, cpu, opt, allow)]
    assert results[0]["whole"].hex().startswith(KNOWN[name][1])
    for message, buffers in zip(messages, results, strict=True):
        assert buffers["whole"] == buffers["pieced"] == digest_of(name, message)
        assert set(buffers["ctx"]) == {0, 0xA5}


@builds(["shake128", "shake256"], first=2)
def test_shake_whole_and_in_pieces(name, cpu, opt, allow):
    rng = Random(name)
    lengths = lengths_around(200 - int(name[5:]) // 4)
    cases = [(rng.randbytes(a), b) for a, b in zip(lengths, reversed(lengths), strict=True)]
    runs = [
        session(
            [
                Call(name, ["whole", size, "message", len(message)]),
                Call(f"{name}_init", ["ctx"]),
                *(
                    Call(f"{name}_update", ["ctx", *piece], 16)
                    for piece in pieces(rng, "message", len(message))
                ),
                *(Call(f"{name}_squeeze", ["ctx", *p]) for p in pieces(rng, "pieced", size)),
                Call(f"{name}_update", ["ctx", "message", len(message)], 16, writes=[]),
            ],
            message=message,
            whole=b"\xff" * size,
            pieced=b"\xff" * size,
        )
        for message, size in cases
    ]
    for (message, size), outcomes in zip(cases, execute(runs, cpu, opt, allow), strict=True):
        expected = hashlib.new(name.replace("e", "e_"), message).digest(size)
        assert [outcome.result for outcome in outcomes if outcome.result] == [1]
        assert outcomes[-1].buffers["whole"] == outcomes[-1].buffers["pieced"] == expected


@builds(["sha256", "sha512"], first=1)
def test_hmac_whole_and_in_pieces(name, cpu, opt, allow):
    rng, op = Random(name), f"hmac_{name}"
    cases = [
        (b"Jefe", b"what do ya want for nothing?"),  # RFC 4231, case 2
        *(
            (rng.randbytes(length), rng.randbytes(rng.randrange(150)))
            for length in lengths_around(BLOCKS[name][0])
        ),
    ]
    blank = bytes(hashlib.new(name).digest_size)
    runs = [
        session(
            [
                Call(op, ["whole", "key", len(key), "message", len(message)]),
                Call(f"{op}_init", ["ctx", "key", len(key)]),
                *(Call(f"{op}_update", ["ctx", *p]) for p in pieces(rng, "message", len(message))),
                Call(f"{op}_final", ["ctx", "pieced"]),
            ],
            key=key,
            message=message,
            whole=blank,
            pieced=blank,
        )
        for key, message in cases
    ]
    results = [outcomes[-1].buffers for outcomes in execute(runs, cpu, opt, allow)]
    assert results[0]["whole"][:8].hex() == {"sha256": "5bdcc146bf60754e"}.get(
        name, "164b7a7bfcf819e2"
    )
    for (key, message), buffers in zip(cases, results, strict=True):
        assert buffers["whole"] == buffers["pieced"] == hmac.digest(key, message, name)


def hkdf_run(name: str, size: int, secret: bytes, salt: bytes, info: bytes):
    arguments = ["out", size, "secret", len(secret), "salt", len(salt), "info", len(info)]
    call = Call(f"hkdf_{name}", arguments, 16, ["out"])
    return session([call], out=b"\xff" * size, secret=secret, salt=salt, info=info)


@builds(["sha256", "sha512"], first=5)
def test_hkdf(name, cpu, opt, allow):
    rng, algorithm = Random(name), getattr(hashes, name.upper())()
    cases = [
        (42, b"\x0b" * 22, bytes(range(13)), bytes(range(0xF0, 0xFA))),  # RFC 5869, case 1
        *(
            (size, *(rng.randbytes(rng.choice((0, 20, 131))) for _ in range(3)))
            for size in lengths_around(algorithm.digest_size)[1:]
        ),
    ]
    results = execute([hkdf_run(name, *case) for case in cases], cpu, opt, allow)
    assert name != "sha256" or results[0][0].buffers["out"][:8].hex() == "3cb25f25faacd57a"
    for (size, secret, salt, info), (outcome,) in zip(cases, results, strict=True):
        assert outcome.result == 0
        assert outcome.buffers["out"] == HKDF(algorithm, size, salt, info).derive(secret)


@pytest.mark.parametrize("cpu", ["cortex-m4", "c"])
def test_hkdf_stops_at_255_digests(cpu):
    runs = [hkdf_run("sha256", size, b"secret", b"", b"") for size in (8160, 8161)]
    (longest,), (refused,) = execute(runs, cpu)
    assert longest.buffers["out"] == HKDF(hashes.SHA256(), 8160, None, None).derive(b"secret")
    assert (longest.result, refused.result, refused.buffers["out"]) == (0, 1, bytes(8161))


@builds(["poly1305"], first=2)
def test_poly1305(name, cpu, opt, allow):
    rng = Random(name)
    rfc_key = bytes.fromhex("85d6be7857556d337f4452fe42d506a80103808afb0db2fd4abff6af4149f51b")
    one, two = (bytes([r]) + bytes(31) for r in (1, 2))
    cases = [
        (rfc_key, b"Cryptographic Forum Research Group"),
        # The sums that RFC 8439, A.3, aims at the last reduction.
        (two, b"\xff" * 16),
        (two, b"\xfd" + b"\xff" * 15),
        (two[:16] + b"\xff" * 16, two[:16]),
        (one, b"\xff" * 16 + b"\xf0" + b"\xff" * 15 + b"\x11" + bytes(15)),
        (one, b"\xff" * 16 + b"\xfb" + b"\xfe" * 15 + b"\x01" * 16),
        (b"\xff" * 32, b"\xff" * 160),
        *((rng.randbytes(32), rng.randbytes(length)) for length in lengths_around(16, 100)),
    ]
    runs = [
        session(
            [Call(name, ["tag", "message", len(message), "key"], writes=["tag"])],
            tag=bytes(16),
            message=message,
            key=key,
        )
        for key, message in cases
    ]
    tags = [outcome.buffers["tag"] for (outcome,) in execute(runs, cpu, opt, allow)]
    assert tags[0].hex() == "a8061dc1305136c6c22b8baf0c0127a9"
    assert tags == [Poly1305.generate_tag(*case) for case in cases]


@builds(["aes128_cmac", "aes256_cmac"], ("", "lookups"), first=1)
def test_cmac(name, cpu, opt, allow):
    rng = Random(name)
    rfc_key = bytes.fromhex("2b7e151628aed2a6abf7158809cf4f3c")
    size = int(name[3:6]) // 8
    cases = [
        ((2 * rfc_key)[:size], b""),
        *((rng.randbytes(size), rng.randbytes(length)) for length in lengths_around(16, 64)),
    ]
    runs = [
        session(
            [
                Call(f"{name}_init", ["ctx", "key"]),
                Call(name, ["tag", "message", len(message), "ctx"], writes=["tag"]),
            ],
            tag=bytes(16),
            message=message,
            key=key,
        )
        for key, message in cases
    ]
    tags = [outcomes[-1].buffers["tag"] for outcomes in execute(runs, cpu, opt, allow)]
    assert size != 16 or tags[0].hex() == "bb1d6929e95937287fa37d129b756746"  # RFC 4493
    for (key, message), tag in zip(cases, tags, strict=True):
        reference = CMAC(algorithms.AES(key))
        reference.update(message)
        assert tag == reference.finalize()


@builds(["tags_differ"])
def test_tags_differ(name, cpu, opt, allow):
    tag = bytes(range(1, 8))
    others = [tag, tag[:6], *(tag[:i] + b"\x80" + tag[i + 1 :] for i in range(7))]
    pairs = [*((tag, other) for other in others), (b"", b"")]
    runs = [session([Call(name, ["a", len(a), "b", len(b)], 16)], a=a, b=b) for a, b in pairs]
    assert [outcome.result for (outcome,) in execute(runs, cpu, opt, allow)] == [0] + [1] * 9
