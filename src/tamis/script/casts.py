"""Gives a value the type that a variable, a parameter or a cast asks for."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from tamis.script.classes import CLASSES, class_name, class_of
from tamis.script.columns import Compound, settle
from tamis.script.errors import JavaError
from tamis.script.numbers import CHAR, INT, PRIMITIVES, RANKS, convert, number_type
from tamis.script.values import JavaArray

Cast = Callable[[Any], Any]

BOXED = {name.capitalize(): name for name in ("boolean", "byte", "short", "long", "float", "double")}
BOXED |= {"Integer": "int", "Character": "char"}


def is_type(name: str) -> bool:
    return name in CLASSES or name in PRIMITIVES or name in ("def", "boolean", "void")


def default_value(type_name: str) -> Any:
    return PRIMITIVES[type_name](0) if type_name in PRIMITIVES else False if type_name == "boolean" else None


def to_boolean(value: Any) -> Any:
    if type(value) is bool or (type(value) is np.ndarray and value.dtype == np.bool_):
        return value
    raise _cannot_cast(value, "boolean")


def is_true(value: Any) -> bool:
    return value if type(value) is bool else bool(settle(to_boolean(value)))


def is_instance(value: Any, type_name: str) -> bool:
    if type_name.endswith("[]") and not isinstance(value, Compound):
        return type(value) is JavaArray and type_name[:-2] in (value.element_type, "def", "Object")
    if value is None:
        return False
    boxed = next((box for box, primitive in BOXED.items() if primitive == type_name), type_name)
    return type_name == "def" or class_of(_specimen(value)).is_a(boxed)


@lru_cache(maxsize=1024)
def cast_to(type_name: str, explicit: bool = False) -> Cast:
    """An implicit cast only widens a number."""
    if type_name in ("def", "Object", "void"):
        return lambda value: value
    if type_name == "boolean":
        return to_boolean
    if type_name in PRIMITIVES:
        return _number_cast(type_name, explicit)
    if type_name in BOXED:
        unboxed = cast_to(BOXED[type_name], explicit)
        return lambda value: None if value is None else unboxed(value)
    fitting: set[type] = {type(None)}

    def cast(value: Any) -> Any:
        if type(value) in fitting:
            return value
        if is_instance(value, type_name):
            if type(value) not in (np.ndarray, JavaArray, JavaError):  # whose class their Python type does not tell
                fitting.add(type(value))
            return value
        if explicit and type_name == "String" and type(value) is CHAR:
            return chr(value)
        raise _cannot_cast(value, type_name)

    return cast


def _number_cast(type_name: str, explicit: bool) -> Cast:
    target = PRIMITIVES[type_name]

    def cast(value: Any) -> Any:
        if type(value) is target:
            return value
        source = number_type(value)
        if source is None:
            if target is CHAR and type(value) is str and len(value) == 1 and ord(value) <= 0xFFFF:
                return CHAR(ord(value))
        elif explicit or RANKS[source] <= RANKS[target]:
            return convert(value, target)
        elif source is INT and settle((narrowed := convert(value, target)) == value):  # as in `byte b = 1`
            return narrowed
        raise _cannot_cast(value, type_name)

    return cast


def _specimen(value: Any) -> Any:
    """A value of the same class that is no column."""
    if type(value) is np.ndarray:
        return settle(value[:1])
    return value


def _cannot_cast(value: Any, type_name: str) -> JavaError:
    if value is None:
        return JavaError("NullPointerException", f"Cannot cast null to [{type_name}].")
    return JavaError("ClassCastException", f"Cannot cast from [{class_name(_specimen(value))}] to [{type_name}].")
