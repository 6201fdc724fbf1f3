"""Scripts that judge an interval, for the `script` filter of the intervals query."""

from collections.abc import Callable
from typing import NamedTuple

from tamis.context import RequestContext
from tamis.script.classes import define
from tamis.script.contexts import INTERVAL
from tamis.script.definition import Script
from tamis.script.program import compile_script


class _Interval(NamedTuple):
    start: int
    last: int
    gaps: int


define(
    "Interval",
    {
        "int getStart()": lambda interval: interval.start,
        "int getEnd()": lambda interval: interval.last,
        "int getGaps()": lambda interval: interval.gaps,
    },
    extends="Object",
    instances=(_Interval,),
)


def compile_test(script: Script, context: RequestContext) -> Callable[[int, int, int], bool]:
    """The test takes an interval's first position, the one after its last, and its gaps."""
    program = compile_script(script.painless(context.stored_scripts), INTERVAL)

    def test(start: int, end: int, gaps: int) -> bool:
        return bool(program.run(script.params, {"interval": _Interval(start, end - 1, gaps)}, context, bool))

    return test
