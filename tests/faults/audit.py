"""Reads every copy in full, once the clients have stopped and the cluster is whole."""

import asyncio

from tests.faults.clients import WORDS
from tests.faults.cluster import INDICES, NODES, StuckError

PAGE = 5000
ATTEMPTS = 5  # a write that its client gave up on may land between the readings of two copies, or a copy may move
EVERY_DETAIL = {"sort": "value", "size": PAGE, "version": True, "seq_no_primary_term": True, "track_scores": True}


async def audit(cluster, clients):
    """Complains of copies that differ, and adds what they hold to the history, where a lost write will show."""
    for index in INDICES:
        start, copies = await _read_copies(cluster, clients, index)
        (node, hits), *_ = copies.items()
        keys = {operation.key for operation in clients.history if operation.key.startswith(f"{index}/")}
        clients.note_search(keys, hits, start, f"audit of {node}")
        for other, theirs in copies.items():
            if theirs != hits:
                pair = next((pair for pair in zip(hits, theirs, strict=False) if pair[0] != pair[1]), "their lengths")
                clients.complaints.append(f"the copies of {index} on {node} and {other} differ in {pair}")


async def _read_copies(cluster, clients, index):
    """When the last attempt began, and each node's hits."""
    for attempts_left in reversed(range(ATTEMPTS)):
        holders, start = (await cluster.until_whole()).copies[index], clients.now()
        try:
            await _demand_of_all_shards(cluster, f"{index}/_refresh")
            copies = {node: await _read_copy(cluster, index, node) for node in sorted(holders)}
        except StuckError:
            if not attempts_left:
                raise
        else:
            if not attempts_left or all(hits == copies[min(holders)] for hits in copies.values()):
                break
        await asyncio.sleep(1)
    return start, copies


async def _read_copy(cluster, index, node):
    """Ids, sources, versions, sequence numbers, terms and scores."""
    path, hits = f"{index}/_search?preference=_only_nodes:{node}", []
    while True:
        unread = {"range": {"value": {"gt": hits[-1]["sort"][0] if hits else 0}}}
        query = {"bool": {"filter": unread, "should": {"match": {"text": " ".join(WORDS[:3])}}}}
        page = (await _demand_of_all_shards(cluster, path, {"query": query} | EVERY_DETAIL))["hits"]["hits"]
        hits += page
        if len(page) < PAGE:
            return hits


async def _demand_of_all_shards(cluster, path, body=None):
    reply = await cluster.demand(NODES[0], "POST", path, body)
    if reply["_shards"]["failed"]:
        raise StuckError(f"/{path} failed on {reply['_shards']}")
    return reply
