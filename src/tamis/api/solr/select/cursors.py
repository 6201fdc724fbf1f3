"""`cursorMark`: the sort values of the last hit."""

import base64
from collections.abc import Sequence
from typing import Any

import msgspec

from tamis.api.solr.select.searching import Body, Searching
from tamis.errors import IllegalArgumentError
from tamis.hits.fetch import Hit
from tamis.query.dsl.solr_syntax import UNIQUE_KEY

START = "*"


def cursor_body(searching: Searching) -> Body:
    params, mark = searching.params, searching.params.text("cursorMark")
    if not any(UNIQUE_KEY in clause for clause in searching.sort):
        raise IllegalArgumentError("Cursor functionality requires a sort containing a uniqueKey field tie breaker")
    if searching.start:
        raise IllegalArgumentError("Cursor functionality requires start=0")
    if params.flag("group") or "timeAllowed" in params:
        raise IllegalArgumentError("[cursorMark] cannot be used with [group] or [timeAllowed]")
    if mark == START:
        return {}
    try:
        return {"search_after": msgspec.json.decode(base64.urlsafe_b64decode(mark), type=list[Any])}
    except ValueError:
        raise IllegalArgumentError(
            "Unable to parse 'cursorMark' after totem: value must either be '*' or the 'nextCursorMark' returned by a "
            f"previous search: {mark[:200]}"
        ) from None


def next_mark(mark: str, hits: Sequence[Hit]) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(hits[-1].sort)).decode() if hits else mark
