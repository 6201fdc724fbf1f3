"""The repairs for what a survey has found. Each is prepared first, so that it can say exactly what it would lose."""

import asyncio
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tamis import durable
from tamis.cluster.records import new_id
from tamis.cluster.service import Edit
from tamis.cluster.sqlite_store import SqliteStore
from tamis.cluster.store import Values
from tamis.node.folder import Identity
from tamis.node.holdings import records_from_folder
from tamis.node.index import Index
from tamis.node.state_file import opened_state_file
from tamis.repair.shard_salvage import ShardSalvage
from tamis.repair.shard_survey import ShardSurvey
from tamis.repair.survey import Survey
from tamis.shard.disk import Disk
from tamis.shard.folder import Folder
from tamis.shard.watermark import Watermark
from tamis.view.manifest import VIEW_SUFFIX, view_name


class Repair(NamedTuple):
    subject: str
    action: str
    carry_out: Callable[[], None]
    losses: Sequence[str] = ()
    lost_ids: Sequence[str] = ()


@contextmanager
def planned(survey: Survey, shelf: Path) -> Iterator[list[Repair]]:
    """To be carried out in order, within the block. What they replace goes to the shelf."""
    drafts = survey.folder.path / "repair.tmp"
    shutil.rmtree(drafts, ignore_errors=True)
    try:
        yield list(_Planner(survey, shelf, drafts).repairs())
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


class _Planner:
    def __init__(self, survey: Survey, shelf: Path, drafts: Path) -> None:
        self._survey = survey
        self._folder = survey.folder
        self._drafts = drafts
        self._set_aside = partial(survey.folder.set_aside, shelf=shelf)
        self._node_id = survey.node_id or new_id()

    def repairs(self) -> Iterator[Repair]:
        """The cluster state comes last, as it may have to be made from the rest."""
        folder, damaged = self._folder, self._survey.findings
        if folder.identity_path in damaged:
            action = "write it anew" if self._survey.node_id else "give the node a new id"
            yield Repair(folder.identity_path.name, action, self._replace_identity)
        if folder.authority_key_path in damaged:
            loss = "clients must trust the new [security/http_ca.crt] that the node makes"
            yield Repair("the certificate authority", "set it aside", self._drop_authority, [loss])
        if folder.reset_path in damaged:
            loss = "`tamis reset-password` must be run again"
            yield Repair("the new password", "set it aside", partial(self._set_aside, folder.reset_path), [loss])
        yield from (self._metadata_repair(path.parent) for path in damaged if path.name == "index.json")
        shards = self._survey.damaged_shards
        yield from (self._shard_repair(shard) for shard in shards if shard.path.parent.name in self._survey.metadata)
        if any(path.name.startswith(folder.store_path.name) for path in damaged):
            yield self._state_repair()

    def _replace_identity(self) -> None:
        self._set_aside(self._folder.identity_path)
        self._folder.save_identity(Identity(id=self._node_id))

    def _drop_authority(self) -> None:
        self._set_aside(self._folder.authority_path)
        self._set_aside(self._folder.authority_key_path)

    def _metadata_repair(self, path: Path) -> Repair:
        if (metadata := self._survey.metadata.get(path.name)) is None:
            loss = "all its documents, as its name and mapping are unknown"
            return Repair(f"the index in [{path}]", "set it aside", partial(self._set_aside, path), [loss])

        def replace() -> None:
            self._set_aside(self._folder.metadata_path(metadata.uuid))
            self._folder.save_metadata(metadata)

        return Repair(f"the metadata of [{metadata.name}]", "write it anew from the cluster state", replace)

    def _shard_repair(self, shard: ShardSurvey) -> Repair:
        metadata = self._survey.metadata[shard.path.parent.name]
        subject = f"shard [{metadata.name}][{shard.path.name}]"
        if not shard.has_lasting_damage:
            return Repair(subject, "go back to its commit and its log", partial(self._return_to_commit, shard))
        if self._survey.may_have_other_copies(shard.path):  # one that has lost writes must never pass for them
            action = "set this copy aside, for the cluster to rebuild from another, which must be sound"
            return Repair(subject, action, partial(self._set_aside, shard.path))
        draft = self._drafts / f"{metadata.uuid}-{shard.path.name}"
        salvage = ShardSalvage(shard, Index(metadata).mapping, draft)

        def replace() -> None:
            self._set_aside(shard.path)
            durable.move(draft, shard.path)

        action = f"rebuild it with [{salvage.document_count:,}] documents"
        return Repair(subject, action, replace, salvage.other_losses, salvage.lost_ids)

    def _return_to_commit(self, shard: ShardSurvey) -> None:
        assert shard.commit is not None
        folder = Folder(shard.path, Disk())
        for path in (*shard.findings, *shard.path.glob(f"*{VIEW_SUFFIX}")):
            self._set_aside(path)
        folder.put(view_name(1), shard.commit.manifest.encode(), durable=True)
        if shard.synced_seq_no is None:
            Watermark.create(folder)

    def _state_repair(self) -> Repair:
        survey, subject = self._survey, "the cluster state"
        values = {key: entry.value for key, entry in survey.entries.items()}
        if survey.is_state_whole:
            return Repair(subject, "write it anew", partial(self._replace_state, lambda: values))
        if survey.is_member:
            return Repair(subject, "empty it, to be taken from etcd again", partial(self._replace_state, dict))
        kept = {key: value for key, value in values.items() if not key.startswith(("indices/", "shards/"))}

        def rebuilt() -> dict[str, bytes | None]:
            # With nothing to keep, it stays blank: it may have been a member's. A node alone then does this itself.
            return Edit(put=records_from_folder(self._folder, self._node_id)).values | kept if kept else {}

        loss = f"any cluster settings, users, templates and the like but the [{len(kept)}] records that can be read"
        return Repair(subject, "rebuild it from the indices' folders", partial(self._replace_state, rebuilt), [loss])

    def _replace_state(self, values: Callable[[], Values]) -> None:
        async def write() -> None:
            await SqliteStore.open(self._folder.store_path).close()
            async with opened_state_file(self._folder) as file:
                await file.compare_and_swap({}, values())

        for path in self._folder.store_files():
            self._set_aside(path)
        self._folder.save_identity(Identity(id=self._node_id))
        asyncio.run(write())
