"""Connections that stay open, to nodes that have search workers."""

import http.client
import json
from contextlib import contextmanager

import psutil
import pytest

from tamis.server.gateway import Gateway
from tamis.server.workers.placing import PINNING_VARIABLE
from tests.api.harness import Client
from tests.security.site import served

ONE_WORKER = {"node.search_workers": 2}


class Line:
    """Fails if the server closes the connection."""

    def __init__(self, port, authorization=None, tls=None):
        self.headers = {"Content-Type": "application/json"} | (
            {"Authorization": authorization} if authorization else {}
        )
        if tls is None:
            self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        else:
            self.connection = http.client.HTTPSConnection("127.0.0.1", port, timeout=120, context=tls)
        self.connection.connect()
        self.connection.auto_open = False

    def send(self, method, target, body=None):
        text = "".join(json.dumps(line) + "\n" for line in body) if isinstance(body, list) else json.dumps(body)
        self.connection.request(method, target, None if body is None else text.encode(), self.headers)

    def receive(self):
        reply = self.connection.getresponse()
        content = reply.read().decode()
        return reply.status, json.loads(content) if "json" in reply.headers["Content-Type"] else content

    def call(self, method, target, body=None, headers=None):
        self.send(method, target, body)
        return self.receive()

    ok = Client.ok
    refusal = Client.refusal

    def ids(self, index, query=None):
        body = {"query": query or {"match_all": {}}, "size": 1000}
        return {hit["_id"] for hit in self.ok("POST", f"/{index}/_search", body)["hits"]["hits"]}

    def close(self):
        self.connection.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


@contextmanager
def pinned(client):
    """Yields the port, on which a worker gets every connection."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(PINNING_VARIABLE, "1")
        with served(client) as port:
            patch.undo()
            yield port


@pytest.fixture
def forwarded(monkeypatch):
    """The targets of the requests that workers have passed to an owner in this process."""
    targets, handle = [], Gateway.handle_forwarded

    def note(gateway, request, body):
        targets.append(request.target)
        return handle(gateway, request, body)

    monkeypatch.setattr(Gateway, "handle_forwarded", note)
    return targets


def workers_of(node_id, pid=None):
    found = []
    for child in psutil.Process(pid).children():
        try:
            if node_id in child.cmdline():
                found.append(child)
        except psutil.NoSuchProcess:
            pass
    return found
