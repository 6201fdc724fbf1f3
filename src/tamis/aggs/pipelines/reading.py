"""What all pipelines share: how they read a number from a bucket, and how they show one."""

import math
from typing import Any

from tamis.aggs.base import Path, Result, Siblings
from tamis.aggs.options import Parameters
from tamis.aggs.paths import parse_path
from tamis.errors import IllegalArgumentError, ParsingError, ValidationError

SKIP, INSERT_ZEROS, KEEP_VALUES = "skip", "insert_zeros", "keep_values"
GAP_POLICIES = (INSERT_ZEROS, KEEP_VALUES, SKIP)
_JAVA_NAMES = {"sterms": "StringTerms", "lterms": "LongTerms", "dterms": "DoubleTerms"}  # in Elasticsearch's complaints


class PathOptions(Parameters, kw_only=True):
    buckets_path: str | list[str]
    format: str | None = None


class GapOptions(PathOptions, kw_only=True):
    gap_policy: str = SKIP


def only_path(name: str, given: str | list[str]) -> Path:
    paths = [given] if isinstance(given, str) else given
    if len(paths) != 1:
        raise ValidationError(f"buckets_path must contain a single entry for aggregation [{name}]")
    return parse_path(paths[0])


class Gaps:
    """A *gap* is a bucket whose metric has no value, or that has no documents."""

    def __init__(self, policy: str) -> None:
        self._policy = policy.lower()
        if self._policy not in GAP_POLICIES:
            raise ParsingError(f"Invalid gap policy: [{policy}], accepted values: [{', '.join(GAP_POLICIES)}]")

    def read(self, bucket: Result, members: Siblings, path: Path) -> float | None:
        """NaN for a gap that is skipped, and None where an earlier pipeline has given the bucket no result."""
        if path[0] in members.by_name and path[0] not in bucket:
            return None
        number = _as_number(members.member(bucket, path), members, path)
        is_empty = not bucket["doc_count"] and tuple(path) != ("_count",) and self._policy != KEEP_VALUES
        if is_empty or not math.isfinite(number):
            return 0.0 if self._policy == INSERT_ZEROS else math.nan
        return number

    def read_known(self, bucket: Result, members: Siblings, path: Path) -> float | None:
        """None in both of those cases."""
        number = self.read(bucket, members, path)
        return None if number is None or math.isnan(number) else number


def _as_number(found: Any, members: Siblings, path: Path) -> float:
    if found is None or isinstance(found, int | float):
        return math.nan if found is None else float(found)
    wanted = "buckets_path must reference either a number value or a single value numeric metric aggregation"
    if isinstance(found, dict):
        raise IllegalArgumentError(f"{wanted}, but [{path[-1]}] contains multiple values. Please specify which to use.")
    kind = "Object[]" if isinstance(found, list) else "String"
    if len(path) == 1 and path[0] in members.by_name:
        kind = _JAVA_NAMES.get(members.by_name[path[0]].typed_name, kind)
    raise IllegalArgumentError(f"{wanted}, got: [{kind}] at aggregation [{path[0]}]")
