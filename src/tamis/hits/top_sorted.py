"""The first matches in the order of some columns, of the score or of the doc."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tamis.context import RequestContext
from tamis.hits.sort_kernel import BY_DOC, BY_NUMBER, BY_SCORE, BY_TERM, EXTRA_COLUMNS, Key, Sorting, collect_sorted
from tamis.native import PADDING
from tamis.query.plan import Plan
from tamis.query.workspace import Workspaces
from tamis.segment.columns import GREATEST, LEAST
from tamis.view.view import View

SortValue = int | bytes | float | None


class SortKey(NamedTuple):
    field: str  # "_score", "_doc" or a field that has a column
    descending: bool
    use_max: bool  # of a document's values; else the least
    missing: int | bytes | None = None  # stands in for a missing value
    missing_first: bool = False


class SortedDocs(NamedTuple):
    total: int
    docs: list[int]
    scores: list[float] | None
    values: list[tuple[SortValue, ...]]  # int64 encodings, terms, scores and docs
    stopped: bool


_WORKSPACES = Workspaces(Sorting)


def top_sorted(
    plan: Plan, keys: Sequence[SortKey], size: int, count_limit: int, track_scores: bool, context: RequestContext
) -> SortedDocs:
    """Ties go by doc. `count_limit` is as for `top_scores`."""
    view = plan.view
    table, kinds = _key_table(view, tuple(keys))
    needs_scores = track_scores or BY_SCORE in kinds
    size = min(size, view.row_count)
    context.reserve(size * (len(keys) + EXTRA_COLUMNS) * 64, "sorting")
    hits = np.empty((size + 1, len(keys) + EXTRA_COLUMNS), np.int64)
    total, count = _WORKSPACES.run(collect_sorted, plan, context, table, count_limit, needs_scores, hits)

    *columns, docs, _, _ = hits[:count].T.tolist()
    scores = hits.view(np.float32)[:count, -2].tolist() if needs_scores else None
    values = list(zip(*map(functools.partial(_decode, view, docs, scores), keys, kinds, columns), strict=True))
    return SortedDocs(total, docs, scores, values, context.stop_flag[0] != 0)


def comparable(values: Sequence[Any], keys: Sequence[SortKey]) -> list[tuple[int, Any]]:
    """A Python sort key for one hit's values."""
    return [
        (-1 if key.missing_first else 1, 0) if value is None else (0, _reversed(value) if key.descending else value)
        for value, key in zip(values, keys, strict=True)
    ]


def _reversed(value: Any) -> Any:
    # The last item is above any byte, so that a term comes after the longer ones that start with it.
    return (*(-byte for byte in value), 1) if isinstance(value, bytes) else -value


def _kind_of(view: View, field: str) -> int:
    if field in ("_score", "_doc"):
        return BY_SCORE if field == "_score" else BY_DOC
    entries = (segment.field_entries[field] for segment in view.segments if field in segment.field_entries)
    return BY_TERM if any("postings" in entry.sections for entry in entries) else BY_NUMBER


def _key_table(view: View, keys: tuple[SortKey, ...]) -> tuple[Any, list[int]]:
    cached: tuple[Any, list[int]] | None = view.derived.get(keys)
    if cached:
        return cached
    kinds = [_kind_of(view, key.field) for key in keys]
    table = Key.table([_kernel_key(view, key, kind) for key, kind in zip(keys, kinds, strict=True)])
    if len(keys) == 1 and keys[0].missing is None:  # few enough to keep
        view.derived[keys] = table, kinds
    return table, kinds


def _kernel_key(view: View, key: SortKey, kind: int) -> Key:
    kernel_key = Key(kind=kind, descending=key.descending, use_max=key.use_max, missing=_missing_rank(key))
    if kind in (BY_NUMBER, BY_TERM):
        kernel_key.segments = view.field(key.field)
    if kind == BY_TERM and isinstance(key.missing, bytes):
        kernel_key.has_missing_term = True
        kernel_key.missing_term = np.frombuffer(key.missing + bytes(PADDING), np.uint8)[:-PADDING]
    return kernel_key


def _missing_rank(key: SortKey) -> int:
    if isinstance(key.missing, int):
        return ~key.missing if key.descending else key.missing
    return LEAST if key.missing_first else GREATEST


def _decode(
    view: View, docs: Sequence[int], scores: list[float] | None, key: SortKey, kind: int, ranks: Sequence[int]
) -> Sequence[SortValue]:
    """From the kernel's ranks, in which less is always better, back to values."""
    if kind == BY_SCORE:
        return scores or ()
    missing = _missing_rank(key)
    values = [None if rank == missing else ~rank if key.descending else rank for rank in ranks]
    if kind != BY_TERM:
        return [key.missing if value is None else value for value in values]
    ordinals = {doc: value // 2 for doc, value in zip(docs, values, strict=True) if value is not None and value % 2}
    terms = dict(zip(ordinals, view.terms_at(key.field, list(ordinals), list(ordinals.values())), strict=True))
    return [terms.get(doc, key.missing) for doc in docs]
