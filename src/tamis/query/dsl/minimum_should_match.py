"""How many optional clauses must match: `3`, `-1`, `75%`, `-25%`, or conditions such as `2<-25% 9<-3`."""

import re
from typing import Annotated

from msgspec import Meta

from tamis.errors import ParsingError
from tamis.query.tree import Bool, Query

Minimum = Annotated[str, Meta(max_length=1000)] | int | None

AMOUNT = re.compile(r"([+-]?[0-9]{1,9})(%?)")
CONDITION = re.compile(r"([0-9]{1,9})\s*<\s*(\S+)\s*")
CONDITIONS = re.compile(rf"(?>{CONDITION.pattern})+")


def with_minimum(query: Query, minimum: Minimum) -> Query:
    """Only a boolean query has optional clauses, so a single word is required whatever the minimum."""
    if minimum is not None and isinstance(query, Bool):
        query.minimum_should_match = required_clauses(str(minimum).strip(), len(query.should))
    return query


def required_clauses(minimum: str, optional: int) -> int:
    if not CONDITIONS.fullmatch(minimum):
        return _amount(minimum, optional)
    required = optional
    for threshold, amount in CONDITION.findall(minimum):
        if optional <= int(threshold):
            break
        required = _amount(amount, optional)
    return required


def _amount(text: str, optional: int) -> int:
    match = AMOUNT.fullmatch(text)
    if match is None:
        raise ParsingError(f"[minimum_should_match] must look like [2], [-1], [75%] or [3<90%], not [{text}]")
    number = int(match[1])
    count = optional * abs(number) // 100 if match[2] else abs(number)
    return max(optional - count, 0) if number < 0 else count
