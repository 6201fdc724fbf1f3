"""Which copies of a shard a read may use, and in what order: the `preference` parameter, and else the nodes' load."""

import random
from collections.abc import Sequence

import mmh3

from tamis.cluster.node_filters import select_nodes
from tamis.cluster.shard_record import ShardRecord
from tamis.errors import IllegalArgumentError
from tamis.node.node import Node


class Preference:
    __slots__ = ("_node", "_only", "_preferred", "_text", "shards")

    def __init__(self, node: Node, text: str) -> None:
        self.shards: set[int] | None = None  # the only numbers to search
        self._node = node
        self._preferred: set[str] | None = None
        self._only = False
        if text.startswith("_shards:"):
            listed, _, text = text.removeprefix("_shards:").partition("|")
            self.shards = _shard_numbers(listed)
        self._text = text
        if text.startswith("_"):
            self._prefer_nodes(text)

    def order(self, record: ShardRecord) -> Sequence[str]:
        """The nodes of the active copies, best first."""
        copies = record.active
        if self._only and copies:
            copies = tuple(copy for copy in copies if self._is_preferred(copy))
            if not copies:
                raise IllegalArgumentError(f"no data nodes with criteria [{self._text}] hold shard [{record.number}]")
        if len(copies) < 2:
            return copies
        if self._text and self._preferred is None:  # a session's name: the same copy for as long as that one lasts
            return sorted(copies, key=lambda copy: mmh3.hash(ascii((self._text, record.number, copy))))
        own = self._node.id
        return sorted(
            copies, key=lambda copy: (not self._is_preferred(copy), self._load(copy), copy != own, random.random())
        )

    def _prefer_nodes(self, text: str) -> None:
        node = self._node
        kind, _, criteria = text.partition(":")
        if kind not in ("_local", "_only_local", "_prefer_nodes", "_only_nodes"):
            raise IllegalArgumentError(f"no Preference for [{kind}]")
        filters = ["_local"] if kind.endswith("_local") else criteria.split(",")
        self._preferred = {record.id for record in select_nodes(node.cluster.state, node.id, filters)}
        self._only = kind.startswith("_only")
        if self._only and not self._preferred:
            raise IllegalArgumentError(f"no data nodes with criteria [{criteria}] found")

    def _is_preferred(self, copy: str) -> bool:
        return self._preferred is not None and copy in self._preferred

    def _load(self, copy: str) -> float:
        node = self._node
        return node.pools.search.unfinished if copy == node.id else node.transport.load(copy)


def _shard_numbers(listed: str) -> set[int]:
    try:
        return {int(number) for number in listed.split(",")}
    except ValueError:
        raise IllegalArgumentError(f"the preference [_shards] takes shard numbers, not [{listed}]") from None
