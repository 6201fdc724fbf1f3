"""A collection, called through Solr's API without a socket."""

import json
from itertools import count
from urllib.parse import urlencode
from xml.etree import ElementTree

from tamis.api.solr.app import SolrApi

_numbers = count()


class Collection:
    def __init__(self, client, name=None, **creation):
        """With a name it exists already. `client` calls Elasticsearch's API on the same node."""
        self.client, self.name = client, name or f"collection-{next(_numbers)}"
        self._api = SolrApi(client.node, "http")
        if name is None:
            self.admin("CREATE", name=self.name, **creation)

    def call(self, path, params=None, body=None, content_type="application/json", headers=None):
        target = f"/solr/{path[1:] if path.startswith('/') else f'{self.name}/{path}'}?{urlencode(params or {}, True)}"
        data = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
        sent = ("GET", headers or {}, b"") if body is None else ("POST", {"content-type": content_type}, data)
        reply = self.client.run(self._api.handle(sent[0], target, sent[1] | (headers or {}), sent[2]))
        return reply.status, (ElementTree.fromstring if "xml" in reply.headers["Content-Type"] else json.loads)(
            reply.body
        )

    def ok(self, *request, **options):
        status, content = self.call(*request, **options)
        assert status == 200, content
        return content

    def refusal(self, *request, **options):
        status, content = self.call(*request, **options)
        assert content["error"]["code"] == content["responseHeader"]["status"] == status, content
        return status, content["error"]["msg"]

    def admin(self, action, **params):
        return self.ok("/admin/collections", {"action": action, **params})

    def update(self, body, content_type="application/json", **params):
        return self.ok("update", {"softCommit": "true", **params}, body, content_type)

    def select(self, q="*:*", **params):
        """In a name, `__` stands for a dot."""
        return self.ok("select", {"q": q} | {name.replace("__", "."): value for name, value in params.items()})

    def ids(self, q="*:*", **params):
        return "".join(each["id"] for each in self.select(q, **({"sort": "id asc"} | params))["response"]["docs"])

    def get(self, document_id):
        document = self.ok("get", {"id": document_id})["doc"]
        return document and {name: value for name, value in document.items() if name not in ("id", "_version_")}
