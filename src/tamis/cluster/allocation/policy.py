"""What an index's and the cluster's settings ask of the index's shards, given the nodes that there are."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from tamis.cluster.records import IndexMetadata, NodeRecord
from tamis.settings import IndexSettings, NodeSettings
from tamis.settings.base import RawValue, Settings
from tamis.settings.values import comma_list
from tamis.wildcards import matches


class IndexPolicy:
    def __init__(self, metadata: IndexMetadata, cluster: NodeSettings, nodes: Mapping[str, NodeRecord]) -> None:
        self.metadata = metadata
        self.settings = settings = IndexSettings(metadata.settings)
        self.keys = [f"{metadata.uuid}/{number}" for number in range(settings.number_of_shards)]
        self.urgency = (-settings.priority, -settings.creation_date)  # sorts the most urgent first
        self.allocation = settings.given(IndexSettings.allocation_enable, cluster.allocation_enable)
        self.rebalance = settings.given(IndexSettings.rebalance_enable, cluster.rebalance_enable)

        filters = [*_filters(settings, "index"), *_filters(cluster, "cluster")]
        self.barred = {  # why, by node
            node.id: reason for rule in filters for node in nodes.values() if (reason := rule.refusal(node))
        }
        self.copies = 1 + _replica_count(settings, len(nodes) - len(self.barred))
        self.held = dict.fromkeys(nodes, 0)  # copies by node; the layout keeps count

    def expanded(self) -> IndexMetadata:
        """With `number_of_replicas` as `auto_expand_replicas` makes it."""
        if self.copies == 1 + self.settings.number_of_replicas:
            return self.metadata
        return with_setting(self.metadata, IndexSettings.number_of_replicas.name, str(self.copies - 1))


def with_setting(metadata: IndexMetadata, name: str, value: str | None) -> IndexMetadata:
    return replace(metadata, settings=IndexSettings(metadata.settings | {name: value}).raw)


def attribute_values(node: NodeRecord, attribute: str) -> list[str]:
    match attribute:
        case "_id":
            return [node.id]
        case "_name" | "name":
            return [node.name]
        case "_ip" | "_host" | "_host_ip" | "_publish_ip":
            return [node.host]
    return [node.attributes[attribute]] if attribute in node.attributes else []


class _Filter:
    def __init__(self, setting: str, patterns: dict[str, list[str]]) -> None:
        self._setting = setting
        self._patterns = patterns  # by attribute

    def refusal(self, node: NodeRecord) -> str | None:
        matched = [
            any(matches(pattern, value) for pattern in patterns for value in attribute_values(node, attribute))
            for attribute, patterns in self._patterns.items()
        ]
        kind = self._setting.rpartition(".")[2]
        if {"require": all(matched), "include": any(matched), "exclude": not any(matched)}[kind]:
            return None
        shown = ",".join(f'{attribute}:"{" OR ".join(patterns)}"' for attribute, patterns in self._patterns.items())
        verb = "matches" if kind == "exclude" else "does not match"
        return f"node {verb} setting [{self._setting}] filters [{shown}]"


def _filters(settings: Settings, scope: str) -> Iterator[_Filter]:
    for kind in ("require", "include", "exclude"):
        setting = f"{scope}.routing.allocation.{kind}"
        given = {attribute: listed(value) for attribute, value in settings.under(f"{setting}.").items()}
        given.pop("_tier_preference", None)  # every data node serves every tier
        if patterns := {attribute: patterns for attribute, patterns in given.items() if patterns}:
            yield _Filter(setting, patterns)


def listed(value: RawValue) -> list[str]:
    return comma_list(value) if isinstance(value, str) else value


def _replica_count(settings: IndexSettings, eligible_nodes: int) -> int:
    if settings.auto_expand_replicas == "false":
        return settings.number_of_replicas
    least, most = settings.auto_expand_replicas.split("-")
    return max(int(least), eligible_nodes - 1 if most == "all" else min(int(most), eligible_nodes - 1))
