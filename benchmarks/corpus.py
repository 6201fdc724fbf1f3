"""A folder with `docs.ndjson` and `mapping.json`. A document's id is its line number, from 0."""

import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

SAMPLE_SIZE = 10_000


class Corpus:
    def __init__(self, folder: Path, limit: int | None) -> None:
        self.folder = folder
        self.name = folder.resolve().name
        self.definition: dict[str, Any] = msgspec.json.decode((folder / "mapping.json").read_bytes())
        with (folder / "docs.ndjson").open("rb") as file:
            self.lines = list(islice(filter(None, map(bytes.strip, file)), limit))
        self.title = f"{self.name}, {len(self.lines):,} documents"

    def documents(self) -> list[dict[str, Any]]:
        return list(map(msgspec.json.decode, self.lines))

    def fields(self, *types: str) -> list[str]:
        return [name for name, field in leaf_fields(self.definition["mappings"]) if field["type"] in types]

    def sample(self, chance: random.Random) -> list[dict[str, Any]]:
        """Random documents in the corpus's order, with dotted names for the fields of objects."""
        numbers = sorted(chance.sample(range(len(self.lines)), min(SAMPLE_SIZE, len(self.lines))))
        return [dict(_flatten(msgspec.json.decode(self.lines[number]))) for number in numbers]


def leaf_fields(mapping: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    for name, field in mapping.get("properties", {}).items():
        if "properties" in field:
            yield from leaf_fields(field, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def _flatten(document: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in document.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif value not in (None, []):
            yield prefix + name, value[0] if isinstance(value, list) else value
