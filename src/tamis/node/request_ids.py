"""Numbers this node's write requests, so that a shard can tell a retry from a new request."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from tamis.cluster.records import new_id
from tamis.shard.operations import RequestId


class RequestIds:
    def __init__(self) -> None:
        self._sender = new_id()
        self._numbers = count()
        self._open: OrderedDict[int, None] = OrderedDict()

    @property
    def any_open(self) -> bool:
        return bool(self._open)

    @contextmanager
    def open(self) -> Iterator[RequestId]:
        """Every attempt at the request must be made within the block."""
        number = next(self._numbers)
        self._open[number] = None
        try:
            yield RequestId(self._sender, number, oldest_open=next(iter(self._open)))
        finally:
            del self._open[number]
