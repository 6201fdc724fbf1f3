"""The settings of a node. The live ones are also the cluster's settings, which override what a node started with."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tamis.settings.base import Change, Setting, Settings
from tamis.settings.remote import REMOTE_PREFIX, Tls, read_remotes, verification_mode
from tamis.settings.values import (
    MAX_PORT,
    boolean,
    byte_size,
    choice,
    comma_list,
    duration,
    duration_within,
    integer,
    interval,
    rate,
    watermark,
)

MAX_SEARCH_WORKERS = 64
_ALLOCATION = "cluster.routing.allocation"


def _version_number(text: str) -> str:
    if not re.fullmatch(r"\d+\.\d+\.\d+", text):
        raise ValueError("it must look like [8.19.0]")
    return text


def _host(text: str) -> str:
    return {"_local_": "127.0.0.1", "0": "0.0.0.0"}.get(text, text).strip("[]")  # as Elasticsearch spells them


def _roles(text: str) -> tuple[str, ...]:
    return tuple(sorted(set(map(choice("master", "data", "ingest"), comma_list(text.strip("[] "))))))


def _etcd_urls(text: str) -> list[str]:
    urls = [urlsplit(url if "://" in url else f"http://{url}") for url in comma_list(text)]
    for url in urls:
        if url.scheme not in ("http", "https") or not url.hostname or url.path.strip("/") or url.query:
            raise ValueError("each must look like [https://host:2379]")
        if url.username:
            raise ValueError("the user goes in [etcd.user]")
    return list(dict.fromkeys(f"{url.scheme}://{url.netloc}" + ("" if url.port else ":2379") for url in urls))


def _allowed_remotes(text: str) -> list[str]:
    patterns = [pattern.lower() for pattern in comma_list(text)]
    if any("/" in pattern or not pattern.strip("*:") for pattern in patterns):
        raise ValueError("each must look like [host:9200] or [10.0.0.*:*], and none may match every address")
    return patterns


def _folders(text: str) -> list[str]:
    return [folder.strip("\"'") for folder in comma_list(text.strip("[] "))]


class NodeSettings(Settings):
    groups = ("node.attr.",)
    live_groups = (
        *(f"{_ALLOCATION}.{group}." for group in ("include", "exclude", "require", "awareness.force")),
        REMOTE_PREFIX,
    )

    cluster_name = Setting("cluster.name", "tamis", str, Change.AT_START)
    node_name = Setting("node.name", "", str, Change.AT_START)  # empty: the machine's name
    data_path = Setting("path.data", "data", str, Change.AT_START)
    config_path = Setting("path.conf", "config", str, Change.AT_START)  # holds the files that analyzers name
    repository_paths = Setting("path.repo", "", _folders, Change.AT_START)  # those that may hold snapshots
    processors = Setting("node.processors", "0", integer(), Change.AT_START)  # 0: all that the process may use
    search_workers = Setting("node.search_workers", "0", integer(0, MAX_SEARCH_WORKERS), Change.AT_START)
    log_format = Setting("logger.format", "text", choice("text", "json"), Change.AT_START)
    log_level = Setting("logger.level", "INFO", choice("DEBUG", "INFO", "WARN", "ERROR"), Change.AT_START)

    roles = Setting("node.roles", "data,ingest,master", _roles, Change.AT_START)  # none: it only coordinates

    etcd_endpoints = Setting("etcd.endpoints", "", _etcd_urls, Change.AT_START)  # none: the node runs alone
    etcd_user = Setting("etcd.user", "", str, Change.AT_START)
    etcd_password_file = Setting("etcd.password_file", "", str, Change.AT_START)  # settings are no place for secrets
    etcd_authorities = Setting("etcd.ssl.certificate_authorities", "", str, Change.AT_START)
    etcd_certificate = Setting("etcd.ssl.certificate", "", str, Change.AT_START)
    etcd_key = Setting("etcd.ssl.key", "", str, Change.AT_START)
    etcd_lease_ttl = Setting("etcd.lease_ttl", "8s", duration_within("2s", "1h"), Change.AT_START)
    etcd_history = Setting("etcd.history", "5m", duration_within("100ms", "-1"), Change.AT_START)
    lifecycle_poll_interval = Setting("indices.lifecycle.poll_interval", "1m", interval)
    recover_after_time = Setting("gateway.recover_after_time", "20s", duration, Change.AT_START)
    lost_nodes = Setting("gateway.lost_nodes", "", comma_list, Change.AT_START)
    transport_host = Setting("transport.host", "127.0.0.1", _host, Change.AT_START)  # unless given, network.host
    transport_port = Setting("transport.port", "0", integer(0, MAX_PORT), Change.AT_START)
    publish_host = Setting("transport.publish_host", "", _host, Change.AT_START)
    publish_port = Setting("transport.publish_port", "0", integer(0, MAX_PORT), Change.AT_START)

    host = Setting("network.host", "127.0.0.1", _host, Change.AT_START)
    port = Setting("http.port", "9200", integer(0, MAX_PORT), Change.AT_START)
    max_content_length = Setting("http.max_content_length", "100mb", byte_size, Change.AT_START)
    read_timeout = Setting("http.read_timeout", "30s", duration, Change.AT_START)
    max_connections = Setting("http.max_connections", "10000", integer(1), Change.AT_START)
    allowed_hosts = Setting("http.allowed_hosts", "", comma_list, Change.AT_START)
    reported_version = Setting("http.reported_version", "8.19.0", _version_number, Change.AT_START)
    inflight_requests_limit = Setting("network.breaker.inflight_requests.limit", "512mb", byte_size)

    # Unless given, these two depend on the address: see `server.protection`.
    sign_in = Setting("xpack.security.enabled", "true", boolean, Change.AT_START)
    tls = Setting("xpack.security.http.ssl.enabled", "true", boolean, Change.AT_START)
    tls_certificate = Setting("xpack.security.http.ssl.certificate", "", str, Change.AT_START)  # none: one is made
    tls_key = Setting("xpack.security.http.ssl.key", "", str, Change.AT_START)
    initial_password_file = Setting("xpack.security.initial_password_file", "", str, Change.AT_START)

    search_threads = Setting("thread_pool.search.size", "0", integer(), Change.AT_START)  # 0: by the processors
    search_queue_size = Setting("thread_pool.search.queue_size", "1000", integer(), Change.AT_START)
    get_threads = Setting("thread_pool.get.size", "0", integer(), Change.AT_START)
    get_queue_size = Setting("thread_pool.get.queue_size", "1000", integer(), Change.AT_START)
    write_threads = Setting("thread_pool.write.size", "0", integer(), Change.AT_START)
    write_queue_size = Setting("thread_pool.write.queue_size", "10000", integer(), Change.AT_START)

    allow_expensive_queries = Setting("search.allow_expensive_queries", "true", boolean)
    max_buckets = Setting("search.max_buckets", "65536", integer())
    max_keep_alive = Setting("search.max_keep_alive", "24h", duration)
    max_open_scrolls = Setting("search.max_open_scroll_context", "500", integer())
    request_cache_size = Setting("indices.requests.cache.size", "32mb", byte_size, Change.AT_START)
    index_buffer_size = Setting("indices.memory.index_buffer_size", "256mb", byte_size, Change.AT_START)
    shard_inactive_time = Setting("indices.memory.shard_inactive_time", "5m", duration, Change.AT_START)
    recovery_bytes_per_second = Setting("indices.recovery.max_bytes_per_sec", "40mb", rate)
    request_memory_limit = Setting("indices.breaker.request.limit", "512mb", byte_size)
    total_memory_limit = Setting("indices.breaker.total.limit", "1gb", byte_size)

    reindex_whitelist = Setting("reindex.remote.whitelist", "", _allowed_remotes, Change.AT_START)
    reindex_authorities = Setting("reindex.ssl.certificate_authorities", "", str, Change.AT_START)
    reindex_certificate = Setting("reindex.ssl.certificate", "", str, Change.AT_START)
    reindex_key = Setting("reindex.ssl.key", "", str, Change.AT_START)
    reindex_verification = Setting("reindex.ssl.verification_mode", "full", verification_mode, Change.AT_START)

    auto_create_index = Setting("action.auto_create_index", "true", comma_list)  # true, false, or +/- patterns
    destructive_requires_name = Setting("action.destructive_requires_name", "true", boolean)
    read_only = Setting("cluster.blocks.read_only", "false", boolean)
    read_only_allow_delete = Setting("cluster.blocks.read_only_allow_delete", "false", boolean)
    max_shards_per_node = Setting("cluster.max_shards_per_node", "3000", integer(1))

    allocation_enable = Setting(f"{_ALLOCATION}.enable", "all", choice("all", "primaries", "new_primaries", "none"))
    rebalance_enable = Setting(
        "cluster.routing.rebalance.enable", "all", choice("all", "primaries", "replicas", "none")
    )
    allow_rebalance = Setting(
        f"{_ALLOCATION}.allow_rebalance",
        "indices_all_active",
        choice("always", "indices_primaries_active", "indices_all_active"),
    )
    concurrent_rebalance = Setting(f"{_ALLOCATION}.cluster_concurrent_rebalance", "2", integer(-1))  # -1: any number
    concurrent_recoveries = Setting(f"{_ALLOCATION}.node_concurrent_recoveries", "2", integer())
    concurrent_incoming = Setting(f"{_ALLOCATION}.node_concurrent_incoming_recoveries", "2", integer())
    concurrent_outgoing = Setting(f"{_ALLOCATION}.node_concurrent_outgoing_recoveries", "2", integer())
    total_shards_per_node = Setting(f"{_ALLOCATION}.total_shards_per_node", "-1", integer(-1))
    awareness_attributes = Setting(f"{_ALLOCATION}.awareness.attributes", "", comma_list)
    disk_threshold_enabled = Setting(f"{_ALLOCATION}.disk.threshold_enabled", "true", boolean)
    watermark_low = Setting(f"{_ALLOCATION}.disk.watermark.low", "85%", watermark)
    watermark_high = Setting(f"{_ALLOCATION}.disk.watermark.high", "90%", watermark)
    watermark_flood_stage = Setting(f"{_ALLOCATION}.disk.watermark.flood_stage", "95%", watermark)
    info_update_interval = Setting("cluster.info.update.interval", "30s", duration)

    @cached_property
    def secret_files(self) -> list[Path]:
        """A certificate's file may hold its key too."""
        endings = ("_file", ".ssl.key", ".ssl.certificate")
        return [Path(str(value)) for name, value in self.raw.items() if name.endswith(endings) and value]

    def __init__(self, given: Mapping[str, Any] | None = None) -> None:
        super().__init__(given)
        self.remotes = read_remotes(self.under(REMOTE_PREFIX))

    @property
    def reindex_tls(self) -> Tls:
        return Tls(self.reindex_verification, "", self.reindex_authorities, self.reindex_certificate, self.reindex_key)

    @cached_property
    def incoming_recoveries(self) -> int:
        return self.given(NodeSettings.concurrent_incoming, self.concurrent_recoveries)

    @cached_property
    def outgoing_recoveries(self) -> int:
        return self.given(NodeSettings.concurrent_outgoing, self.concurrent_recoveries)
