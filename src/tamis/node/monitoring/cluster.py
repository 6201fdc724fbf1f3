"""Totals over the cluster: of its shards, of what its indices define, and of its nodes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from tamis.cluster.records import NodeRecord
from tamis.mapping.fields import TextField
from tamis.node.index import Index
from tamis.node.monitoring.figures import Figures, add_up
from tamis.node.monitoring.machine import memory_figures
from tamis.node.monitoring.nodes import INDICES, Inquiry, NodeReport
from tamis.node.monitoring.shards import CopyReport, by_index, total_of
from tamis.settings import values

INQUIRY = Inquiry((INDICES, "os", "process", "jvm", "fs"), lists_copies=True)

_ROLES = ("master", "data", "ingest")
_COMPONENT_KINDS = ("char_filter", "tokenizer", "filter", "analyzer")
_ANALYZER_PARAMETERS = ("analyzer", "search_analyzer", "search_quote_analyzer")


def index_totals(indices: Sequence[Index], copies: Sequence[CopyReport]) -> Figures:
    total, primaries = total_of(copies), total_of(copy for copy in copies if copy.is_primary)
    of_each = [_copy_counts(of_index) for of_index in by_index(copies).values()]
    shards = _copy_counts(copies)
    spreads = {name: _spread([counts[name] for counts in of_each]) for name in shards}
    return {
        "count": len(indices),
        "shards": {"total": shards.pop("shards"), **shards, "index": spreads},
        "docs": primaries["docs"],
        **{section: total[section] for section in ("store", "fielddata", "query_cache", "completion", "segments")},
        "mappings": {"field_types": _usage(_field_types(index) for index in indices)},
        "analysis": _analysis_usage(indices),
    }


def node_totals(reports: Sequence[tuple[NodeRecord, NodeReport]], descriptions: Sequence[Figures]) -> Figures:
    """Nodes on one host share its memory, and perhaps a disk, which then count once."""
    records, figures = [record for record, _ in reports], [report.figures for _, report in reports]
    memories = {record.host: report.figures["os"]["mem"] for record, report in reports}
    disks = {
        (record.host, report.figures["fs"]["data"][0].get("mount")): report.figures["fs"]["total"]
        for record, report in reports
    }
    systems = [description["os"] for description in descriptions]
    return {
        "count": {
            "total": len(records),
            "coordinating_only": sum(not record.roles for record in records),
            **{role: sum(role in record.roles for record in records) for role in _ROLES},
        },
        "os": {
            **{name: sum(each[name] for each in systems) for name in ("available_processors", "allocated_processors")},
            "names": _tally("name", systems),
            "pretty_names": _tally("pretty_name", systems),
            "architectures": _tally("arch", systems),
            "mem": memory_figures(
                *(sum(memory[name] for memory in memories.values()) for name in ("total_in_bytes", "free_in_bytes"))
            ),
        },
        "process": {
            "cpu": {"percent": sum(each["process"]["cpu"]["percent"] for each in figures)},
            "open_file_descriptors": _spread([each["process"]["open_file_descriptors"] for each in figures], int),
        },
        "jvm": {
            "max_uptime_in_millis": max((each["jvm"]["uptime_in_millis"] for each in figures), default=0),
            "versions": [],
            "mem": {"heap_used_in_bytes": 0, "heap_max_in_bytes": 0},
            "threads": sum(each["process"]["threads"] for each in figures),
        },
        "fs": add_up(disks.values()),
    }


def _copy_counts(copies: Sequence[CopyReport]) -> dict[str, float]:
    primaries = sum(copy.is_primary for copy in copies)
    replication = len(copies) / primaries - 1 if primaries else 0.0
    return {"shards": len(copies), "primaries": primaries, "replication": replication}


def _spread(numbers: Sequence[float], kind: type[float] = float) -> Figures:
    return {"min": min(numbers), "max": max(numbers), "avg": kind(sum(numbers) / len(numbers))} if numbers else {}


def _tally(name: str, described: Iterable[Figures]) -> list[dict[str, Any]]:
    return [{name: value, "count": count} for value, count in Counter(each[name] for each in described).items()]


def _usage(names_by_index: Iterable[Iterable[str]]) -> list[dict[str, Any]]:
    counts, index_counts = Counter[str](), Counter[str]()
    for names in map(Counter, names_by_index):
        counts.update(names)
        index_counts.update(names.keys())
    return [{"name": name, "count": counts[name], "index_count": index_counts[name]} for name in sorted(counts)]


def _field_types(index: Index) -> Iterator[str]:
    return (field.type for field in index.mapping.fields.values())


def _analysis_usage(indices: Sequence[Index]) -> dict[str, Any]:
    usage = {}
    for kind in _COMPONENT_KINDS:
        definitions = (index.settings.analysis.get(kind, {}).values() for index in indices)
        usage[f"{kind}_types"] = _usage((each.get("type", "custom") for each in own) for own in definitions)
        usage[f"built_in_{kind}s"] = _usage(_built_in_names(index, kind) for index in indices)
    return usage


def _built_in_names(index: Index, kind: str) -> Iterator[str]:
    """Those that the index uses without defining them."""
    analysis = index.settings.analysis
    if kind == "analyzer":
        fields = (field.to_dict() for field in index.mapping.fields.values() if isinstance(field, TextField))
        references = [field.get(parameter, []) for field in fields for parameter in _ANALYZER_PARAMETERS]
    else:
        references = [analyzer.get(kind, []) for analyzer in analysis.get("analyzer", {}).values()]
    names = chain(*(values.comma_list(each) if isinstance(each, str) else each for each in references))
    return (name for name in names if name not in analysis.get(kind, {}))
