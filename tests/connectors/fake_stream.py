"""A stand-in for a data stream, and for the client that talks to it."""

import json

from tamis.connectors.client import UnreachableError


class FakeStream:
    url = "fake"

    def __init__(self):
        self.indices = [{}]
        self.refuses = lambda document: False
        self.after_bulk = lambda: None  # may raise, so that the answer is lost

    @property
    def documents(self):
        return [document for index in self.indices for document in index.values()]

    @property
    def messages(self):
        return [document["message"] for document in self.documents]

    def roll_over(self):
        self.indices.append({})

    def lose_an_answer(self, error=UnreachableError):
        def once():
            self.after_bulk = lambda: None
            self.roll_over()
            raise error("no answer")

        self.after_bulk = once

    def call(self, method, path, body=None):
        if "_refresh" in path:
            return {"_shards": {"failed": 0}}
        ids = body["query"]["ids"]["values"]
        hits = [{"_id": id, "_index": str(n)} for n, index in enumerate(self.indices) for id in ids if id in index]
        return {"hits": {"hits": hits}}

    def send(self, method, path, body):
        lines, items = map(json.loads, body.splitlines()), []
        for action in lines:
            if target := action.get("delete"):
                del self.indices[int(target["_index"])][target["_id"]]
                items.append({"delete": {"status": 200}})
            else:
                items.append({"create": self._create(action["create"]["_id"], next(lines))})
        self.after_bulk()
        return json.dumps({"items": items}).encode()

    def _create(self, id, document):
        if self.refuses(document):
            return {"status": 400, "error": {"reason": "it does not fit"}}
        if id in self.indices[-1]:
            return {"status": 409, "error": {"reason": "it exists"}}
        self.indices[-1][id] = document
        return {"status": 201}
