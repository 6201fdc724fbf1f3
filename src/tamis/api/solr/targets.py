"""The indices behind the name of a collection. The user's rights are checked as for any other name."""

from tamis.api.solr.routes import Request
from tamis.errors import IllegalArgumentError, IndexNotFoundError
from tamis.node.index import Index
from tamis.node.names import Selection
from tamis.node.node import Node


def named_indices(node: Node, request: Request) -> Selection:
    names = request.params.text("collection") or request.path["index"]
    if not (indices := node.resolve(names.split(","))):
        raise IndexNotFoundError(names)
    return indices


def one_index(node: Node, request: Request) -> Index:
    index, *others = named_indices(node, request)
    if others:
        raise IllegalArgumentError(f"[{request.path['index']}] stands for more than one collection")
    return index


def written_index(node: Node, name: str) -> Index:
    """Unlike an index, a collection is not created by a write."""
    node.names.require(name)
    if (index := node.names.for_writing(name)) is None:
        raise IndexNotFoundError(name)
    return index
