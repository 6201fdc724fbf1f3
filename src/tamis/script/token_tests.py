"""Scripts that judge a token, for the `condition` and `predicate_token_filter` filters."""

from typing import Any, NamedTuple

from tamis.analysis.parameters import TokenTest
from tamis.analysis.tokens import Token
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.script.classes import define
from tamis.script.contexts import ANALYSIS
from tamis.script.definition import parse_script
from tamis.script.program import compile_script


class _Subject(NamedTuple):
    token: Token
    increment: int


define(
    "AnalysisToken",
    {
        "String getTerm()": lambda subject: subject.token.term,
        "String getType()": lambda subject: subject.token.type,
        "int getPosition()": lambda subject: subject.token.position,
        "int getPositionIncrement()": lambda subject: subject.increment,
        "int getPositionLength()": lambda subject: subject.token.position_length,
        "int getStartOffset()": lambda subject: subject.token.start_offset,
        "int getEndOffset()": lambda subject: subject.token.end_offset,
        "boolean isKeyword()": lambda subject: subject.token.keyword,
    },
    extends="Object",
    instances=(_Subject,),
)


def compile_test(body: Any) -> TokenTest:
    script = parse_script(body)
    if script.source is None:
        raise IllegalArgumentError("Cannot use stored scripts in token filters")
    program = compile_script(script.source, ANALYSIS)

    def test(token: Token, increment: int) -> bool:
        return bool(program.run(script.params, {"token": _Subject(token, increment)}, RequestContext(), bool))

    return test
