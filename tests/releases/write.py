"""`python -m tests.releases.write` stores this release's archive. That of a published release never changes."""

import json
import shutil
import tarfile
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from tamis.connectors.checkpoint import Checkpoint
from tamis.connectors.client import basic_authorization, key_authorization
from tamis.native.warm import warm
from tests.releases.archive import (
    ADMINISTRATOR,
    FOLDER,
    OPENINGS,
    PASSWORD,
    REPOSITORY,
    STATE_FORMATS,
    SUFFIX,
    start_node,
)
from tests.releases.contents import DEFINITIONS, QUESTIONS, STATES, letter, thing
from tests.repair.specimen import close_without_commit
from tests.security.site import Caller, role, served

PARTS = ("data", "repository", "states", "answers.json")


class Writer:
    """Fills a node, and keeps its own account of the index `things`."""

    def __init__(self, node):
        self._node = node
        self.things = {}

    def up_to_the_snapshot(self):
        node = self._node
        for path, body in DEFINITIONS:
            node.ok("PUT", path, body)
        self._bulk("letters", {str(n): letter(n) for n in range(200)}, then="_refresh")
        self._change(range(300), then="_forcemerge")
        node.ok("PUT", "/_snapshot/backups", REPOSITORY)
        node.ok("PUT", "/_snapshot/backups/first?wait_for_completion", {"indices": "things"})
        self._change([*range(300, 340), 5, 6], deleted=[7, 8], then="_flush")
        node.ok("POST", "/events/_doc", {"@timestamp": "2024-01-31", "level": "warn"})
        node.ok("POST", "/events/_rollover")
        node.ok("POST", "/events/_doc", {"@timestamp": "2024-02-01", "level": "info"})
        node.ok("GET", "/solr/admin/collections?action=CREATE&name=songs")
        node.ok("POST", "/solr/songs/update/json/docs", {"id": "1", "title_t": "A sea song", "year": 1851})
        node.ok("PUT", "/_snapshot/backups/second?wait_for_completion")

    def the_rest(self):
        """A segment that only the view names, a log that goes on beyond it, and accounts. Returns their questions."""
        node = self._node
        self._change(range(340, 360), deleted=[9, 303], then="_refresh")
        self._change([*range(360, 370), 18], deleted=[27])
        self._change([372], deleted=[364])
        node.ok("PUT", "/_security/role/reader", role(read="things"))
        node.ok("PUT", "/_security/user/ann", {"password": PASSWORD, "roles": ["reader"]})
        key = node.ok("POST", "/_security/api_key", {"name": "key"})["encoded"]
        return [
            (basic_authorization("ann", PASSWORD), "GET", "/things/_count", None),
            (key_authorization(key), "GET", "/_security/api_key", None),
            *((ADMINISTRATOR, "GET", path, None) for path in ("/_security/role/reader", "/_snapshot/backups/_all")),
        ]

    def _change(self, indexed, deleted=(), then=None):
        changes = {str(n): thing(n) for n in indexed} | dict.fromkeys(map(str, deleted))
        self._bulk("things", changes, then)
        self.things = {id: source for id, source in (self.things | changes).items() if source}

    def _bulk(self, index, sources, then):
        lines = []
        for id, source in sources.items():
            named = {"_id": id, "routing": "one"} if index == "things" else {"_id": id}
            lines += [{"index": named}, source] if source else [{"delete": named}]
        reply = self._node.ok("POST", f"/{index}/_bulk", lines)
        assert not reply["errors"], reply
        if then:
            self._node.ok("POST", f"/{index}/{then}")


def write(archive):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "written")
        folder.mkdir()
        expectations = _fill(folder)
        for name, state in STATES.items():
            with Checkpoint(folder / "states" / f"{name}.json", name, *STATE_FORMATS[name]) as checkpoint:
                checkpoint.save(state)
        answers = {
            name: _answers(opening, shutil.copytree(folder, Path(scratch, name)), *expectations[name])
            for name, opening in OPENINGS.items()
        }
        (folder / "answers.json").write_text(json.dumps(answers))
        with tarfile.open(archive, "w:xz") as tar:
            for name in PARTS:
                tar.add(folder / name, name, filter=_anonymous)


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def _fill(folder):
    """For each way of opening it, the things that it must hold and the questions to ask."""
    common = [(ADMINISTRATOR, *question) for question in QUESTIONS]
    client = start_node(folder)
    try:
        with served(client) as port:
            writer = Writer(Caller(client, port, ADMINISTRATOR))
            writer.up_to_the_snapshot()
            snapshot, further = writer.things, writer.the_rest()
    finally:
        close_without_commit(client)
    return {"snapshot": (snapshot, common), "folder": (writer.things, common + further)}


def _answers(opening, folder, things, questions):
    with opening(folder) as node:
        answers = [node.using(authorization).ok(*request) for authorization, *request in questions]
    assert {hit["_id"]: hit["_source"] for hit in answers[0]["hits"]["hits"]} == things
    for question, answer in zip(questions, answers, strict=True):
        assert answer and ("query" not in (question[-1] or {}) or answer["hits"]["hits"]), question
    return list(zip(questions, answers, strict=True))


if __name__ == "__main__":
    warm()
    write(path := FOLDER / f"{version('tamis')}{SUFFIX}")
    print(f"Wrote {path}: {path.stat().st_size:,} bytes")
