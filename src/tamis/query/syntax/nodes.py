"""A parsed query string. Backslash escapes are resolved everywhere but in patterns."""

from typing import Literal

from msgspec import Struct

NESTED_QUERY = "_query_"  # in Solr, the field whose text is a query for another parser


class Word(Struct):
    text: str


class Words(Struct):
    """Bare words in a row, with no operator among them. They are analysed as one text."""

    words: list[str]

    @property
    def text(self) -> str:
        return " ".join(self.words)


class Quoted(Struct):
    text: str
    slop: int | None


class Prefix(Struct):
    text: str


class Pattern(Struct):
    pattern: str


class Fuzzy(Struct):
    text: str
    edits: str  # as written; empty leaves them to the query's `fuzziness`


class Regex(Struct):
    pattern: str


class Range(Struct):
    """None is an open end."""

    low: str | None
    high: str | None
    include_low: bool
    include_high: bool


class Group(Struct):
    clauses: list["Clause"]


Operand = Word | Words | Quoted | Prefix | Pattern | Fuzzy | Regex | Range | Group


class Clause(Struct):
    """In full: `AND -field:operand^boost`."""

    operand: Operand
    field: str | None = None
    boost: float = 1.0
    conjunction: Literal["AND", "OR"] | None = None
    modifier: Literal["+", "-"] | None = None
    is_constant: bool = False  # the boost is its whole score
