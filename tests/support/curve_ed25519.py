"""Cases for Ed25519, answered by the `cryptography` package, RFC 8032 and affine arithmetic."""

from hashlib import sha512
from itertools import count
from random import Random

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from support.curves import le, number

P = 2**255 - 19
L = 2**252 + 27742317777372353535851937790883648493
D = -121665 * pow(121666, -1, P) % P
BASE = 0x216936D3CD6E53FEC0A4E231FDD6DC5C692CC7609525A7B2C9562D608F25D51A, 4 * pow(5, -1, P) % P
NEUTRAL = 0, 1

# RFC 8032, 7.1, tests 1 and 2: the seed, the message and the signature.
RFC_8032 = [
    ("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60", "",
     "e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e06522490155"
     "5fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b"),
    ("4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb", "72",
     "92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da"
     "085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00"),
]  # fmt: skip


def add(s, t):
    product = D * s[0] * t[0] * s[1] * t[1]
    x = (s[0] * t[1] + s[1] * t[0]) * pow(1 + product, -1, P)
    return x % P, (s[1] * t[1] + s[0] * t[0]) * pow(1 - product, -1, P) % P


def times(scalar: int, point=BASE):
    total = NEUTRAL
    for bit in f"{scalar:b}":
        total = add(total, total)
        if bit == "1":
            total = add(total, point)
    return total


def encode(point) -> bytes:
    return le(point[1] | point[0] % 2 << 255)


def lift(y: int):
    """A point with this y, or None."""
    square = (y * y - 1) * pow(D * y * y + 1, -1, P) % P
    root = pow(square, (P + 3) // 8, P)
    roots = root, root * pow(2, (P - 1) // 4, P) % P
    return next(((x, y) for x in roots if x * x % P == square), None)


def torsion():
    """The multiples of a point of order 8."""
    cleared = (times(L, point) for point in map(lift, count(2)) if point)
    generator = next(point for point in cleared if times(4, point) != NEUTRAL)
    return [times(k, generator) for k in range(8)]


def _signatures():
    known = [tuple(map(bytes.fromhex, row)) for row in RFC_8032]
    rng = Random(8032)
    for length in 32, 47, 48, 79, 80, 200:
        seed, message = rng.randbytes(32), rng.randbytes(length)
        known.append((seed, message, Ed25519PrivateKey.from_private_bytes(seed).sign(message)))
    return known


def public_key(seed: bytes) -> bytes:
    return Ed25519PrivateKey.from_private_bytes(seed).public_key().public_bytes_raw()


def _key(seed):
    """Devices store these bytes, so they may never change."""
    secrets, pk = sha512(seed).digest(), public_key(seed)
    scalar = (number(secrets[:32]) & 2**254 - 8 | 2**254) % L
    return le(scalar) + le(number(secrets[32:]) ^ scalar ^ number(pk)) + pk


def _accepted(signature, pk, message):
    try:
        Ed25519PublicKey.from_public_bytes(pk).verify(signature, message)
    except InvalidSignature:
        return False
    return True


def _signed(a, pk, r, commitment, message):
    h = number(sha512(commitment + pk + message).digest()) % L
    return commitment + le((r + h * a) % L), pk, message


def _verify():
    tried = [(signature, public_key(seed), message) for seed, message, signature in _signatures()]
    signature, pk, message = tried[2]
    small, key, commitment = torsion(), times(77), times(99)
    # With parts of small order in A and R, the equation holds for about one message in eight.
    mixed = [
        _signed(77, encode(add(key, small[i])), 99, encode(add(commitment, small[j])), bytes([m]))
        for i, j in [(1, 0), (1, 3), (4, 4), (0, 4), (0, 1)]
        for m in range(24)
    ]
    tried += [case for case in mixed if _accepted(*case)][::4] + mixed[::12]
    off_curve = le(next(y for y in count() if not lift(y)))
    # R is neutral: in its one encoding, not reduced, and with a sign for x = 0.
    for r in encode(NEUTRAL), le(P + 1), le(2**255 + 1), off_curve:
        tried.append(_signed(77, encode(key), 0, r, b""))
    tried += [
        (signature[:32] + le(number(signature[32:]) + L), pk, message),
        (signature[:32] + bytes(32), pk, message),
        (signature, off_curve, message),
        (signature, pk, message[::-1]),
    ]
    # Under these keys `cryptography` accepts signatures that anyone can make.
    forged = []
    for weak in *map(encode, small), le(P + 1), le(2**255 + 1):
        attempts = (_signed(0, weak, 99, encode(commitment), bytes([m])) for m in range(256))
        forged.append(next(case for case in attempts if _accepted(*case)))
    return [(case, None, _accepted(*case)) for case in tried] + [(c, None, False) for c in forged]


MAKERS = {
    "ed25519_keypair": lambda: [((seed,), _key(seed), None) for seed, _, _ in _signatures()],
    "ed25519_public": lambda: [((_key(s),), public_key(s), None) for s, _, _ in _signatures()[:2]],
    "ed25519_sign": lambda: [((_key(s), message), sig, None) for s, message, sig in _signatures()],
    "ed25519_verify": _verify,
}
