"""What is written for each hit: its deletion, its update in place, or its copy."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.hits.fetch import Hit
from tamis.mapping.parameters import show
from tamis.node.operations import Operation, Target
from tamis.node.update_scripts import DocumentScript
from tamis.settings.values import MAX_LONG
from tamis.shard.operations import Condition, VersionType

KEEP_ROUTING = "keep"
DISCARD_ROUTING = "discard"


class Change(ABC):
    action: ClassVar[str]  # of its task
    unused_counts: ClassVar[tuple[str, ...]] = ()  # which its reply leaves out
    script: DocumentScript | None = None

    @abstractmethod
    def operations(self, hits: Sequence[Hit], context: RequestContext) -> list[Operation]:
        """A hit that the script leaves alone has none."""

    @abstractmethod
    def describe(self, source: object) -> str: ...


class Deletion(Change):
    action = "indices:data/write/delete/byquery"
    unused_counts = ("created", "updated")

    def operations(self, hits: Sequence[Hit], context: RequestContext) -> list[Operation]:
        return _in_place(hits, [None] * len(hits), None)

    def describe(self, source: object) -> str:
        return f"delete-by-query {source}"


@dataclass
class Rewriting(Change):
    action = "indices:data/write/update/byquery"
    unused_counts = ("created",)

    pipeline: str | None
    script: DocumentScript | None

    def operations(self, hits: Sequence[Hit], context: RequestContext) -> list[Operation]:
        operations = _in_place(hits, _sources(hits), self.pipeline)
        if self.script is None:
            return operations
        return [operation for operation, _ in _scripted(self.script, operations, hits, context, ())]

    def describe(self, source: object) -> str:
        return f"update-by-query {source}" + (f" updated with {self.script}" if self.script else "")


class Destination(Struct, frozen=True):
    target: Target
    routing: str = KEEP_ROUTING  # or DISCARD_ROUTING, or `=` and a value
    creates: bool = False
    version_type: VersionType = "internal"  # an external one carries the versions over

    def condition(self, version: int | None) -> Condition | None:
        return None if version is None else Condition(version=version, version_type=self.version_type)


@dataclass
class Copying(Change):
    action = "indices:data/write/reindex"

    destination: Destination
    script: DocumentScript | None

    def operations(self, hits: Sequence[Hit], context: RequestContext) -> list[Operation]:
        to = self.destination
        operations = [
            Operation(str(hit.id), source, hit.routing, to.creates, target=to.target)
            for hit, source in zip(hits, _sources(hits), strict=True)
        ]
        if to.routing != KEEP_ROUTING:
            for operation in operations:
                operation.routing = None if to.routing == DISCARD_ROUTING else to.routing.removeprefix("=") or None
        if to.version_type != "internal":
            for operation, hit in zip(operations, hits, strict=True):
                operation.condition = to.condition(hit.version)
        if self.script is None:
            return operations
        scripted = _scripted(self.script, operations, hits, context, ("_index", "_id", "_routing", "_version"))
        return [self._redirected(operation, changed) for operation, changed in scripted]

    def _redirected(self, operation: Operation, changed: dict[str, Any]) -> Operation:
        if "_index" in changed:
            if changed["_index"] is None:
                raise IllegalArgumentError("Can't reindex without a destination index!")
            operation.target = replace(operation.target, index=show(changed["_index"]))
        if "_id" in changed and changed["_id"] is None:
            operation.generated_id, operation.condition = True, None
        elif "_id" in changed:
            operation.id = show(changed["_id"])
        if "_routing" in changed:
            operation.routing = None if changed["_routing"] is None else show(changed["_routing"]) or None
        if "_version" in changed:
            version = changed["_version"]
            if version is not None and (type(version) is not int or abs(version) > MAX_LONG):
                raise IllegalArgumentError("_version may only be set to an int or a long")
            operation.condition = self.destination.condition(version)
        return operation

    def describe(self, source: object) -> str:
        scripted = f" updated with {self.script}" if self.script else ""
        return f"reindex from {source}{scripted} to [{self.destination.target.index}]"


def _sources(hits: Sequence[Hit]) -> list[bytes]:
    sources = [bytes(hit.source) for hit in hits]
    if not all(sources):
        bare = hits[sources.index(b"")]
        raise IllegalArgumentError(f"[{bare.index}][{bare.id}] didn't store _source")
    return sources


def _in_place(hits: Sequence[Hit], sources: Sequence[bytes | None], pipeline: str | None) -> list[Operation]:
    """Each holds only while its document stays as the search saw it."""
    targets = {name: Target(name, pipeline=pipeline) for name in {hit.index for hit in hits}}
    return [
        Operation(
            str(hit.id),
            source,
            hit.routing,
            condition=Condition(hit.seq_no, hit.primary_term),
            target=targets[hit.index],
        )
        for hit, source in zip(hits, sources, strict=True)
    ]


def _scripted(
    script: DocumentScript,
    operations: list[Operation],
    hits: Sequence[Hit],
    context: RequestContext,
    writable: Sequence[str],
) -> list[tuple[Operation, dict[str, Any]]]:
    """The operations that are left, each with the metadata that the script has changed."""
    kept = []
    for operation, hit in zip(operations, hits, strict=True):
        assert operation.source is not None
        metadata = {"_index": hit.index, "_id": hit.id, "_routing": hit.routing, "_version": hit.version}
        verdict = script.run(operation.source, "index", metadata, context, writable)
        if verdict.action == "write":
            operation.source = verdict.source
        elif verdict.action == "delete":
            operation.source, operation.create = None, False
        if verdict.action != "noop":
            kept.append((operation, verdict.changed_metadata))
    return kept
