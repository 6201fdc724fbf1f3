import pytest

from tamis.settings import IndexSettings
from tamis.shard.merge_policy import MergePolicy, SegmentSize, forced_merges

MB = 1 << 20


def policy(**settings):
    return MergePolicy(IndexSettings({"merge.policy": settings}))


def segments(*sizes, deleted=0):
    return [SegmentSize(f"{number}-{deleted}", size, 100, deleted) for number, size in enumerate(sizes)]


def load(policy, sizes):
    """Adds segments one by one. Returns the sizes left, the most ever held, and how often each byte was rewritten."""
    held, most, rewritten = [], 0, 0
    for size in sizes:
        held.append(size)
        while merge := policy.next_merge(current := segments(*held), merging=()):
            rewritten += (merged := sum(segment.size for segment in merge))
            held = [segment.size for segment in current if segment not in merge] + [merged]
        most = max(most, len(held))
    return held, most, rewritten / sum(sizes)


def test_a_load_of_ten_large_segments_and_a_small_one_rewrites_nothing():
    assert load(policy(), [30 * MB] * 10 + [MB])[2] == 0


def test_a_long_load_rewrites_each_byte_about_once_a_tier():
    _, most, rewrites = load(policy(), [30 * MB] * 300)
    assert most <= 30
    assert rewrites < 2


def test_tiny_segments_are_not_merged_into_one_large_one_each_time():
    _, most, rewrites = load(policy(), [1000] * 2000)
    assert most <= 10
    assert rewrites < 12


def test_settings_bound_the_count_and_size_of_segments():
    assert load(policy(segments_per_tier=2, floor_segment="1gb"), [MB] * 50)[1] <= 8
    assert max(load(policy(max_merged_segment="100mb"), [9 * MB] * 200)[0]) <= 100 * MB
    assert len(policy(max_merge_at_once=3).next_merge(segments(*[MB] * 20), ())) == 3


def test_segments_being_merged_are_left_out():
    held = segments(*[MB] * 12)
    assert policy().next_merge(held, merging={segment.name for segment in held[:10]}) is None


@pytest.mark.parametrize("size", [MB, 5000 * MB])
def test_too_many_deletes_are_reclaimed_whatever_the_size(size):
    assert policy().next_merge(segments(size, deleted=20), ()) is None
    assert policy().next_merge(held := segments(size, deleted=21), ()) == held
    assert policy(deletes_pct_allowed=50).next_merge(held, ()) is None


def test_expunging_takes_only_segments_past_its_threshold():
    dirty = segments(2 * MB, MB, deleted=11)
    assert policy().expunging_merges([*segments(MB, deleted=10), *dirty]) == [dirty]


def test_a_forced_merge_joins_the_smallest_and_cleans_the_rest():
    large, *small = segments(100, 1, 2, 3)
    assert [sorted(merge) for merge in forced_merges([large, *small], 2)] == [small]
    assert forced_merges([large], 1) == []
    assert forced_merges(dirty := segments(100, deleted=1), 1) == [dirty]
