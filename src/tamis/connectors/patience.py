"""How long, and through which troubles, a connector keeps trying."""

import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import TypeVar

from tamis.connectors.client import RefusedError, ServerError, UnreachableError

FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 5.0
PATIENCE_SECONDS = 300.0
REPORT_SECONDS = 60.0

Result = TypeVar("Result")


@dataclass
class Patience:
    """Waits some minutes for a busy server. If `endless`, waits for ever, and through outages too.

    An outage hides whether a write arrived, so endless patience suits only writes that have ids.
    """

    endless: bool = False
    on_trouble: Callable[[str], None] = lambda message: None  # called on any thread
    exhausted: threading.Event = field(default_factory=threading.Event)  # set it to end all waiting with an error
    _next_report: float = field(default=0.0, init=False)

    def call(self, attempt: Callable[[], Result]) -> Result:
        deadline = time.monotonic() + PATIENCE_SECONDS
        pause = FIRST_PAUSE_SECONDS
        while True:
            try:
                return attempt()
            except ServerError as error:
                if not self._may_pass(error):
                    raise
                self._report(error)
                too_late = not self.endless and time.monotonic() > deadline
                if too_late or self.exhausted.wait(pause * random.uniform(0.5, 1)):
                    raise ServerError(f"the server keeps refusing writes: {error.reason}") from None
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _may_pass(self, error: ServerError) -> bool:
        if isinstance(error, RefusedError):
            failed = error.http_status >= HTTPStatus.INTERNAL_SERVER_ERROR
            return error.http_status == HTTPStatus.TOO_MANY_REQUESTS or (self.endless and failed)
        return self.endless and isinstance(error, UnreachableError)

    def _report(self, error: ServerError) -> None:
        if time.monotonic() >= self._next_report:
            self._next_report = time.monotonic() + REPORT_SECONDS
            self.on_trouble(f"Waiting for the server: {error.reason}")
