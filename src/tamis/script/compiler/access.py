"""Compiles what reads or writes a variable, a field or an element, and what calls a method."""

from collections.abc import Callable
from typing import Any

from tamis.script.casts import cast_to
from tamis.script.classes import CLASSES
from tamis.script.compiler.expressions import (
    applied,
    applied_to_both,
    compile_all,
    compile_expression,
    compiles,
    named_class,
)
from tamis.script.compiler.scope import Code, Frame, Scope
from tamis.script.errors import FAILURES, illegal, located
from tamis.script.members import call_method, callable_for, load_element, load_field, store_element, store_field
from tamis.script.numbers import convert, number_type
from tamis.script.operators import BINARY
from tamis.script.syntax import nodes
from tamis.script.values import Lambda


@compiles
def _field(node: nodes.Field, scope: Scope) -> Code:
    name = node.name
    if owner := named_class(node.receiver, scope):
        if name not in CLASSES[owner].constants:
            raise illegal(f"Unknown field [{name}] for type [{owner}].", node.at)
        constant = CLASSES[owner].constants[name]
        return lambda _: constant
    receiver = compile_expression(node.receiver, scope)
    if node.null_safe:
        return applied(lambda value: None if value is None else load_field(value, name), receiver, node.at)
    return applied_to_both(load_field, receiver, lambda _: name, node.at)


@compiles
def _element(node: nodes.Element, scope: Scope) -> Code:
    container, key = compile_expression(node.container, scope), compile_expression(node.key, scope)
    return applied_to_both(load_element, container, key, node.at)


@compiles
def _call(node: nodes.Call, scope: Scope) -> Code:
    name, arity, at = node.name, len(node.arguments), node.at
    arguments = compile_all(node.arguments, scope)

    def evaluated(frame: Frame) -> list[Any]:
        return [argument(frame) for argument in arguments]

    if node.receiver is None:
        callee = scope.functions.get((name, arity))
        if callee is None:
            raise illegal(f"Unknown call [{name}] with [{arity}] arguments.", at)
        return applied(lambda values: callee.call(*values), evaluated, at)
    if owner := named_class(node.receiver, scope):
        if (name, arity) not in CLASSES[owner].statics:
            kind = "constructor" if name == "new" else "static method"
            raise illegal(f"{kind} [{owner}, {name}/{arity}] not found", at)
        static = callable_for(CLASSES[owner].statics[name, arity])
        return applied(lambda values: static(*values), evaluated, at)
    receiver, null_safe = compile_expression(node.receiver, scope), node.null_safe

    def call(frame: Frame) -> Any:
        value = receiver(frame)
        try:
            return None if null_safe and value is None else call_method(value, name, *evaluated(frame))
        except FAILURES as failure:
            raise located(failure, at) from None

    return call


@compiles
def _reference(node: nodes.Reference, scope: Scope) -> Code:
    owner, name = node.owner, node.name
    if owner == "this":
        callees = {arity: callee for (known, arity), callee in scope.functions.items() if known == name}
        if not callees:
            raise illegal(f"function [{name}] not found", node.at)
        return lambda _: Lambda(lambda *arguments: callees.get(len(arguments), callees[min(callees)]).call(*arguments))
    if scope.has(owner) or owner not in CLASSES:
        slot = scope.variable(owner, node.at).slot
        return lambda frame: _bound(frame[slot], name)

    def call(*arguments: Any) -> Any:
        static = CLASSES[owner].statics.get((name, len(arguments)))
        return callable_for(static)(*arguments) if static else call_method(arguments[0], name, *arguments[1:])

    function = Lambda(call)
    return lambda _: function


def _bound(receiver: Any, name: str) -> Lambda:
    return Lambda(lambda *arguments: call_method(receiver, name, *arguments))


@compiles
def _assignment(node: nodes.Assignment, scope: Scope) -> Code:
    value = compile_expression(node.value, scope)
    target = node.target
    if isinstance(target, nodes.Name):
        return _variable_assignment(node, target, value, scope)
    if isinstance(target, nodes.Element):
        holder, key = compile_expression(target.container, scope), compile_expression(target.key, scope)
        return _member_assignment(node, holder, key, value, load_element, store_element)
    if isinstance(target, nodes.Field) and not target.null_safe and not named_class(target.receiver, scope):
        holder = compile_expression(target.receiver, scope)
        return _member_assignment(node, holder, lambda _: target.name, value, load_field, store_field)
    raise illegal("invalid assignment: cannot assign a value to this expression", node.at)


def _variable_assignment(node: nodes.Assignment, target: nodes.Name, value: Code, scope: Scope) -> Code:
    variable = scope.variable(target.name, target.at)
    slot, cast, gives_old_value = variable.slot, cast_to(variable.type), node.gives_old_value
    if slot < scope.first_writable_slot:
        raise illegal(f"Variable [{target.name}] is read-only.", node.at)
    if node.symbol:
        value = applied_to_both(_compound(node.symbol), lambda frame: frame[slot], value, node.at)

    def assign(frame: Frame) -> Any:
        old = frame[slot]
        frame[slot] = new = cast(value(frame))
        return old if gives_old_value else new

    return assign


def _member_assignment(
    node: nodes.Assignment,
    holder: Code,
    key: Code,
    value: Code,
    load: Callable[[Any, Any], Any],
    store: Callable[[Any, Any, Any], None],
) -> Code:
    combine = _compound(node.symbol) if node.symbol else None

    def assign(frame: Frame) -> Any:
        place = holder(frame), key(frame)
        old = load(*place) if combine else None
        new = combine(old, value(frame)) if combine else value(frame)
        store(*place, new)
        return old if node.gives_old_value else new

    return applied(assign, lambda frame: frame, node.at)


def _compound(symbol: str) -> Callable[[Any, Any], Any]:
    """`x += y` leaves a number with the type that it had."""
    operate = BINARY[symbol]

    def combine(old: Any, operand: Any) -> Any:
        new = operate(old, operand)
        old_type = number_type(old)
        return convert(new, old_type) if old_type and type(new) is not str else new

    return combine
