"""The views that this node keeps for scrolls and points in time."""

import asyncio
from dataclasses import dataclass
from typing import Any

from tamis.errors import NotFoundError, RejectedError
from tamis.search.phases import Scroll
from tamis.shard.operations import ShardId
from tamis.shard.stats import Meter
from tamis.view.view import View


class SearchContextMissingError(NotFoundError):
    type = "search_context_missing_exception"


@dataclass
class Pin:
    view: View
    meter: Meter  # its shard's
    order: int  # of the shard among those of its scroll or point in time
    keep_alive: float  # seconds since its last use
    alias_filter: Any = None  # kept here, where no client can take it off
    scroll: Scroll | None = None
    expiry: asyncio.TimerHandle | None = None
    started: float = 0


class Pins:
    """Lives on the event loop. A scroll or point in time has one name, and a pin under it for each of its shards."""

    def __init__(self) -> None:
        self._pins: dict[str, dict[ShardId, Pin]] = {}
        self._scroll_names: set[str] = set()

    def add(self, name: str, shard: ShardId, pin: Pin, is_scroll: bool, limit: int) -> None:
        if name not in self._pins and len(self._pins) >= limit:
            raise RejectedError(
                f"Trying to create too many scroll contexts. Must be less than or equal to: [{limit}]. This limit can "
                "be set by changing the [search.max_open_scroll_context] setting."
            )
        if self._pins.setdefault(name, {}).setdefault(shard, pin) is pin:
            pin.started = pin.meter.start()
        if is_scroll:
            self._scroll_names.add(name)
        self.use(name, shard, None)

    def use(self, name: str, shard: ShardId, keep_alive: float | None) -> Pin:
        pin = self._pins.get(name, {}).get(shard)
        if pin is None:
            raise SearchContextMissingError(f"No search context found for id [{name}]")
        if pin.expiry is not None:
            pin.expiry.cancel()
        pin.keep_alive = pin.keep_alive if keep_alive is None else keep_alive
        pin.expiry = asyncio.get_running_loop().call_later(pin.keep_alive, self.free, [name])
        return pin

    def free(self, names: list[str] | None) -> int:
        """None stands for all scrolls. Returns the number of pins."""
        freed = 0
        for name in list(self._scroll_names) if names is None else names:
            self._scroll_names.discard(name)
            for pin in self._pins.pop(name, {}).values():
                assert pin.expiry is not None
                pin.expiry.cancel()
                pin.meter.stop(pin.started)
                freed += 1
        return freed
