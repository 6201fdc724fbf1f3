"""Opening and closing, threads and loops, and the Elasticsearch client."""

import asyncio
import os
import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import elasticsearch
import pytest
from elasticsearch import helpers

import tamis
from tests.servers import Server


def run_python(*arguments, folder=None):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=folder, timeout=300)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def test_data_lasts_and_a_server_can_serve_it(tmp_path):
    with tamis.open(tmp_path / "new" / "folder") as db:
        db.create_index("books").add({"title": "Moby-Dick"}, id=1)
    with tamis.open(str(db.path)) as db:
        assert db["books"].search("moby")[0].id == "1"
    with Server(db.path) as server, elasticsearch.Elasticsearch(server.url) as remote:
        assert remote.count(index="books", q="moby")["count"] == 1


def test_closing_leaves_no_folder_and_no_thread():
    threads = set(threading.enumerate())
    with tamis.open() as db:
        books = db.create_index("books")
        books.add({"title": "Moby-Dick"})
        assert len(books) == 1
    db.close()
    assert not db.path.exists()
    assert set(threading.enumerate()) <= threads
    with pytest.raises(tamis.TamisError, match="the database is closed"):
        books.search()


def test_a_folder_opens_once_at_a_time(db):
    threads = set(threading.enumerate())
    with pytest.raises(tamis.TamisError, match=re.escape(str(db.path))):
        tamis.open(db.path)
    assert set(threading.enumerate()) <= threads


def test_settings_are_checked_and_honoured():
    with pytest.raises(tamis.TamisError, match=r"cluster\.nmae"):
        tamis.open(settings={"cluster.nmae": "x"})
    with tamis.open(settings={"cluster.name": "mine"}) as db:
        assert db.client().info()["cluster_name"] == "mine"


def test_indices(db):
    db.create_index("b")
    db.create_index("a")
    assert (list(db), "a" in db, "c" in db) == (["a", "b"], True, False)
    with pytest.raises(tamis.TamisError, match="already exists"):
        db.create_index("a")
    with pytest.raises(tamis.TamisError, match=r"no such index \[\*\]"):
        db.delete_index("*")
    db.delete_index("a")
    assert list(db) == ["b"]


def test_exist_ok_adds_fields_and_refuses_conflicts(db, es):
    db.create_index("books", {"year": "integer"}, settings={"number_of_shards": 2})
    db.create_index(
        "books", {"tag": "keyword"}, settings={"number_of_shards": 2, "max_result_window": 5}, exist_ok=True
    )
    assert es.indices.get_mapping(index="books")["books"]["mappings"]["properties"].keys() == {"year", "tag"}
    with pytest.raises(tamis.TamisError, match="Result window is too large"):
        db["books"].search()
    with pytest.raises(tamis.TamisError, match="cannot be changed from type"):
        db.create_index("books", {"year": "text"}, exist_ok=True)
    with pytest.raises(tamis.TamisError, match="number_of_shards"):
        db.create_index("books", settings={"number_of_shards": 3}, exist_ok=True)


def test_each_thread_finds_what_it_just_added(db):
    notes = db.create_index("notes", {"number": "long"}, settings={"refresh_interval": -1})

    def add_and_count(number):
        notes.add({"number": number})
        return notes.count(f"number:{number}")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(add_and_count, range(60))) == [1] * 60


def test_works_inside_a_running_loop_and_listens_on_nothing(monkeypatch):
    async def main():
        monkeypatch.setattr(socket.socket, "bind", None)
        monkeypatch.setattr(socket.socket, "connect", None)
        with tamis.open() as db:
            db.create_index("notes").add({"text": "hello"})
            return db["notes"].count("hello"), db.client().count(index="notes")["count"]

    assert asyncio.run(main()) == (1, 1)


def test_a_forked_process_gets_an_error_and_not_a_hang(db, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: -1)
        with pytest.raises(tamis.TamisError, match="after a fork"):
            list(db)


def test_the_official_client_and_its_helpers(db, es):
    assert es.ping()
    assert not es.indices.exists(index="shop")
    actions = ({"_index": "shop", "_id": f"a/{number}", "name": "red kettle"} for number in range(3))
    assert helpers.bulk(es, actions, refresh=True) == (3, [])
    assert es.search(index="shop", query={"match": {"name": "kettle"}})["hits"]["total"]["value"] == 3
    assert es.get(index="shop", id="a/1")["_source"] == db["shop"].get("a/1") == {"name": "red kettle"}
    assert "shop" in es.cat.indices().body
    with pytest.raises(elasticsearch.NotFoundError):
        es.get(index="shop", id="nonesuch")
    assert es.options(ignore_status=400, request_timeout=5).indices.create(index="shop")["status"] == 400


def test_light_imports_load_no_engine():
    code = "import sys, tamis.connectors.loader, tamis.testing; print(*sys.modules)"
    assert not {"numba", "tamis.node", "elasticsearch"} & set(run_python("-c", code).split())


def test_a_program_that_never_closes_exits_and_loses_nothing(tmp_path):
    run_python("-c", "import tamis; tamis.open('kept').create_index('notes').add({'a': 1}, id=1)", folder=tmp_path)
    with tamis.open(tmp_path / "kept") as db:
        assert [hit.source for hit in db["notes"].search()] == [{"a": 1}]


def test_the_manuals_first_example_runs(tmp_path, monkeypatch, capsys):
    example = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/embedded.md").read_text(), re.S)[0]
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        exec(example)
        assert re.fullmatch(r"moby \d\.\d+ Moby-Dick; or, The Whale\n", capsys.readouterr().out)


def test_the_pytest_fixtures_share_one_empty_database(tamis_db, tamis_client):
    assert list(tamis_db) == []
    tamis_client.index(index="shop", document={"name": "red kettle"}, refresh=True)
    assert tamis_db["shop"].count("kettle") == 1
