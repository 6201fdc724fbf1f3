"""A node on a thread of its own, called through the REST API without a socket."""

import asyncio
import json
import threading

import pytest

from tamis.api.elastic.app import ElasticApi
from tamis.node.node import Node
from tamis.settings import NodeSettings


class Client:
    def __init__(self, path, settings=None):
        self.path = path
        self._settings = NodeSettings({"path.data": path, **(settings or {})})
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.start()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(timeout=300)

    def start(self):
        self.node = self.run(Node.start(self._settings))
        self.api = ElasticApi(self.node)

    def stop(self):
        self.run(self.node.close())

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._runner.close()

    def send(self, method, target, body=None, headers=None):
        """The raw reply. A list as the body goes as NDJSON."""
        if isinstance(body, list):
            body = "".join(json.dumps(line) + "\n" for line in body)
        elif isinstance(body, dict):
            body = json.dumps(body)
        data = body.encode() if isinstance(body, str) else body or b""
        return self.run(self.api.handle(method, target, {"content-type": "application/json", **(headers or {})}, data))

    def call(self, method, target, body=None, headers=None):
        reply = self.send(method, target, body, headers)
        return reply.status, json.loads(reply.body) if "json" in reply.headers["Content-Type"] else reply.body.decode()

    def ok(self, method, target, body=None):
        status, content = self.call(method, target, body)
        assert status in (200, 201), content
        return content

    def refusal(self, method, target, body=None, headers=None):
        """The status, type and reason of an error."""
        status, content = self.call(method, target, body, headers)
        assert "error" in content, content
        return status, content["error"]["type"], content["error"]["reason"]


@pytest.fixture
def api(tmp_path):
    client = Client(tmp_path / "data")
    yield client
    client.close()
