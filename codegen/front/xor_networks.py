"""Few XORs for several sums of the same signals. A signal is named by its truth table."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations

Gate = tuple[str, int, int]
"""(operation, a, b); `not` ignores b."""
Gates = dict[int, Gate]
"""The gate that makes each signal, operands first."""
_LONGEST_SHORTENED = 8


class Span:
    """The sums of some signals, by Gaussian elimination. Earlier signals are preferred."""

    def __init__(self, signals: Iterable[int]) -> None:
        self._rows: dict[int, tuple[int, frozenset[int]]] = {}
        for signal in signals:
            rest, terms = self._reduced(signal)
            if rest:
                self._rows[rest.bit_length()] = rest, terms ^ {signal}

    def __len__(self) -> int:
        return len(self._rows)

    def _reduced(self, signal: int) -> tuple[int, frozenset[int]]:
        terms: frozenset[int] = frozenset()
        while signal and (row := self._rows.get(signal.bit_length())):
            signal, terms = signal ^ row[0], terms ^ row[1]
        return signal, terms

    def terms(self, signal: int) -> frozenset[int] | None:
        """The signals whose sum it is, if there are any."""
        rest, terms = self._reduced(signal)
        return None if rest else terms


def add_sums(targets: Iterable[int], signals: Sequence[int], full: int, gates: Gates) -> bool:
    """Adds gates for targets that are sums of the signals and of 1; False if one is not.

    Each step makes the pair that most sums still hold (Paar's rule), unless some target is one XOR
    away. A sum takes a new signal in wherever that leaves it fewer terms, even by cancelling.
    """
    span = Span([*signals, full])
    sums: dict[int, set[int]] = {}
    inverted = []
    for target in targets:
        found = span.terms(target)
        if found is None:
            return False
        if full in found and len(found) > 1:
            inverted.append(target)
        if len(plain := set(found) - {full}) > 1:
            sums[target ^ (full if full in found else 0)] = plain
    known = dict.fromkeys(signals)
    while sums := {target: terms for target, terms in sums.items() if target not in known}:
        a, b = _next_pair(sums, known)
        made = a ^ b
        if made not in known:
            known[made] = None
            gates.setdefault(made, ("xor", a, b))
        for terms in sums.values():
            if a in terms and b in terms:
                terms ^= {a, b, made}
            elif len(terms) > 2:
                _shorten(terms, made, known)
    for target in inverted:
        gates.setdefault(target, ("not", target ^ full, target ^ full))
    return True


def _next_pair(sums: dict[int, set[int]], known: dict[int, None]) -> tuple[int, int]:
    for target in sums:
        for signal in known:
            if target ^ signal in known:
                return signal, target ^ signal
    counts = Counter(pair for terms in sums.values() for pair in combinations(sorted(terms), 2))
    return max(counts, key=counts.__getitem__)


def _shorten(terms: set[int], made: int, known: dict[int, None]) -> None:
    """Three terms may be the new signal and one other."""
    for group in combinations(sorted(terms), 3) if len(terms) <= _LONGEST_SHORTENED else ():
        if (other := group[0] ^ group[1] ^ group[2] ^ made) in known:
            terms ^= {*group}
            terms ^= {made}
            terms ^= {other}
            return
