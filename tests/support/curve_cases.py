"""Inputs and right answers for each curve op, for the oracle and for compiled code alike.

A case is (inputs, the outputs' bytes or None, success or None).
"""

import hashlib
import json
from functools import cache
from pathlib import Path
from random import Random

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from support import curve_ed25519, curve_weierstrass, curves
from support.curves import N, compress, encode, le, number, times

from codegen.front.types import Struct

VECTORS = json.loads((Path(__file__).parents[1] / "curves/fourq_vectors.json").read_text())
BAD = VECTORS["rejected"] + VECTORS["accepted_quirks"]
# The first makes a published recoding lose a carry.
RUNS = [
    0xD5154039DFFFFFFFFFFA95F2EE554FA6961145F21E94335082DC8AD6C1C5,
    2**256 - 1, 2**256 - 2, 2**255, 2**128 - 1, 2**256 - 2**64, 2**192 + 1, 2**256 - N + 1,
    0, 1, 2, N - 1, N, N + 1,
]  # fmt: skip
BLOCK_EDGES = (0, 1, 47, 48, 63, 64, 79, 80, 95, 96, 111, 112, 127, 128, 129, 239, 240, 256)
P25519 = 2**255 - 19
LOW_ORDER = [
    0, 1, P25519 - 1,
    325606250916557431795983626356110631294008115727848805560023387167927233504,
    39382357235489614581723060781553021112529911719440698176882885853963445705823,
]  # fmt: skip


def flat(value) -> bytes:
    """The bytes of an array, or of a struct of arrays."""
    return bytes(value) if isinstance(value[0], int) else b"".join(map(flat, value))


def as_values(function, inputs):
    """Cuts the bytes of each struct into its members, which are all 32 bytes long."""
    parameters = [parameter for parameter in function.parameters if parameter.mode != "out"]
    return [
        [data[k : k + 32] for k in range(0, len(data), 32)]
        if isinstance(parameter.type, Struct)
        else data
        for parameter, data in zip(parameters, inputs, strict=True)
    ]


def rows(cases, *keys):
    return [tuple(bytes.fromhex(case[key]) for key in keys) for case in cases]


def bad(function, *keys):
    return rows([case for case in BAD if case["function"] == function], *keys)


def _public(group, form):
    known = [((sk,), pk, None) for sk, pk in rows(VECTORS[group], "secret", "public")]
    return [((le(k),), form(times(k)), None) for k in RUNS] + known


def _shared(group, function):
    known = rows(VECTORS[group], "secret", "peer_public", "shared")
    if group == "agreement_uncompressed":
        cleared = rows(VECTORS["scalar_mul_clear_cofactor"], "scalar", "point", "result")
        known += [(scalar, point, result[32:]) for scalar, point, result in cleared]
        known += [(le(k), encode(curves.G), encode(times(392 * k))[32:]) for k in RUNS[:8]]
    refused = [(inputs, bytes(32), False) for inputs in bad(function, "secret", "peer_public")]
    return [((sk, pk), ss, True) for sk, pk, ss in known] + refused


def _outside_the_subgroup():
    """Points of mixed order, and of order 2 and 4."""
    mixed = [c for c in VECTORS["agreement_uncompressed"] if not c["peer_in_subgroup"]][:4]
    small = [((0, 0), (curves.P - 1, 0)), ((0, 1), (0, 0))]
    return [point for (point,) in rows(mixed, "peer_public")] + [encode(p) for p in small]


def _mul():
    point = times(12345)
    known = rows(VECTORS["scalar_mul"] + VECTORS["scalar_mul_edge"], "scalar", "point", "result")
    known += [(le(k), encode(point), encode(times(k, point))) for k in RUNS]
    refused = [(inputs, bytes(64), False) for inputs in bad("ecc_mul", "scalar", "point")]
    refused += [((le(3), outside), bytes(64), False) for outside in _outside_the_subgroup()]
    known.append((le(3), encode(curves.NEUTRAL), encode(curves.NEUTRAL)))
    return [((scalar, point), result, True) for scalar, point, result in known] + refused


def _mul_double():
    point, pairs = encode(times(777)), zip(RUNS, RUNS[3:] + RUNS[:3], strict=True)
    known = [((le(s), le(h), point), encode(times(s + 777 * h)), True) for s, h in pairs]
    refused = [bytes(64), *_outside_the_subgroup()]
    return known + [((le(1), le(1), point), bytes(64), False) for point in refused]


def _order(group, function):
    cases = VECTORS[group][:8] + [c for c in VECTORS[group] if not c["peer_in_subgroup"]][:4]
    known = [((bytes.fromhex(c["peer_public"]),), None, c["peer_in_subgroup"]) for c in cases]
    refused = [c for c in BAD if c["function"] == function and "secret" not in c["why"]]
    return known + [(inputs, None, False) for inputs in rows(refused, "peer_public")]


def _signatures():
    known, rng = rows(VECTORS["schnorrq"], "secret", "public", "message", "signature"), Random(5)
    for length in (49, 81, 113):
        sk, message = rng.randbytes(32), rng.randbytes(length)
        pk, signature = curves.sign(sk, message)
        known.append((sk, pk, message, signature))
    return known


def _verify():
    known = [((sig, pk, message), None, True) for _, pk, message, sig in _signatures()]
    refused = bad("SchnorrQ_Verify", "signature", "public", "message")
    small = [c for c in BAD if c["function"].startswith("Compressed") and "order" in c["why"]]
    # Under a key of small order, R = s G is a valid signature whenever 56 divides the challenge.
    for (pk,) in rows(small, "peer_public"):
        r = compress(times(9))
        messages = (le(k, 2) for k in range(9999))
        hashed = ((m, number(hashlib.sha512(r + pk + m).digest()[:32])) for m in messages)
        refused.append((r + le(9), pk, next(m for m, h in hashed if h % 56 == 0)))
    return known + [(inputs, None, False) for inputs in refused]


def _sha512():
    messages = [Random(length).randbytes(length) for length in BLOCK_EDGES]
    return [((message,), hashlib.sha512(message).digest(), None) for message in messages]


def _exchange(inputs, result):
    return inputs, result, any(result)


def _ladder(op):
    p, a, base, _ = curves.MONTGOMERY[op]
    size, rng = (p.bit_length() + 7) // 8, Random(op)
    points = [rng.getrandbits(8 * size), base, 256**size - 1, p + 2, 0, 1, p - 1, *range(2, 6)]
    scalars = [rng.randbytes(size), b"\xff" * size, bytes(size)]
    inputs = [(scalars[k % 3], le(u, size)) for k, u in enumerate(points)]
    return [_exchange(pair, curves.montgomery(p, a, *pair)) for pair in inputs]


def by_cryptography(scalar: bytes, u: bytes) -> bytes:
    try:
        return X25519PrivateKey.from_private_bytes(scalar).exchange(
            X25519PublicKey.from_public_bytes(u)
        )
    except ValueError:  # how it reports a result of zero
        return bytes(32)


def _x25519():
    rfc_7748 = [
        ("a546e36bf0527c9d3b16154b82465edd62144c0ac1fc5a18506a2244ba449ac4",
         "e6db6867583030db3594c1a424b15f7c726624ec26b3353b10a903a6d0ab1c4c",
         "c3da55379de9c6908e94ea4df28d084f32eccf03491c71f754b4075577a28552"),
        ("4b66e9d4d1b4673c5ad22691957d6af5c11b6421e0ea01d42ca4169e7918ba0d",
         "e5210f12786811d3f4b7959d0538ae2c31dbe7106fc03c3efc4cd549c715a493",
         "95cbde9476e8907d7aade45cb4b873f88b595a68799fa152e6f8f7647aac7957"),
    ]  # fmt: skip
    known = [((bytes.fromhex(k), bytes.fromhex(u)), bytes.fromhex(r), True) for k, u, r in rfc_7748]
    rng = Random(25519)
    # u = 2 lies on the twist.
    points = [*LOW_ORDER, P25519, P25519 + 1, P25519 + 9, 2**255 + 9, 2**256 - 1, 2]
    inputs = [(rng.randbytes(32), le(u)) for u in points]
    return known + _ladder("x25519") + [_exchange(p, by_cryptography(*p)) for p in inputs[::-1]]


_MAKERS = {
    "fourq_public": lambda: _public("public_key_uncompressed", encode),
    "fourq_public_compressed": lambda: _public("public_key_compressed", compress),
    "fourq_shared": lambda: _shared("agreement_uncompressed", "SecretAgreement"),
    "fourq_shared_compressed": lambda: _shared("agreement_compressed", "CompressedSecretAgreement"),
    "fourq_mul": _mul,
    "fourq_mul_base": lambda: cases("fourq_public")[:4],
    "fourq_mul_double": _mul_double,
    "fourq_check_order": lambda: _order("agreement_uncompressed", "SecretAgreement"),
    "fourq_check_order_compressed": lambda: _order(
        "agreement_compressed", "CompressedSecretAgreement"
    ),
    "schnorrq_public": lambda: [((sk,), pk, None) for sk, pk, _, _ in _signatures()],
    "schnorrq_keypair": lambda: [((sk,), sk + pk, None) for sk, pk, _, _ in _signatures()[:3]],
    "schnorrq_sign": lambda: [((sk + pk, m), sig, None) for sk, pk, m, sig in _signatures()],
    "schnorrq_verify": _verify,
    "sha512": _sha512,
    "x25519": _x25519,
    **{op: lambda op=op: _ladder(op) for op in ("x159", "x191", "x223")},
    **curve_weierstrass.MAKERS,
    **curve_ed25519.MAKERS,
}
OPS = tuple(_MAKERS)


@cache
def cases(op: str):
    return _MAKERS[op]()
