"""The examples that put the curve ops into firmware, built and run with their own Makefiles."""

import re
import shutil
from pathlib import Path
from random import Random

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from support.command import EXAMPLES
from support.curve_weierstrass import P256, RFC_6979_KEY
from support.firmware import call_c, shell


def copied(name: str, tmp_path: Path) -> Path:
    return shutil.copytree(EXAMPLES / name, tmp_path / name, ignore=shutil.ignore_patterns("build"))


@pytest.mark.long
def test_two_cores_agree_on_a_key(tmp_path):
    printed = shell("make", "run", "CODEGEN_FLAGS=--opt size", cwd=copied("handshake", tmp_path))
    for board in ("AVR", "Cortex-M4"):
        assert f"{board}: the signature is right" in printed
        assert f"{board}: we hold the same key" in printed


@pytest.mark.parametrize("scheme", ["p256", pytest.param("ed25519", marks=pytest.mark.long)])
def test_secure_boot(scheme, tmp_path):
    folder = copied("secure-boot", tmp_path)
    printed = shell("make", "-s", "run", f"SCHEME={scheme}", cwd=folder)
    assert re.findall(r"(AVR|Cortex-M4): (\w+)", printed) == [
        (board, verdict) for verdict in ("accepted", "refused") for board in ("Cortex-M4", "AVR")
    ]
    sizes = shell("arm-none-eabi-size", "-A", folder / "build" / scheme / "m4-genuine.elf")
    assert sum(map(int, re.findall(r"(?m)^\.(?:vectors|text|rodata)\s+(\d+)", sizes))) <= 8192


DER_READER = """
    #include <stdio.h>
    #include "check_p256.c"
    int main(int count, char **texts) {
        for (int i = 1; i < count; i++) {
            uint8_t der[200], raw[64];
            size_t size = 0;
            while (sscanf(texts[i] + 2 * size, "%2hhx", der + size) == 1) size++;
            if (read_der(raw, der, size)) for (int j = 0; j < 64; j++) printf("%02x", raw[j]);
            puts("");
        }
    }"""


def test_only_strict_der_is_read(tmp_path):
    folder = copied("secure-boot", tmp_path)
    shell("codegen", "build", "--isa", "c", "--op", "sha256_init,sha256_update,sha256_final",
          "--name", "verify", "-o", folder)  # fmt: skip
    (folder / "reader.c").write_text(f"int p256_verify();\n{DER_READER}")
    shell("cc", "-ffunction-sections", "-Wl,--gc-sections", "reader.c", "-o", "reader", cwd=folder)
    pairs = [(1, 0x80), (2**255, 2**255 - 1), (2**256 - 1, 2**247), (2**240, 0x7F)]
    good = [utils.encode_dss_signature(*pair).hex() for pair in pairs]
    bad = [utils.encode_dss_signature(2**256, 1).hex(), good[0] + "00", good[1][:-2], "30", "3000",
           "3006020180020101", "300702020001020101", "3006020100020101", "30050200020101",
           "3006020101020501", "3106020101020101", "300702010102010100"]  # fmt: skip
    read = shell(folder / "reader", *good, *bad).splitlines()
    assert read == [P256.be(*pair).hex() for pair in pairs] + [""] * len(bad)


@pytest.mark.parametrize("cpu", ["cortex-m4", pytest.param("atmega1284p", marks=pytest.mark.long)])
def test_a_program_written_for_micro_ecc(cpu, tmp_path):
    folder = copied("micro-ecc", tmp_path)
    shell("make", f"CPU={cpu}", "CODEGEN_FLAGS=--opt size", cwd=folder)
    key, digest = ec.derive_private_key(RFC_6979_KEY, P256.named), Random(1).randbytes(64)

    def signed(method):
        ecdsa = ec.ECDSA(utils.Prehashed(method), deterministic_signing=True)
        return P256.be(*utils.decode_dss_signature(key.sign(digest[: method.digest_size], ecdsa)))

    answers = {
        "SK": P256.be(RFC_6979_KEY), "PK": P256.be(*P256.times_generator(RFC_6979_KEY)),
        "HASH": digest, "SIGNATURE": signed(hashes.SHA256()),
        "LONG_SIGNATURE": signed(hashes.SHA512()), "SHORT_SIGNATURE": signed(hashes.SHA1()),
    }  # fmt: skip
    (folder / "answers.h").write_text(
        "".join(
            f"static const uint8_t {name}[] = {{{', '.join(map(str, data))}}};\n"
            for name, data in answers.items()
        )
    )
    unit = folder / "build" / cpu
    files = [Path(shutil.copy(Path(__file__).with_name("micro_ecc_user.c"), folder))]
    flags = ["-Os", "-Wall", "-Wextra", "-Werror", f"-I{unit}"]
    assert call_c(cpu, [*files, folder / "uECC.c", unit / "p256.S"], "run", flags) == 0
