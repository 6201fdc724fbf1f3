"""Only aggregations that are sure to be brief run on the event loop."""

from threading import current_thread

import pytest

from tamis.aggs import collecting
from tamis.aggs.buckets.terms import Terms
from tamis.aggs.collecting import Collector
from tamis.aggs.rounding import Rounding
from tamis.aggs.values import source
from tamis.aggs.values.dictionaries import FieldTerms
from tests.aggs.shop import SALES

OVERLAPPING = {"range": {"field": "price", "ranges": [{"from": -start} for start in range(12)]}}
DISJOINT = {"range": {"field": "price", "ranges": [{"from": start, "to": start + 1} for start in range(12)]}}
PAIRS = {"terms": {"field": "pair"}}


def watch(monkeypatch, owner, method):
    """For each call, whether it was on the event loop."""
    calls, original = [], getattr(owner, method)

    def watched(*arguments):
        calls.append(current_thread().name != "tamis-search")
        return original(*arguments)

    monkeypatch.setattr(owner, method, watched)
    return calls


def nested(aggregation, depth):
    return {"it": aggregation | {"aggs": nested(aggregation, depth - 1)}} if depth else {}


def test_ranges_that_overlap_multiply_the_work(shop, monkeypatch):
    on_loop = watch(monkeypatch, Collector, "_answer")
    monkeypatch.setattr(collecting, "MOST_CHEAP_VALUES", 40 * len(SALES))
    shop.search(nested(OVERLAPPING, 1))
    shop.search(nested(DISJOINT, 2))
    assert set(on_loop) == {True}
    on_loop.clear()
    shop.search(nested(OVERLAPPING, 2))
    assert set(on_loop) == {False}


def test_several_values_multiply_the_work(shop, monkeypatch):
    shop.fill("pairs", {"pair": {"type": "keyword"}}, [{"pair": ["a", "b"]}] * 6, routing="one")
    on_loop = watch(monkeypatch, Collector, "_answer")
    monkeypatch.setattr(collecting, "MOST_CHEAP_VALUES", 6 * 18)
    for depth, is_brief in ((2, True), (5, False)):
        shop.search(nested(PAIRS, depth), index="pairs", parameters="routing=one")
        assert set(on_loop) == {is_brief}
        on_loop.clear()


@pytest.mark.parametrize(
    "aggregations",
    [
        nested(DISJOINT, 3),
        {"it": {"percentiles": {"field": "price", "percents": list(range(100))}}},
        {"it": {"percentiles": {"field": "price", "tdigest": {"compression": 1e6}}}},
        {"it": {"percentiles": {"field": "price", "hdr": {}}}},
        {"it": {"terms": {"field": "kind", "shard_size": 1_000_000}}},
        {"it": {"multi_terms": {"terms": [{"field": "kind"}, {"field": "price"}]}}},
        {"it": {"geohash_grid": {"field": "none", "size": 10}}},
    ],
)
def test_what_may_be_long_however_few_the_matches_is_left_to_a_thread(shop, monkeypatch, aggregations):
    on_loop = watch(monkeypatch, Collector, "_answer")
    shop.search(aggregations)
    assert set(on_loop) == {False}


def test_centuries_of_a_zone_s_clocks_are_read_on_a_thread(shop, monkeypatch):
    on_loop = watch(monkeypatch, Rounding, "starts_around")
    years = {"field": "none", "calendar_interval": "year", "time_zone": "Europe/Paris"}
    assert len(shop.counts("date_histogram", years | {"extended_bounds": {"min": "1901", "max": "2100"}})) > 1
    assert set(on_loop) == {False}


def test_all_of_a_field_s_terms_are_hashed_on_a_thread(shop, monkeypatch):
    shop.fill("users", {"user": {"type": "keyword"}}, [{"user": f"u{number}"} for number in range(30)])
    monkeypatch.setattr(source, "MOST_ROWS_TO_PREPARE_BRIEFLY", 0)
    shop.one("terms", {"field": "user"}, index="users")
    on_loop = watch(monkeypatch, FieldTerms, "hashes")
    for is_brief in (False, True):
        assert (
            shop.one("cardinality", {"field": "user"}, index="users", parameters="request_cache=false")["value"] == 30
        )
        assert set(on_loop) == {is_brief}
        on_loop.clear()


def test_long_lists_for_many_owners_are_made_on_a_thread(shop, monkeypatch):
    shop.fill("serials", {"serial": {"type": "long"}}, [{"serial": number} for number in range(50)], routing="one")
    on_loop = watch(monkeypatch, Terms, "_best")
    shop.search(nested({"terms": {"field": "serial", "size": 1000}}, 2), index="serials", parameters="routing=one")
    assert on_loop[0] and not on_loop[-1]
