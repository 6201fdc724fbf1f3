"""Ids for documents that come without one.

Like Elasticsearch's they are 20 URL-safe characters. They also sort by time, and those of one batch differ only at
the end, so that they compress well in a segment's dictionary.
"""

import base64
import secrets
import string
import time

_BASE64 = string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"
_ASCENDING = "".join(sorted(_BASE64))
_TO_ASCENDING = str.maketrans(_BASE64, _ASCENDING)
_COUNTERS = [first + second for first in _ASCENDING for second in _ASCENDING]
_RANDOM_BITS = 54
_COUNTER_BITS = 12


def generate_ids(count: int) -> list[str]:
    ids: list[str] = []
    while len(ids) < count:
        prefix = _new_prefix()
        ids += [prefix + counter for counter in _COUNTERS[: count - len(ids)]]
    return ids


def _new_prefix() -> str:
    """Nine characters of microseconds, then nine random ones."""
    microseconds = time.time_ns() // 1000
    number = (microseconds << _RANDOM_BITS | secrets.randbits(_RANDOM_BITS)) << _COUNTER_BITS
    return base64.urlsafe_b64encode(number.to_bytes(15)).decode().translate(_TO_ASCENDING)[:-2]
