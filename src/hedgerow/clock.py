"""When long work must stop: at the end of its budget, or on Ctrl-C."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator

from hedgerow.errors import check_budget


class Deadline:
    """It also passes at the first Ctrl-C."""

    def __init__(self, deadline: float = math.inf) -> None:
        self.deadline, self.is_interrupted = deadline, False

    @property
    def is_over(self) -> bool:
        return self.is_interrupted or time.monotonic() >= self.deadline

    def catching_ctrl_c(self) -> contextlib.AbstractContextManager[None]:
        return on_first_ctrl_c(lambda: setattr(self, "is_interrupted", True))


class Clock(Deadline):
    """A budget, shared out among the parts of a job."""

    def __init__(self, budget: float | None, on_progress: Callable[[str], None]) -> None:
        check_budget(budget)
        super().__init__(time.monotonic() + (budget or math.inf))
        self._on_progress = on_progress
        self.start_part("", 1.0)

    def start_part(self, name: str, share: float) -> None:
        """It may take that share of the time that is left."""
        self._name, self._start = name, time.monotonic()
        self._seconds = max(1e-9, share * (self.deadline - self._start))
        if name:
            self._on_progress(name)

    def say(self, step: str) -> None:
        self._on_progress(f"{self._name}: {step}")

    @property
    def used(self) -> float:
        """The share of this part's time that has gone."""
        return 1.0 if self.is_interrupted else (time.monotonic() - self._start) / self._seconds


@contextlib.contextmanager
def on_first_ctrl_c(stop: Callable[[], None]) -> Iterator[None]:
    """The first press only calls `stop`. A second has its usual effect."""

    def handle(*_: object) -> None:
        stop()
        signal.signal(signal.SIGINT, usual)

    usual = signal.getsignal(signal.SIGINT)
    is_ours = (
        threading.current_thread() is threading.main_thread()
        and usual is signal.default_int_handler
    )
    if is_ours:
        signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, usual)
