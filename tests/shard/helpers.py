"""Short ways to make a shard, write to it and read all of it."""

import json

from tamis.mapping.mapping import Mapping
from tamis.segment.bitmap import flags_of
from tamis.segment.reader import Segment
from tamis.settings import IndexSettings
from tamis.shard.operations import Condition, ShardId, Write
from tamis.shard.shard import Shard
from tamis.view.manifest import Manifest, decode_mapping, newest_generation, view_name
from tamis.view.view import View

SHARD_ID = ShardId("notes", "uuid", 0)
FIELDS = {
    "properties": {
        "n": {"type": "long"},
        "text": {"type": "text"},
        "parts": {"type": "nested", "properties": {"n": {"type": "long"}}},
    }
}


def make_mapping(settings=None, definition=FIELDS):
    return Mapping(definition, IndexSettings(settings))


def open_published(path):
    """The newest view, from the shard's files alone."""
    manifest = Manifest.read(path / view_name(newest_generation(path)))
    segments = [Segment(path / files.segment) for files in manifest.segments]
    deletions = [files.read_deletions(path) for files in manifest.segments]
    graphs = [files.open_graphs(path) for files in manifest.segments]
    return View(segments, deletions, decode_mapping(manifest.mapping), graphs)


def open_leading(path, mapping, **options):
    shard = Shard.open(path, SHARD_ID, mapping, **options)
    shard.take_over()
    return shard


def index(id_, n=0, create=False, **condition):
    document = {"n": n, "text": f"note number {n}", "parts": [{"n": part} for part in range(n % 3)]}
    return Write(id_, json.dumps(document).encode(), create=create, condition=_condition(condition))


def delete(id_, **condition):
    return Write(id_, None, condition=_condition(condition))


def _condition(members):
    return Condition(**members) if members else None


def write(shard, *writes):
    indexed = [each for each in writes if each.source is not None]
    scan = (
        shard.view.mapping.scan([each.source for each in indexed], [each.id for each in indexed]) if indexed else None
    )
    return shard.write(writes, scan)


def searchable(view):
    """The `n` of each document that a search would see, by id."""
    docs = [
        base + int(row)
        for base, segment, deletions in zip(view.bases, view.segments, view.deletions, strict=True)
        for row in flags_of(segment.live_roots(deletions), segment.row_count).nonzero()[0]
    ]
    found = {stored.id: json.loads(stored.source)["n"] for stored in view.stored(docs)}
    assert len(found) == len(docs), "an id is live twice"
    return found
