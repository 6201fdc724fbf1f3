import fnmatch
import math
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.errors import IllegalArgumentError
from tamis.settings import IndexSettings, NodeSettings, values
from tamis.settings.base import Change, nest
from tamis.wildcards import matches


@pytest.mark.parametrize(
    "spelling",
    [{"index": {"number_of_shards": 3}}, {"index.number_of_shards": "3"}, {"number_of_shards": 3}],
)
def test_nested_flat_and_unprefixed_names_are_one_setting(spelling):
    read = IndexSettings(spelling)
    assert read.number_of_shards == 3
    assert read.raw == {"index.number_of_shards": "3"}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"number_of_shard": 1}, "unknown setting [index.number_of_shard] did you mean [index.number_of_shards]?"),
        ({"number_of_shards": 0}, "must be >= 1"),
        ({"number_of_shards": 1.5}, "whole number"),
        ({"refresh_interval": 5}, "units"),
        ({"hidden": "yes"}, "only [true] or [false]"),
        ({"translog.durability": "never"}, "one of [request, async]"),
        ({"merge.policy.segments_per_tier": "nan"}, "finite"),
        ({"hidden": True, "index": {"hidden": False}}, "duplicate"),
        ({"analysis.filter.f.words": [{"a": 1}]}, "only strings"),
        ({"analysis" + ".a" * 50: 1}, "nested more than"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(bad, message):
    with pytest.raises(IllegalArgumentError, match=re.escape(message)):
        IndexSettings(bad)


def test_durations_and_sizes():
    assert [values.duration(text) for text in ("500ms", "2M", "0", "-1")] == [0.5, 120, 0, math.inf]
    assert [values.byte_size(text) for text in ("1b", "2KB", "1.5m")] == [1, 2048, 3 << 19]
    assert [values.format_byte_size(size) for size in (0, 1023, 1024, 1599)] == ["0b", "1023b", "1kb", "1.5kb"]


def test_an_update_changes_and_resets_only_live_settings():
    before = IndexSettings({"number_of_shards": 2, "refresh_interval": "5s", "translog.durability": "async"})
    assert before.updated({"refresh_interval": None}).refresh_interval == 1
    assert before.updated({"*": None}).raw == {"index.number_of_shards": "2"}
    for fixed in ("number_of_shards", "analysis.analyzer.a.type", "uuid"):
        with pytest.raises(IllegalArgumentError, match=fixed):
            before.updated({fixed: "1"})


def test_groups_come_back_nested():
    analysis = {"analyzer": {"mine": {"tokenizer": "standard", "filter": ["lowercase"]}}}
    assert IndexSettings({"analysis": analysis}).analysis == analysis
    assert nest({"a": "1", "a.b": "2", "c.d": "3"}) == {"a": "1", "a.b": "2", "c": {"d": "3"}}


@pytest.mark.parametrize("scope", [IndexSettings, NodeSettings])
def test_the_manual_lists_every_setting_with_its_default(scope):
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    for name, setting in scope.declared.items():
        setting.read(setting.default)
        if setting.change is not Change.INTERNAL:
            row = re.search(rf"^\| `{re.escape(name)}` \| (.*?) \| (.*?) ?\|", manual, re.MULTILINE)
            assert row, name
            assert row[1] == f"`{setting.default}`" or "`" not in row[1], name
            assert (row[2] == "yes") == (setting.change is Change.LIVE), name


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.text("ab*", max_size=6), st.text("ab", max_size=6))
def test_wildcards_agree_with_fnmatch(pattern, name):
    assert matches(pattern, name) == fnmatch.fnmatchcase(name, pattern)
