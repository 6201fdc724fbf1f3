"""The parameters of queries that expand to many terms: `rewrite`, `fuzziness` and a regular expression's `flags`."""

import math
import re
from typing import Annotated, NamedTuple

from msgspec import Meta

from tamis.errors import IllegalArgumentError, ParsingError
from tamis.query.automata.regexp_syntax import Syntax
from tamis.query.multi_term import Fuzzy, Rewrite

DEFAULT_MAX_EXPANSIONS = 50

Count = Annotated[int, Meta(ge=0, lt=1 << 31)]
Expansions = Annotated[int, Meta(ge=1, lt=1 << 31)]
Fuzziness = str | int | float

CONSTANT_REWRITES = ("constant_score", "constant_score_blended", "constant_score_boolean")
TOP_TERMS = re.compile(r"top_terms(_boost|_blended_freqs)?_([0-9]{1,9})")
AUTO = re.compile(r"auto(?::([0-9]{1,9}),([0-9]{1,9}))?", re.IGNORECASE)
EDITS = re.compile(r"[0-9]{1,9}(\.[0-9]*)?")


class FuzzyRule(NamedTuple):
    one_edit_from: float  # the least length of a text that may have one
    two_edits_from: float
    prefix_length: int
    transpositions: bool
    rewrite: Rewrite | None

    def edits_for(self, text: str) -> int:
        return (len(text) >= self.one_edit_from) + (len(text) >= self.two_edits_from)

    def pattern(self, field: str, text: str) -> Fuzzy:
        return Fuzzy(
            text, self.edits_for(text), self.prefix_length, self.transpositions, field=field, rewrite=self.rewrite
        )


def read_rewrite(method: str | None) -> Rewrite | None:
    if method is None or method.lower() in CONSTANT_REWRITES:
        return None
    if method.lower() == "scoring_boolean":
        return Rewrite("bm25")
    match = TOP_TERMS.fullmatch(method.lower())
    if match is None:
        raise ParsingError(f"Failed to parse rewrite_method [{method}]")
    return Rewrite("bm25" if match[1] is None else "boost" if match[1] == "_boost" else "blended", int(match[2]))


def read_fuzzy_rule(
    fuzziness: Fuzziness, prefix_length: int, max_expansions: int, transpositions: bool, rewrite: str | None
) -> FuzzyRule:
    method = Rewrite("blended", max_expansions) if rewrite is None else read_rewrite(rewrite)
    return FuzzyRule(*_lengths(str(fuzziness)), prefix_length, transpositions, method)


def read_syntax(flags: str) -> Syntax:
    syntax = Syntax.NONE if flags else Syntax.ALL
    for name in filter(None, flags.upper().split("|")):
        if name not in Syntax.__members__:
            raise IllegalArgumentError(f"Unknown regexp flag [{name}]; the flags are [{', '.join(Syntax.__members__)}]")
        syntax |= Syntax[name]
    return syntax


def _lengths(fuzziness: str) -> tuple[float, float]:
    if match := AUTO.fullmatch(fuzziness):
        low, high = int(match[1] or 3), int(match[2] or 6)
        if low <= high:
            return low, high
    elif EDITS.fullmatch(fuzziness):
        edits = float(fuzziness)
        return 0 if edits >= 1 else math.inf, 0 if edits >= 2 else math.inf
    raise IllegalArgumentError(f"[fuzziness] must be 0, 1, 2, [AUTO] or like [AUTO:3,6], not [{fuzziness}]")
