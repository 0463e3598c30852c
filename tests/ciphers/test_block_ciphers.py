"""The block ciphers against their vectors, in the simulators.

`block_vectors.json` holds key, plaintext and ciphertext in memory order: first the vectors that
come with FELICS (for AES-256, with FIPS 197), then four on random inputs.
"""

import json
from pathlib import Path

import pytest
from support.simulation import run_assembly
from support.words import unit_of

from codegen.check.simulate.harness import Call, Run

VECTORS = json.loads((Path(__file__).parent / "block_vectors.json").read_text())
CPUS = ("atmega1284p", "msp430f1611", "cortex-m3")
VARIANTS = (("speed", "lookups"), ("size", ""), ("speed", ""), ("size", "lookups"))
MOST_KEY_BYTES = 528


def cases():
    """The short run has one build of each cipher, and goes round the cores and variants."""
    for i, name in enumerate(VECTORS):
        for j, cpu in enumerate(CPUS):
            for k, (opt, allow) in enumerate(VARIANTS):
                short = (j, k) == (i % len(CPUS), i % len(VARIANTS))
                marks = () if short else pytest.mark.long
                yield pytest.param(name, cpu, opt, allow, marks=marks)


@pytest.mark.parametrize(("name", "cpu", "opt", "allow"), list(cases()))
def test_vectors(name, cpu, opt, allow):
    expand, encrypt, expand_decrypt, decrypt = ops = [
        f"{name}_{op}" for op in ("expand", "encrypt", "expand_decrypt", "decrypt")
    ]
    unit = unit_of(cpu, ops, opt=opt, allow=allow)
    vectors = [[bytes.fromhex(each) for each in vector] for vector in VECTORS[name]]
    calls = [
        Call(expand, ["keys", "key"], writes=["keys"]),
        Call(encrypt, ["block", "keys"], writes=["block"]),
        Call(expand_decrypt, ["keys", "key"], writes=["keys"]),
        Call(decrypt, ["block", "keys"], writes=["block"]),
    ]
    runs = [
        Run({"key": key, "keys": bytes(MOST_KEY_BYTES), "block": plaintext}, calls, {"key": 1})
        for key, plaintext, _ in vectors
    ]
    results = run_assembly(cpu, unit.files["unit.S"], runs)
    for (_, plaintext, ciphertext), outcomes in zip(vectors, results, strict=True):
        assert [outcome.faults for outcome in outcomes] == [()] * 4
        assert outcomes[1].buffers["block"] == ciphertext
        assert outcomes[3].buffers["block"] == plaintext
