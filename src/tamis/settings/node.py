"""The settings of a node. The live ones are also the cluster's settings, which override what a node started with."""

import re

from tamis.settings.base import Change, Setting, Settings
from tamis.settings.values import boolean, byte_size, comma_list, duration, integer


def _version_number(text: str) -> str:
    if not re.fullmatch(r"\d+\.\d+\.\d+", text):
        raise ValueError("it must look like [8.19.0]")
    return text


class NodeSettings(Settings):
    groups = ("node.attr.",)

    cluster_name = Setting("cluster.name", "tamis", str, Change.AT_START)
    node_name = Setting("node.name", "", str, Change.AT_START)  # empty: the machine's name
    data_path = Setting("path.data", "data", str, Change.AT_START)
    processors = Setting("node.processors", "0", integer(), Change.AT_START)  # 0: all that the process may use

    host = Setting("network.host", "127.0.0.1", str, Change.AT_START)
    port = Setting("http.port", "9200", integer(0, 65535), Change.AT_START)
    max_content_length = Setting("http.max_content_length", "100mb", byte_size, Change.AT_START)
    read_timeout = Setting("http.read_timeout", "30s", duration, Change.AT_START)
    allowed_hosts = Setting("http.allowed_hosts", "", comma_list, Change.AT_START)
    reported_version = Setting("http.reported_version", "8.19.0", _version_number, Change.AT_START)
    inflight_requests_limit = Setting("network.breaker.inflight_requests.limit", "512mb", byte_size)

    search_queue_size = Setting("thread_pool.search.queue_size", "1000", integer(), Change.AT_START)
    write_queue_size = Setting("thread_pool.write.queue_size", "10000", integer(), Change.AT_START)
    index_buffer_size = Setting("indices.memory.index_buffer_size", "256mb", byte_size, Change.AT_START)
    shard_inactive_time = Setting("indices.memory.shard_inactive_time", "5m", duration, Change.AT_START)
    request_memory_limit = Setting("indices.breaker.request.limit", "512mb", byte_size)

    auto_create_index = Setting("action.auto_create_index", "true", comma_list)  # true, false, or +/- patterns
    destructive_requires_name = Setting("action.destructive_requires_name", "true", boolean)
    max_shards_per_node = Setting("cluster.max_shards_per_node", "3000", integer(1))
