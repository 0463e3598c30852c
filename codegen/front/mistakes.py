"""Gathers a source's errors, so that one run reports several."""

from collections.abc import Sequence

from codegen.errors import InputError

MOST_REPORTED = 20


class Mistakes(InputError):
    """Reads as its first error, but prints them all."""

    def __init__(self, errors: Sequence[InputError]) -> None:
        flat = [one for error in errors for one in getattr(error, "errors", [error])]
        self.errors: list[InputError] = list({str(error): error for error in flat}.values())
        super().__init__(flat[0].cause, flat[0].location, flat[0].hint)

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors[:MOST_REPORTED]))
