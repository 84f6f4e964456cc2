"""A few requests at work, a bounded queue behind them, and a quick refusal for the rest."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from threading import BoundedSemaphore

from werkzeug.exceptions import ServiceUnavailable


class Turns:
    def __init__(self, working: int, waiting: int) -> None:
        self._places = BoundedSemaphore(working + waiting)
        # Few threads do the work, as each one comes to hold its own heap and PROJ database.
        self._pool = ThreadPoolExecutor(working, thread_name_prefix="geodet-requests")

    @contextmanager
    def place(self) -> Iterator[Executor]:
        """A place in the queue, and where to submit the work that it is for."""
        if not self._places.acquire(blocking=False):
            raise ServiceUnavailable("Too many requests are waiting. Try again.", retry_after=1)
        try:
            yield self._pool
        finally:
            self._places.release()
