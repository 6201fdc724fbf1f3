"""Compiles expressions. Other modules register the kinds of nodes that they compile in `COMPILERS`."""

from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

from tamis.script.budget import allocate_entries
from tamis.script.casts import cast_to, default_value, is_instance, is_true, to_boolean
from tamis.script.classes import CLASSES
from tamis.script.columns import settle
from tamis.script.compiler.scope import MAX_DEPTH, Code, Frame, Scope
from tamis.script.errors import FAILURES, JavaError, illegal, located
from tamis.script.library.regexes import literal_pattern
from tamis.script.members import map_key
from tamis.script.numbers import PRIMITIVES, convert, number_type, promoted_type
from tamis.script.operators import ARITHMETIC, BINARY, UNARY
from tamis.script.syntax import nodes
from tamis.script.values import JavaArray

Compiler = TypeVar("Compiler", bound=Callable[[Any, Scope], Code])

COMPILERS: dict[type[nodes.Node], Callable[[Any, Scope], Code]] = {}


def compiles(compiler: Compiler) -> Compiler:
    """Registers a function for the type of its `node`."""
    COMPILERS[get_type_hints(compiler)["node"]] = compiler
    return compiler


def compile_expression(node: nodes.Node, scope: Scope) -> Code:
    scope.depth += 1
    if scope.depth > MAX_DEPTH:
        raise illegal(f"an expression chains more than [{MAX_DEPTH}] operations", node.at)
    code = COMPILERS[type(node)](node, scope)
    scope.depth -= 1
    return code


def compile_all(expressions: list[nodes.Node], scope: Scope) -> list[Code]:
    return [compile_expression(expression, scope) for expression in expressions]


def applied(function: Callable[[Any], Any], operand: Code, at: int) -> Code:
    def apply(frame: Frame) -> Any:
        try:
            return function(operand(frame))
        except FAILURES as failure:
            raise located(failure, at) from None

    return apply


def applied_to_both(function: Callable[[Any, Any], Any], left: Code, right: Code, at: int) -> Code:
    def apply(frame: Frame) -> Any:
        try:
            return function(left(frame), right(frame))
        except FAILURES as failure:
            raise located(failure, at) from None

    return apply


def compile_condition(node: nodes.Node, scope: Scope) -> Code:
    return applied(is_true, compile_expression(node, scope), node.at)


def named_class(node: nodes.Node | None, scope: Scope) -> str | None:
    """The class that the node names, if it is no variable."""
    return node.name if isinstance(node, nodes.Name) and node.name in CLASSES and not scope.has(node.name) else None


@compiles
def _constant(node: nodes.Constant, scope: Scope) -> Code:
    value = node.value
    return lambda _: value


@compiles
def _regex(node: nodes.Regex, scope: Scope) -> Code:
    try:
        pattern = literal_pattern(node.source, node.flags)
    except FAILURES as failure:
        raise located(failure, node.at) from None
    return lambda _: pattern


@compiles
def _name(node: nodes.Name, scope: Scope) -> Code:
    slot = scope.variable(node.name, node.at).slot
    return lambda frame: frame[slot]


@compiles
def _list(node: nodes.ListLiteral, scope: Scope) -> Code:
    elements = compile_all(node.elements, scope)

    def build(frame: Frame) -> list[Any]:
        allocate_entries(len(elements))
        return [settle(element(frame)) for element in elements]

    return build


@compiles
def _map(node: nodes.MapLiteral, scope: Scope) -> Code:
    entries = [compile_all([key, value], scope) for key, value in node.entries]

    def build(frame: Frame) -> dict[Any, Any]:
        allocate_entries(2 * len(entries))
        return {map_key(key(frame)): settle(value(frame)) for key, value in entries}

    return build


@compiles
def _new_array(node: nodes.NewArray, scope: Scope) -> Code:
    element_type, to_element, to_int = node.element_type, cast_to(node.element_type), cast_to("int")
    lengths, elements = compile_all(node.lengths, scope), compile_all(node.elements, scope)
    if lengths:
        return lambda frame: _blank_array(element_type, [int(to_int(settle(length(frame)))) for length in lengths])
    return lambda frame: JavaArray(element_type, [to_element(settle(element(frame))) for element in elements])


def _blank_array(element_type: str, lengths: list[int]) -> JavaArray:
    length, *inner = lengths
    if length < 0:
        raise JavaError("NegativeArraySizeException", str(length))
    allocate_entries(length)
    if inner:
        return JavaArray(element_type + "[]" * len(inner), [_blank_array(element_type, inner) for _ in range(length)])
    return JavaArray(element_type, [default_value(element_type)] * length)


@compiles
def _unary(node: nodes.Unary, scope: Scope) -> Code:
    return applied(UNARY[node.symbol], compile_expression(node.operand, scope), node.at)


@compiles
def _binary(node: nodes.Binary, scope: Scope) -> Code:
    left, right = compile_expression(node.left, scope), compile_expression(node.right, scope)
    if node.symbol == "&&":
        return lambda frame: is_true(left(frame)) and to_boolean(right(frame))
    if node.symbol == "||":
        return lambda frame: is_true(left(frame)) or to_boolean(right(frame))
    if node.symbol == "?:":
        return lambda frame: right(frame) if (value := left(frame)) is None else value
    return applied_to_both(BINARY[node.symbol], left, right, node.at)


@compiles
def _conditional(node: nodes.Conditional, scope: Scope) -> Code:
    condition = compile_condition(node.condition, scope)
    if_true, if_false = compile_expression(node.if_true, scope), compile_expression(node.if_false, scope)

    def choose(frame: Frame) -> Any:
        return if_true(frame) if condition(frame) else if_false(frame)

    common_type = _declared_number_type(node, scope)
    return choose if common_type is None else lambda frame: convert(choose(frame), common_type)


def _declared_number_type(node: nodes.Node, scope: Scope) -> Any:
    """The primitive type that the source alone gives an expression, if any: `test ? 1 : 2.0` is always a double."""
    match node:
        case nodes.Constant():
            return number_type(node.value)
        case nodes.Name():
            return PRIMITIVES.get(scope.variable(node.name, node.at).type)
        case nodes.Cast():
            return PRIMITIVES.get(node.type)
        case nodes.Call(receiver=None):
            return PRIMITIVES.get(scope.functions[node.name, len(node.arguments)].returns)
        case nodes.Call() if owner := named_class(node.receiver, scope):
            return PRIMITIVES.get(CLASSES[owner].statics[node.name, len(node.arguments)].returns)
        case nodes.Unary() if operand_type := _declared_number_type(node.operand, scope):
            return promoted_type(operand_type)
        case nodes.Binary() if node.symbol in ARITHMETIC:
            left, right = _declared_number_type(node.left, scope), _declared_number_type(node.right, scope)
            return left and right and promoted_type(left, right)
        case nodes.Conditional():
            left, right = _declared_number_type(node.if_true, scope), _declared_number_type(node.if_false, scope)
            return left and right and (left if left is right else promoted_type(left, right))
    return None


@compiles
def _cast(node: nodes.Cast, scope: Scope) -> Code:
    return applied(cast_to(node.type, explicit=True), compile_expression(node.operand, scope), node.at)


@compiles
def _instance_of(node: nodes.InstanceOf, scope: Scope) -> Code:
    operand, type_name = compile_expression(node.operand, scope), node.type
    return lambda frame: is_instance(operand(frame), type_name)
