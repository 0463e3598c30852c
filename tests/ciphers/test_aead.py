"""The authenticated ciphers in the simulators, against their standards and other libraries."""

from random import Random

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESCCM, AESGCM, ChaCha20Poly1305
from support import ascon_reference
from support.symmetric import builds, execute, lengths_around, session

from codegen.check.simulate.harness import Call

SIZES = {  # the bytes of the key, the nonce and a block
    "aes128_gcm": (16, 12, 16),
    "aes256_gcm": (32, 12, 16),
    "aes128_ccm": (16, 13, 16),
    "aes256_ccm": (32, 13, 16),
    "chacha20_poly1305": (32, 12, 64),
    "ascon_aead128": (16, 16, 16),
}
SUNSCREEN = (
    b"Ladies and Gentlemen of the class of '99: If I could offer you only one tip for the future, "
    b"sunscreen would be it."
)
KNOWN = {  # key, nonce, data and associated data; then the tag
    # Cases 2 and 14 of McGrew and Viega's specification
    "aes128_gcm": ((bytes(16), bytes(12), bytes(16), b""), "ab6e47d42cec13bdf53a67b21257bddf"),
    "aes256_gcm": ((bytes(32), bytes(12), bytes(16), b""), "d0d1c8a799996bf0265b98b5d48ab919"),
    "aes128_ccm": (  # RFC 3610, packet 1
        (
            bytes(range(0xC0, 0xD0)),
            bytes.fromhex("00000003020100a0a1a2a3a4a5"),
            bytes(range(8, 31)),
            bytes(range(8)),
        ),
        "17e8d12cfdf926e0",
    ),
    "chacha20_poly1305": (  # RFC 8439, 2.8.2
        (
            bytes(range(0x80, 0xA0)),
            bytes.fromhex("070000004041424344454647"),
            SUNSCREEN,
            bytes.fromhex("50515253c0c1c2c3c4c5c6c7"),
        ),
        "1ae10b594f09e26a7e902ecbd0600691",
    ),
    "ascon_aead128": (
        (bytes(range(16)), bytes(range(16, 32)), b"", b""),
        "4f9c278211bec9316bf68f46ee8b2ec6",
    ),
}


def reference(name, key, nonce, data, aad, tag_size) -> bytes:
    if name == "ascon_aead128":
        return ascon_reference.seal(key, nonce, data, aad)
    if "ccm" in name:
        return AESCCM(key, tag_size).encrypt(nonce, data, aad)
    return (AESGCM if "gcm" in name else ChaCha20Poly1305)(key).encrypt(nonce, data, aad)


def exchange(name, key, nonce, data, aad, tag_size, forgery=b""):
    """Seals, opens, seals again, and opens with the forgery for a tag."""
    sized = "ccm" in name
    text = ["data", len(data)]
    rest = ["aad", len(aad), "nonce", *([len(nonce)] if sized else []), "ctx"]
    tag, forged = ([buffer, tag_size] if sized else [buffer] for buffer in ("tag", "forgery"))
    seal = Call(f"{name}_seal", [*tag, *text, *rest], 16 if sized else 0, ["tag", "data"])
    calls = [
        Call(f"{name}_init", ["ctx", "key"]),
        seal,
        Call(f"{name}_open", [*text, *tag, *rest], 16, ["data"]),
    ]
    if forgery:
        calls += [seal, Call(f"{name}_open", [*text, *forged, *rest], 16, ["data"])]
    blank = b"\xff" * tag_size
    return session(calls, key=key, nonce=nonce, data=data, aad=aad, tag=blank, forgery=forgery)


def check(name, cases, *build):
    """Each case is also opened with one bit of its tag wrong, in another byte each time."""
    expected = [reference(name, *case) for case in cases]
    runs = []
    for i, (case, sealed) in enumerate(zip(cases, expected, strict=True)):
        forgery = bytearray(sealed[-case[-1] :])
        forgery[-i % len(forgery)] ^= 1 << i % 8
        runs.append(exchange(name, *case, bytes(forgery)))
    for case, sealed, outcomes in zip(cases, expected, execute(runs, *build), strict=True):
        _, seal, opened, _, refused = outcomes
        assert not seal.result
        assert seal.buffers["data"] + seal.buffers["tag"] == sealed
        assert (opened.result, opened.buffers["data"]) == (0, case[2])
        assert (refused.result, refused.buffers["data"]) == (1, bytes(len(case[2])))


def check_edges(name, *build):
    rng, (key_size, nonce_size, block) = Random(name), SIZES[name]
    cases = [
        (*map(rng.randbytes, (key_size, nonce_size, length, (0, 14, 1, 15, 16, 30, 33)[i % 7])), 16)
        for i, length in enumerate(lengths_around(block, 48))
    ]
    if name in KNOWN:
        inputs, tag = KNOWN[name]
        cases.append((*inputs, len(tag) // 2))
        assert reference(name, *cases[-1]).hex().endswith(tag)
    check(name, cases, *build)


@builds([name for name in SIZES if "aes" in name], ("", "lookups"))
def test_an_aes_mode_seals_opens_and_refuses(name, cpu, opt, allow):
    check_edges(name, cpu, opt, allow)


@builds(["chacha20_poly1305", "ascon_aead128"], first=2)
def test_the_others_seal_open_and_refuse(name, cpu, opt, allow):
    check_edges(name, cpu, opt, allow)


@builds(["aes128_gcm", "aes128_ccm"], ("", "lookups"), first=12)
def test_the_counter_carries_out_of_its_last_byte(name, cpu, opt, allow):
    rng, (key_size, nonce_size, _) = Random(name), SIZES[name]
    cases = [(*map(rng.randbytes, (key_size, nonce_size, 4200, 3)), 16)]
    check(name, cases, cpu, opt, allow)


@builds(["aes128_ccm"], first=2)
def test_ccm_takes_every_size(name, cpu, opt, allow):
    rng = Random(name)
    cases = [
        (*map(rng.randbytes, (16, nonce_size, rng.randrange(20), rng.randrange(3))), tag_size)
        for nonce_size in range(7, 14)
        for tag_size in range(4, 17, 2)
    ]
    check(name, cases, cpu, opt, allow)


@builds(["aes128_ccm"], first=5)
def test_ccm_refuses_other_sizes(name, cpu, opt, allow):
    sizes = [(13, tag) for tag in (0, 2, 3, 5, 15, 17, 18, 260)] + [(n, 8) for n in (0, 6, 14, 269)]
    runs = [exchange(name, bytes(16), bytes(nonce), b"text", b"", tag) for nonce, tag in sizes]
    for run in runs:
        run.calls.insert(1, run.calls[2])
    for (_, tag_size), (_, opened, seal, _) in zip(sizes, execute(runs, cpu, opt), strict=True):
        assert (opened.result, opened.buffers["data"]) == (1, bytes(4))
        assert (seal.result, seal.buffers["tag"]) == (1, bytes(tag_size))


def test_ccm_at_the_limits_of_its_length_fields():
    rng, name = Random(0), "aes128_ccm"
    sizes = ((13, 0xFFFF, 0), (12, 0x10000, 0), (13, 1, 0xFEFF), (13, 1, 0xFF00))
    check(name, [(*map(rng.randbytes, (16, *case)), 8) for case in sizes], "c")
    run = exchange(name, bytes(16), bytes(13), b"\1" * 0x10000, b"", 8)
    ((_, seal, opened),) = execute([run], "c")
    assert (seal.result, opened.result) == (1, 1)
    assert not any(seal.buffers["data"] + seal.buffers["tag"])


@pytest.mark.parametrize("cpu", ["atmega1284p", "cortex-m4"])
def test_a_gcm_context_of_the_first_release_starts_with_its_key(cpu):
    """That context began with the bytes of aes128_expand, so a new one is made from it."""
    key, nonce = bytes(range(16)), bytes(12)
    run = exchange("aes128_gcm", key, nonce, b"text", b"", 16)
    run.calls[:1] = [Call("aes128_expand", ["old", "key"]), Call("aes128_gcm_init", ["ctx", "old"])]
    run.buffers["old"] = bytes(176)
    ((*_, seal, _),) = execute([run], cpu)
    assert seal.buffers["data"] + seal.buffers["tag"] == AESGCM(key).encrypt(nonce, b"text", b"")
