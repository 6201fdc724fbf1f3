"""A script's tree. Types are their names, such as `int[]`, and `at` is an offset in the source."""

from typing import Any

from msgspec import Struct


class Node(Struct):
    at: int


class Parameter(Node):
    type: str
    name: str


# Expressions


class Constant(Node):
    value: Any


class Regex(Node):
    source: str
    flags: str


class Name(Node):
    """A variable, or a class before a dot."""

    name: str


class ListLiteral(Node):
    elements: list[Node]


class MapLiteral(Node):
    entries: list[tuple[Node, Node]]


class NewArray(Node):
    """Has either the length of each dimension, or elements."""

    element_type: str
    lengths: list[Node]
    elements: list[Node]


class Unary(Node):
    symbol: str
    operand: Node


class Binary(Node):
    symbol: str
    left: Node
    right: Node


class Conditional(Node):
    condition: Node
    if_true: Node
    if_false: Node


class Cast(Node):
    type: str
    operand: Node


class InstanceOf(Node):
    operand: Node
    type: str


class Field(Node):
    receiver: Node
    name: str
    null_safe: bool


class Element(Node):
    container: Node
    key: Node


class Call(Node):
    """Of a function if there is no receiver. A constructor is its class's method `new`."""

    receiver: Node | None
    name: str
    arguments: list[Node]
    null_safe: bool = False


class Assignment(Node):
    """`symbol` is the operator of a compound assignment. `x++` is one that gives the old value."""

    target: Node
    symbol: str
    value: Node
    gives_old_value: bool = False


class Lambda(Node):
    parameters: list[Parameter]
    body: "Block"


class Reference(Node):
    """`owner::name`, where the owner is a class, a variable or `this`."""

    owner: str
    name: str


# Statements. An expression is one too.


class Block(Node):
    statements: list[Node]


class Declaration(Node):
    variables: list[tuple[Parameter, Node | None]]


class If(Node):
    branches: list[tuple[Node, Block]]
    otherwise: Block | None


class Loop(Node):
    """`for`, `while` or `do`."""

    start: Node | None
    condition: Node | None
    advance: Node | None
    body: Block
    tests_first: bool = True


class ForEach(Node):
    variable: Parameter
    iterable: Node
    body: Block


class Jump(Node):
    keyword: str  # `break` or `continue`


class Return(Node):
    value: Node | None


class Throw(Node):
    value: Node


class Try(Node):
    body: Block
    handlers: list[tuple[Parameter, Block]]


class Function(Node):
    returns: str
    name: str
    parameters: list[Parameter]
    body: Block
