"""The grammar of Lucene's classic query parser:

    query   = (words | clause) (words | [AND | OR] clause)*
    words   = term term+
    clause  = [+ | - | NOT] [field :] operand [^boost]
    operand = term[~edits] | prefix* | wild?card | /regex/ | "phrase"[~slop] | [low TO high] | ( query )

AND and OR have no precedence: each only changes whether the clauses on its two sides are required.
Solr adds `^=score`, `filter( query )`, `{!parser ...}` as an operand, and /* comments */.
"""

import re
from typing import Literal

from tamis.errors import ParseError
from tamis.query.syntax.nodes import (
    NESTED_QUERY,
    Clause,
    Fuzzy,
    Group,
    Operand,
    Pattern,
    Prefix,
    Quoted,
    Range,
    Regex,
    Word,
    Words,
)
from tamis.query.syntax.tokens import Token, range_bounds, tokenize, unescape

MAX_GROUP_DEPTH = 100
SLOP = re.compile(r"~([0-9]{1,9})(\.[0-9]*)?")
# A term that one of these follows is a clause of its own, and no part of a row of words.
BINDS_PREVIOUS_TERM = {":", "*", "tilde", "boost", "constant", "AND", "OR"}


def parse_syntax(query: str, is_solr: bool = False) -> Group:
    parser = _Parser(tokenize(query, is_solr))
    group = parser.group(depth=0)
    parser.expect("end")
    return group


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._at = 0

    def group(self, depth: int) -> Group:
        if depth > MAX_GROUP_DEPTH:
            raise ParseError(f"parentheses are nested more than [{MAX_GROUP_DEPTH}] deep")
        clauses = [self._words() or self._clause(None, depth)]
        while self._peek() not in ("end", ")"):
            clauses.append(self._words() or self._clause(self._conjunction(), depth))
        return Group(clauses)

    def expect(self, kind: str) -> None:
        if not self._accept(kind):
            raise _unexpected(self._take())

    def _words(self) -> Clause | None:
        if self._peek() != "term":
            return None
        count = 1
        while self._peek(count) == "term" and self._peek(count + 1) not in BINDS_PREVIOUS_TERM:
            count += 1
        if count == 1:
            return None
        return Clause(Words([unescape(self._take().text) for _ in range(count)]))

    def _conjunction(self) -> Literal["AND", "OR"] | None:
        return "AND" if self._accept("AND") else "OR" if self._accept("OR") else None

    def _modifier(self) -> Literal["+", "-"] | None:
        return "+" if self._accept("+") else "-" if self._accept("-") else None

    def _clause(self, conjunction: Literal["AND", "OR"] | None, depth: int) -> Clause:
        modifier = self._modifier()
        field = None
        if self._peek() in ("term", "*") and self._peek(1) == ":":
            field = unescape(self._take().text)
            self.expect(":")
        kind = self._peek()
        if kind == "embedded":
            field = NESTED_QUERY
        operand = self._operand(depth)
        tilde = self._accept("tilde")
        boost = self._accept("boost")
        if tilde := tilde or self._accept("tilde"):
            operand = _with_tilde(operand, tilde)
        if (constant := self._accept("constant")) or kind == "filter":
            score = float(constant.text[2:]) if constant else 0.0
            return Clause(operand, field, score, conjunction, modifier, is_constant=True)
        return Clause(operand, field, float(boost.text[1:]) if boost else 1.0, conjunction, modifier)

    def _operand(self, depth: int) -> Operand:
        token = self._take()
        match token.kind:
            case "term":
                return Word(unescape(token.text))
            case "quoted":
                return Quoted(unescape(token.text[1:-1]), slop=None)
            case "prefix":
                return Prefix(unescape(token.text[:-1]))
            case "pattern" | "*":
                return Pattern(token.text)
            case "range":
                low, high = range_bounds(token)
                return Range(low, high, include_low=token.text[0] == "[", include_high=token.text[-1] == "]")
            case "embedded":
                return Quoted(token.text, slop=None)
            case "(" | "filter":
                group = self.group(depth + 1)
                self.expect(")")
                return group
            case "regex":
                return Regex(token.text[1:-1])
        raise _unexpected(token)

    def _peek(self, ahead: int = 0) -> str:
        return self._tokens[self._at + ahead].kind

    def _take(self) -> Token:
        self._at += 1
        return self._tokens[self._at - 1]

    def _accept(self, kind: str) -> Token | None:
        return self._take() if self._tokens[self._at].kind == kind else None


def _with_tilde(operand: Operand, tilde: Token) -> Operand:
    """As in Lucene, it adds nothing to a pattern."""
    if isinstance(operand, Word):
        return Fuzzy(operand.text, tilde.text[1:])
    if isinstance(operand, Prefix | Pattern | Regex):
        return operand
    slop = SLOP.fullmatch(tilde.text)
    if not isinstance(operand, Quoted) or not (slop or tilde.text == "~"):
        raise _unexpected(tilde)
    return Quoted(operand.text, int(slop[1]) if slop else None)


def _unexpected(token: Token) -> ParseError:
    if token.kind == "end":
        return ParseError("the query ends where a term or a closing parenthesis should follow")
    return ParseError(f"found an unexpected [{token.text}] at column {token.start + 1}")
