"""The Java classes that a script can name, and their members. A script reaches nothing that is not listed here.

The library declares a member by its Java signature, from which arguments and results are converted:

    "int indexOf(String, int)"          a method; the function gets the receiver first
    "static long parseLong(String)"     a static method; a constructor is a static `new`
    "columnar double sqrt(double)"      its numbers and its receiver may be columns, and stay NumPy's
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tamis.script.errors import JavaError
from tamis.script.numbers import LONG, number_type

Function = Callable[..., Any]


@dataclass(frozen=True, slots=True)
class Member:
    function: Function
    returns: str
    parameters: tuple[str, ...]
    columnar: bool


@dataclass(eq=False, slots=True)
class JavaClass:
    name: str
    parents: tuple[str, ...] = ()
    methods: dict[tuple[str, int], Member] = field(default_factory=dict)  # by name and number of arguments
    statics: dict[tuple[str, int], Member] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)

    def lineage(self) -> Iterator["JavaClass"]:
        """Itself, then all that it inherits from."""
        yield self
        for parent in self.parents:
            yield from CLASSES[parent].lineage()

    def is_a(self, name: str) -> bool:
        return name == "Object" or any(ancestor.name == name for ancestor in self.lineage())

    def method(self, name: str, arity: int) -> Member | None:
        ancestors = (*self.lineage(), CLASSES["Object"])
        return next((found for ancestor in ancestors if (found := ancestor.methods.get((name, arity)))), None)


CLASSES: dict[str, JavaClass] = {}
FUNCTIONS: dict[str, JavaClass] = {}  # the groups of functions that contexts add
_BY_PYTHON_TYPE: dict[type, JavaClass] = {}


def define(
    name: str,
    members: Mapping[str, Function] | None = None,
    *,
    extends: str = "",
    instances: tuple[type, ...] = (),
    constants: Mapping[str, Any] | None = None,
) -> None:
    """Declares a class, or adds to one. Values of the Python types `instances` belong to it."""
    java_class = CLASSES.setdefault(name, JavaClass(name))
    java_class.parents += tuple(extends.split())
    java_class.constants |= constants or {}
    _BY_PYTHON_TYPE.update(dict.fromkeys(instances, java_class))
    _add_members(java_class, members or {})


def define_functions(group: str, members: Mapping[str, Function]) -> None:
    functions = {f"static {signature}": function for signature, function in members.items()}
    _add_members(FUNCTIONS.setdefault(group, JavaClass(group)), functions)


def _add_members(java_class: JavaClass, members: Mapping[str, Function]) -> None:
    for signature, function in members.items():
        head, _, listed = signature.removesuffix(")").partition("(")
        *modifiers, returns, name = head.split()
        parameters = tuple(listed.replace(",", " ").split())
        table = java_class.statics if "static" in modifiers else java_class.methods
        table[name, len(parameters)] = Member(function, returns, parameters, "columnar" in modifiers)


def class_of(value: Any) -> JavaClass:
    """Of a value that is neither null nor a column."""
    kind = type(value)
    if kind is JavaError:
        return CLASSES[value.class_name]
    return _BY_PYTHON_TYPE[LONG if kind is int and number_type(value) is LONG else kind]


def class_name(value: Any) -> str:
    return "null" if value is None else class_of(value).name
