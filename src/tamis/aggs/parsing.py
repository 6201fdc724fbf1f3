"""Reads a search's `aggs`."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from tamis.aggs.base import Aggregation, Definition, MultiBucket, Node, ParentPipeline, Pipeline, Siblings
from tamis.aggs.job import MOST_BRIEF_BUCKETS
from tamis.aggs.registry import TYPES, node_class
from tamis.errors import BadRequestError, IllegalArgumentError, ParsingError, ValidationError

MAX_DEPTH = 50
_SUB_KEYS = "aggs", "aggregations"


class InitializationError(BadRequestError):
    type = "aggregation_initialization_exception"


class Aggregations:
    """All those of one request."""

    def __init__(self, body: Any) -> None:
        self.top = _parse_siblings(body, 1)
        self.all = list(self.top.walk())
        for number, aggregation in enumerate(self.all):
            aggregation.number = number
        self.sources = [source for aggregation in self.all for source in aggregation.sources]
        self.has_scripts = any(source.script is not None for source in self.sources)
        self.are_plain = not self.has_scripts and _are_plain(self.top)
        _check_places(self.top, ())


def _parse_siblings(body: Any, depth: int) -> Siblings:
    if not isinstance(body, dict):
        raise ParsingError("Aggregations must be given as an object, with a name for each")
    if depth > MAX_DEPTH:
        raise IllegalArgumentError(
            f"The nested depth of the aggregations exceeds the maximum nested depth for aggregations of [{MAX_DEPTH}]"
        )
    return Siblings(_in_working_order([_parse_node(name, given, depth) for name, given in body.items()]))


def _parse_node(name: str, given: Any, depth: int) -> Node:
    if not name or "[" in name or "]" in name or ">" in name:
        raise ParsingError(
            f"Invalid aggregation name [{name}]. Aggregation names can contain any character except '[', ']', and '>'"
        )
    if not isinstance(given, dict):
        raise ParsingError(f"Aggregation definition for [{name}] must be an object, expected a [START_OBJECT].")
    for key, value in given.items():
        if not isinstance(value, dict):
            raise ParsingError(f"Expected [START_OBJECT] under [{key}], but got another value in [{name}]")
    types = [key for key in given if key != "meta" and key not in _SUB_KEYS]
    sub_bodies = [given[key] for key in _SUB_KEYS if key in given]
    if not types:
        raise ParsingError(f"Missing definition for aggregation [{name}]")
    if len(types) > 1:
        raise ParsingError(f"Found two aggregation type definitions in [{name}]: [{types[0]}] and [{types[1]}]")
    if len(sub_bodies) > 1:
        raise ParsingError(f"Found two sub aggregation definitions under [{name}]")
    [type_name] = types
    if type_name not in TYPES:
        raise ParsingError(f"Unknown aggregation type [{type_name}]")
    kind = node_class(type_name)
    subs = _parse_siblings(sub_bodies[0], depth + 1) if sub_bodies else _NONE
    if subs.by_name and not kind.takes_subs:
        raise InitializationError(f"Aggregator [{name}] of type [{type_name}] cannot accept sub-aggregations")
    return kind(Definition(name, type_name, given[type_name], subs, given.get("meta")))


def _in_working_order(nodes: list[Node]) -> list[Node]:
    """Pipelines keep their order, except that each comes after those that it reads."""
    pipelines = {node.name: node for node in nodes if isinstance(node, Pipeline)}
    if not pipelines:
        return nodes
    names = {node.name for node in nodes}
    needs = {name: [path[0] for path in each.paths if path[0] in pipelines] for name, each in pipelines.items()}
    for pipeline in pipelines.values():
        for path in pipeline.paths:
            if path[0] not in names and path[0] not in ("_count", "_key"):
                raise ValidationError(f"No aggregation found for path [{'>'.join(path)}]")
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as cycle:
        raise IllegalArgumentError(f"Cyclical dependency found with pipeline aggregator [{cycle.args[1][0]}]") from None
    ordered: dict[str, Node] = {node.name: node for node in nodes if node.name not in pipelines}

    def place(name: str) -> None:
        if name not in ordered:
            for needed in needs[name]:
                place(needed)
            ordered[name] = pipelines[name]

    for name in pipelines:
        place(name)
    return list(ordered.values())


def _are_plain(siblings: Siblings, room: int = MOST_BRIEF_BUCKETS) -> bool:
    """The `room` is for buckets that are made whatever matches."""
    nodes = siblings.by_name.values()
    return room > 0 and all(node.is_plain and _are_plain(node.subs, room // node.fixed_buckets) for node in nodes)


def _check_places(siblings: Siblings, ancestors: Sequence[Aggregation]) -> None:
    for node in siblings.by_name.values():
        node.check(ancestors, siblings)
        if isinstance(node, ParentPipeline) and not (ancestors and isinstance(ancestors[-1], MultiBucket)):
            raise ValidationError(
                f"{node.type} aggregation [{node.name}] must be declared inside of another aggregation"
            )
        if isinstance(node, Aggregation):
            _check_places(node.subs, (*ancestors, node))


_NONE = Siblings()
