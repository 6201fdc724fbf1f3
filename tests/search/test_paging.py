"""Paging, collapsing and the sorts that are computed, on three shards of several segments."""

import math
import random
import statistics

import pytest
from elasticsearch import BadRequestError, Elasticsearch, NotFoundError, helpers

import tamis
from tamis.geo import arc_distance
from tests.search.support import fill, ids

COUNT = 240
TYPES = {"text": "text", "tag": "keyword", "size": "long", "marks": "integer", "price": "float", "place": "geo_point"}


def random_document(rng, number):
    document = {
        "text": " ".join(rng.choices(["ash", "elm", "oak"], k=rng.randint(1, 6))),
        "tag": rng.choice(["a", "b", "c", f"rare{number}"]),
        "size": rng.randrange(12),
        "marks": rng.choices(range(-9, 9), k=rng.randint(1, 4)),
        "price": rng.randrange(40) / 10,
        "place": {"lat": rng.uniform(49, 51), "lon": rng.choice([-1, 1]) * rng.uniform(178, 180)},
    }
    return {"number": number} | {key: value for key, value in document.items() if key == "text" or rng.random() < 0.9}


DOCUMENTS = [random_document(random.Random(number), number) for number in range(COUNT)]


@pytest.fixture(scope="module")
def client():
    with tamis.open() as db:
        things = db.create_index("things", TYPES, settings={"number_of_shards": 3})
        for start in range(0, COUNT, 80):
            things.add_many(DOCUMENTS[start : start + 80], id_field="number")
            assert len(things) == start + 80
        yield db.client()


def numbers(hits):
    return [int(hit["_id"]) for hit in hits]


def search(client: Elasticsearch, **body):
    return client.search(index="things", **{"size": COUNT} | body)["hits"]["hits"]


SORTS = [
    [{"size": "asc"}],
    [{"tag": "desc"}, {"price": {"order": "asc", "missing": "_first"}}],
    [{"tag": {"missing": "bb"}}],
    [{"_score": "desc"}, {"size": "desc"}],
    [{"marks": {"mode": "avg", "order": "desc"}}],
    [{"size": "asc"}, {"marks": {"mode": "median"}}],
    [{"_geo_distance": {"place": [179.5, 50], "unit": "km"}}],
    [{"_script": {"type": "string", "script": "doc['tag'].size() == 0 ? '' : doc['tag'].value"}}],
]


@pytest.mark.parametrize("sort", SORTS)
def test_every_way_of_paging_gives_the_whole_order(client, sort):
    query = {"match": {"text": "ash oak"}}
    expected = search(client, query=query, sort=sort)
    assert len(expected) > 200

    scrolled = helpers.scan(client, {"query": query, "sort": sort}, index="things", size=37, preserve_order=True)
    assert numbers(scrolled) == numbers(expected)

    pit, paged = {"id": client.open_point_in_time(index="things", keep_alive="1m")["id"]}, []
    while hits := client.search(
        pit=pit, query=query, sort=sort, size=29, search_after=paged[-1]["sort"] if paged else None
    )["hits"]["hits"]:
        paged += hits
    assert numbers(paged) == numbers(expected)
    assert [hit["sort"][:-1] for hit in paged] == [hit["sort"] for hit in expected]
    assert client.close_point_in_time(id=pit["id"])["num_freed"] == 3


@pytest.mark.parametrize(("mode", "combine"), [("sum", sum), ("avg", statistics.mean), ("median", statistics.median)])
def test_sort_modes(client, mode, combine):
    values = [hit["sort"][0] for hit in search(client, sort=[{"marks": {"mode": mode, "missing": 99}}])]
    assert values == sorted(math.floor(combine(document.get("marks", [99])) + 0.5) for document in DOCUMENTS)


def test_distances_cross_the_date_line(client):
    away = {d["number"]: arc_distance(50, 180, *d["place"].values()) for d in DOCUMENTS if "place" in d}
    nearest = search(client, sort=[{"_geo_distance": {"place": "50,180"}}], size=7)
    assert numbers(nearest) == sorted(away, key=away.get)[:7]
    assert nearest[0]["sort"] == pytest.approx([min(away.values())], abs=0.05)
    within = search(client, query={"geo_distance": {"place": "50,180", "distance": "60km"}})
    assert set(numbers(within)) == {number for number, metres in away.items() if metres <= 60_000}


@pytest.mark.parametrize(
    ("query", "holds"),
    [
        (
            {"geo_bounding_box": {"place": {"top_left": "50.5,179", "bottom_right": [-179, 50]}}},
            lambda lat, lon: 50 <= lat <= 50.5 and abs(lon) >= 179,
        ),
        (
            {"geo_bounding_box": {"place": {"wkt": "BBOX (178, 179, 51, 50)"}}},
            lambda lat, lon: lat >= 50 and 0 < lon <= 179,
        ),
        (
            {"geo_polygon": {"place": {"points": ["49,178", "51,178", "51,180"]}}},
            lambda lat, lon: 0 < lon - 178 < lat - 49,
        ),
    ],
)
def test_areas(client, query, holds):
    expected = {d["number"] for d in DOCUMENTS if "place" in d and holds(*d["place"].values())}
    assert set(numbers(search(client, query=query))) == expected != set()


@pytest.mark.parametrize(("count", "field"), [(2, "_id"), (7, "_id"), (5, "size")])
def test_slices_divide_the_matches(client, count, field):
    parts = [
        numbers(helpers.scan(client, {"slice": {"id": number, "max": count, "field": field}}, index="things", size=50))
        for number in range(count)
    ]
    assert sorted(number for part in parts for number in part) == list(range(COUNT))
    assert all(parts)


def test_a_scroll_keeps_its_view_until_it_is_cleared(es):
    helpers.bulk(es, ({"_index": "log", "_id": number} for number in range(4)), refresh=True)
    first = es.search(index="log", scroll="1m", size=2)
    es.delete(index="log", id="3", refresh=True)
    es.indices.forcemerge(index="log", max_num_segments=1)
    second = es.scroll(scroll_id=first["_scroll_id"], scroll="1m")["hits"]
    assert (numbers(second["hits"]), second["total"]["value"]) == ([2, 3], 4)
    assert es.clear_scroll(scroll_id="_all")["num_freed"] == 1
    with pytest.raises(NotFoundError, match="No search context"):
        es.scroll(scroll_id=first["_scroll_id"])


@pytest.mark.parametrize("order", [{}, {"sort": ["size", "number"]}])
def test_collapsing_keeps_the_first_hit_of_each_group(client, order):
    request = {"query": {"match": {"text": "elm"}}, **order}
    groups = {}
    for hit in search(client, **request):
        groups.setdefault(hit["_source"].get("tag"), []).append(hit)
    collapse = {"field": "tag", "inner_hits": {"name": "best", "size": 2, **order}}
    hits = search(client, **request, collapse=collapse, from_=1, size=8)
    assert [hit["fields"]["tag"] for hit in hits] == [[tag] for tag in list(groups)[1:9]]
    for hit in hits:
        group, inner = groups[hit["fields"]["tag"][0]], hit["inner_hits"]["best"]["hits"]
        assert (hit["_id"], numbers(inner["hits"]), inner["total"]["value"]) == (
            group[0]["_id"],
            numbers(group[:2]),
            len(group),
        )


def test_terminate_after_bounds_each_shard(client):
    reply = client.search(index="things", terminate_after=5)
    assert (reply["hits"]["total"]["value"], reply["terminated_early"]) == (15, True)
    assert client.count(index="things", terminate_after=COUNT)["terminated_early"] is False


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"sort": "size", "search_after": [1, 2]}, "search_after has 2 value"),
        ({"sort": "size", "search_after": ["big"]}, "big"),
        ({"search_after": [1]}, "at least one field"),
        ({"sort": "_shard_doc"}, "point in time"),
        ({"slice": {"id": 0, "max": 2}}, "can only be used with"),
        ({"scroll": "2d"}, "Keep alive for request is too large"),
        ({"collapse": {"field": "marks"}}, "single valued"),
    ],
)
def test_refusals_name_their_cause(client, body, cause):
    with pytest.raises(BadRequestError) as refusal:
        search(client, **body)
    assert cause in str(refusal.value.body)


@pytest.mark.parametrize("spread", [0, 0.001, 0.3])
def test_the_nearest_are_found_in_a_crowd(api, monkeypatch, spread):
    monkeypatch.setattr("tamis.query.geo.MANY_POINTS", 3)
    rng = random.Random(2)
    places = {str(n): {"lat": 10 + rng.gauss(0, spread), "lon": 20 + rng.gauss(0, spread)} for n in range(200)}
    fill(api, "crowd", {name: {"place": place} for name, place in places.items()}, {"place": "geo_point"})
    for origin in ("10,20", "10.1,20", "40,20"):
        sort = [{"_geo_distance": {"place": origin}}]
        assert (
            ids(api, "/crowd/_search", {"sort": sort}) == ids(api, "/crowd/_search", {"sort": sort, "size": 201})[:10]
        )
