"""The sensor node, built by its own Makefile and run under simavr."""

import re
import shutil

from cryptography.hazmat.primitives.ciphers.aead import AESCCM
from support.command import EXAMPLES
from support.firmware import shell


def test_a_gateway_opens_its_frames(tmp_path):
    folder = shutil.copytree(EXAMPLES / "sensor-node", tmp_path / "node")
    printed = shell("make", "-s", "run", cwd=folder)
    frames = [bytes.fromhex(line) for line in re.findall("[0-9a-f]{50}", printed)]
    gateway = AESCCM(bytes(range(16)), tag_length=8)
    readings = [gateway.decrypt(frame[:13], frame[13:], frame[:13]) for frame in frames]
    assert readings == [b"21 C", b"22 C", b"23 C"]
    assert [int.from_bytes(frame[8:12]) for frame in frames] == [0, 1, 2]
