"""The cycles of the hashes and the modes, on short messages and a long one.

python -m scripts.symmetric_figures
"""

from collections.abc import Iterator

from codegen.front.layout import size_of
from codegen.front.nodes import Function
from codegen.front.signature import signature_of
from codegen.front.types import Slice
from codegen.machine.execute import Buffer, Linked, Returned
from codegen.options import make_options
from codegen.pipeline import compile_unit
from codegen.target import Target, find_target

CPUS = ("cortex-m4", "atmega1284p", "msp430f1611")
SHORT, LONG = (16, 64, 127), 1024
ROWS = (
    "chacha20_poly1305_seal",
    "ascon_aead128_seal",
    "aes128_gcm_seal",
    "aes128_gcm_seal lookups",
    "aes256_gcm_seal",
    "aes128_ccm_seal",
    "aes128_ccm_seal lookups",
    "aes128_cmac",
    "aes128_cmac lookups",
    "chacha20_xor",
    "aes128_ctr_xor",
    "aes128_ctr_xor lookups",
    "poly1305",
    "sha256",
    "hmac_sha256",
    "sha512",
    "sha3_256",
    "ascon_hash256",
)
PEERS = {  # for the long message
    "cortex-m4": {
        "chacha20_poly1305_seal": (21599, "wireguard-linux-compat and cryptogams"),
        "ascon_aead128_seal": (43924, "ascon-c 446347f"),
        "aes128_gcm_seal": (162752, "aadomn/aes 368cb10 and BearSSL"),
        "aes128_gcm_seal lookups": (81281, "jnk0le/cortexm-AES and wolfSSL"),
        "aes256_gcm_seal": (199723, "aadomn/aes 368cb10 and BearSSL"),
        "aes128_ccm_seal": (181223, "aadomn/aes 368cb10"),
        "aes128_ccm_seal lookups": (73336, "jnk0le/cortexm-AES b18b7a4"),
        "chacha20_xor": (15156, "wireguard-linux-compat 3d3c92b"),
        "aes128_ctr_xor": (89425, "aadomn/aes 368cb10"),
        "aes128_ctr_xor lookups": (31596, "jnk0le/cortexm-AES b18b7a4"),
        "poly1305": (5165, "cryptogams 9444b2d"),
        "sha256": (39548, "OpenSSL's ARMv4 assembly"),
        "sha512": (78953, "pqm4 cc2c1b9"),
        "sha3_256": (85396, "pqm4 cc2c1b9"),
        "ascon_hash256": (96339, "ascon-c 446347f"),
    },
    "atmega1284p": {
        "ascon_aead128_seal": (400551, "ascon-c 446347f"),
        "aes128_ccm_seal lookups": (319211, "AVR-AES-faster 194e9c1"),
        "chacha20_xor": (218634, "chacha-avr 83798db"),
        "sha256": (395704, "lwc-finalists 77b23e6"),
    },
}
OTHER_SLICES = {"aad": 0, "tag": 16, "nonce": 13, "key": 32}
INTRODUCTION = """\
Cycles by the bytes of the message, after `init`, with wiping and no associated data. They are
counted on the instruction records. *Odd* is the most that a message at an odd address adds to the
short ones. The Cortex-M model has no cost for an unaligned word, for which a real part takes one or
two more cycles. The peers are measured on 1,024 bytes, and do not wipe."""


def _call(
    linked: Linked, target: Target, op: Function, length: int, alignment: int, context: bytes
) -> Returned:
    arguments: list[int | str] = []
    buffers = {}
    for parameter in signature_of(op).parameters:
        name = parameter.name
        if parameter.by_value:
            arguments.append(0)
        elif isinstance(parameter.type, Slice):
            size = OTHER_SLICES.get(name, length)
            arguments += [name, size]
            buffers[name] = Buffer(bytes(size), alignment)
        else:
            arguments.append(name)
            data = context * (name in ("ctx", "state")) or bytes(size_of(parameter.type, target))
            buffers[name] = Buffer(data, max(4, parameter.alignment(target)))
    return linked.call(op.name, arguments, buffers, budget=10**8)


def _row(cpu: str, row: str) -> str:
    name, *allow = row.split()
    stem = name.removesuffix("_seal").removesuffix("_xor")
    ops = [f"{stem}_init"] * (stem != name or "cmac" in name) + [name]
    target = find_target(cpu=cpu)
    unit = compile_unit([], ops, target, make_options("speed", allow), "unit")
    linked, context = Linked(target, unit.functions, unit.tables), b""
    *setup, op = unit.program.exports
    for init in setup:
        context = next(iter(_call(linked, target, init, 0, 4, b"").buffers.values()))
    cycles = [_call(linked, target, op, length, 4, context).cycles for length in (*SHORT, LONG)]
    odd = max(
        _call(linked, target, op, length, 1, context).cycles - aligned
        for length, aligned in zip(SHORT, cycles, strict=False)
    )
    peer, source = PEERS.get(cpu, {}).get(row, (0, ""))
    numbers = (*cycles, odd, unit.flash, unit.costs[name].stack)
    cells = [f"`{name}`" + ", lookups" * bool(allow), *(f"{number:,}" for number in numbers)]
    return f"| {' | '.join(cells)} | {f'{peer:,}, {source}' if peer else ''} |"


def _lines() -> Iterator[str]:
    yield f"## Hashes and modes\n\n{INTRODUCTION}"
    for cpu in CPUS:
        yield f"\n| {cpu} | 16 | 64 | 127 | 1,024 | Odd | Flash | Stack | Fastest peer |"
        yield "|---" + "|--:" * 7 + "|---|"
        yield from (_row(cpu, row) for row in ROWS)


def section() -> str:
    return "\n".join(_lines()) + "\n"


if __name__ == "__main__":
    print(section(), end="")
