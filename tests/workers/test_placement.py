"""Workers come and go with the load, and connections move without their clients noticing."""

import ssl
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import psutil
import pytest

from tamis.node.folder import DataFolder
from tamis.server.workers import placing
from tests.api.harness import Client
from tests.cluster.nodes import eventually
from tests.security.site import served
from tests.servers import Server
from tests.workers.lines import ONE_WORKER, Line, forwarded, pinned, workers_of

__all__ = ["forwarded"]

TLS = {"xpack.security.http.ssl.enabled": "true"}
TWO_CORES = {"node.processors": 2}
STARTING_SECONDS = 120


@pytest.fixture(autouse=True)
def any_load_is_heavy(monkeypatch):
    monkeypatch.setattr(placing, "BUSY_PERCENT", 0)


def search_until(lines, condition):
    def search_once():
        for line in lines:
            line.send("GET", "/books/_count")
        assert [line.receive()[1]["count"] for line in lines] == [1] * len(lines)
        return condition()

    eventually(search_once, STARTING_SECONDS)


def test_connections_go_where_they_are_best_served(tmp_path, monkeypatch):
    with closing(Client(tmp_path, TWO_CORES)) as owner, served(owner) as port, ExitStack() as stack:
        owner.ok("PUT", "/books/_doc/1?refresh", {})
        usage, lines = owner.node.http_usage, [stack.enter_context(Line(port)) for _ in range(4)]

        def spread():
            return tuple(usage.open.cells[:2])

        assert not workers_of(owner.node.id)
        search_until(lines, lambda: spread() == (2, 2))
        loader, *searchers = lines
        bulk = [{"index": {}}, {"padding": " " * placing.BULK_BYTES}]
        search_until(searchers, lambda: loader.ok("POST", "/loaded/_bulk", bulk) and spread() == (1, 3))
        eventually(lambda: all(line.ok("GET", "/books/_doc/1") for line in lines) and spread() == (4, 0))
        monkeypatch.setattr(placing, "UNNEEDED_SECONDS", 0)
        [node] = owner.ok("GET", "/_nodes/stats/http")["nodes"].values()
        assert node["http"] == {"current_open": 4, "total_opened": 4}
        eventually(lambda: not workers_of(owner.node.id))
        search_until(lines, lambda: True)


def test_tls_connections_that_came_first_have_their_searches_forwarded(tmp_path, monkeypatch):
    answers, forward = [], placing.forward

    async def note(*arguments):
        answers.append(await forward(*arguments))
        return answers[-1]

    monkeypatch.setattr(placing, "forward", note)
    with closing(Client(tmp_path, TWO_CORES | TLS)) as owner, served(owner) as port, ExitStack() as stack:
        owner.ok("PUT", "/books/_doc/1?refresh", {})
        tls = ssl.create_default_context(cafile=owner.node.folder.authority_path)
        lines = [stack.enter_context(Line(port, tls=tls)) for _ in range(4)]
        search_until(lines, lambda: any(answers))
        workers_of(owner.node.id)[0].kill()
        search_until(lines, lambda: not workers_of(owner.node.id))


def test_a_worker_speaks_tls_and_ends_with_its_owner(tmp_path, monkeypatch):
    monkeypatch.setenv(placing.PINNING_VARIABLE, "1")
    with Server(tmp_path / "data", ONE_WORKER | TLS) as server:
        tls = ssl.create_default_context(cafile=DataFolder(server.data).authority_path)
        with Line(urlsplit(server.url).port, tls=tls) as line:
            line.ok("PUT", "/books", {"settings": {"search.slowlog.threshold.query.warn": "0ms"}})
            line.ok("PUT", "/books/_doc/1?refresh", {})
            assert line.ids("books") == {"1"}
            assert "[books][0] slow query" in server.log.read_text()
            [worker] = workers_of(DataFolder(server.data).node_id(), server.process.pid)
            assert worker.net_connections("tcp")
            server.kill()

            def has_ended():
                try:
                    return worker.status() == psutil.STATUS_ZOMBIE
                except psutil.NoSuchProcess:
                    return True

            eventually(has_ended)


def test_a_worker_searches_the_copies_of_its_node_in_a_cluster(nodes, forwarded):
    other, own = nodes.add(), nodes.add(ONE_WORKER)
    for name, place in (("here", {}), ("away", {"number_of_replicas": 0})):
        only_there = {"routing.allocation.require._name": other.node.name}
        other.ok("PUT", f"/{name}", {"settings": only_there | place})
    other.ok("PUT", "/here/_settings", {"routing.allocation.require._name": None})
    other.ok("GET", "/_cluster/health?wait_for_status=green&timeout=2m")
    other.ok("PUT", "/away/_doc/1?refresh", {})
    with pinned(own) as port, Line(port) as line:
        for number in range(20):
            other.ok("PUT", f"/here/_doc/{number}?refresh", {f"field{number // 5}": 1})
            assert len(line.ids("here")) == number + 1
            other.ok("PUT", f"/here/_alias/alias{number}")
            assert len(line.ids(f"alias{number}")) == number + 1
        assert len(forwarded) < 40  # a replica that is slow to get its lease leaves the search to the other node
        assert line.ids("away") == {"1"}
        assert forwarded[-1] == "/away/_search"
    assert not workers_of(own.node.id)
