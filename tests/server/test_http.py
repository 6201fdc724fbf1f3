"""The HTTP server's limits and guards, over loopback."""

import gzip
import http.client
import json
import select
import socket
import zlib
from contextlib import closing
from itertools import pairwise
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.node.tasks import OPAQUE_ID
from tamis.server.bodies import BodyReader
from tamis.server.parsing import RequestParser
from tests.api.harness import Client
from tests.security.site import served

LIMITS = {
    "http.max_content_length": "100kb",
    "http.read_timeout": "1s",
    "http.allowed_hosts": "search.example",
    "network.breaker.inflight_requests.limit": "120kb",
}


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with closing(Client(tmp_path_factory.mktemp("server"), LIMITS)) as client, served(client) as port:
        yield port


def call(port, method, target, body=None, headers=None):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, target, body, {"Content-Type": "application/json", **(headers or {})})
        reply = connection.getresponse()
        assert reply.headers["X-Elastic-Product"] == "Elasticsearch"
        return reply.status, json.loads(reply.read())


def begin(port, target, length, extra=""):
    """A connection on which the head of a request has been sent."""
    connection = socket.create_connection(("127.0.0.1", port), timeout=60)
    head = (
        f"POST {target} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n"
    )
    connection.sendall(f"{head}{extra}\r\n".encode())
    return connection


def padded(size):
    return b'{"text":"a"}'.ljust(size)


def test_one_connection_serves_many_requests(port):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for method, target, status in (("HEAD", "/", 200), ("HEAD", "/nothing", 404), ("GET", "/", 200)):
            connection.request(method, target)
            reply = connection.getresponse()
            assert (reply.status, bool(reply.read()), reply.will_close) == (status, method == "GET", False)


def converse(port, *pieces):
    """The status and body of each reply, until the server closes the connection."""
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in pieces:
            connection.sendall(piece)
        replies = connection.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
    return [(int(reply[:3]), json.loads(reply.partition(b"\r\n\r\n")[2])) for reply in replies]


def analysis_of(word, extra=""):
    body = json.dumps({"text": word})
    head = f"POST /_analyze HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n"
    return f"{head}{extra}\r\n{body}".encode()


OFFER_OF_HTTP_2 = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"
CONVERSATION = analysis_of("one") + analysis_of("two", OFFER_OF_HTTP_2) + analysis_of("three", "Connection: close\r\n")


@settings(max_examples=30)
@given(st.lists(st.integers(0, len(CONVERSATION)), max_size=6))
def test_requests_are_answered_in_order_however_they_are_cut(port, cuts):
    pieces = [CONVERSATION[start:end] for start, end in pairwise([0, *sorted(cuts), len(CONVERSATION)])]
    assert [reply["tokens"][0]["token"] for _, reply in converse(port, *pieces)] == ["one", "two", "three"]


def test_any_number_of_requests_may_offer_an_upgrade_at_once():
    parser = RequestParser()
    parser.feed(analysis_of("one", OFFER_OF_HTTP_2) * 1000)
    assert (len(parser.ready), parser.error) == (1000, None)


def test_a_fault_outside_the_front_ends_is_answered(port, monkeypatch):
    monkeypatch.setattr("tamis.ui.site.Site.answer", lambda *_: 1 / 0)
    status, reply = call(port, "GET", "/")
    assert (status, reply["error"]["reason"]) == (500, "ZeroDivisionError: division by zero")


def test_a_label_stays_with_its_request(port, monkeypatch):
    labels = []
    monkeypatch.setattr("tamis.api.solr.app.admit", lambda _: labels.append(OPAQUE_ID.get()))
    converse(port, analysis_of("one", "X-Opaque-Id: mine\r\n"), b"GET /solr/a/select HTTP/1.0\r\n\r\n")
    assert labels == [None]


def test_tiny_chunks_are_not_kept_apart(port):
    head = b"POST /_analyze HTTP/1.1\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n"
    first = head + b'Connection: close\r\n\r\nc\r\n{"text":"a"}\r\n'
    with patch.object(BodyReader, "_check") as check_piece:
        assert converse(port, first + b"1\r\n \r\n" * 5000 + b"0\r\n\r\n")[0][0] == 200
    assert check_piece.call_count < 100


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (b"hello\r\n\r\n", "Invalid method"),
        ("GET /é HTTP/1.1\r\n\r\n".encode(), "Invalid char in url"),
        (b"GET /" + b"a" * 20_000 + b" HTTP/1.1\r\n\r\n", "URL is longer than [16384]"),
        (b"GET / HTTP/1.1\r\nLong: " + b"a" * 3_000_000, "head is longer than [65536]"),
        (b"POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", "Duplicate Content-Length"),
        (b"POST /_analyze HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", "chunk size"),
        (b"CONNECT localhost:1 HTTP/1.1\r\n\r\n", "[CONNECT] is not supported"),
        (b"CONNECT localhost:1 HTTP/1.1\r\nUpgrade: h2c\r\n\r\n", "[CONNECT] is not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_http_is_refused_after_what_came_before_it(port, sent, cause):
    (first, _), (second, refusal) = converse(port, analysis_of("one"), sent)
    assert (first, second) == (200, 400)
    assert cause in refusal["error"]["reason"]


def test_a_trailer_is_no_header_of_the_next_request(port):
    head = b"POST /_refresh HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    replies = converse(port, head, b"0\r\nOrigin: null\r\n\r\n", b"GET / HTTP/1.0\r\n\r\n")
    assert [status for status, _ in replies] == [200, 200]


def test_the_size_limit_holds_announced_chunked_and_inflated(port):
    zipped = {"Content-Encoding": "gzip"}
    assert call(port, "POST", "/_analyze", gzip.compress(padded(100 << 10)), zipped)[0] == 200
    assert call(port, "POST", "/_analyze", iter([b'{"text"', b':"a"}']))[0] == 200
    assert call(port, "POST", "/_analyze", padded(101 << 10))[0] == 413
    assert call(port, "POST", "/_analyze", iter([padded(60 << 10), b" " * (60 << 10)]))[0] == 413
    assert call(port, "POST", "/_analyze", gzip.compress(padded(20 << 20)), zipped)[0] == 413
    assert call(port, "POST", "/_analyze", b"not gzip at all", zipped)[0] == 400


def test_a_compressed_body_counts_only_if_it_is_whole(port):
    zipped = {"Content-Encoding": "gzip"}
    whole = gzip.compress(b'{"text"') + gzip.compress(b':"a"}')
    assert call(port, "POST", "/_analyze", whole, zipped)[0] == 200
    assert call(port, "POST", "/_analyze", zlib.compress(padded(20)), {"Content-Encoding": "deflate"})[0] == 200
    assert call(port, "POST", "/_analyze", whole[:-8], zipped)[0] == 400
    assert call(port, "POST", "/_analyze", whole[:-8] + bytes(8), zipped)[0] == 400
    assert call(port, "POST", "/_analyze", padded(20), {"Content-Encoding": "snappy"})[0] == 400


def test_a_client_that_asks_first_is_invited_or_refused(port):
    with begin(port, "/_analyze", 20, "Expect: 100-continue\r\n") as connection:
        assert connection.recv(1000) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(padded(20))
        assert connection.recv(1000).startswith(b"HTTP/1.1 200")
    with begin(port, "/_analyze", 1 << 30, "Expect: 100-continue\r\n") as connection:
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")


def test_a_length_may_have_any_number_of_leading_zeros(port):
    with begin(port, "/_analyze", "0" * 5000 + "20", "Expect: 100-continue\r\n") as connection:
        assert connection.recv(1000).startswith(b"HTTP/1.1 100")


def test_a_body_that_drips_in_times_out(port):
    with begin(port, "/_analyze", 600) as dripping:
        for _ in range(600):
            if select.select([dripping], [], [], 0.1)[0]:
                break
            dripping.sendall(b" ")
        assert dripping.recv(1000).startswith(b"HTTP/1.1 408")


def test_a_stalled_body_holds_its_share_only_until_it_times_out(port):
    with begin(port, "/_analyze", 90 << 10) as stalled:
        stalled.sendall(padded(80 << 10))
        assert call(port, "POST", "/_analyze", padded(100))[0] == 200
        assert call(port, "POST", "/_analyze", padded(80 << 10))[0] == 429
        assert stalled.recv(1000).startswith(b"HTTP/1.1 408")
    assert call(port, "POST", "/_analyze", padded(80 << 10))[0] == 200


def test_a_write_outlives_its_client(port):
    with begin(port, "/left/_doc/1?refresh", 2) as connection:
        call(port, "GET", "/")  # by now the server waits for the body
        connection.sendall(b"{}")
    assert call(port, "GET", "/_cluster/health/left")[0] == 200
    assert any(call(port, "GET", "/left/_doc/1")[0] == 200 for _ in range(5000))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://page.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": b"\xff"}, 403),
        ({"Origin": "http://localhost:3000", "Host": "localhost:9200"}, 403),
        ({"Origin": "http://page.example:9200", "Host": "page.example:9200"}, 403),
        ({"Host": "0.0.0.0:9200"}, 403),
        ({"Host": "[::ffff:7f00:1]:9200"}, 403),
        ({"Host": "127.0.0.1.page.example"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
        ({"Origin": "http://localhost:9200", "Host": "localhost:9200", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "[::1]:9200"}, 200),
        ({"Host": "Search.Example"}, 200),
    ],
)
def test_web_pages_are_kept_out(port, headers, status):
    assert call(port, "POST", "/_refresh", headers=headers)[0] == status


def test_a_link_opens_only_if_the_user_follows_it(port):
    navigation = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert call(port, "GET", "/", headers=navigation)[0] == 403
    assert call(port, "GET", "/", headers=navigation | {"Sec-Fetch-User": "?1"})[0] == 200
