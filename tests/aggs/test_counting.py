"""Values and documents that count more than once, or not at all."""

import pytest


def test_a_repeated_boolean_is_two_values_of_one_document(shop):
    shop.fill("flags", {"on": {"type": "boolean"}}, [{"on": [True, True, False]}])
    for times in (1, 2):
        assert shop.one("value_count", {"field": "on"}, index="flags")["value"] == 3 * times
        assert shop.one("sum", {"field": "on"}, index="flags")["value"] == 2 * times
        assert shop.counts("terms", {"field": "on"}, index="flags") == [(0, times), (1, times)]
        shop.client.ok("POST", "/flags/_doc?refresh=true", {"on": [False, True, True]})
        shop.client.ok("POST", "/flags/_forcemerge?max_num_segments=1")


def test_doc_count_is_metadata_that_even_a_strict_mapping_takes(shop):
    mappings = {"dynamic": "strict", "properties": {"kind": {"type": "keyword"}}}
    shop.client.ok("PUT", "/rollup", {"mappings": mappings})
    for document in ({"kind": "a", "_doc_count": 7}, {"kind": "a"}):
        shop.client.ok("POST", "/rollup/_doc?refresh=true", document)
    assert shop.counts("terms", {"field": "kind"}, index="rollup") == [("a", 8)]
    assert shop.client.ok("GET", "/rollup/_mapping")["rollup"]["mappings"] == mappings


@pytest.mark.parametrize("count", [0, -3, [1, 2], "many", {"a": 1}, 1 << 31])
def test_doc_count_is_one_positive_integer(shop, count):
    status, _, reason = shop.client.refusal("POST", "/shop/_doc", {"_doc_count": count})
    assert status == 400
    assert "_doc_count" in reason


def test_an_index_without_the_field_is_no_part_of_a_background(shop):
    shop.fill("unrelated", {}, [{"other": 1}] * 5)
    for kind, field in (("significant_terms", "kind"), ("significant_text", "note")):
        query = {"bool": {"must_not": {"term": {"tags": "a"}}}}
        alone, beside = (
            shop.one(kind, {"field": field, "min_doc_count": 1}, index=index, query=query)
            for index in ("shop", "shop,unrelated")
        )
        assert alone["buckets"]
        assert beside == alone
