"""Pipelines over the months' highest prices: 30, 20, an empty month, 60 and 5."""

import pytest
from pytest import approx

ABSENT = "absent"
TOP = {"buckets_path": "top"}


def months(**pipelines):
    histogram = {"field": "sold", "calendar_interval": "month", "format": "MMM"}
    return {"months": {"date_histogram": histogram, "aggs": pipelines | {"top": {"max": {"field": "price"}}}}}


def moving(script, **options):
    return {"moving_fn": TOP | {"window": 2, "script": script} | options}


@pytest.mark.parametrize(
    ("pipeline", "values"),
    [
        ({"derivative": TOP}, [ABSENT, -10, None, None, -55]),
        ({"derivative": TOP | {"gap_policy": "insert_zeros"}}, [ABSENT, -10, -20, 60, -55]),
        ({"cumulative_sum": TOP}, [30, 50, 50, 110, 115]),
        ({"serial_diff": TOP | {"lag": 2}}, [ABSENT, ABSENT, ABSENT, 40, ABSENT]),
        (moving("MovingFunctions.max(values)"), [None, 30, ABSENT, 30, 60]),
        (moving("MovingFunctions.sum(values)", shift=1), [30, 50, ABSENT, 80, 65]),
        (moving("MovingFunctions.ewma(values, 0.25)"), [None, 30, ABSENT, 27.5, 30]),
        (moving("MovingFunctions.linearWeightedAvg(values)"), [None, 15, ABSENT, 17.5, 35]),
        (moving("MovingFunctions.stdDev(values, MovingFunctions.unweightedAvg(values))"), [None, 0, ABSENT, 5, 20]),
        (moving("if (values.length > 1) { return MovingFunctions.holt(values, 0.5, 0.5) }"), [0, 0, ABSENT, 25, 40]),
        (
            {"bucket_script": {"buckets_path": {"a": "top", "n": "_count"}, "script": "params.a / params.n"}},
            [15, 20, ABSENT, 30, 5],
        ),
    ],
)
def test_a_value_in_each_bucket(shop, pipeline, values):
    buckets = shop.search(months(it=pipeline))["months"]["buckets"]
    assert [bucket["it"]["value"] if "it" in bucket else ABSENT for bucket in buckets] == values


def test_pipelines_read_one_another_in_any_order(shop):
    daily = {"derivative": {"buckets_path": "running", "unit": "day", "format": "0.0"}}
    february = shop.search(months(daily=daily, running={"cumulative_sum": TOP}))["months"]["buckets"][1]["daily"]
    texts = {"value_as_string": "20.0", "normalized_value_as_string": "0.6"}
    assert february == {"value": 20, "normalized_value": approx(20 / 31)} | texts


@pytest.mark.parametrize(("number", "text"), [("1.1e25", "11000000000000000000000000.00"), ("0.015", "0.01")])
def test_a_format_shows_no_more_digits_than_a_double_has(shop, number, text):
    constant = {"bucket_script": TOP | {"script": number, "format": "0.00"}}
    assert shop.search(months(it=constant))["months"]["buckets"][0]["it"]["value_as_string"] == text


def test_keep_values_reads_an_empty_bucket(shop):
    for policy, mean in (("skip", 115 / 4), ("keep_values", 215 / 5)):
        filled = {"bucket_script": {"buckets_path": "top", "gap_policy": "insert_zeros"}}
        filled["bucket_script"]["script"] = "params._value == 0 ? 100 : params._value"
        average = {"avg_bucket": {"buckets_path": "months>filled", "gap_policy": policy}}
        assert shop.search(months(filled=filled) | {"it": average})["it"] == {"value": mean}


@pytest.mark.parametrize(
    ("pipeline", "names"),
    [
        ({"bucket_selector": {"buckets_path": {"top": "top"}, "script": "params.top > 20"}}, ["Jan", "Apr"]),
        ({"bucket_sort": {"sort": {"top": "desc"}, "from": 1}}, ["Jan", "Feb", "May"]),
        ({"bucket_sort": {"sort": [{"_count": "desc"}, {"_key": "desc"}], "size": 3}}, ["Apr", "Jan", "May"]),
        ({"bucket_sort": {"from": 4}}, ["May"]),
    ],
)
def test_choosing_buckets(shop, pipeline, names):
    assert [bucket["key_as_string"] for bucket in shop.search(months(it=pipeline))["months"]["buckets"]] == names


@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [
        ("min_bucket", {}, {"value": 5, "keys": ["May"]}),
        ("max_bucket", {"buckets_path": "months._count"}, {"value": 2, "keys": ["Jan", "Apr"]}),
        ("sum_bucket", {"format": "#.0"}, {"value": 115, "value_as_string": "115.0"}),
        ("avg_bucket", {"gap_policy": "insert_zeros"}, {"value": 23}),
        ("stats_bucket", {}, {"count": 4, "min": 5, "max": 60, "avg": 28.75, "sum": 115}),
        ("extended_stats_bucket", {}, {"variance": 404.6875, "sum_of_squares": 4925}),
        ("percentiles_bucket", {"percents": [0, 50]}, {"values": {"0.0": 5, "50.0": 30}}),
    ],
)
def test_across_buckets(shop, kind, options, expected):
    found = shop.search(months() | {"it": {kind: {"buckets_path": "months>top"} | options}})["it"]
    assert {key: found[key] for key in expected} == expected


def test_paths_pass_single_and_named_buckets(shop):
    kinds = {"kinds": {"terms": {"field": "kind"}, "aggs": months()}}
    total = {"sum_bucket": {"buckets_path": "all>kinds['hat']>months>top"}}
    assert shop.search({"all": {"global": {}, "aggs": kinds}, "it": total})["it"] == {"value": 50}


def test_a_path_into_a_top_hit(shop):
    first = {"top_hits": {"size": 1, "sort": "sold"}}
    found = shop.search(months(first=first) | {"it": {"sum_bucket": {"buckets_path": "months>first[_source.price]"}}})
    assert found["it"] == {"value": 95}


def test_refusals(shop):
    sparse = {"histogram": {"field": "price", "interval": 5, "min_doc_count": 1}}
    for aggregations, reason in [
        ({"it": {"derivative": {"buckets_path": "_count"}}}, "but doesn't have a parent"),
        ({"it": sparse | {"aggs": {"d": {"derivative": {"buckets_path": "_count"}}}}}, "min_doc_count of 0"),
        ({"it": {"bucket_sort": {"size": 1}}}, "must be declared inside of another aggregation"),
        ({"top": {"max": {"field": "price"}}, "it": {"sum_bucket": TOP}}, "must be a multi-bucket aggregation"),
        (months() | {"it": {"sum_bucket": {"buckets_path": "months>nothing"}}}, "No aggregation [nothing] found"),
        (months(all={"stats": {"field": "price"}}, it={"derivative": {"buckets_path": "all"}}), "multiple values"),
        (months(it={"derivative": TOP | {"gap_policy": "guess"}}), "Invalid gap policy"),
        (months(it={"bucket_sort": {}}), "configured to perform nothing"),
        (months(it=moving("0", window=0)), "[window] must be a positive"),
        (months(it=moving("MovingFunctions.holtWinters(values, 0.1, 0.1, 0.1, 2, true)")), "at least (2 * period"),
    ]:
        assert reason in shop.refusal(aggregations)
