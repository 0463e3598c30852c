"""What a proof attempt says."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

RESULT, TIMING, CONDUCT = "result", "timing", "conduct"


class Status(StrEnum):
    PROVED = "proved"
    PARTLY = "partly proved"
    """All that was tried holds, but a claim was left out, or shown only on samples."""
    NOT_PROVED = "not proved"
    WRONG = "wrong"


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=list(Status).index, default=Status.PROVED)


class Failure(Exception):
    """Ends the attempt on a claim: the code is wrong, or else an obligation stays open."""

    def __init__(
        self,
        claim: str,
        status: Status,
        detail: str,
        address: int | None = None,
        inputs: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(detail)
        self.claim, self.status, self.detail = claim, status, detail
        self.address, self.inputs = address, inputs or {}

    def verdict(
        self, function: str, describe: Callable[[int | None], str], context: str = ""
    ) -> "Verdict":
        detail = self.detail + context
        return Verdict(
            function, self.claim, self.status, detail, describe(self.address), self.inputs
        )


def wrong(claim: str, detail: str) -> Failure:
    return Failure(claim, Status.WRONG, detail)


def unproved(claim: str, detail: str, address: int | None = None) -> Failure:
    return Failure(claim, Status.NOT_PROVED, detail, address)


@dataclass(frozen=True)
class Verdict:
    function: str
    claim: str
    status: Status
    detail: str
    """What was shown, what is wrong, or what stays open."""
    instruction: str = ""
    inputs: Mapping[str, str] = field(default_factory=dict)
    """For a wrong result, arguments that show it, as bytes in memory order."""


@dataclass(frozen=True)
class Report:
    cpu: str
    verdicts: Sequence[Verdict]

    @property
    def status(self) -> Status:
        return worst(verdict.status for verdict in self.verdicts)

    @property
    def proved(self) -> bool:
        return self.status is Status.PROVED

    @property
    def holds(self) -> bool:
        """Whether nothing that was tried failed."""
        return self.status in (Status.PROVED, Status.PARTLY)

    def as_json(self) -> dict[str, Any]:
        return {
            "cpu": self.cpu,
            "status": self.status,
            "verdicts": [asdict(verdict) for verdict in self.verdicts],
        }

    def __str__(self) -> str:
        lines = []
        for verdict in self.verdicts:
            lines.append(f"{verdict.function}: {verdict.claim} {verdict.status}: {verdict.detail}")
            lines += [f"    at {verdict.instruction}"] * bool(verdict.instruction)
            lines += [f"    {name} = {data}" for name, data in verdict.inputs.items()]
        return "\n".join(lines)
