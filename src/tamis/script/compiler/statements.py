"""Compiles statements. Their code gives None to go on, or the `Exit` by which control leaves."""

from collections.abc import Callable
from enum import Enum
from typing import Any

from tamis.script.budget import CURRENT, iteration
from tamis.script.casts import cast_to, default_value, is_instance
from tamis.script.columns import Divergence
from tamis.script.compiler.expressions import applied, compile_condition, compile_expression
from tamis.script.compiler.scope import RESULT, Code, Frame, Scope
from tamis.script.errors import FAILURES, JavaError, illegal, located
from tamis.script.members import iterate
from tamis.script.syntax import nodes


class Exit(Enum):
    BREAK = "break"
    CONTINUE = "continue"
    RETURN = "return"


BREAK, RETURN = Exit.BREAK, Exit.RETURN


def compile_block(node: nodes.Block, scope: Scope) -> Code:
    with scope.block():
        statements = [(_statement(statement, scope), statement.at) for statement in node.statements]

    def run(frame: Frame) -> Exit | None:
        for statement, at in statements:
            try:
                outcome = statement(frame)
            except FAILURES as failure:
                raise located(failure, at) from None
            if type(outcome) is Exit:  # an expression's value is dropped
                return outcome
        return None

    return run


def returning_last_value(block: nodes.Block) -> nodes.Block:
    """A body that ends in an expression returns it, even from within an `if` or a `try`."""
    if not block.statements:
        return block
    *others, last = block.statements
    if isinstance(last, nodes.If):
        branches = [(condition, returning_last_value(body)) for condition, body in last.branches]
        last = nodes.If(last.at, branches, last.otherwise and returning_last_value(last.otherwise))
    elif isinstance(last, nodes.Try):
        handlers = [(variable, returning_last_value(body)) for variable, body in last.handlers]
        last = nodes.Try(last.at, returning_last_value(last.body), handlers)
    elif type(last) not in _COMPILERS:
        last = nodes.Return(last.at, last)
    return nodes.Block(block.at, [*others, last])


def _statement(node: nodes.Node, scope: Scope) -> Code:
    return _COMPILERS.get(type(node), compile_expression)(node, scope)


def _declaration(node: nodes.Declaration, scope: Scope) -> Code:
    initializers = []
    for variable, given in node.variables:
        value = compile_expression(given or nodes.Constant(variable.at, default_value(variable.type)), scope)
        initializers.append((scope.declare(variable).slot, cast_to(variable.type), value))

    def declare(frame: Frame) -> None:
        for slot, cast, value in initializers:
            frame[slot] = cast(value(frame))

    return declare


def _if(node: nodes.If, scope: Scope) -> Code:
    branches = [(compile_condition(condition, scope), compile_block(body, scope)) for condition, body in node.branches]
    otherwise = node.otherwise and compile_block(node.otherwise, scope)

    def choose(frame: Frame) -> Any:
        for condition, body in branches:
            if condition(frame):
                return body(frame)
        return otherwise and otherwise(frame)

    return choose


def _loop(node: nodes.Loop, scope: Scope) -> Code:
    always, tests_first = nodes.Constant(node.at, True), node.tests_first
    with scope.loop():
        start = _statement(node.start or always, scope)
        condition = compile_condition(node.condition or always, scope)
        advance = compile_expression(node.advance or always, scope)
        body = compile_block(node.body, scope)

    def loop(frame: Frame) -> Exit | None:
        start(frame)
        goes_on = not tests_first or condition(frame)
        while goes_on:
            iteration()
            outcome = body(frame)
            if outcome is BREAK or outcome is RETURN:
                return RETURN if outcome is RETURN else None
            advance(frame)
            goes_on = condition(frame)
        return None

    return loop


def _for_each(node: nodes.ForEach, scope: Scope) -> Code:
    elements = applied(iterate, compile_expression(node.iterable, scope), node.iterable.at)
    with scope.loop():
        slot, cast = scope.declare(node.variable).slot, cast_to(node.variable.type, explicit=True)
        body = compile_block(node.body, scope)

    def loop(frame: Frame) -> Exit | None:
        for element in elements(frame):
            iteration()
            frame[slot] = cast(element)
            outcome = body(frame)
            if outcome is BREAK or outcome is RETURN:
                return RETURN if outcome is RETURN else None
        return None

    return loop


def _jump(node: nodes.Jump, scope: Scope) -> Code:
    if not scope.loops:
        raise illegal(f"{node.keyword.capitalize()} statement outside of a loop.", node.at)
    outcome = Exit(node.keyword)
    return lambda _: outcome


def _return(node: nodes.Return, scope: Scope) -> Code:
    value = compile_expression(node.value or nodes.Constant(node.at, None), scope)

    def leave(frame: Frame) -> Exit:
        frame[RESULT] = value(frame)
        return RETURN

    return leave


def _throw(node: nodes.Throw, scope: Scope) -> Code:
    value, to_exception = compile_expression(node.value, scope), cast_to("Exception")

    def throw(frame: Frame) -> None:
        raise to_exception(value(frame)) or JavaError("NullPointerException")

    return throw


def _try(node: nodes.Try, scope: Scope) -> Code:
    body, handlers = compile_block(node.body, scope), []
    for variable, block in node.handlers:
        with scope.block():
            handlers.append((variable.type, scope.declare(variable).slot, compile_block(block, scope)))

    def attempt(frame: Frame) -> Any:
        try:
            return body(frame)
        except JavaError as error:
            if CURRENT.get().width > 1:  # it may concern only some of the documents
                raise Divergence from None
            for class_name, slot, handler in handlers:
                if is_instance(error, "Exception") and is_instance(error, class_name):
                    frame[slot] = error.with_traceback(None)
                    return handler(frame)
            raise

    return attempt


_COMPILERS: dict[type[nodes.Node], Callable[[Any, Scope], Code]] = {
    nodes.Declaration: _declaration,
    nodes.If: _if,
    nodes.Loop: _loop,
    nodes.ForEach: _for_each,
    nodes.Jump: _jump,
    nodes.Return: _return,
    nodes.Throw: _throw,
    nodes.Try: _try,
}
