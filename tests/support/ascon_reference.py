"""Ascon of NIST SP 800-232, by its S-box's table, one column at a time."""

S_BOX = bytes.fromhex("040b1f141a1509021b0508121d03061c1e13070e000d1118100c0119160a0f17")
AMOUNTS = ((19, 28), (61, 39), (1, 6), (10, 17), (7, 41))


def _permuted(state: bytes, rounds: int) -> bytes:
    words = [int.from_bytes(state[at : at + 8], "little") for at in range(0, 40, 8)]
    for number in range(12 - rounds, 12):
        words[2] ^= (15 - number) << 4 | number
        rows = [f"{word:064b}" for word in words]
        columns = [f"{S_BOX[int(''.join(bits), 2)]:05b}" for bits in zip(*rows, strict=True)]
        rows = ["".join(bits) for bits in zip(*columns, strict=True)]
        words = [
            int(row, 2) ^ int(row[-a:] + row[:-a], 2) ^ int(row[-b:] + row[:-b], 2)
            for row, (a, b) in zip(rows, AMOUNTS, strict=True)
        ]
    return b"".join(word.to_bytes(8, "little") for word in words)


def _added(state: bytes, data: bytes, at: int = 0) -> bytes:
    return bytes(a ^ b for a, b in zip(state, (bytes(at) + data).ljust(40, b"\0"), strict=True))


def _blocks(data: bytes, rate: int) -> list[bytes]:
    return [(data + b"\1")[at : at + rate] for at in range(0, len(data) + 1, rate)]


def hash256(message: bytes) -> bytes:
    state, digest = _permuted(bytes.fromhex("0200cc0001080000") + bytes(32), 12), b""
    for block in [*_blocks(message, 8), b"", b"", b""]:
        state = _permuted(_added(state, block), 12)
        digest = digest[-24:] + state[:8]
    return digest


def seal(key: bytes, nonce: bytes, data: bytes, aad: bytes) -> bytes:
    state = _added(_permuted(bytes.fromhex("01008c8000100000") + key + nonce, 12), key, 24)
    for block in _blocks(aad, 16) if aad else ():
        state = _permuted(_added(state, block), 8)
    state, sealed = _added(state, b"\x80", 39), b""
    for block in _blocks(data, 16):
        state = _added(_permuted(state, 8) if sealed else state, block)
        sealed += state[:16]
    return sealed[: len(data)] + _added(_permuted(_added(state, key, 16), 12), key, 24)[24:]
