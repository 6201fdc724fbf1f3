"""The type names of Elasticsearch's old URLs, such as `article` in `/blog/article/1`.

A type is no part of a document's identity here, so an index takes only the first name that is written to it.
Otherwise `/shop/a/1` would overwrite `/shop/b/1`. No name, or `_doc`, suits every index.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from tamis.cluster.records import IndexMetadata
from tamis.errors import BadRequestError, IllegalArgumentError
from tamis.node.index import Index
from tamis.node.management.claims import change_metadata
from tamis.node.node import Node
from tamis.node.operations import Operation

TYPELESS = (None, "_doc")
MAX_NAME_LENGTH = 255


class InvalidTypeNameError(BadRequestError):
    type = "invalid_type_name_exception"


def has_type(index: IndexMetadata, name: str | None) -> bool:
    """Whether the index's documents can be reached under that name."""
    return name in TYPELESS or index.type_name in (None, name)


def check_type(index: IndexMetadata, name: str | None) -> None:
    if not has_type(index, name):
        raise IllegalArgumentError(
            f"Rejecting mapping update to [{index.name}] as the final mapping would have more than 1 type: "
            f"[{index.type_name}, {name}]"
        )


def check_type_name(name: str | None) -> None:
    if name not in TYPELESS and (not name or name.startswith("_") or len(name) > MAX_NAME_LENGTH):
        raise InvalidTypeNameError(
            f"mapping type name [{name}] must have 1 to {MAX_NAME_LENGTH} characters, and must not start with '_'"
        )


async def claim_type(node: Node, index: Index, name: str | None, operations: Iterable[Operation]) -> None:
    """Has the index remember the name, unless it has another already, or the operations bring no valid document."""
    if name in TYPELESS or index.metadata.type_name is not None:
        return
    offered = (operation.update.upsert if operation.update else operation.source for operation in operations)
    sources = [source for source in offered if source is not None]
    scan = await node.pools.write.run(index.mapping.scan, sources, [""] * len(sources))
    if len(scan.errors) < len(sources):
        await change_metadata(
            node, [index], lambda latest: replace(latest.metadata, type_name=latest.metadata.type_name or name)
        )
