"""The settings of an index. Durations read as seconds (infinity for `-1`), sizes as bytes."""

import re
from functools import cached_property
from typing import Any

from tamis.errors import IllegalArgumentError
from tamis.settings.base import Change, RawValue, Setting
from tamis.settings.slow_log import SlowLogSettings
from tamis.settings.values import (
    MAX_LONG,
    boolean,
    byte_size,
    choice,
    comma_list,
    copy_count,
    duration,
    integer,
    interval,
    number,
)

MAX_SHARDS = 1024


def _replica_range(text: str) -> str:
    if not re.fullmatch(r"false|\d+-(\d+|all)", text):
        raise ValueError("it must be [false] or a range such as [0-1] or [0-all]")
    return text


class IndexSettings(SlowLogSettings):
    """The `index.` before a name is optional."""

    groups = ("index.analysis.", "index.similarity.")
    live_groups = tuple(f"index.routing.allocation.{group}." for group in ("include", "exclude", "require"))

    uuid = Setting("index.uuid", "_na_", str, Change.INTERNAL)
    provided_name = Setting("index.provided_name", "", str, Change.INTERNAL)
    creation_date = Setting("index.creation_date", "0", integer(0, MAX_LONG), Change.INTERNAL)
    version_created = Setting("index.version.created", "", str, Change.INTERNAL)
    resize_source_name = Setting("index.resize.source.name", "", str, Change.INTERNAL)
    resize_source_uuid = Setting("index.resize.source.uuid", "", str, Change.INTERNAL)

    number_of_shards = Setting("index.number_of_shards", "1", integer(1, MAX_SHARDS), Change.AT_CREATION)
    # 0: derived from the number of shards
    number_of_routing_shards = Setting("index.number_of_routing_shards", "0", integer(), Change.AT_CREATION)
    routing_separator = Setting("index.routing_separator", "", str, Change.AT_CREATION)
    routing_partition_size = Setting("index.routing_partition_size", "1", integer(1), Change.AT_CREATION)
    codec = Setting("index.codec", "default", choice("default", "best_compression"), Change.AT_START)
    number_of_replicas = Setting("index.number_of_replicas", "1", integer(0, MAX_SHARDS))
    auto_expand_replicas = Setting("index.auto_expand_replicas", "false", _replica_range)
    active_copies = Setting("index.write.wait_for_active_shards", "1", copy_count)
    hidden = Setting("index.hidden", "false", boolean)
    default_pipeline = Setting("index.default_pipeline", "_none", str)
    final_pipeline = Setting("index.final_pipeline", "_none", str)
    blocks_read = Setting("index.blocks.read", "false", boolean)
    blocks_write = Setting("index.blocks.write", "false", boolean)
    blocks_metadata = Setting("index.blocks.metadata", "false", boolean)
    blocks_read_only = Setting("index.blocks.read_only", "false", boolean)
    read_only_allow_delete = Setting("index.blocks.read_only_allow_delete", "false", boolean)

    allocation_enable = Setting(
        "index.routing.allocation.enable", "all", choice("all", "primaries", "new_primaries", "none")
    )
    rebalance_enable = Setting("index.routing.rebalance.enable", "all", choice("all", "primaries", "replicas", "none"))
    total_shards_per_node = Setting("index.routing.allocation.total_shards_per_node", "-1", integer(-1))
    delayed_timeout = Setting("index.unassigned.node_left.delayed_timeout", "1m", duration)
    max_retries = Setting("index.allocation.max_retries", "5", integer())
    priority = Setting("index.priority", "1", integer())

    lifecycle_name = Setting("index.lifecycle.name", "", str)
    lifecycle_rollover_alias = Setting("index.lifecycle.rollover_alias", "", str)
    lifecycle_indexing_complete = Setting("index.lifecycle.indexing_complete", "false", boolean)
    lifecycle_origination_date = Setting("index.lifecycle.origination_date", "-1", integer(-1, MAX_LONG))

    refresh_interval = Setting("index.refresh_interval", "1s", duration)
    search_idle_after = Setting("index.search.idle.after", "30s", duration)
    max_refresh_listeners = Setting("index.max_refresh_listeners", "1000", integer())
    gc_deletes = Setting("index.gc_deletes", "60s", duration)
    soft_deletes = Setting("index.soft_deletes.enabled", "true", choice("true"), Change.AT_CREATION)
    translog_durability = Setting("index.translog.durability", "request", choice("request", "async"))
    translog_sync_interval = Setting("index.translog.sync_interval", "5s", interval)
    translog_flush_threshold_size = Setting("index.translog.flush_threshold_size", "512mb", byte_size)

    merge_max_threads = Setting("index.merge.scheduler.max_thread_count", "2", integer(1))
    merge_max_count = Setting("index.merge.scheduler.max_merge_count", "2", integer(1))
    merge_segments_per_tier = Setting("index.merge.policy.segments_per_tier", "10", number(2))
    merge_max_at_once = Setting("index.merge.policy.max_merge_at_once", "10", integer(2))
    merge_max_segment = Setting("index.merge.policy.max_merged_segment", "5gb", byte_size)
    merge_floor_segment = Setting("index.merge.policy.floor_segment", "2mb", byte_size)
    merge_deletes_pct_allowed = Setting("index.merge.policy.deletes_pct_allowed", "20", number(5, 50))
    merge_expunge_deletes_allowed = Setting("index.merge.policy.expunge_deletes_allowed", "10", number(0, 100))

    graph_threshold = Setting("index.knn.graph_threshold", "2000", integer(1))

    total_fields_limit = Setting("index.mapping.total_fields.limit", "1000", integer())
    depth_limit = Setting("index.mapping.depth.limit", "20", integer(1))
    nested_fields_limit = Setting("index.mapping.nested_fields.limit", "50", integer())
    nested_objects_limit = Setting("index.mapping.nested_objects.limit", "10000", integer())
    field_name_length_limit = Setting("index.mapping.field_name_length.limit", str(MAX_LONG), integer(1, MAX_LONG))
    ignore_malformed = Setting("index.mapping.ignore_malformed", "false", boolean, Change.AT_START)
    ignore_conflicts = Setting("index.mapping.ignore_conflicts", "false", boolean, Change.AT_START)
    ignore_beyond_limit = Setting(
        "index.mapping.total_fields.ignore_dynamic_beyond_limit", "false", boolean, Change.AT_START
    )
    coerce = Setting("index.mapping.coerce", "true", boolean, Change.AT_START)

    sort_fields = Setting("index.sort.field", "", comma_list, Change.AT_CREATION)
    sort_orders = Setting("index.sort.order", "", comma_list, Change.AT_CREATION)
    sort_modes = Setting("index.sort.mode", "", comma_list, Change.AT_CREATION)
    sort_missing = Setting("index.sort.missing", "", comma_list, Change.AT_CREATION)

    max_result_window = Setting("index.max_result_window", "10000", integer(1))
    max_script_fields = Setting("index.max_script_fields", "32", integer(0))
    max_rescore_window = Setting("index.max_rescore_window", "10000", integer(1))
    max_docvalue_fields = Setting("index.max_docvalue_fields_search", "100", integer())
    max_slices = Setting("index.max_slices_per_scroll", "1024", integer(1))
    top_metrics_max_size = Setting("index.top_metrics_max_size", "10", integer(1))
    max_inner_result_window = Setting("index.max_inner_result_window", "100", integer(1))
    max_analyzed_offset = Setting("index.highlight.max_analyzed_offset", "1000000", integer(1))
    max_terms_count = Setting("index.max_terms_count", "65536", integer(1))
    max_regex_length = Setting("index.max_regex_length", "1000", integer(1))
    default_field = Setting("index.query.default_field", "*", comma_list)
    query_string_lenient = Setting("index.query_string.lenient", "false", boolean, Change.AT_START)
    analyze_max_token_count = Setting("index.analyze.max_token_count", "10000", integer(1))
    max_ngram_diff = Setting("index.max_ngram_diff", "1", integer())
    max_shingle_diff = Setting("index.max_shingle_diff", "3", integer())
    analysis_files = Setting("index.analysis_files", "", str, Change.INTERNAL)  # packed; see tamis.analysis.files
    request_cache_enabled = Setting("index.requests.cache.enable", "true", boolean)
    query_cache_enabled = Setting("index.queries.cache.enabled", "true", boolean, Change.AT_START)

    @cached_property
    def sync_on_request(self) -> bool:
        return self.translog_durability == "request"

    @property
    def compresses_best(self) -> bool:
        return self.codec == "best_compression"

    @property
    def shown(self) -> dict[str, RawValue]:
        return {name: value for name, value in self.raw.items() if name != IndexSettings.analysis_files.name}

    @cached_property
    def analysis(self) -> dict[str, Any]:
        return self.group("index.analysis.")

    @cached_property
    def similarity(self) -> dict[str, Any]:
        """Each similarity's parameters, by its name."""
        return self.group("index.similarity.")

    @classmethod
    def full_name(cls, name: str) -> str:
        return name if name.startswith("index.") else f"index.{name}"

    def not_live(self, name: str) -> IllegalArgumentError:
        if self.change_of(name) is Change.INTERNAL:
            return IllegalArgumentError(f"private index setting [{name}] can not be set explicitly")
        if self.change_of(name) is Change.AT_CREATION:
            return IllegalArgumentError(
                f"Can't update non dynamic settings [[{name}]]: it is a final setting, not updateable"
            )
        index = f"{self.provided_name}/{self.uuid}"
        return IllegalArgumentError(f"Can't update non dynamic settings [[{name}]] for open indices [[{index}]]")
