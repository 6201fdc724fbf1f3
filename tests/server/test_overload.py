"""Queues, memory budgets and stalled clients."""

import asyncio
import json
import socket
import ssl
import threading
from contextlib import ExitStack, closing, suppress

import pytest
import uvloop

from tamis.api.router import Reply
from tamis.errors import MemoryBudgetError
from tamis.node import pools
from tamis.server.connections import Server
from tests.api.harness import Client, api
from tests.cluster.nodes import eventually
from tests.security.site import Caller, served

__all__ = ["api"]

JSON = {"content-type": "application/json"}
MEGABYTE = 1 << 20


async def statuses_of(member, method, target, count):
    replies = await asyncio.gather(*(member.api.handle(method, target, JSON, b"{}") for _ in range(count)))
    return [reply.status for reply in replies]


def pool_row(api, name):
    [row] = api.ok("GET", f"/_cat/thread_pool/{name}?format=json&h=name,queue,queue_size,rejected")
    return row


@pytest.fixture
def one_request_a_turn(monkeypatch):
    monkeypatch.setattr(pools, "LOOP_SHARE_SECONDS", 0)


@pytest.mark.usefixtures("one_request_a_turn")
@pytest.mark.parametrize(
    ("pool", "method", "target"),
    [("search", "POST", "/a/_search"), ("get", "GET", "/a/_doc/1"), ("write", "PUT", "/a/_doc/1")],
)
def test_cheap_requests_queue_in_order_and_the_rest_get_429(tmp_path, pool, method, target):
    with closing(Client(tmp_path, {f"thread_pool.{pool}.queue_size": 5, f"thread_pool.{pool}.size": 8})) as api:
        api.ok("PUT", "/a/_doc/1?refresh", {})
        assert api.run(statuses_of(api, method, target, 10)) == [200] * 6 + [429] * 4
        assert pool_row(api, pool) == {"name": pool, "queue": "0", "queue_size": "5", "rejected": "4"}
        assert api.call(method, target, {})[0] == 200


@pytest.mark.usefixtures("one_request_a_turn")
@pytest.mark.parametrize(("burst_seconds", "admitted"), [(3600, 50), (0, 13)])
def test_a_long_queue_takes_a_burst_but_does_not_stay_long(monkeypatch, burst_seconds, admitted):
    async def turns_taken():
        pool = pools.Pool("long", threads=1, queue_size=100)
        outcomes = await asyncio.gather(*(pool.take_turn() for _ in range(50)), return_exceptions=True)
        await pool.take_turn()
        return outcomes.count(None)

    monkeypatch.setattr(pools, "SHORT_QUEUE", 0)
    monkeypatch.setattr(pools, "BURST_SECONDS", burst_seconds)
    assert asyncio.run(turns_taken()) == admitted


@pytest.mark.usefixtures("one_request_a_turn")
def test_the_loop_turns_between_queued_searches(api):
    async def turns_during_flood():
        flood, turns = asyncio.create_task(statuses_of(api, "POST", "/a/_search", 200)), 0
        while not flood.done():
            turns += 1
            await asyncio.sleep(0)
        return turns, set(flood.result())

    api.ok("PUT", "/a/_doc/1?refresh", {})
    turns, statuses = api.run(turns_during_flood())
    assert turns >= 200 and statuses == {200}


def test_requests_share_one_memory_budget_and_give_it_back(api):
    api.ok("PUT", "/a/_doc/large", {"n": [1] * MEGABYTE})
    api.ok("PUT", "/a/_doc/small?refresh", {"n": 2})
    api.ok("PUT", "/_cluster/settings", {"transient": {"indices.breaker.total.limit": "10mb"}})
    with api.node.new_context() as other:
        other.reserve(10 * MEGABYTE, "another search")
        with pytest.raises(MemoryBudgetError), api.node.new_context() as third:
            third.reserve(3 * MEGABYTE, "a third")
        for target in ("/a/_doc/large", "/a/_search?q=n:1"):
            status, content = api.call("GET", target)
            assert status == 429 and "indices.breaker.total.limit" in json.dumps(content)
        assert api.ok("GET", "/a/_doc/small")["found"]
    for target in ("/a/_doc/large", "/a/_search?q=n:1") * 5:
        assert api.send("GET", target).status == 200
    assert api.send("POST", "/a/_msearch", [{}, {}] * 2).status == 200
    assert api.node.memory.claimed == 0


@pytest.fixture
def on_uvloop(monkeypatch):
    """As `tamis serve` is. Its transports close in their own way."""
    monkeypatch.setattr(asyncio, "new_event_loop", uvloop.new_event_loop)


def connect(port, sent=b""):
    connection = socket.create_connection(("127.0.0.1", port), timeout=60)
    connection.sendall(sent)
    return connection


def bytes_until_closed(connection):
    size = 0
    with suppress(ConnectionResetError):
        while piece := connection.recv(MEGABYTE):
            size += len(piece)
    return size


def test_stalled_clients_are_cut_off_but_idle_ones_are_not(tmp_path):
    whole, half = b"HEAD / HTTP/1.1\r\nHost: localhost\r\n\r\n", b"GET / HTTP/1.1\r\nHo"
    with closing(Client(tmp_path, {"http.read_timeout": "500ms"})) as api, served(api) as port:
        api.ok("PUT", "/a", {"mappings": {"enabled": False}})
        api.ok("PUT", "/a/_doc/1", {"text": "a" * 30 * MEGABYTE})
        with connect(port, whole) as idle, connect(port, whole) as relapsed, connect(port) as silent:
            for connection in (idle, relapsed):
                assert connection.recv(1000).startswith(b"HTTP/1.1 200")
            relapsed.sendall(half)
            with connect(port, b"GET /a/_doc/1 HTTP/1.1\r\nHost: localhost\r\n\r\n") as deaf:
                assert deaf.recv(12) == b"HTTP/1.1 200"
                assert bytes_until_closed(silent) == bytes_until_closed(relapsed) == 0
                eventually(lambda: api.node.memory.claimed == 0)
                assert bytes_until_closed(deaf) < 30 * MEGABYTE
            idle.sendall(whole)
            assert idle.recv(1000).startswith(b"HTTP/1.1 200")


def test_a_client_that_never_takes_the_end_of_its_last_reply_is_cut_off(tmp_path, on_uvloop):
    with closing(Client(tmp_path, {"http.read_timeout": "100ms"})) as api, ExitStack() as stack:
        deaf, accepted = socket.socketpair()
        stack.enter_context(deaf).sendall(b"GET / HTTP/1.0\r\n\r\n")
        accepted.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)

        async def answer(*_):
            return Reply(200, {}, bytes(50_000))  # too little for the transport to ask for a pause

        async def serve():
            server, usage = Server(api.node, answer, None), api.node.http_usage
            watch = asyncio.create_task(server.end_stalled())
            server.adopt(accepted, None)
            while not usage.counts.opened or usage.open.total:
                await asyncio.sleep(0.01)
            watch.cancel()

        api.run(asyncio.wait_for(serve(), 60))
        assert bytes_until_closed(deaf) < 50_000


def test_no_more_is_sent_to_a_client_that_has_left_over_tls(tmp_path, monkeypatch, caplog, on_uvloop):
    has_left = threading.Semaphore(0)

    async def answer(_gateway, _connection, request):
        leaving.shutdown(socket.SHUT_WR)
        has_left.release()
        for _ in range(int(request.target[1:])):  # turns of the loop; TLS takes a few to tell of the loss
            await asyncio.sleep(0)
        return Reply(200, {}, bytes(4 * MEGABYTE))

    monkeypatch.setattr("tamis.server.gateway.Gateway.handle", answer)
    with closing(Client(tmp_path, {"xpack.security.http.ssl.enabled": True})) as api, served(api) as port:
        trusting = ssl.create_default_context(cafile=api.node.folder.authority_path)
        for turns in range(5):
            with trusting.wrap_socket(connect(port), server_hostname="localhost") as leaving:
                leaving.send(b"GET /%d HTTP/1.1\r\n\r\n" % turns)
                has_left.acquire(timeout=60)
                bytes_until_closed(leaving)
    assert "SSL connection is closed" not in caplog.text


def test_idle_connections_do_not_hold_up_a_stop(tmp_path, monkeypatch):
    monkeypatch.setattr("tamis.server.connections.SHUTDOWN_GRACE_SECONDS", None)
    with closing(Client(tmp_path, {"http.read_timeout": "-1"})) as api, ExitStack() as stack:
        with served(api) as port:
            silent = stack.enter_context(connect(port))
            eventually(lambda: api.node.http_usage.open.total)
        assert bytes_until_closed(silent) == 0


def test_connections_past_the_limit_get_429(tmp_path):
    with closing(Client(tmp_path, {"http.max_connections": 1})) as api, served(api) as port:
        caller = Caller(api, port, None)
        with connect(port, b"HEAD / HTTP/1.1\r\nHost: localhost\r\n\r\n") as first:
            assert first.recv(1000).startswith(b"HTTP/1.1 200")
            assert caller.status("GET", "/") == 429
        eventually(lambda: caller.status("GET", "/") == 200)


def test_a_copy_recovers_and_no_node_is_lost_under_a_flood_of_searches(nodes):
    nodes.settings["thread_pool.search.queue_size"] = 50
    holder, coordinator = nodes.add(), nodes.add({"node.roles": ""})
    holder.ok("POST", "/a/_bulk?refresh", [line for n in range(2000) for line in ({"index": {}}, {"n": n})])
    seen, is_over = {holder: set(), coordinator: set()}, False

    async def flood(member):
        async def search_without_pause():
            while not is_over:
                seen[member].update(await statuses_of(member, "POST", "/a/_search", 1))

        await asyncio.gather(*(search_without_pause() for _ in range(300)))

    floods = [asyncio.run_coroutine_threadsafe(flood(member), member._loop) for member in seen]
    try:
        eventually(lambda: all(429 in statuses for statuses in seen.values()))
        joined = dict(holder.state.revisions)
        newcomer = nodes.add()
        assert newcomer.ok("GET", "/_cluster/health?wait_for_status=green&timeout=120s")["active_shards"] == 2
    finally:
        is_over = True
        for each in floods:
            each.result(120)
    assert seen[holder] | seen[coordinator] == {200, 429}
    assert all(holder.state.revisions[member.node.record.key] == joined[member.node.record.key] for member in seen)
    assert len(coordinator.ok("GET", "/_cat/thread_pool/search?format=json")) == 3
    eventually(lambda: not len(holder.node.visits) and not holder.node.memory.claimed)
