"""How long a user's pattern may take over a text."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_BASE_SECONDS = 1.0
_SECONDS_PER_CHARACTER = 5e-6

_is_limited = ContextVar("is_limited", default=True)


def seconds_for(text: str) -> float | None:
    return _BASE_SECONDS + _SECONDS_PER_CHARACTER * len(text) if _is_limited.get() else None


@contextmanager
def without_time_limit() -> Iterator[None]:
    """For texts that have been accepted already: a busy machine must not make them fail now."""
    before = _is_limited.set(False)
    try:
        yield
    finally:
        _is_limited.reset(before)
