"""The interfaces through which users reach a server, each with the same few operations."""

import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import msgspec
from elastic_transport import HttpHeaders, Urllib3HttpNode
from elasticsearch import Elasticsearch, helpers

import tamis
from benchmarks.corpus import Corpus
from benchmarks.features.solr import flat_documents, update_bodies
from benchmarks.launching import TAMIS
from benchmarks.race.answers import Reply, page_of
from benchmarks.race.workloads import search_path
from benchmarks.server import BULK_DOCUMENTS, Server, bulk_bodies, settle
from benchmarks.timing import seconds_of

Document = dict[str, Any]


class Channel:
    """An operation returns what its user gets. `page` and `source` put that in a common form, off the clock."""

    operations: Sequence[str] = ("search", "get", "write")

    def load(self, corpus: Corpus) -> float:
        """Replaces the index, and returns the seconds until it was all searchable."""
        raise NotImplementedError

    def search(self, text: str) -> Any:
        """The top ten for Lucene's syntax, with their sources and the exact total."""
        raise NotImplementedError

    def get(self, id: str) -> Any:
        raise NotImplementedError

    def write(self, document: Document) -> Any:
        raise NotImplementedError

    def page(self, found: Any) -> Reply:
        return dict(found)

    def source(self, found: Any) -> Document:
        return dict(found["_source"])


class Http(Channel):
    def __init__(self, server: Server, index: str, shards: int = 1) -> None:
        self._server = server
        self._index = index
        self._shards = shards

    def load(self, corpus: Corpus) -> float:
        self._server.create_index(self._index, corpus.definition | {"settings": {"number_of_shards": self._shards}})
        self._server.call("GET", f"/_cluster/health/{self._index}?wait_for_status=green")
        seconds = self._send(corpus)
        self._server.settle(self._index)
        self._server.expect_documents(self._index, len(corpus.lines))
        return seconds

    def search(self, text: str) -> Any:
        return self._server.call("POST", search_path(self._index), _search_body(text))

    def get(self, id: str) -> Any:
        return self._server.call("GET", f"/{self._index}/_doc/{id}")

    def write(self, document: Document) -> Any:
        return self._server.call("PUT", f"/{self._index}/_doc/{document['id']}", document)

    def _send(self, corpus: Corpus) -> float:
        return self._server.load(self._index, bulk_bodies(corpus.lines))

    def _until_searchable(self, work: Callable[[], object]) -> float:
        return seconds_of(work) + seconds_of(self._server.call, "POST", f"/{self._index}/_refresh")


class OfficialClient(Http):
    def __init__(self, server: Server, index: str) -> None:
        super().__init__(server, index)
        self._client = Elasticsearch(server.url, node_class=_AnyProductNode, request_timeout=600)

    def search(self, text: str) -> Any:
        return self._client.search(index=self._index, request_cache=False, **_search_body(text))

    def get(self, id: str) -> Any:
        return self._client.get(index=self._index, id=id)

    def write(self, document: Document) -> Any:
        return self._client.index(index=self._index, id=document["id"], document=document)

    def _send(self, corpus: Corpus) -> float:
        actions = [{"_index": self._index, "_id": id, "_source": each} for id, each in enumerate(corpus.documents())]
        return self._until_searchable(partial(helpers.bulk, self._client, actions, chunk_size=BULK_DOCUMENTS))


class CommandLine(Http):
    operations = ("search",)

    def search(self, text: str) -> Any:
        return self._run("search", self._index, text, "--json")

    def page(self, found: Any) -> Reply:
        return dict(msgspec.json.decode(found))

    def _send(self, corpus: Corpus) -> float:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "docs.ndjson")
            file.write_bytes(b"\n".join(corpus.lines))
            return self._until_searchable(partial(self._run, "load", self._index, str(file), "--id", "id"))

    def _run(self, *arguments: str) -> bytes:
        return subprocess.check_output([*TAMIS, *arguments, "--url", self._server.url])


class Solr(Http):
    def search(self, text: str) -> Any:
        return self._server.call("GET", f"/solr/{self._index}/select?{urlencode({'q': text, 'fl': '*,score'})}")

    def get(self, id: str) -> Any:
        return self._server.call("GET", f"/solr/{self._index}/get?id={id}")

    def write(self, document: Document) -> Any:
        return self._server.call("POST", f"/solr/{self._index}/update", flat_documents([document]))

    def page(self, found: Any) -> Reply:
        response = found["response"]
        return page_of(response["numFound"], [(str(each["id"]), each["score"], each) for each in response["docs"]])

    def source(self, found: Any) -> Document:
        return dict(found["doc"])

    def _send(self, corpus: Corpus) -> float:
        bodies = update_bodies(flat_documents(corpus.documents()))
        return self._until_searchable(partial(self._server.send_all, f"/solr/{self._index}/update", bodies))


class Embedded(Channel):
    def __init__(self, database: tamis.Database, name: str) -> None:
        self._database = database
        self._name = name

    def load(self, corpus: Corpus) -> float:
        if self._name in self._database:
            self._database.delete_index(self._name)
        self._index = self._database.create_index(self._name, corpus.definition["mappings"]["properties"])
        seconds = seconds_of(self._index.add_many, corpus.documents(), "id") + seconds_of(self._index.count)
        client = self._database.client()
        settle(client.perform_request, self._name)
        return seconds

    def search(self, text: str) -> Any:
        return self._index.search(text)

    def get(self, id: str) -> Any:
        return self._index.get(id)

    def write(self, document: Document) -> Any:
        return self._index.add(document, document["id"])

    def page(self, found: Any) -> Reply:
        return page_of(found.total, [(hit.id, hit.score, hit.source) for hit in found])

    def source(self, found: Any) -> Document:
        return dict(found)


class _AnyProductNode(Urllib3HttpNode):
    """Lets the client talk to OpenSearch, which refuses its media types and lacks the header that it looks for."""

    def perform_request(self, *arguments: Any, **options: Any) -> Any:
        options["headers"] = HttpHeaders(dict.fromkeys(("accept", "content-type"), "application/json"))
        reply = super().perform_request(*arguments, **options)
        reply.meta.headers["x-elastic-product"] = "Elasticsearch"
        return reply


def _search_body(text: str) -> dict[str, Any]:
    return {"query": {"query_string": {"query": text}}, "track_total_hits": True}
