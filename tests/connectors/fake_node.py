"""A stand-in for a node that keeps what it is sent, and misbehaves on request."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FakeNode:
    """Holds one index."""

    def __init__(self):
        self.url = ""
        self.definition = None
        self.documents = {}
        self.refreshed = False
        self.requests = []
        self.search_reply = None
        self.before_bulk = lambda: None  # may return a status, to refuse the whole request
        self.before_write = lambda source: None  # may return a status, to refuse one write
        self._lock = threading.Lock()

    @property
    def sources(self):
        return [json.loads(source) for source in self.documents.values()]

    @property
    def types(self):
        return {name: field["type"] for name, field in self.definition["mappings"]["properties"].items()}

    def answer(self, method, path, body):
        self.requests.append((method, path, body))
        _, index, *endpoint = path.split("/")
        match method, endpoint:
            case "PUT", []:
                self.definition = {"mappings": {}} | json.loads(body)
            case _ if self.definition is None:
                return 404, {"error": {"reason": f"no such index [{index}]"}}
            case "GET", ["_mapping"]:
                return 200, {index: self.definition}
            case "PUT", ["_mapping"]:
                self.definition["mappings"].setdefault("properties", {}).update(json.loads(body)["properties"])
            case "POST", ["_bulk"]:
                return self._bulk(body.splitlines())
            case "POST", ["_refresh"]:
                self.refreshed = True
            case "POST", ["_search"]:
                return 200, self.search_reply
        return 200, {}

    def _bulk(self, lines):
        if status := self.before_bulk():
            return status, {"error": {"reason": "the request is refused"}}
        with self._lock:
            self.refreshed = False
            items = [self._write(action, source) for action, source in zip(lines[::2], lines[1::2], strict=True)]
        return 200, {"errors": any("error" in item for item in items), "items": [{"index": item} for item in items]}

    def _write(self, action, source):
        if status := self.before_write(source):
            return {"status": status, "error": {"reason": "failed to parse", "caused_by": {"reason": "a bad value"}}}
        id = json.loads(action)["index"].get("_id", len(self.documents))
        status = 200 if id in self.documents else 201
        self.documents[id] = source
        return {"status": status}


@contextmanager
def running_fake_node():
    node = FakeNode()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, reply = node.answer(self.command, self.path, body)
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_PUT = do_POST = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        node.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        try:
            yield node
        finally:
            server.shutdown()
