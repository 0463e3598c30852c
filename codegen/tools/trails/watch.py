"""Watches over a running search: progress, the time limit, checkpoints and signals."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from .checkpoint import Checkpoint
from .state import State

_SAVE_SECONDS = 10.0
_QUIET_SECONDS = 2.0
_LOG_SECONDS = 10.0
_REDRAW_SECONDS = 0.25


class Watch:
    """The `go_on` of a search. `signal` is the number of the one that stopped it, if any."""

    def __init__(self, seconds: float | None, checkpoint: Checkpoint | None, quiet: bool) -> None:
        self.signal = 0
        self._seconds, self._checkpoint, self._quiet = seconds, checkpoint, quiet
        self._terminal = sys.stderr.isatty()
        self._began = monotonic()
        self._next_save, self._next_line = _SAVE_SECONDS, _QUIET_SECONDS

    def __call__(self, state: State) -> bool:
        elapsed = monotonic() - self._began
        if self._checkpoint and elapsed >= self._next_save:
            self._checkpoint.save(state)
            self._next_save = elapsed + _SAVE_SECONDS
        if not self._quiet and state.attempt and elapsed >= self._next_line:
            line = (
                f"{elapsed:.0f} s: {len(state.best) + 1} rounds weigh at least "
                f"{state.attempt.weight}; {len(state.attempt.branches)} branches open, "
                f"{state.nodes / 1e6:,.0f} million nodes"
            )
            self._show(f"\r{line}\x1b[K" if self._terminal else f"{line}\n")
            self._next_line = elapsed + (_REDRAW_SECONDS if self._terminal else _LOG_SECONDS)
        return not self.signal and (self._seconds is None or elapsed < self._seconds)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Turns an interrupt into an orderly stop, so that nothing proved is lost."""

        def note(number: int, frame: object) -> None:
            self.signal = number

        in_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        before = {number: signal.signal(number, note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
            if self._terminal and not self._quiet:
                self._show("\r\x1b[K")

    @staticmethod
    def _show(text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)
