"""Calls methods, and reads and writes fields and elements, by the class that a value turns out to have."""

import operator
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from tamis.script.budget import allocate, allocate_entries, step
from tamis.script.casts import Cast, cast_to, is_true
from tamis.script.classes import Function, JavaClass, Member, class_name, class_of
from tamis.script.columns import Compound, plain, settle
from tamis.script.errors import JavaError, illegal
from tamis.script.numbers import PRIMITIVES, convert
from tamis.script.values import JavaArray, JavaSet, Lambda

_to_int = cast_to("int")


@lru_cache(maxsize=4096)
def callable_for(member: Member, takes_receiver: bool = False) -> Function:
    """The member's function, between the conversions that its signature asks for."""
    casts = [_argument_cast(type_name, member.columnar) for type_name in member.parameters]
    if takes_receiver:
        casts.insert(0, cast_to("def") if member.columnar else settle)
    function, finish = member.function, _result_cast(member.returns)

    def call(*arguments: Any) -> Any:
        step()
        return finish(function(*map(operator.call, casts, arguments)))

    return call


def _argument_cast(type_name: str, columnar: bool) -> Cast:
    """Only `def` and a type marked `?` take null. A lambda arrives as a Python function, and a number as Python's."""
    cast = cast_to(type_name.removesuffix("?"))
    if type_name in PRIMITIVES:
        return cast if columnar else lambda value: cast(settle(value)).item()
    if type_name == "def":
        return cast if columnar else settle

    def cast_object(value: Any) -> Any:
        if value is None and not type_name.endswith("?"):
            raise JavaError("NullPointerException", f"expected a [{type_name}] but got null")
        value = cast(value if columnar else settle(value))
        if type(value) is not Lambda:
            return value
        return (lambda *arguments: is_true(value.call(*arguments))) if type_name == "Predicate" else value.call

    return cast_object


def _result_cast(type_name: str) -> Cast:
    if type_name in PRIMITIVES:
        target = PRIMITIVES[type_name]
        return lambda result: convert(result, target)
    if type_name == "void":
        return lambda _: None
    return _counted_text if type_name == "String" else plain


def _counted_text(text: str | None) -> str | None:
    allocate(len(text or ""))
    return text


@lru_cache(maxsize=4096)
def _method(java_class: JavaClass, name: str, arity: int) -> Function | None:
    member = java_class.method(name, arity)
    return None if member is None else callable_for(member, takes_receiver=True)


def _receiver(value: Any, name: str) -> Any:
    if value is None:
        raise JavaError("NullPointerException", f"cannot access method/field [{name}] from a null def reference")
    return value


def _class_of(receiver: Any) -> JavaClass:
    return class_of(settle(receiver[:1]) if type(receiver) is np.ndarray else receiver)


def call_method(receiver: Any, name: str, *arguments: Any) -> Any:
    java_class = _class_of(_receiver(receiver, name))
    method = _method(java_class, name, len(arguments))
    if method is None:
        raise illegal(f"dynamic method [{java_class.name}, {name}/{len(arguments)}] not found")
    return method(receiver, *arguments)


@lru_cache(maxsize=4096)
def _getter(java_class: JavaClass, name: str) -> Callable[[Any], Any]:
    """`x.size` stands for `x.getSize()` or `x.isSize()`, and in a map for `x.get('size')`."""
    if java_class.is_a("Map"):
        return lambda receiver: call_method(receiver, "get", name)
    suffix = name[0].upper() + name[1:]
    getter = _method(java_class, f"get{suffix}", 0) or _method(java_class, f"is{suffix}", 0)
    if getter is not None:
        return getter
    if java_class.is_a("List") and name.isdigit():
        return lambda receiver: load_element(receiver, int(name))
    raise illegal(f"dynamic getter [{java_class.name}, {name}] not found")


def load_field(receiver: Any, name: str) -> Any:
    if type(receiver) is dict:
        return receiver.get(name)
    return _getter(_class_of(_receiver(receiver, name)), name)(receiver)


def store_field(receiver: Any, name: str, value: Any) -> None:
    if isinstance(receiver, dict | list):
        store_element(receiver, int(name) if isinstance(receiver, list) and name.isdigit() else name, value)
    else:
        call_method(receiver, f"set{name[0].upper()}{name[1:]}", value)


def load_element(container: Any, key: Any) -> Any:
    if isinstance(container, dict):
        return container.get(map_key(key))
    if isinstance(container, list):
        return container[_position(container, key)]
    if isinstance(_receiver(container, "[]"), Compound):  # `doc`, or a field's values
        return call_method(container, "get", key)
    raise illegal(f"Attempting to address a non-array type [{class_name(settle(container))}] as an array.")


def store_element(container: Any, key: Any, value: Any) -> None:
    value = settle(value)
    if isinstance(container, dict):
        allocate_entries(0)
        container[map_key(key)] = value
    elif isinstance(container, list):
        cast = cast_to(container.element_type if type(container) is JavaArray else "def")
        container[_position(container, key)] = cast(value)
    else:
        kind = _class_of(_receiver(container, "[]")).name
        raise JavaError("UnsupportedOperationException", f"cannot change an element of a [{kind}]")


def map_key(key: Any) -> Any:
    if type(key) is str:
        return key
    key = settle(key)
    if isinstance(key, list | dict | JavaSet):
        raise JavaError("UnsupportedOperationException", "a collection cannot be the key of a map")
    return key


def _position(elements: list[Any], index: Any) -> int:
    """Between brackets, a negative index counts from the end."""
    position = int(_to_int(settle(index)))
    kind = "ArrayIndexOutOfBoundsException" if type(elements) is JavaArray else "IndexOutOfBoundsException"
    return checked_index(position + len(elements) if position < 0 else position, len(elements), kind)


def checked_index(index: int, length: int, exception: str = "IndexOutOfBoundsException") -> int:
    if not 0 <= index < length:
        raise JavaError(exception, f"Index {index} out of bounds for length {length}")
    return index


def iterate(value: Any) -> Iterator[Any]:
    """The elements that a `for` loop sees."""
    if isinstance(value, list):
        return _unchanging(value)
    if isinstance(value, JavaSet):
        return iter(value)
    if isinstance(value, Compound) and class_of(value).is_a("List"):  # element by element, so that they stay columns
        return (call_method(value, "get", index) for index in range(settle(call_method(value, "size"))))
    raise illegal(f"Cannot iterate over [{class_name(settle(_receiver(value, 'iterator')))}]")


def _unchanging(elements: list[Any]) -> Iterator[Any]:
    length = len(elements)
    for index in range(length):
        if len(elements) != length:
            if index == len(elements):  # Java does not notice the removal of the last element but one
                return
            raise JavaError("ConcurrentModificationException")
        yield elements[index]
