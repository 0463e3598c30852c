"""FourQ, SchnorrQ and Montgomery curves in plain affine arithmetic, as an independent reference."""

from hashlib import sha512

P = 2**127 - 1
N = 0x29CBC14E5E0A72F05397829CBC14E5DFBD004DFE0F79992FB2540EC7768CE7
D = (0x00000000000000E40000000000000142, 0x5E472F846657E0FCB3821488F1FC0C8D)
G = (
    (0x1A3472237C2FB305286592AD7B3833AA, 0x1E1F553F2878AA9C96869FB360AC77F6),
    (0x0E3FEE9BA120785AB924A2462BCBB287, 0x6E1C4AF8630E024249A7C344844C8B5C),
)
NEUTRAL = ((0, 0), (1, 0))

# The prime, A, the base point's u, and its order.
MONTGOMERY = {
    "x159": (2**159 - 91, 197782, 3, 91343852333181432387730411159116468190437625759),
    "x191": (2**191 - 19, 564350, 5, 392318858461667547739736838960430400724412192058389075141),
    "x223": (
        2**223 - 235, 3950058, 4,
        1684996666696914987166688442938727659941417366336584335026219984087,
    ),
    "x25519": (2**255 - 19, 486662, 9, 2**252 + 27742317777372353535851937790883648493),
}  # fmt: skip


def le(value: int, length: int = 32) -> bytes:
    return value.to_bytes(length, "little")


def number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _mul(a, b):
    return (a[0] * b[0] - a[1] * b[1]) % P, (a[0] * b[1] + a[1] * b[0]) % P


def _sum(a, b):
    return a[0] + b[0], a[1] + b[1]


def divide(a, b):
    scale = pow(b[0] ** 2 + b[1] ** 2, -1, P)
    return _mul(a, (b[0] * scale, -b[1] * scale))


def add(p, q):
    xx, yy = _mul(p[0], q[0]), _mul(p[1], q[1])
    t = _mul(D, _mul(xx, yy))
    x = divide(_sum(_mul(p[0], q[1]), _mul(p[1], q[0])), (1 + t[0], t[1]))
    return x, divide(_sum(yy, xx), (1 - t[0], -t[1]))


def times(scalar: int, point=G):
    result = NEUTRAL
    for bit in f"{scalar:b}":
        result = add(result, result)
        if bit == "1":
            result = add(result, point)
    return result


def encode(point) -> bytes:
    return b"".join(le(half, 16) for coordinate in point for half in coordinate)


def compress(point) -> bytes:
    x = point[0]
    return le(number(encode(point)[32:]) | (x[0] or x[1]) >> 126 << 255)


def sign(sk: bytes, message: bytes) -> tuple[bytes, bytes]:
    """The public key and the signature."""
    secrets = sha512(sk).digest()
    a, r = number(secrets[:32]), number(sha512(secrets[32:] + message).digest()[:32])
    pk, commitment = compress(times(a)), compress(times(r))
    h = number(sha512(commitment + pk + message).digest()[:32])
    return pk, commitment + le((r - a * h) % N)


def montgomery(p: int, a: int, scalar: bytes, point: bytes) -> bytes:
    """By chords and tangents on B y^2 = x^3 + A x^2 + x, with B chosen so that (u, 1) is on it."""
    bits = p.bit_length()
    k = number(scalar) % 2**bits & ~7 | 1 << bits - 1
    u = number(point) % 2**bits % p
    b = (u**3 + a * u * u + u) % p

    def plus(s, t):
        if s is None or t is None:
            return s or t
        if s[0] == t[0] and (s[1] + t[1]) % p == 0:
            return None
        if s == t:
            slope = (3 * s[0] ** 2 + 2 * a * s[0] + 1) * pow(2 * b * s[1], -1, p)
        else:
            slope = (t[1] - s[1]) * pow(t[0] - s[0], -1, p)
        x = (b * slope * slope - a - s[0] - t[0]) % p
        return x, (slope * (s[0] - x) - s[1]) % p

    result = None
    for bit in f"{k:b}" if b else "":
        result = plus(result, result)
        if bit == "1":
            result = plus(result, (u, 1))
    return le(result[0] if result else 0, len(scalar))
