"""Small views to run queries on."""

import json

from tamis.mapping.mapping import Mapping
from tamis.settings import IndexSettings
from tamis.shard.operations import ShardId, Write
from tamis.shard.shard import Shard


def view_of(folder, properties, segments):
    """`segments` are lists of documents."""
    mapping = Mapping({"properties": properties}, IndexSettings({}))
    shard = Shard.create(folder / "shard", ShardId("test", "uuid", 0), mapping)
    for number, documents in enumerate(segments):
        sources = [json.dumps(document).encode() for document in documents]
        ids = [f"{number}-{place}" for place in range(len(sources))]
        shard.write(list(map(Write, ids, sources)), mapping.scan(sources, ids))
        shard.refresh()
    view = shard.view
    shard.close()
    return view
