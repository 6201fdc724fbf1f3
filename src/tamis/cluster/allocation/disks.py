"""How full the nodes' disks are, and the watermarks that say how full they may be."""

from collections.abc import Mapping

import msgspec

from tamis.settings import NodeSettings
from tamis.settings.base import Setting
from tamis.settings.values import Watermark

LOW, HIGH, FLOOD_STAGE = NodeSettings.watermark_low, NodeSettings.watermark_high, NodeSettings.watermark_flood_stage
# A watermark that was left at its default percentage asks for no more free bytes than these.
_MAX_HEADROOM = {LOW: 200 << 30, HIGH: 150 << 30, FLOOD_STAGE: 1 << 30}


class DiskUsage(msgspec.Struct, frozen=True):
    total: int
    free: int
    shards: dict[str, int] = {}  # the size of each copy, by "<index uuid>/<number>"


class Disks:
    """The last measurements, corrected for the copies that have been placed or taken away since."""

    def __init__(self, usage: Mapping[str, DiskUsage], settings: NodeSettings) -> None:
        self.usage = usage if settings.disk_threshold_enabled else {}
        self.sizes: dict[str, int] = {}
        for disk in self.usage.values():
            for key, size in disk.shards.items():
                self.sizes[key] = max(size, self.sizes.get(key, 0))
        self._settings = settings
        self._headroom = {
            (node, watermark): _headroom(disk, watermark, settings)
            for node, disk in self.usage.items()
            for watermark in _MAX_HEADROOM
        }
        self._free = {
            node: disk.free + sum(self.sizes[key] for key in disk.shards) for node, disk in self.usage.items()
        }

    def count(self, node: str, key: str, change: int) -> None:
        if node in self._free:
            self._free[node] -= change * self.sizes.get(key, 0)

    def will_exceed(self, node: str, watermark: Setting[Watermark], added: int = 0) -> bool:
        """Once the moves under way are done. A disk that has not been measured is taken to have room."""
        return node in self._free and self._free[node] - added < self._headroom[node, watermark]

    def exceeds(self, node: str, watermark: Setting[Watermark]) -> bool:
        return node in self.usage and self.usage[node].free < self._headroom[node, watermark]

    def describe(self, watermark: Setting[Watermark]) -> str:
        return f"[{watermark.name}={self._settings.raw.get(watermark.name, watermark.default)}]"


def _headroom(disk: DiskUsage, watermark: Setting[Watermark], settings: NodeSettings) -> float:
    default = min(watermark.read(watermark.default).free_of(disk.total), _MAX_HEADROOM[watermark])
    return settings.given(watermark, Watermark(free_bytes=int(default))).free_of(disk.total)
