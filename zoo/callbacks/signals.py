"""Turns Ctrl-C and a scheduler's signals into a clean stop."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from zoo.errors import STOP_SIGNALS, Interrupted


class Signals:
    """A signal raises `Interrupted` at once, unless `deferring`: then it waits to be found in `received`."""

    def __init__(self) -> None:
        self.received: int | None = None
        self.deferring = False

    @contextmanager
    def handled(self) -> Iterator[Signals]:
        previous = {number: signal.getsignal(number) for number in STOP_SIGNALS}
        self.install()
        try:
            yield self
        except Exception:
            self.check()  # Ctrl-C reaches child processes too, and their death is not the cause
            raise
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def install(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, self._handle)

    def check(self) -> None:
        if self.received:
            raise Interrupted(self.received)

    def _handle(self, number: int, frame: Any) -> None:
        insisting = number == self.received == signal.SIGINT
        self.received = number
        if insisting or not self.deferring:
            raise Interrupted(number)
