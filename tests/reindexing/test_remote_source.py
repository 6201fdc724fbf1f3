import json
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tamis.errors import IllegalArgumentError
from tamis.settings import NodeSettings
from tests.api.harness import Client
from tests.cluster.nodes import eventually
from tests.reindexing.helpers import contents, fill, numbered, served

PASSWORD = "correct horse"


@pytest.fixture
def local(tmp_path):
    settings = {
        "reindex.remote.whitelist": "127.0.0.1:*",
        "reindex.ssl.verification_mode": "none",
    }
    with closing(Client(tmp_path / "local", settings)) as client:
        yield client


@contextmanager
def answering(status, body, headers=()):
    """A server with one answer. Gives its URL, and the paths that it is asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.path)
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(status)
            for header in (*headers, ("content-length", len(body))):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def pull(host, search=None, **remote):
    return {"source": {"index": "a", "remote": {"host": host, **remote}, **(search or {})}, "dest": {"index": "a"}}


def test_documents_come_over_tls_and_the_password_is_never_shown(local, tmp_path):
    (tmp_path / "password").write_text(PASSWORD)
    secured = {"enabled": True, "http.ssl.enabled": True, "initial_password_file": tmp_path / "password"}
    with closing(Client(tmp_path / "remote", {"xpack.security": secured})) as remote, served(remote) as address:
        fill(remote, "a", numbered(25), shards=2)
        search = {"size": 4, "query": {"range": {"n": {"lt": 21}}}}
        body = pull(f"https://{address}", search, username="elastic", password=PASSWORD)
        task = local.ok("POST", "/_reindex?wait_for_completion=false", body)["task"]
        result = local.ok("GET", f"/_tasks/{task}?wait_for_completion&timeout=5m")
        assert result["response"]["batches"] == 6 and contents(local, "a") == numbered(21)
        eventually(lambda: remote.ok("GET", "/a/_stats/search")["_all"]["total"]["search"]["open_contexts"] == 0)
        status, refusal = local.call(
            "POST", "/_reindex", pull(f"https://{address}", username="elastic", password="horse")
        )
        assert status == 401 and "horse" not in json.dumps([result, refusal])


def test_only_plain_addresses_on_the_list_are_called(local):
    with answering(200, "{}") as (url, asked):
        for body, reason in [
            (pull(url.replace("127.0.0.1", "localhost")), "not whitelisted in reindex.remote.whitelist"),
            (pull(url.replace("//", f"//me:{PASSWORD}@")), "must be of the form"),
            (pull(f"{url}/?"), "must be of the form"),
            (pull(url, headers={"a": "b\r\nc: d"}), "[headers]"),
            (pull(url, headers={"Host": "other"}), "[headers]"),
            (pull(url, password=PASSWORD), "password but not username"),
        ]:
            status, _, given = local.refusal("POST", "/_reindex", body)
            assert status == 400 and reason in given and PASSWORD not in given
        assert "slices > 1" in local.refusal("POST", "/_reindex?slices=2", pull(url))[2]
        assert asked == []
    with pytest.raises(IllegalArgumentError, match="every address"):
        NodeSettings({"reindex.remote.whitelist": "*:*"})


def test_a_redirect_is_not_followed(local):
    with answering(200, "{}") as (other, asked), answering(307, "", [("location", other)]) as (url, _):
        assert "never followed" in local.refusal("POST", "/_reindex", pull(url))[2]
    assert asked == []


def test_a_strange_or_partial_answer_is_an_error(local):
    partial = {"_scroll_id": "s", "_shards": {"total": 2, "successful": 1}, "hits": {"total": 0, "hits": []}}
    for body, reason in [("<html>private", "of an unknown kind"), (json.dumps(partial), "reached [1] of [2] shards")]:
        with answering(200, body) as (url, _):
            status, _, given = local.refusal("POST", "/_reindex", pull(url))
        assert status >= 500 and reason in given and "private" not in given
