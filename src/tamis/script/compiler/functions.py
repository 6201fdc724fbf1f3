"""Compiles what has parameters and a body: a script's functions, its lambdas, and the script itself."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tamis.script.compiler.access  # noqa: F401 (it registers its compilers)
from tamis.script.budget import CURRENT, allocate, step
from tamis.script.casts import cast_to
from tamis.script.classes import FUNCTIONS, Function
from tamis.script.columns import settle
from tamis.script.compiler.expressions import compiles
from tamis.script.compiler.scope import RESULT, Callee, Code, Frame, Scope
from tamis.script.compiler.statements import compile_block, returning_last_value
from tamis.script.contexts import PARAMS, ScriptContext
from tamis.script.errors import illegal
from tamis.script.members import callable_for
from tamis.script.syntax import nodes
from tamis.script.values import Lambda

SLOT_BYTES = 8


class Main(NamedTuple):
    code: Code  # its frame starts with a slot for the result, `params`, and then the context's variables
    frame_size: int
    used_variables: frozenset[str]


def compile_main(functions: list[nodes.Function], body: nodes.Block, context: ScriptContext) -> Main:
    callees = {
        key: Callee(member.returns, callable_for(member))
        for group in context.functions
        for key, member in FUNCTIONS[group].statics.items()
    }
    own: dict[tuple[str, int], Callee] = {}
    for function in functions:
        key = function.name, len(function.parameters)
        if key in own:
            raise illegal(f"found duplicate function [{key[0]}/{key[1]}].", function.at)
        own[key] = Callee(function.returns, NotImplemented)
    callees |= own
    for function, callee in zip(functions, own.values(), strict=True):
        callee.call = _function(function, Scope(callees))
    scope = Scope(callees)
    given = {name: scope.declare(nodes.Parameter(0, kind, name)) for kind, name in (PARAMS, *context.variables)}
    code = compile_block(returning_last_value(body), scope)
    return Main(code, scope.frame_size, frozenset(name for name, variable in given.items() if variable.is_used))


def _function(node: nodes.Function, scope: Scope) -> Function:
    invoke, to_result = _invoker(node.parameters, node.body, scope), cast_to(node.returns)
    blank = [None] * scope.frame_size
    return lambda *arguments: to_result(invoke(blank, arguments))


@compiles
def _lambda(node: nodes.Lambda, scope: Scope) -> Code:
    with scope.lambda_body():
        invoke = _invoker(node.parameters, node.body, scope)

    def capture(frame: Frame) -> Lambda:
        allocate(SLOT_BYTES * len(frame) * CURRENT.get().width)
        captured = frame.copy()
        return Lambda(lambda *arguments: settle(invoke(captured, arguments)), len(node.parameters))

    return capture


def _invoker(
    parameters: list[nodes.Parameter], body: nodes.Block, scope: Scope
) -> Callable[[Frame, Sequence[Any]], Any]:
    """Runs the body on a copy of the frame that it is given."""
    slots = [(scope.declare(parameter).slot, cast_to(parameter.type)) for parameter in parameters]
    code = compile_block(returning_last_value(body), scope)

    def invoke(template: Frame, arguments: Sequence[Any]) -> Any:
        if len(arguments) != len(slots):
            raise illegal(f"Incorrect number of parameters: expected [{len(arguments)}] but found [{len(slots)}]")
        step()
        frame_bytes = SLOT_BYTES * len(template) * CURRENT.get().width
        allocate(frame_bytes)
        frame = template.copy()
        for (slot, cast), argument in zip(slots, arguments, strict=True):
            frame[slot] = cast(argument)
        code(frame)
        allocate(-frame_bytes)
        return frame[RESULT]

    return invoke
