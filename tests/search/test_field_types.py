"""The special field types, from mapping to hit."""

import random

import pytest
import shapely

from tamis.geo import arc_distance
from tests.search.support import fill, hits, ids, root_cause

SQUARE = {"type": "Polygon", "coordinates": [[[0.0, 0.0], [10.0, 0.0], [10.0, 10.0], [0.0, 10.0], [0.0, 0.0]]]}


def filled(api, definition, *values):
    """Searches an index whose documents are numbered from 0, and gives the numbers of the hits."""
    fill(api, "things", {str(number): {"f": value} for number, value in enumerate(values)}, {"f": definition})
    return lambda query, **body: list(map(int, ids(api, "/things/_search", {"query": query, **body})))


def fields(api, **body):
    return [hit.get("fields") for hit in hits(api, "/things/_search", body)]


def test_alias(api):
    fill(api, "things", {"1": {"km": 5}, "2": {"km": 3}}, {"km": "long", "way": {"type": "alias", "path": "km"}})
    search = {"query": {"range": {"way": {"gt": 1}}}, "sort": "way", "fields": ["*"]}
    assert fields(api, **search) == [{"km": [3], "way": [3]}, {"km": [5], "way": [5]}]
    assert list(api.ok("GET", "/things/_field_caps?fields=w*")["fields"]["way"]) == ["long"]
    assert api.call("PUT", "/things/_doc/3", {"way": 1})[0] == 400


def test_a_range_matches_by_both_its_own_ends(api):
    search = filled(api, "integer_range", [{"gte": 1, "lte": 2}, {"gt": 7, "lt": 10}], {"gte": 4}, None)
    assert search({"term": {"f": 5}}) == [1]
    assert search({"terms": {"f": [2, 3]}}) == [0]
    assert search({"range": {"f": {"gte": 8, "lte": 9, "relation": "within"}}}) == [0]
    assert search({"range": {"f": {"gte": 2, "lte": 8, "relation": "contains"}}}) == []
    assert search({"exists": {"field": "f"}}) == [0, 1]


@pytest.mark.parametrize("definition", ["keyword", {"type": "keyword", "index": False}])
def test_terms_are_found_near_and_far_apart_in_a_dictionary(api, definition):
    rng = random.Random(1)
    beginnings = ["", "a", "a long beginning ", "é", "\uffee", "😀"]
    words = [rng.choice(beginnings) + str(rng.randrange(2000)) for _ in range(3000)]
    search = filled(api, definition, *words[:1500])
    for count in 1, 5, 40, 300, 1000:
        wanted = {"", "😁", *rng.sample(words, count)}
        expected = [number for number, word in enumerate(words[:1500]) if word in wanted]
        assert sorted(search({"terms": {"f": sorted(wanted, reverse=True)}}, size=1500)) == expected
        numbers = rng.sample(range(3000), count)
        assert sorted(search({"ids": {"values": numbers}}, size=1500)) == sorted(set(numbers) & set(range(1500)))


def test_terms_are_normalized_and_keyed(api):
    keyword = {"type": "keyword", "normalizer": "lowercase"}
    documents = {"1": {"k": "b", "flat": {"x": 1}}, "2": {"k": "a", "flat": {"y": 1}}, "3": {"k": "c"}}
    fill(api, "things", documents, {"k": keyword, "flat": "flattened"})
    assert ids(api, "/things/_search", {"query": {"terms": {"k": ["B", "a"]}}}) == ["1", "2"]
    assert ids(api, "/things/_search", {"query": {"terms": {"flat.x": [1, "z"]}}}) == ["1"]


def test_networks(api):
    search = filled(api, "ip_range", "10.0.0.0/8", {"gte": "::1", "lt": "::9"})
    assert [search({"term": {"f": address}}) for address in ("10.255.255.255", "11.0.0.0", "::8")] == [[0], [], [1]]


def test_nanoseconds(api):
    search = filled(api, "date_nanos", "2024-01-01T00:00:00.000000002Z", "1704067200000.000001", 1704067200000)
    assert search({"range": {"f": {"gt": "2024-01-01T00:00:00.000000000Z"}}}, sort="f") == [1, 0]
    assert [each["f"][0][20:] for each in fields(api, fields=["f"])] == ["000000002Z", "000000001Z", "000Z"]
    as_millis = hits(api, "/things/_search", {"sort": {"f": {"numeric_type": "date"}}})
    assert [hit["sort"] for hit in as_millis] == [[1704067200000]] * 3


def test_flattened(api):
    definition = {"type": "flattened", "ignore_above": 5, "null_value": "none"}
    search = filled(api, definition, {"a": {"b": ["x", 2.5]}, "c": None}, {"a.b": "w", "ab": "x", "c": "too long"})
    api.ok("PUT", "/things/_doc/2?refresh", {"f.a.b": "y"})
    assert search({"term": {"f": "x"}}) == [0, 1]
    assert (
        search({"match": {"f.a.b": "x"}})
        == search({"term": {"f.c": "none"}})
        == search({"prefix": {"f.a.b": "2"}})
        == [0]
    )
    assert search({"range": {"f.a.b": {"gt": "w"}}}) == [0, 2]
    assert search({"exists": {"field": "f.c"}}) == [0]
    assert search({"exists": {"field": "f.z"}}) == []
    assert search({"match_all": {}}, sort={"f.a.b": "desc"}) == [2, 0, 1]
    assert fields(api, docvalue_fields=["f.ab"]) == [None, {"f.ab": ["x"]}, None]
    assert fields(api, fields=["f.a.b"])[0] == {"f.a.b": ["x", "2.5"]}
    assert fields(api, fields=["f"])[2] == {"f": [{"a.b": "y"}]}


def test_a_normalizer_applies_to_a_regular_expression_but_not_to_its_classes(api):
    search = filled(api, {"type": "keyword", "normalizer": "lowercase"}, "Red", "R2")
    assert search({"regexp": {"f": r"R\D+"}}) == [0]


def test_wildcard_takes_long_values(api):
    search = filled(api, "wildcard", "x" * 50_000 + "needle", "hay")
    assert search({"wildcard": {"f": "*needle"}}) == [0]
    assert hits(api, "/things/_search", {"query": {"term": {"f": "hay"}}})[0]["_score"] == 1


def test_a_constant_is_on_every_document(api):
    search = filled(api, "constant_keyword", None)
    assert search({"exists": {"field": "f"}}) == []
    lines = [
        {"index": {"_id": "1"}},
        {"f": ["no", "way"]},
        {"index": {"_id": "2"}},
        {"f": "debug"},
        {"index": {}},
        {"f": "x"},
    ]
    assert [item["index"]["status"] for item in api.ok("POST", "/things/_bulk?refresh", lines)["items"]] == [
        400,
        201,
        400,
    ]
    assert api.ok("GET", "/things/_mapping")["things"]["mappings"]["properties"]["f"]["value"] == "debug"
    assert search({"term": {"f": "debug"}}) == search({"wildcard": {"f": "d*g"}}, sort="f") == [0, 2]
    assert search({"term": {"f": "info"}}) == []
    assert fields(api, fields=["f"]) == [{"f": ["debug"]}] * 2


def test_match_only_text_counts_what_matches(api):
    filled(api, "match_only_text", "red red fox", "fox red")
    query = {"bool": {"should": [{"match": {"f": "red fox"}}, {"match_phrase": {"f": "red fox"}}]}}
    assert [hit["_score"] for hit in hits(api, "/things/_search", {"query": query})] == [3, 2]


def test_search_as_you_type(api):
    search = filled(api, "search_as_you_type", "brown dog fox", "quick brown fox")
    typed = {"query": "quick brown f", "type": "bool_prefix", "fields": ["f", "f._2gram", "f._3gram"]}
    assert search({"multi_match": typed}) == [1, 0]
    assert search({"prefix": {"f": "brown f"}}) == [1]


def test_text_with_indexed_phrases_and_prefixes(api):
    search = filled(
        api, {"type": "text", "index_phrases": True, "index_prefixes": {}}, "one two three", ["one two", "three"]
    )
    assert search({"match_phrase": {"f": "one two three"}}) == search({"term": {"f._index_phrase": "two three"}}) == [0]
    assert search({"prefix": {"f": "thr"}}) == search({"prefix": {"f": "t"}}) == [0, 1]
    assert search({"query_string": {"query": "thr"}}) == []


def test_fielddata_can_be_turned_on_later(api):
    search = filled(api, "text", "pear fig", "apple fig", "...")
    assert "Fielddata is disabled" in root_cause(api, "/things/_search", {"sort": "f"})[2]
    api.ok("PUT", "/things/_mapping", {"properties": {"f": {"type": "text", "fielddata": True}}})
    assert search({"exists": {"field": "f"}}, sort="f") == [1, 0, 2]
    common = {"type": "text", "fielddata": True, "fielddata_frequency_filter": {"min": 2}}
    api.ok("PUT", "/things/_mapping", {"properties": {"f": common}})
    assert fields(api, docvalue_fields=["f"]) == [{"f": ["fig"]}, {"f": ["fig"]}, None]


def test_token_count(api):
    filled(
        api,
        {"type": "token_count", "analyzer": "stop", "enable_position_increments": False, "null_value": 7},
        "to be two",
        12,
        None,
    )
    assert fields(api, docvalue_fields=["f"]) == [{"f": [1]}, {"f": [0]}, {"f": [7]}]


def test_rank_features(api):
    filled(api, "rank_features", {"a": 8, "b": 1}, {"a": 2}, {"b": 3})
    for function, scores in (({"linear": {}}, [8, 2]), ({}, [0.6666666, 0.3333333])):
        found = hits(api, "/things/_search", {"query": {"rank_feature": {"field": "f.a", **function}}})
        assert [hit["_score"] for hit in found] == pytest.approx(scores)


def test_shapes(api):
    across = "POLYGON ((170 0, -170 0, -170 10, 170 10, 170 0))"
    search = filled(api, "geo_shape", SQUARE, ["POINT (5 5)", "LINESTRING (20 0, 30 0)"], across, None)

    def related(relation, shape):
        return search({"geo_shape": {"f": {"shape": shape, "relation": relation}}})

    assert related("intersects", "POINT (179 5)") == related("within", "BBOX (160, -160, 20, -1)") == [2]
    assert related("within", "BBOX (-1, 11, 11, -1)") == related("contains", "POINT (1 1)") == [0]
    assert related("disjoint", SQUARE) == [2]
    assert search({"geo_distance": {"f": [25, 1], "distance": "120km"}}) == [1]
    assert search({"geo_distance": {"f": [-180, 80], "distance": "8000km"}}) == [2]
    assert search({"geo_distance": {"f": [25, 1], "distance": "19000km"}}) == [0, 1, 2]
    assert search({"geo_shape": {"f": {"indexed_shape": {"index": "things", "id": "0", "path": "f"}}}}) == [0, 1]
    assert fields(api, fields=["f"])[0] == {"f": [SQUARE]}
    assert fields(api, fields=[{"field": "f", "format": "wkt"}])[1]["f"][1] == "LINESTRING (20.0 0.0, 30.0 0.0)"


@pytest.mark.parametrize("kind", ["geo_shape", "geo_point"])
def test_shards_share_no_prepared_shape(api, kind, monkeypatch):
    """Such a shape serves one thread only."""
    prepared, prepare = [], shapely.prepare
    monkeypatch.setattr(shapely, "prepare", lambda shape: prepared.append(shape) or prepare(shape))
    api.ok("PUT", "/things", {"settings": {"number_of_shards": 3}, "mappings": {"properties": {"f": {"type": kind}}}})
    lines = [line for number in range(30) for line in ({"index": {"_id": str(number)}}, {"f": "POINT (1 1)"})]
    api.ok("POST", "/things/_bulk?refresh=true", lines)
    assert api.ok("POST", "/things/_count", {"query": {"geo_shape": {"f": {"shape": SQUARE}}}})["count"] == 30
    assert len(set(map(id, prepared))) == len(prepared) == 3


def test_boxes_and_circles_find_what_a_scan_finds(api):
    rng = random.Random(0)

    def point():
        return [rng.randint(-180, 179), rng.randint(-90, 90)]

    points = [[point() for _ in range(rng.choice([0, 1, 1, 2]))] for _ in range(600)]
    search = filled(api, "geo_point", *points)

    def check(query, holds):
        expected = [number for number, own in enumerate(points) if any(holds(*each) for each in own)]
        assert search(query, size=600) == expected, query
        assert api.ok("POST", "/things/_count", {"query": query})["count"] == len(expected)

    for _ in range(40):
        (left, bottom), (right, top) = sorted([point(), point()], key=lambda each: each[1])
        box = {"top": top, "left": left, "bottom": bottom, "right": right}
        width, metres = (right - left) % 360, 10 ** rng.uniform(5, 7.3)
        check(
            {"geo_bounding_box": {"f": box}},
            lambda x, y, box=box, width=width: box["bottom"] <= y <= box["top"] and (x - box["left"]) % 360 <= width,
        )
        check(
            {"geo_distance": {"f": [left, top], "distance": metres}},
            lambda x, y, box=box, metres=metres: arc_distance(y, x, box["top"], box["left"]) <= metres,
        )


def test_shapes_against_points(api):
    search = filled(api, "geo_point", [0.1, 0], [[5, 5], [50, 5]], [50, 50])
    found = [
        search({"geo_shape": {"f": {"shape": SQUARE, "relation": each}}})
        for each in ("intersects", "within", "disjoint")
    ]
    assert found == [[0, 1], [0], [2]]
    assert search({"geo_shape": {"f": {"shape": "POINT (50 5)", "relation": "contains"}}}) == [1]


@pytest.mark.parametrize(
    ("definition", "value"),
    [
        ("long_range", {"gte": 2, "lt": 2}),
        ("date_range", {"from": "2024"}),
        ("date_nanos", "1969-12-31"),
        ("date_nanos", "2263-01-01"),
        ("flattened", "text"),
        ({"type": "flattened", "depth_limit": 1}, {"a": {"b": 1}}),
        ("rank_feature", 0),
        ("rank_feature", [1, 2]),
        ("rank_features", {"a": {"b": 1}}),
        ("geo_shape", "POLYGON ((0 0, 1 1, 1 0, 0 1, 0 0))"),
        ("geo_shape", "POLYGON ((0 0, 1 1, 1 0))"),
        ("geo_shape", "POINT (0 91)"),
        ("geo_shape", {"type": "circle", "coordinates": [0, 0], "radius": "1km"}),
        ("geo_shape", {"type": "polygon", "coordinates": [1, 2]}),
        ({"type": "geo_shape", "ignore_z_value": False}, "POINT Z (1 2 3)"),
    ],
)
def test_values_that_are_refused(api, definition, value):
    filled(api, definition, None)
    assert api.refusal("PUT", "/things/_doc/1", {"f": value})[:2] == (400, "document_parsing_exception")


@pytest.mark.parametrize(
    ("properties", "settings"),
    [
        ({"f": {"type": "alias", "path": "nowhere"}}, {}),
        ({"f": {"type": "alias", "path": "n.x"}, "n": {"type": "nested", "properties": {"x": {"type": "long"}}}}, {}),
        ({"f": {"type": "join"}, "g": {"type": "join"}}, {}),
        ({"f": {"type": "token_count"}}, {}),
        ({"f": {"type": "constant_keyword", "index": False}}, {}),
        ({"f": {"type": "search_as_you_type", "max_shingle_size": 5}}, {}),
        ({"f": {"type": "text", "index_prefixes": {"max_chars": 20}}}, {}),
        ({"f": {"type": "text"}}, {"sort.field": "f"}),
        ({"f": {"type": "long"}}, {"sort.field": "g"}),
        ({"f": {"type": "long"}}, {"sort.field": "f", "sort.order": ["asc", "desc"]}),
    ],
)
def test_mappings_that_are_refused(api, properties, settings):
    assert api.refusal("PUT", "/things", {"settings": settings, "mappings": {"properties": properties}})[0] == 400


def test_index_sorting_keeps_documents_whole(api):
    rng, documents = random.Random(1), {}
    settings = {"sort.field": ["tag", "n"], "sort.order": ["asc", "desc"], "sort.missing": ["_first", "_last"]}
    properties = {"tag": {"type": "keyword"}, "n": {"type": "long"}, "parts": {"type": "nested"}}
    api.ok("PUT", "/things", {"settings": settings, "mappings": {"properties": properties}})
    for _ in range(3):
        batch = {
            str(rng.randrange(900)): {
                "tag": rng.choice([None, "a", "b", "c"]),
                "n": rng.randrange(10**12),
                "text": " ".join(rng.choices("xyz", k=rng.randint(1, 6))),
                "parts": [{"size": rng.randrange(9)} for _ in range(rng.randrange(3))],
            }
            for _ in range(400)
        }
        api.ok(
            "POST", "/things/_bulk?refresh", [line for key in batch for line in ({"index": {"_id": key}}, batch[key])]
        )
        documents |= batch
    api.ok("POST", "/things/_forcemerge?max_num_segments=1")
    api.ok("POST", "/things/_refresh")
    in_order = sorted(documents.items(), key=lambda item: (item[1]["tag"] or "", -item[1]["n"]))
    for query, wanted in (
        ({"match_phrase": {"text": "x y x"}}, lambda source: "x y x" in source["text"]),
        (
            {"nested": {"path": "parts", "query": {"term": {"parts.size": 3}}}},
            lambda source: {"size": 3} in source["parts"],
        ),
    ):
        found = hits(api, "/things/_search", {"query": query, "sort": "_doc", "size": 900})
        assert [(hit["_id"], hit["_source"]) for hit in found] == [item for item in in_order if wanted(item[1])]


@pytest.mark.parametrize("kind", ["text", "keyword", "long"])
def test_a_boost_in_the_mapping_weighs_single_terms(api, kind):
    fill(api, "things", {"1": {"plain": 7, "heavy": 7}}, {"plain": kind, "heavy": {"type": kind, "boost": 3}})
    for query in ("term", "match"):
        [plain], [heavy] = (hits(api, "/things/_search", {"query": {query: {name: 7}}}) for name in ("plain", "heavy"))
        assert heavy["_score"] == pytest.approx(3 * plain["_score"])


def test_ranges_show_their_ends_to_docvalue_fields_and_scripts(api):
    ranges = {"n": [{"gt": 4}, {"gte": -1, "lt": 3}], "net": "10.0.0.0/24", "day": {"lte": "2024-02-29"}}
    fill(api, "spans", {"1": ranges}, {"n": "integer_range", "net": "ip_range", "day": "date_range"})
    wanted = ["n*", {"field": "day", "format": "yyyy-MM"}]
    script = {"script": "doc.n.size() + doc.n.value.lte"}
    [hit] = hits(api, "/spans/_search", {"docvalue_fields": wanted, "script_fields": {"sum": script}})
    assert hit["fields"] == {
        "n": [{"gte": -1, "lte": 2}, {"gte": 5}],
        "net": [{"gte": "10.0.0.0", "lte": "10.0.0.255"}],
        "day": [{"lte": "2024-02"}],
        "sum": [4],
    }


def test_a_boolean_in_a_query_string_is_in_lower_case(api):
    """As in Elasticsearch, `True` is an error unless the query is lenient, as one over all fields is."""
    fill(api, "flags", {"1": {"on": True, "t": "x"}}, {"on": "boolean", "t": "text"})
    assert ids(api, "/flags/_search?q=on:(true)&df=t") == ["1"]
    assert ids(api, "/flags/_search?q=on:(True)") == []
    status, kind, reason = root_cause(api, "/flags/_search?q=on:(True)&df=t")
    assert (status, kind) == (400, "query_shard_exception")
    assert "Can't parse boolean value [True], expected [true] or [false]" in reason
