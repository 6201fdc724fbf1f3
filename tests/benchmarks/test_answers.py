import pytest

from benchmarks.aggregations import aggregation_difference
from benchmarks.race.answers import get_difference, search_difference


def reply(total=100, key="_score", source=None, timed_out=False, **ranked):
    hits = [{"_id": id, "_score": None, "_source": source, key: value} for id, value in ranked.items()]
    return {"timed_out": timed_out, "_shards": {"failed": 0}, "hits": {"total": {"value": total}, "hits": hits}}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (reply(), reply()),
        (reply(a=3, b=2, c=1), reply(a=3.00002, b=2, c=1)),
        (reply(a=3, b=3, c=1), reply(b=3, a=3, c=1)),
        (reply(a=3, b=1, c=1), reply(a=3, x=1, y=1)),
        (reply(key="sort", a=[1], b=[2], c=[2]), reply(key="sort", a=[1], c=[2], x=[2])),
    ],
)
def test_answers_that_agree(ours, theirs):
    assert search_difference(ours, theirs, page_size=3) is None


@pytest.mark.parametrize(
    ("ours", "theirs", "difference"),
    [
        (reply(total=1), reply(total=2), "totals"),
        (reply(a=1), reply(a=1, b=1), "hits"),
        (reply(a=3), reply(a=3.0001), "at rank 1"),
        (reply(a=3, b=2, c=1), reply(b=3, a=2, c=1), "and the other"),
        (reply(a=3, b=2, c=1), reply(a=3, x=2, c=1), "only one server"),
        (reply(a=3, b=1), reply(a=3, x=1), "only one server"),
        (reply(key="sort", a=[10**12]), reply(key="sort", a=[10**12 + 1]), "at rank 1"),
        (reply(a=1, source={"n": 1}), reply(a=1, source={"n": 2}), "two sources"),
        (reply(timed_out=True), reply(), "partial"),
    ],
)
def test_answers_that_differ(ours, theirs, difference):
    assert difference in search_difference(ours, theirs, page_size=3)
    assert difference in search_difference(theirs, ours, page_size=3)


def test_a_repeated_hit_is_no_tie():
    repeated = reply(a=1, b=1)
    repeated["hits"]["hits"][1]["_id"] = "a"
    assert search_difference(repeated, reply(a=1, b=1), page_size=2) == "a document appears twice"


def test_a_get_is_compared_by_its_document():
    assert get_difference({"_source": {"n": 1}, "_seq_no": 1}, {"_source": {"n": 1}, "_seq_no": 2}) is None
    assert get_difference({"_source": {"n": 1}}, {"_source": {"n": 2}})


def test_aggregations_agree_in_counts_and_nearly_in_estimates():
    def reply(name, result):
        return {"timed_out": False, "_shards": {"failed": 0}, "aggregations": {name: result}}

    def bars(*counts):
        return reply("bars", {"buckets": [{"key": -key, "doc_count": count} for key, count in enumerate(counts)][::-1]})

    assert aggregation_difference(bars(900, 0, 5), bars(900, 0, 5, 0)) is None
    assert (
        aggregation_difference(bars(900, 0, 5), bars(901, 0, 5))
        == "aggregations.bars.buckets.1.doc_count is 900 and 901"
    )
    assert aggregation_difference(reply("different", {"value": 9000}), reply("different", {"value": 9100})) is None
    assert aggregation_difference(reply("different", {"value": 9000}), reply("different", {"value": 9900}))
