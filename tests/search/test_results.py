"""What comes with hits, the endpoints around `_search`, the caches, and stopping a search."""

import json
import socket
import time
from urllib.parse import urlsplit

import pytest
from elasticsearch import BadRequestError, Elasticsearch, helpers

from tamis.query import filter_cache

TYPES = {
    "title": {"type": "text", "copy_to": "all", "fields": {"raw": {"type": "keyword", "ignore_above": 5}}},
    "all": "text",
    "when": "date",
    "price": {"type": "float", "null_value": 0, "ignore_malformed": True},
    "place": "geo_point",
}
BOOK = {"title": ["Emma", "Persuasion"], "when": 1704067200000, "price": ["1234.1", None, "free"], "place": "50,8"}


@pytest.fixture
def books(db, es):
    db.create_index("books", TYPES)
    es.indices.put_mapping(index="books", dynamic=False)
    es.index(index="books", id="1", document=BOOK | {"extra": {"pages": [1, 2.5]}}, refresh=True)
    return lambda **body: es.search(index="books", **body)["hits"]["hits"][0]["fields"]


def test_fields_come_from_the_source_as_the_mapping_reads_them(books):
    assert books(fields=["*"]) == {
        "title": BOOK["title"],
        "title.raw": ["Emma"],
        "all": BOOK["title"],
        "when": ["2024-01-01T00:00:00.000Z"],
        "price": [1234.1, 0],
        "place": [{"type": "Point", "coordinates": [8, 50]}],
    }
    wanted = [{"field": "when", "format": "yyyy"}, {"field": "ex*", "include_unmapped": True}, "_id", "_version"]
    assert books(fields=wanted) == {"when": ["2024"], "extra.pages": [1, 2.5], "_id": ["1"], "_version": [1]}


@pytest.mark.parametrize(
    ("pattern", "shown"), [("#,##0.00", ["0.00", "1,234.10"]), ("#.#", ["0", "1234.1"]), ("$000", ["$000", "$1234"])]
)
def test_docvalue_fields_take_number_formats(books, pattern, shown):
    assert books(docvalue_fields=[{"field": "price", "format": pattern}, "title.*"]) == {
        "price": shown,
        "title.raw": ["Emma"],
    }


def test_a_bad_format_is_refused(books):
    with pytest.raises(BadRequestError, match="custom formats"):
        books(fields=[{"field": "title", "format": "yyyy"}])


def test_each_of_many_searches_fails_alone(books, es):
    searches = [{}, {"size": 0}, {"index": "missing"}, {}, {}, {"query": {"nonsense": {}}}]
    replies = es.msearch(index="books", searches=searches)["responses"]
    assert [reply["status"] for reply in replies] == [200, 404, 400]
    assert replies[0]["hits"]["total"]["value"] == 1


def test_validation_shows_the_query_or_its_fault(books, es):
    [good] = es.indices.validate_query(index="books", q="+title:Emma -all:per*", explain=True)["explanations"]
    assert good["explanation"] == "+title:emma -all:per*"
    bad = es.indices.validate_query(index="books", query={"range": {"when": {"gt": "soon"}}}, explain=True)
    assert not bad["valid"]
    assert "soon" in bad["explanations"][0]["error"]


def test_field_capabilities_name_the_indices_that_differ(books, es):
    es.index(index="other", document={"price": 1, "shelf": {"row": 1}}, refresh=True)
    fields = es.field_caps(index="*", fields=["price", "shelf.*"])["fields"]
    assert {kind: described["indices"] for kind, described in fields["price"].items()} == {
        "float": ["books"],
        "long": ["other"],
    }
    assert fields["shelf"].keys() == {"object"}
    assert es.field_caps(index="*", fields="*", index_filter={"term": {"price": 1}})["indices"] == ["other"]


def test_a_profile_times_each_part(books, es):
    [shard] = es.search(index="books", query={"match": {"title": "emma persuasion"}}, profile=True)["profile"]["shards"]
    [query] = shard["searches"][0]["query"]
    assert [child["description"] for child in query["children"]] == ["title:emma", "title:persuasion"]
    assert query["time_in_nanos"] > 0


def test_caches_follow_every_change(es, monkeypatch):
    monkeypatch.setattr(filter_cache, "LEAST_ROWS", 0)
    query = {"bool": {"filter": {"wildcard": {"word": "*at"}}}}
    helpers.bulk(es, ({"_index": "words", "_id": word, "word": word} for word in ("cat", "hat", "dog")), refresh=True)
    pit = {"id": es.open_point_in_time(index="words", keep_alive="1m")["id"]}

    def counts():
        repeated = [es.search(index="words", query=query, size=size) for size in (0, 0, 10, 10, 10)]
        return {reply["hits"]["total"]["value"] for reply in repeated}

    es.delete(index="words", id="cat", refresh=True)
    assert counts() == {1}
    assert es.search(pit=pit, query=query)["hits"]["total"]["value"] == 2
    es.index(index="words", document={"word": "bat"}, refresh=True)
    assert counts() == {2}


@pytest.mark.filterwarnings("ignore:This API is in technical preview")
def test_a_search_stops_when_it_is_cancelled_or_its_client_leaves(server):
    es = Elasticsearch(server.url)
    helpers.bulk(es, ({"_index": "slow", "n": number} for number in range(20_000)), chunk_size=20_000, refresh=True)
    script = "int sum = 0; for (int i = 0; i < 5000; i++) { sum += ('' + i).length() + doc['n'].size() } return sum > 0"
    body = json.dumps({"query": {"script": {"script": script}}})
    headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    head = f"POST /slow/_search HTTP/1.1\r\n{headers}"

    def wait_for_tasks(count):
        for _ in range(600):
            tasks = [task for node in es.tasks.list(actions="*search")["nodes"].values() for task in node["tasks"]]
            if len(tasks) == count:
                return tasks
            time.sleep(0.05)
        pytest.fail(f"there are {len(tasks)} tasks, not {count}")

    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as connection:
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        es.tasks.cancel(task_id=wait_for_tasks(1)[0])
        assert b"task_cancelled_exception" in connection.recv(10_000)
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        wait_for_tasks(1)
    wait_for_tasks(0)
