"""What a snapshot holds besides indices: the persistent settings, and the records that are marked `is_global`."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from tamis.cluster.records import ClusterRecord, Record
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState, decode_record
from tamis.settings import NodeSettings
from tamis.settings.remote import without_secrets

_MERGED = ("templates/legacy/", "synonyms/")  # a restore removes none of these, but replaces all other kinds whole


def capture(state: ClusterState) -> dict[str, msgspec.Raw]:
    records = (replace(state.identity, persistent=without_secrets(state.identity.persistent)), *state.global_records())
    return {record.key: msgspec.Raw(msgspec.json.encode(record)) for record in records}


def bring_back(state: ClusterState, captured: Mapping[str, msgspec.Raw]) -> Edit:
    """The cluster keeps its identity, whichever one the snapshot is from."""
    put: list[Record] = []
    for key, encoded in captured.items():
        record = decode_record(key, bytes(encoded))
        if isinstance(record, ClusterRecord):
            put.append(replace(state.identity, persistent=NodeSettings().updated(record.persistent).raw))
        elif record.is_global:
            put.append(record)
    later = (record for record in state.global_records() if record.key not in captured)
    return Edit(put, delete=[record for record in later if not record.key.startswith(_MERGED)])
