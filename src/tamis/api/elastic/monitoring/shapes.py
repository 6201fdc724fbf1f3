"""What the statistics endpoints share: how figures are chosen, and how they are shown."""

from collections.abc import Collection, Iterable

from tamis.api.elastic.messages import Request, unrecognized
from tamis.errors import IllegalArgumentError
from tamis.node.monitoring.figures import NO_SHARDS, Figures
from tamis.node.monitoring.shards import CopyReport, Detail
from tamis.node.node import Node
from tamis.settings import values

DETAIL_PARAMS = (
    *("level", "groups", "fields", "fielddata_fields", "completion_fields"),
    *("include_segment_file_sizes", "include_unloaded_segments"),
)
_METRIC_NAMES = {"merges": "merge", "breakers": "breaker"}  # the others are named as their sections are
_UNMEASURED_OF_INDICES = ("dense_vector", "sparse_vector", "mappings")


def read_detail(request: Request) -> Detail:
    return Detail(
        groups=request.names("groups"),
        fielddata_fields=request.names("fielddata_fields") or request.names("fields"),
        completion_fields=request.names("completion_fields") or request.names("fields"),
        file_sizes=request.flag("include_segment_file_sizes"),
        closed_segments=request.flag("include_unloaded_segments"),
    )


def read_sections(request: Request, placeholder: str, sections: Iterable[str], absent: Collection[str]) -> list[str]:
    """The `absent` ones may be asked for, but Tamis has nothing to show under them."""
    by_metric = {_METRIC_NAMES.get(section, section): section for section in sections}
    given, noun = request.names(placeholder), placeholder.replace("_", " ")
    if given in ([], ["_all"]):
        return list(by_metric.values())
    if "_all" in given:
        raise IllegalArgumentError(
            f"request [{request.url_path}] contains _all and individual {noun}s [{','.join(given)}]"
        )
    if not (known := {*by_metric, *absent}).issuperset(given):
        raise unrecognized(request.url_path, noun, given, known)
    return [section for metric, section in by_metric.items() if metric in given]


def read_index_sections(request: Request, placeholder: str) -> list[str]:
    return read_sections(request, placeholder, NO_SHARDS, _UNMEASURED_OF_INDICES)


def only(sections: Iterable[str], figures: Figures) -> Figures:
    return {name: figures[name] for name in sections}


def describe_copy(node: Node, copy: CopyReport, sections: Iterable[str]) -> Figures:
    routing = describe_routing(node, copy.index, copy.number, copy.holder, copy.is_primary)
    return {"routing": routing, **only(sections, copy.figures), **copy.standing}


def describe_routing(node: Node, index_name: str, number: int, holder: str, is_primary: bool) -> Figures:
    index = node.indices.get(index_name)
    record = index and node.cluster.state.shard(index.uuid, number)
    target = record.relocation.target if record and record.relocation and record.relocation.source == holder else None
    state = "RELOCATING" if target else "STARTED" if record and holder in record.active else "INITIALIZING"
    return {"state": state, "primary": is_primary, "node": holder, "relocating_node": target}


def readable(request: Request, reply: Figures) -> Figures:
    """With `human`, each size and duration also stands with its unit."""
    return _with_units(reply) if request.flag("human") else reply


def _with_units(figures: Figures) -> Figures:
    shown: Figures = {}
    for name, value in figures.items():
        if isinstance(value, dict):
            value = _with_units(value)
        elif isinstance(value, list):
            value = [_with_units(item) if isinstance(item, dict) else item for item in value]
        elif isinstance(value, int) and name.endswith("_in_bytes"):
            shown[name.removesuffix("_in_bytes")] = values.format_byte_size(value)
        elif isinstance(value, int) and name.endswith("_in_millis"):
            shown[name.removesuffix("_in_millis")] = values.format_duration(value / 1000)
        shown[name] = value
    return shown
