"""A repository stays sound however its writers interleave, and wherever they stop."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.cluster.records import new_id
from tamis.errors import CorruptFileError
from tamis.repository.catalog import IndexSummary, Snapshot, State
from tamis.repository.contents import Contents, IndexContents, Progress, ShardContents
from tamis.repository.errors import RepositoryError
from tamis.repository.repository import Repository
from tamis.settings.repository import RepositorySettings
from tamis.view.manifest import Manifest, SegmentFiles


class MemoryStorage:
    """`pause` is called before each step, where a real writer could stall or die."""

    def __init__(self, files, pause=lambda: None):
        self.files, self.pause = files, pause

    def write(self, path, data):
        self.pause()
        if path in self.files:
            raise FileExistsError(path)
        self.files[path] = bytes(data)

    claim = write

    def read(self, path):
        self.pause()
        if path not in self.files:
            raise FileNotFoundError(path)
        return self.files[path]

    def sizes(self, area):
        self.pause()
        return {path: len(data) for path, data in self.files.items() if path.startswith(f"{area}/")}

    def remove(self, paths):
        for path in sorted(paths):
            self.pause()
            self.files.pop(path, None)


def take(repository, name, files):
    """As a node does it. Each file's content is its name."""
    indices = {"index": IndexSummary(1)}
    new = Snapshot(name=name, uuid=new_id(), cluster="c", indices=indices, include_global_state=False, started_at=1)

    def enter(catalog):
        based = msgspec.structs.replace(new, bases=catalog.newest_holders(indices))
        return catalog if catalog.named(name) else catalog.with_new(based)

    known = {}
    for base in repository.change_catalog(enter).named(name).bases:
        known |= repository.read_contents(base).indices["index"].shards[0].files
    stored = {file: known.get(file) or (repository.write_chunk(new.uuid, memoryview(file.encode())),) for file in files}
    shard = ShardContents(Manifest(0, 1, b"", tuple(map(SegmentFiles, files))), stored, Progress())
    repository.write_contents(new.uuid, Contents({"index": IndexContents(msgspec.Raw(b"{}"), [shard])}))
    ended = new.ending(State.SUCCESS)
    catalog = repository.change_catalog(lambda c: c.with_running_changed(lambda s: ended if s.name == name else s))
    return catalog.named(name) == ended


def delete(repository, name):
    doomed = {snapshot.uuid for snapshot in repository.catalog().snapshots if snapshot.name == name}
    repository.change_catalog(lambda catalog: catalog.without(doomed))
    repository.sweep()


def whole_snapshots(repository):
    names = set()
    for snapshot in repository.catalog().snapshots:
        if snapshot.has_contents:
            for file, (chunk,) in repository.read_contents(snapshot.uuid).indices["index"].shards[0].files.items():
                assert bytes(repository.read_chunk(chunk)) == file.encode()
            names.add(snapshot.name)
    return names


class Killed(BaseException):
    pass


def interleave(chance, files, writers):
    """Runs one writer at a time, for random stretches, and now and then kills one."""
    turns, back, alive, doomed = [threading.Semaphore(0) for _ in writers], threading.Semaphore(0), set(), set()

    def run(number):
        def pause():
            back.release()
            turns[number].acquire()
            if number in doomed:
                raise Killed

        try:
            with suppress(Killed, CorruptFileError):  # a stalled writer may find that what it was to read is deleted
                writers[number](Repository("r", RepositorySettings(), MemoryStorage(files, pause)))
        finally:
            alive.remove(number)
            back.release()

    with ThreadPoolExecutor(len(writers)) as pool:
        runs = []
        for number in range(len(writers)):
            alive.add(number)
            runs.append(pool.submit(run, number))
            back.acquire()
        number = 0
        while alive:
            if number not in alive or chance.random() < 0.15:
                number = chance.choice(sorted(alive))
            if chance.random() < 0.01:
                doomed.add(number)
            turns[number].release()
            back.acquire()
        for finished in runs:
            finished.result()


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.integers())
def test_writers_that_race_stall_and_die_lose_no_snapshot(seed):
    chance, files, acknowledged = random.Random(seed), {}, set()
    repository = Repository("r", RepositorySettings(), MemoryStorage(files))
    take(repository, "old", ["a", "b", "c"])

    def taker(name):
        own = chance.sample("abcde", 3)
        return lambda own_view: take(own_view, name, own) and acknowledged.add(name)

    deleters = [lambda own_view: delete(own_view, "old"), lambda own_view: delete(own_view, "x")]
    interleave(chance, files, [taker("x"), taker("y"), taker("z"), *deleters, Repository.sweep])
    repository.sweep()
    assert whole_snapshots(repository) >= acknowledged - {"x"}

    for name in ("old", "x", "y", "z"):
        delete(repository, name)
    assert not [path for path in files if path.startswith("data/")]


@pytest.fixture(params=["fs", "s3"])
def repository(request, tmp_path):
    given = {"location": "r"} if request.param == "fs" else request.getfixturevalue("s3").new_bucket()
    return Repository.open("r", request.param, given, [tmp_path])


def test_a_generation_is_claimed_once(repository):
    repository._storage.claim("catalog/7", b"first")
    with pytest.raises(FileExistsError):
        repository._storage.claim("catalog/7", b"second")
    assert repository._storage.sizes("catalog") == {"catalog/7": 5}


def test_a_sweep_leaves_files_that_are_not_its_own(repository):
    repository._storage.write("data/notes.txt", b"mine")
    take(repository, "one", ["a"])
    delete(repository, "one")
    assert repository._storage.sizes("data") == {"data/notes.txt": 4}


@pytest.mark.parametrize("lost", ["catalog", "contents"])
def test_a_sweep_removes_nothing_unless_it_knows_what_is_needed(lost):
    files = {}
    repository = Repository("r", RepositorySettings(), MemoryStorage(files))
    take(repository, "one", ["a"])
    del files[next(path for path in files if lost in path)]
    before = dict(files)
    with pytest.raises(CorruptFileError, match="it is missing"):
        repository.sweep()
    assert files == before


@pytest.mark.parametrize("location", ["../outside", "link", "{tmp}/outside", "{tmp}/allowed-not"])
def test_a_folder_must_be_under_path_repo(tmp_path, location):
    (tmp_path / "allowed").mkdir()
    (tmp_path / "allowed/link").symlink_to(tmp_path / "outside")
    with pytest.raises(RepositoryError, match="doesn't match any of the locations"):
        Repository.open("r", "fs", {"location": location.format(tmp=tmp_path)}, [tmp_path / "allowed"])


@pytest.fixture
def refusing_server():
    """Quotes each request's headers in a 403, as S3 quotes the keys that it does not know."""
    heard = []

    class Refuser(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(text := str(self.headers))
            self.send_response(403)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Refuser) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", heard
        server.shutdown()


def test_a_bucket_uses_only_what_it_is_given_and_tells_no_secret(refusing_server, monkeypatch):
    url, heard = refusing_server
    place = {"bucket": "b", "endpoint": url}
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(RepositoryError, match="missing credentials"):
        Repository.open("r", "s3", place, [])

    environment = {"ACCESS_KEY_ID": "env-key", "SECRET_ACCESS_KEY": "env-secret", "SESSION_TOKEN": "env-token"}
    for name, value in {**environment, "ENDPOINT_URL_S3": f"{url}/elsewhere", "ENDPOINT": f"{url}/elsewhere"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    for keys in ({"access_key": "own-key", "secret_key": "own-secret"}, {}):
        with pytest.raises(RepositoryError, match="403") as refusal:
            Repository.open("r", "s3", place | keys, []).catalog()
        assert not any(secret in refusal.value.reason for secret in ("-key", "-secret", "env-token", "elsewhere"))
    assert ["own-key" in heard[0], "env-" in heard[0], "env-token" in heard[1]] == [True, False, True]
