"""The indices behind a group's name. Each snapshot fills a new one, which then takes over the alias."""

import re
import secrets
from http import HTTPStatus
from typing import Any

from tamis.connectors.client import Client, RefusedError, index_path
from tamis.connectors.patience import Patience
from tamis.errors import IllegalArgumentError

FORMAT = 1
FORBIDDEN = re.compile(r'^[-_+.]|[\\/*?"<>| ,#:]')


class Generations:
    def __init__(self, client: Client, patience: Patience, source: str) -> None:
        self._client = client
        self._patience = patience
        self._source = source

    def live(self, name: str) -> list[str]:
        return list(self._call("GET", f"{index_path(name)}/_alias") or ())

    def create(self, name: str, definition: dict[str, Any], own: str | None) -> str:
        """`own` is the index that this sync is known to have made, perhaps from another address."""
        if FORBIDDEN.search(name) or name != name.lower():
            raise IllegalArgumentError(f"[{name}] cannot name an index; give its table an index in a config file")
        for index, described in (self._call("GET", f"{index_path(name)}/_mapping") or {}).items():
            source = described["mappings"].get("_meta", {}).get("mysql", {}).get("source")
            if index != own and (source != self._source or not _is_generation(index, name)):
                raise IllegalArgumentError(
                    f"[{name}] exists, and does not come from {self._source}; "
                    "delete it, or give its table another index in a config file"
                )
        self._prune(name, keep=self.live(name))
        mappings = definition["mappings"] | {"_meta": {"mysql": {"format": FORMAT, "source": self._source}}}

        def attempt() -> str:
            index = f"{name}-sync-{secrets.token_hex(4)}"  # anew each time, since a lost answer may hide a success
            self._client.call("PUT", index_path(index), definition | {"mappings": mappings})
            return index

        return self._patience.call(attempt)

    def count(self, index: str) -> int:
        """It makes the documents searchable first."""

        def attempt() -> int:
            for method, action in (("POST", "_refresh"), ("GET", "_count")):
                reply = self._client.call(method, f"{index_path(index)}/{action}")
                if reply["_shards"]["failed"] or not reply["_shards"]["successful"]:
                    raise RefusedError(f"[{index}] is not available", HTTPStatus.SERVICE_UNAVAILABLE)
            return int(reply["count"])

        return self._patience.call(attempt)

    def promote(self, name: str, index: str) -> None:
        """The aliases that users have given to the old index move too."""

        def swap() -> None:
            retired = {old: aliases for old, aliases in self._all(name).items() if old != index}
            moved = {alias: options for aliases in retired.values() for alias, options in aliases.items()}
            moved.setdefault(name, {})
            added = [{"add": options | {"index": index, "alias": alias}} for alias, options in moved.items()]
            removed = [{"remove_index": {"index": old}} for old in retired]
            self._client.call("POST", "/_aliases", {"actions": added + removed})

        self._patience.call(swap)

    def remove(self, name: str) -> None:
        self._prune(name, keep=[])

    def _prune(self, name: str, keep: list[str]) -> None:
        for index in self._all(name):
            if index not in keep:
                self._call("DELETE", index_path(index))

    def _all(self, name: str) -> dict[str, dict[str, Any]]:
        """Each index with its aliases."""
        listed = self._call("GET", f"{index_path(name)}-sync-*/_alias")
        return {index: described["aliases"] for index, described in listed.items() if _is_generation(index, name)}

    def _call(self, method: str, path: str) -> Any:
        """None if the index does not exist."""
        try:
            return self._patience.call(lambda: self._client.call(method, path))
        except RefusedError as refusal:
            if refusal.http_status != HTTPStatus.NOT_FOUND:
                raise
            return None


def _is_generation(index: str, name: str) -> bool:
    return bool(re.fullmatch(re.escape(name) + "-sync-[0-9a-f]{8}", index))
