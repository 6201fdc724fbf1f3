import pytest

from benchmarks.race.answers import (
    aggregation_difference,
    get_difference,
    mget_difference,
    page_of,
    search_difference,
    unscored_difference,
    with_only_field,
)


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


def test_without_scores_the_totals_sources_and_short_pages_still_count():
    full, other = ({f"{prefix}{n}": n for n in range(10)} for prefix in "ab")
    assert unscored_difference(reply(**full), reply(**other)) is None
    assert unscored_difference(reply(a=2, b=1), reply(b=5, a=4)) is None
    assert "totals" in unscored_difference(reply(total=70, **full), reply(**full))
    assert "only one server" in unscored_difference(reply(a=1), reply(b=1))
    assert "two sources" in unscored_difference(reply(a=1, source=1), reply(a=1, source=2))


def test_pages_from_other_interfaces_are_compared_by_one_field():
    def page(**source):
        return with_only_field(page_of(1, [("a", 2.0, source)]), "body")

    assert search_difference(page(body="oak", _version_=3), page(body="oak")) is None
    assert "two sources" in search_difference(page(body="oak"), page(body="elm"))


def test_every_document_of_an_mget_is_compared():
    found, gone = {"_id": "1", "found": True}, {"_id": "1", "found": False}
    assert mget_difference({"docs": [found, gone]}, {"docs": [found, gone]}) is None
    assert mget_difference({"docs": [found, gone]}, {"docs": [found, found]}) == "found is False and True"
    assert mget_difference({"docs": [found]}, {"docs": [found, gone]})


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
