"""The syntax of simple_query_string, in which nothing is an error: what makes no sense is left out.

word   prefix*   fuzzy~2   "phrase"~slop   (group)   -clause   clause + clause   clause | clause
"""

import re
from enum import IntFlag
from functools import cache
from typing import Literal

from tamis.errors import IllegalArgumentError
from tamis.query.limits import MAX_CLAUSES, TooManyClausesError
from tamis.query.syntax.nodes import Clause, Fuzzy, Group, Operand, Prefix, Quoted, Word

MAX_DEPTH = 100
DEFAULT_DISTANCE = 2  # after a bare `~`
ESCAPED = re.compile(r"\\(.?)", re.DOTALL)
NUMBER = re.compile(r"\+?[0-9]{1,9}")


class Feature(IntFlag):
    NONE = 0
    AND = 1
    NOT = 2
    OR = 4
    PREFIX = 8
    PHRASE = 16
    PRECEDENCE = 32
    ESCAPE = 64
    WHITESPACE = 128
    FUZZY = 256
    NEAR = 512
    SLOP = 512
    ALL = 1023


SEPARATORS = {
    Feature.AND: "+",
    Feature.OR: "|",
    Feature.PHRASE: '"',
    Feature.PRECEDENCE: "()",
    Feature.WHITESPACE: " \t\n\r",
}


def parse_simple(text: str, features: Feature) -> Group:
    return _parser(features).group(text, 0)


class _Parser:
    def __init__(self, features: Feature) -> None:
        def only_with(feature: Feature, pattern: str) -> str:
            return pattern if feature in features else "(?!)"

        separators = "".join(characters for feature, characters in SEPARATORS.items() if feature in features)
        plain, escape = f"[^{separators}]" if separators else ".", only_with(Feature.ESCAPE, r"\\.?")
        tilde = only_with(Feature.FUZZY, "~")
        pieces = {
            "phrase": only_with(Feature.PHRASE, f'"(?P<quoted>(?:{escape}|[^"])*+)"')
            + f"(?:{only_with(Feature.NEAR, '~')}(?P<slop>{plain}*+))?",
            "sign": f"{only_with(Feature.NOT, '-')}|(?!{plain}).",
            "word": f"(?P<text>(?:{escape}|.)(?:{escape}|(?!{tilde}){plain})*+)(?:{tilde}(?P<edits>{plain}*+))?",
        }
        self._piece = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in pieces.items()), re.DOTALL)
        self._bracket = re.compile(f"{escape}|[()]", re.DOTALL)
        self._prefix = re.compile(f"((?:{escape}|.(?=.))++){only_with(Feature.PREFIX, '[*]')}", re.DOTALL)
        self._has_escapes = Feature.ESCAPE in features

    def group(self, text: str, depth: int) -> Group:
        if depth > MAX_DEPTH:
            raise IllegalArgumentError(f"parentheses are nested more than [{MAX_DEPTH}] deep")
        clauses, closings, at, is_negated = list[Clause](), self._closings(text), 0, False
        conjunction: Literal["AND", "OR"] | None = None
        while piece := self._piece.match(text, at):
            sign, at = piece["sign"], piece.end()
            operand: Operand | None = None
            if sign in ("+", "|"):
                conjunction = conjunction or ("AND" if sign == "+" else "OR")
            elif sign == "(" and at in closings:
                operand, at = self.group(text[at : closings[at]], depth + 1), closings[at] + 1
            elif sign is None:
                operand = self._operand(piece)
            if operand is not None:
                clauses.append(Clause(operand, conjunction=conjunction, modifier="-" if is_negated else None))
                conjunction = None
            if len(clauses) > MAX_CLAUSES:
                raise TooManyClausesError
            is_negated = sign == "-" and not is_negated
        return Group(clauses)

    def _closings(self, text: str) -> dict[int, int]:
        """Where each group ends, by where its content starts."""
        closings, starts = {}, []
        for bracket in self._bracket.finditer(text):
            if bracket[0] == "(":
                starts.append(bracket.end())
            elif bracket[0] == ")" and starts:
                closings[starts.pop()] = bracket.start()
        return closings

    def _operand(self, piece: re.Match[str]) -> Operand | None:
        if piece["phrase"]:
            return Quoted(self._unescape(piece["quoted"]), _distance(piece["slop"])) if piece["quoted"] else None
        if piece["edits"] is None and (prefix := self._prefix.fullmatch(piece["text"])):
            return Prefix(self._unescape(prefix[1]))
        text, edits = self._unescape(piece["text"]), _distance(piece["edits"])
        return (Fuzzy(text, str(edits)) if edits else Word(text)) if text else None

    def _unescape(self, text: str) -> str:
        return ESCAPED.sub(r"\1", text) if self._has_escapes else text


_parser = cache(_Parser)


def _distance(text: str | None) -> int:
    return DEFAULT_DISTANCE if text == "" else int(text) if text and NUMBER.fullmatch(text) else 0
