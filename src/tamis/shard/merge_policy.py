"""Which segments to merge: Lucene's tiered policy, as pure functions of the segments' sizes.

A shard may hold `segments_per_tier` segments of each order of size. Past that, the merge is chosen that joins
segments of like size, since that rewrites each document the fewest times, with a bonus for dropping deleted ones.
See https://blog.mikemccandless.com/2011/02/visualizing-lucenes-segment-merges.html.
"""

import heapq
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from tamis.settings import IndexSettings

_MIN_GROWTH = 1.5  # of a merge over its largest source; less would rewrite that source again and again
_SIZE_PENALTY = 0.05  # the exponent that gently favours small merges


class SegmentSize(NamedTuple):
    name: str
    size: int
    rows: int
    deleted_rows: int

    @property
    def live_size(self) -> float:
        return self.size * (1 - self.deleted_rows / self.rows)


Merge = list[SegmentSize]


class MergePolicy:
    def __init__(self, settings: IndexSettings) -> None:
        self._per_tier = settings.merge_segments_per_tier
        self._at_once = int(min(settings.merge_max_at_once, self._per_tier))
        self._floor = max(settings.merge_floor_segment, 1)
        self._max_size = max(settings.merge_max_segment, 1)
        self._deletes_allowed = settings.merge_deletes_pct_allowed
        self._expunge_allowed = settings.merge_expunge_deletes_allowed

    def next_merge(self, segments: Sequence[SegmentSize], merging: Collection[str]) -> Merge | None:
        """The best merge among the segments that are not `merging`, if the shard needs one."""
        free = [segment for segment in segments if segment.name not in merging]
        deleted_rows, rows = sum(segment.deleted_rows for segment in free), sum(segment.rows for segment in segments)
        too_many_deletes = 100 * deleted_rows > self._deletes_allowed * rows
        eligible = _largest_first(
            segment
            for segment in free
            if not self._is_final(segment.live_size)
            or (too_many_deletes and _deleted_percent([segment]) > self._deletes_allowed)
        )
        if too_many_deletes:
            candidates = [merge for merge in self._candidates(eligible) if _deleted_percent(merge) > 0]
        elif len(eligible) > self._allowed_count(eligible):
            candidates = [merge for merge in self._candidates(eligible) if self._is_worthwhile(merge)]
        else:
            return None
        return min(candidates, key=self._cost, default=None)

    def expunging_merges(self, segments: Sequence[SegmentSize]) -> list[Merge]:
        """Rewrites every segment with more than `expunge_deletes_allowed` percent deleted."""
        rest = _largest_first(segment for segment in segments if _deleted_percent([segment]) > self._expunge_allowed)
        merges = []
        while rest:
            merges.append(self._fill(rest))
            rest = [segment for segment in rest if segment not in merges[-1]]
        return merges

    def _allowed_count(self, segments: Sequence[SegmentSize]) -> float:
        """How many segments a perfect staircase of tiers would need for these bytes."""
        left = sum(segment.live_size for segment in segments)
        tier_size = max(min((segment.live_size for segment in segments), default=0), self._floor)
        allowed = 0.0
        while left / tier_size >= self._per_tier and tier_size < self._max_size:
            allowed += self._per_tier
            left -= self._per_tier * tier_size
            tier_size = min(tier_size * self._at_once, self._max_size)
        return max(allowed + math.ceil(left / tier_size), self._per_tier)

    def _candidates(self, largest_first: Sequence[SegmentSize]) -> Iterator[Merge]:
        return (self._fill(largest_first[start:]) for start in range(len(largest_first)))

    def _fill(self, largest_first: Sequence[SegmentSize]) -> Merge:
        """The first segment, and as many of the next as fit in one merge."""
        merge, size = [largest_first[0]], largest_first[0].live_size
        for segment in largest_first[1:]:
            if len(merge) == self._at_once:
                break
            if size + segment.live_size <= self._max_size:
                merge.append(segment)
                size += segment.live_size
        return merge

    def _is_worthwhile(self, merge: Merge) -> bool:
        size = sum(segment.live_size for segment in merge)
        return len(merge) > 1 and (self._is_final(size) or size >= _MIN_GROWTH * merge[0].live_size)

    def _is_final(self, size: float) -> bool:
        """Whether a segment of this size is too large to be merged again."""
        return size > self._max_size / 2

    def _cost(self, merge: Merge) -> float:
        size = sum(segment.live_size for segment in merge)
        floored = [max(segment.live_size, self._floor) for segment in merge]
        skew = 1 / self._at_once if self._is_final(size) else floored[0] / sum(floored)
        live_share = size / sum(segment.size for segment in merge)
        return skew * math.pow(size, _SIZE_PENALTY) * live_share**2


def forced_merges(segments: Sequence[SegmentSize], max_segments: int) -> list[Merge]:
    """Leaves at most `max_segments` segments, of any size and with no deleted documents."""
    groups = [(segment.live_size, [segment]) for segment in segments]
    heapq.heapify(groups)
    while len(groups) > max_segments:
        (size, group), (other_size, other_group) = heapq.heappop(groups), heapq.heappop(groups)
        heapq.heappush(groups, (size + other_size, group + other_group))
    return [group for _, group in groups if len(group) > 1 or group[0].deleted_rows]


def _largest_first(segments: Iterable[SegmentSize]) -> list[SegmentSize]:
    return sorted(segments, key=lambda segment: segment.live_size, reverse=True)


def _deleted_percent(segments: Sequence[SegmentSize]) -> float:
    return 100 * sum(segment.deleted_rows for segment in segments) / sum(segment.rows for segment in segments)
