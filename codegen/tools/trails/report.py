"""What a search has proved, as JSON's data and as text."""

from collections.abc import Iterator, Sequence
from textwrap import fill
from typing import Any

from codegen.errors import CheckFailed

from .bounds import cipher_bound
from .check import round_weights
from .extract import SourceRound
from .round import Kind
from .space import stays_active
from .state import Best, State

MARKOV = (
    "Weights assume that the inputs of all additions are independent and uniform (the Markov "
    "assumption). They are those of single trails, not of differentials or linear hulls."
)
_CONSTANTS = "A constant that is added counts as a random key, whatever its value."
_KEYS = "A key that is added counts as a uniform word."
_DIES_OUT = (
    "The round is not shown to be a permutation, so a trail may die out, and longer ones need "
    "weigh no more."
)


def summary(
    source: SourceRound,
    kind: Kind,
    count: bool,
    state: State,
    rounds: int,
    cipher_rounds: int | None,
) -> dict[str, Any]:
    best = state.best[:rounds]
    weights = [length.weight for length in best]
    data: dict[str, Any] = {
        "op": source.name,
        "kind": kind,
        "rounds": rounds,
        "complete": len(best) == rounds,
        "words": list(source.state),
        "widths": source.round.widths,
        "keys": list(source.keys),
        "weights": weights,
    }
    if count:
        data["counts"] = [length.count for length in best]
    bounds = list(weights)
    if len(best) < rounds and state.attempt:
        data["at_least"] = state.attempt.weight
        bounds.append(state.attempt.weight)
    data["trail"] = _trail(source, kind, best[-1]) if best else None
    active = stays_active(source.round, kind)
    if cipher_rounds:
        bound = cipher_bound(bounds, cipher_rounds, active)
        data["cipher"] = {"rounds": cipher_rounds, "at_least": bound}
    nodes = source.round.nodes
    added = {nodes[i].operation for node in nodes if node.is_addition for i in node.operands}
    notes = (
        (MARKOV, True),
        (_KEYS, "key" in added),
        (_CONSTANTS, "constant" in added),
        (_DIES_OUT, not active),
    )
    data["assumptions"] = [note for note, applies in notes if applies]
    return data


def _trail(source: SourceRound, kind: Kind, best: Best) -> dict[str, Any]:
    round_ = source.round
    weights = round_weights(round_, kind, best.trail)
    if sum(weights) != best.weight:
        raise CheckFailed(f"a trail recorded at weight {best.weight} weighs {sum(weights)}")
    widths = [round_.nodes[index].width for index in round_.additions]
    return {
        "states": [_hex(state, round_.widths) for state in best.trail.states],
        "additions": [
            [_hex(triple, [width] * 3) for triple, width in zip(triples, widths, strict=True)]
            for triples in best.trail.additions
        ],
        "weights": weights,
    }


def _hex(words: Sequence[int], widths: Sequence[int]) -> list[str]:
    return [f"{word:0{(width + 3) // 4}x}" for word, width in zip(words, widths, strict=True)]


def text(data: dict[str, Any]) -> str:
    return "\n".join(_lines(data))


def _lines(data: dict[str, Any]) -> Iterator[str]:
    linear, weights = data["kind"] == "linear", data["weights"]
    measure = "absolute correlation" if linear else "probability"
    yield f"Best {data['kind']} trails of {data['op']}. A weight is -log2 of the {measure}."
    if data["keys"]:
        yield f"Taken as round keys: {', '.join(data['keys'])}."
    yield ""
    rows = [[str(index + 1), str(weight)] for index, weight in enumerate(weights)]
    for row, count in zip(rows, data.get("counts", ()), strict=False):
        row.append(f"{count:,}")
    if "at_least" in data:
        rows.append([str(len(weights) + 1), f">= {data['at_least']}"])
    yield from _table(["rounds", "weight", *(["trails"] if "counts" in data else [])], rows)
    if not data["complete"]:
        yield f"\nStopped with {len(weights)} of {data['rounds']} rounds done. The above is proved."
    if trail := data["trail"]:
        what = "masks" if linear else "differences"
        yield f"\nOne best trail of {_rounds(len(weights))}: the {what} after each, in hex.\n"
        costs = ["", *map(str, trail["weights"])]
        rows = [[str(index), *state, costs[index]] for index, state in enumerate(trail["states"])]
        yield from _table(["round", *data["words"], "weight"], rows)
    if cipher := data.get("cipher"):
        bound = cipher["at_least"]
        yield (
            f"\nEvery trail of {_rounds(cipher['rounds'])} weighs at least {bound}: "
            f"its {measure} is at most 2^-{bound}."
        )
    yield ""
    yield from (fill(note, 100) for note in data["assumptions"])


def _rounds(count: int) -> str:
    return f"{count} round{'s' * (count != 1)}"


def _table(header: list[str], rows: list[list[str]]) -> Iterator[str]:
    widths = [
        max(len(row[column]) for row in [header, *rows] if column < len(row))
        for column in range(len(header))
    ]
    for row in [header, *rows]:
        yield "  ".join(map(str.rjust, row, widths)).rstrip()
