"""Random tables with a structure that the compiler can find."""

from random import Random


def affine_table(rng: Random, inputs: int, outputs: int) -> list[int]:
    entries = [rng.getrandbits(outputs)]
    for _ in range(inputs):
        column = rng.getrandbits(outputs)
        entries += [entry ^ column for entry in entries]
    return entries


def _bijection(rng: Random) -> list[int]:
    while len(set(entries := affine_table(rng, 8, 8))) < 256:
        pass
    return entries


def inverse_table(rng: Random) -> list[int]:
    """The inverse modulo x^8 + x^4 + x^3 + x^2 + 1, between two random affine maps."""
    powers = [1]
    while len(powers) < 255:
        powers.append((powers[-1] << 1) ^ (0x11D * (powers[-1] >> 7)))
    inverse = {0: 0} | {power: powers[-log] for log, power in enumerate(powers)}
    before, after = _bijection(rng), _bijection(rng)
    return [after[inverse[before[x]]] for x in range(256)]
