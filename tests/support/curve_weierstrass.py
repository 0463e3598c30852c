"""Cases for the short Weierstrass curves, answered by the `cryptography` package and the RFC."""

import hashlib
import hmac
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from random import Random

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils


@dataclass(frozen=True)
class Curve:
    named: ec.EllipticCurve
    p: int
    n: int
    a: int

    @property
    def size(self) -> int:
        return self.named.key_size // 8

    def be(self, *numbers: int) -> bytes:
        return b"".join(number.to_bytes(self.size, "big") for number in numbers)

    def times_generator(self, scalar: int) -> tuple[int, int]:
        point = ec.derive_private_key(scalar % self.n, self.named).public_key().public_numbers()
        return point.x, point.y

    def key(self, point) -> ec.EllipticCurvePublicKey:
        return ec.EllipticCurvePublicNumbers(*point, self.named).public_key()

    def right_side(self, x: int) -> int:
        gx, gy = self.times_generator(1)
        return (x**3 + self.a * x + gy**2 - gx**3 - self.a * gx) % self.p

    def lift(self, x: int) -> tuple[int, int]:
        """A point of the curve if there is one with this x, and else one of its twist."""
        return x, pow(self.right_side(x), (self.p + 1) // 4, self.p)

    def holds(self, point) -> bool:
        return point[1] ** 2 % self.p == self.right_side(point[0])

    def points_from(self, x: int):
        return filter(self.holds, map(self.lift, count(x)))

    def add(self, s, t):
        if s is None or t is None:
            return s or t
        if s[0] == t[0] and s != t:
            return None
        rise, run = (3 * s[0] ** 2 + self.a, 2 * s[1]) if s == t else (t[1] - s[1], t[0] - s[0])
        slope = rise * pow(run, -1, self.p)
        x = (slope**2 - s[0] - t[0]) % self.p
        return x, (slope * (s[0] - x) - s[1]) % self.p

    def times(self, scalar: int, point):
        total = None
        for bit in f"{scalar % self.n:b}":
            total = self.add(self.add(total, total), point if bit == "1" else None)
        return total

    def accepts(self, r: int, s: int, point, z: int) -> bool:
        prehashed = utils.Prehashed(hashes.SHA256() if self.size == 32 else hashes.SHA384())
        try:
            self.key(point).verify(
                utils.encode_dss_signature(r, s), self.be(z), ec.ECDSA(prehashed)
            )
        except (InvalidSignature, ValueError):
            return False
        return True

    def sign(self, d: int, z: int, extra: bytes = b"") -> tuple[int, int]:
        """RFC 6979 with SHA-256, and with the additional data of its section 3.6."""
        key, value = bytes(32), b"\1" * 32
        for separator in b"\0", b"\1":
            key = hmac.digest(key, value + separator + self.be(d, z % self.n) + extra, "sha256")
            value = hmac.digest(key, value, "sha256")
        stream = b""
        while len(stream) < self.size:
            stream += (value := hmac.digest(key, value, "sha256"))
        k = int.from_bytes(stream[: self.size], "big")
        r = self.times_generator(k)[0] % self.n
        return r, (z + r * d) * pow(k, -1, self.n) % self.n


CURVES = {
    "p256": Curve(
        ec.SECP256R1(), 2**256 - 2**224 + 2**192 + 2**96 - 1,
        0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551, -3,
    ),
    "secp256k1": Curve(
        ec.SECP256K1(), 2**256 - 2**32 - 977, 2**256 - 0x14551231950B75FC4402DA1732FC9BEBF, 0
    ),
    "p384": Curve(
        ec.SECP384R1(), 2**384 - 2**128 - 2**96 + 2**32 - 1,
        2**384 - 0x389CB27E0BC8D220A7E5F24DB74F58851313E695333AD68D, -3,
    ),
}  # fmt: skip
P256 = CURVES["p256"]

# RFC 6979, A.2.5. The last message is from Go's tests: its first candidate nonce is above n.
RFC_6979_KEY = 0xC9AFA9D845BA75166B5C215767B1D6934E50C3DB36E89B127B8A622B120F6721
RFC_6979 = {
    b"sample": "efd48b2aacb6a8fd1140dd9cd45e81d69d2c877b56aaf991c34d0ea84eaf3716"
    "f7cb1c942d657c41d436c7a1b6e29f65f3e900dbb9aff4064dc4ab2f843acda8",
    b"test": "f1abb023518351cd71d881567b1ea663ed3efcf6c5132b354f28d3b0b7d38367"
    "019f4113742a2b14bd25926b49c649155f267e60d3814b4c0cc84250e46f0083",
    b"wv[vnX": "efd9073b652e76da1b5a019c0e4a2e3fa529b035a6abb91ef67f0ed7a1f21234"
    "3db4706c9d9f4a4fe13bb5e08ef0fab53a57dbab2061c83a35fa411c68d2ba33",
}
# NIST CAVP, the first case of the ECC CDH primitive for P-256: d, the peer's x and y, the secret.
NIST_CDH = (
    0x7D7DC5F71EB29DDAF80D6214632EEAE03D9058AF1FB6D22ED80BADB62BC1A534,
    0x700C48F77F56584C5CC632CA65640DB91B6BACCE3A4DF6B42CE7CC838833D287,
    0xDB71E509E3FD9B060DDB20BA5C51DCC5948D46FBF640DFE0441782CAB85FA4AC,
    0x46FC62106420FF012E54A434FBDD2D25CCC5852060561E68040DD7778997BD7B,
)


def scalars(curve: Curve) -> list[int]:
    n, rng = curve.n, Random(curve.n)
    edges = [1, 2, 3, 30, n // 2, n // 2 + 1, 2 ** (8 * curve.size - 1), 2**128 - 1]
    return [rng.randrange(1, n), rng.randrange(1, n), *edges, n - 30, n - 2, n - 1]


def _bad_scalars(curve):
    return [0, curve.n + 1, 256**curve.size - 1, curve.n]


def _bad_points(curve):
    x, y = next(curve.points_from(0))
    twisted = next(point for point in map(curve.lift, count()) if not curve.holds(point))
    top = 256**curve.size - 1
    return [(x + curve.p, y), (x, y ^ 1), twisted, (curve.p, curve.p), (top, top), (0, 0)]


def _public(curve):
    good = [((curve.be(d),), curve.be(*curve.times_generator(d)), True) for d in scalars(curve)]
    return good + [((curve.be(d),), bytes(2 * curve.size), False) for d in _bad_scalars(curve)]


def _shared(curve):
    # On P-256 the first of these has x = 0.
    peers = [curve.times_generator(curve.n // 3), *islice(curve.points_from(0), 2)]
    good = []
    for k, d in enumerate(scalars(curve)):
        secret = ec.derive_private_key(d, curve.named).exchange(ec.ECDH(), curve.key(peers[k % 3]))
        good.append(((curve.be(d), curve.be(*peers[k % 3])), secret, True))
    if curve is P256:
        good.append(
            ((curve.be(NIST_CDH[0]), curve.be(*NIST_CDH[1:3])), curve.be(NIST_CDH[3]), True)
        )
    bad = [(d, peers[0]) for d in _bad_scalars(curve)] + [(5, p) for p in _bad_points(curve)]
    return good + [((curve.be(d), curve.be(*p)), bytes(curve.size), False) for d, p in bad]


def _messages(curve):
    digests = [curve.n // 7, curve.n // 5, 0, curve.n, 256**curve.size - 1, curve.n - 1, 1]
    return list(zip(scalars(curve)[:5] + scalars(curve)[-2:], digests, strict=True))


def _sign(curve):
    good = []
    for d, z in _messages(curve):
        signature = curve.sign(d, z)
        assert curve.accepts(*signature, curve.times_generator(d), z)
        if z < 2**256:
            method = ec.ECDSA(utils.Prehashed(hashes.SHA256()), deterministic_signing=True)
            theirs = ec.derive_private_key(d, curve.named).sign(z.to_bytes(32, "big"), method)
            assert signature == utils.decode_dss_signature(theirs)
        good.append(((curve.be(d), curve.be(z)), curve.be(*signature), True))
    for message, known in RFC_6979.items() if curve is P256 else ():
        inputs = curve.be(RFC_6979_KEY), hashlib.sha256(message).digest()
        good.append((inputs, bytes.fromhex(known), True))
    refused = [(curve.be(d), curve.be(1)) for d in _bad_scalars(curve)]
    return good + [(inputs, bytes(2 * curve.size), False) for inputs in refused]


def _hedged(curve):
    good = [
        ((curve.be(d), curve.be(z), extra), curve.be(*curve.sign(d, z, extra)), True)
        for (d, z), extra in zip(
            _messages(curve), [Random(1).randbytes(32), bytes(32)], strict=False
        )
    ]
    return [*good, ((bytes(32),) * 3, bytes(64), False)]


def _with_weights(curve, point, u1, u2, r):
    """The signature and digest for which a verifier computes u1 G + u2 point."""
    s = r * pow(u2, -1, curve.n) % curve.n
    return r, s, point, u1 * s % curve.n


def _verify(curve):
    n, p = curve.n, curve.p
    tried = [(*curve.sign(d, z), curve.times_generator(d), z) for d, z in _messages(curve)]
    r, s, point, z = tried[0]
    # The halves are equal or opposite: at the end, at the start, and on the way.
    halves = [(7, 7 * r, r), (1, 1, 1), (1, 2**200 + 5, 2**200 + 1), (-1, 2**200 + 5, 2**200 + 1),
              (-1, 3, 3), (7, -7 * r, r), (5, 0, r)]  # fmt: skip
    for d, u1, u2 in halves:
        x = curve.times_generator((u1 + d * u2) % n or 1)[0]
        tried.append(_with_weights(curve, curve.times_generator(d), u1, u2, x % n))
    # The sum's x is r + n, which is right; or it is r + n - p, which is not.
    for start, claimed in (n + 1, -n), (1, p - n):
        total = next(curve.points_from(start))
        key = curve.times(pow(3, -1, n), curve.add(total, curve.times_generator(-2)))
        tried.append(_with_weights(curve, key, 2, 3, total[0] + claimed))
    small_r = tried[-2]
    tried += [(small_r[0] + n, *small_r[1:]), (r, n - s, point, z), (r, s, point, z + 1)]
    tried += [(a, b, point, z) for a, b in [(0, s), (r, 0), (0, 0), (n, s), (r, n), (s, r)]]
    one = _with_weights(curve, point, 0, r := curve.times(5, point)[0], r)
    tried.append((one[0], one[1] + n, *one[2:]))
    found = [
        ((curve.be(*t[:2]), curve.be(*t[2]), curve.be(t[3])), None, curve.accepts(*t))
        for t in tried
    ]
    verdicts = [verdict for _, _, verdict in found]
    assert verdicts[7:17] == [True] * 4 + [False, False, True, True, False, False]
    signature, _, digest = found[0][0]
    return found + [
        ((signature, curve.be(*bad), digest), None, False) for bad in _bad_points(curve)
    ]


def _encodings(curve):
    points = [curve.times_generator(d) for d in (1, -1, 2, 3)] + [next(curve.points_from(0))]
    return [(curve.be(x, y), bytes([2 + y % 2]) + curve.be(x)) for x, y in points]


def _compress(curve):
    good = [((pk,), short, True) for pk, short in _encodings(curve)]
    return good + [((curve.be(*bad),), bytes(33), False) for bad in _bad_points(curve)]


def _decompress(curve):
    good = [((short,), pk, True) for pk, short in _encodings(curve)]
    unreduced, _, twisted, *_ = _bad_points(curve)
    bad = [bytes([tag]) + good[0][1][:32] for tag in (0, 1, 4, 6, 0x82)]
    bad += [b"\2" + curve.be(x) for x, _ in (unreduced, twisted)]
    return good + [((short,), bytes(64), False) for short in bad]


def _keypair(curve):
    found = []
    for number in Random(4).getrandbits(320), 2**320 - 1, 0, curve.n, curve.n - 1:
        d = number % curve.n or 1
        found.append(
            ((number.to_bytes(40, "little"),), curve.be(*curve.times_generator(d), d), None)
        )
    return found


MAKERS = {
    f"{name}_{op}": partial(maker, curve)
    for name, curve in CURVES.items()
    for op, maker in {
        "public": _public,
        "shared": _shared,
        "sign": _sign,
        "verify": _verify,
    }.items()
} | {
    "p256_keypair": partial(_keypair, P256),
    "p256_sign_hedged": partial(_hedged, P256),
    "p256_compress": partial(_compress, P256),
    "p256_decompress": partial(_decompress, P256),
    "p256_check_public": lambda: [(inputs, None, good) for inputs, _, good in _compress(P256)],
}
