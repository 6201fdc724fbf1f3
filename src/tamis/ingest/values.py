"""JSON values as Elasticsearch's processors name, print and check them."""

from typing import Any

from tamis.errors import IllegalArgumentError
from tamis.script.numbers import number_text

INTEGERS = range(-(1 << 31), 1 << 31)
LONGS = range(-(1 << 63), 1 << 63)

_CLASSES: dict[type, str] = {
    str: "java.lang.String",
    bool: "java.lang.Boolean",
    int: "java.lang.Integer",
    float: "java.lang.Double",
    list: "java.util.ArrayList",
    dict: "java.util.HashMap",
}
_INTERFACES = _CLASSES | {list: "java.util.List", dict: "java.util.Map"}


def class_name(value: Any) -> str:
    return "java.lang.Long" if type(value) is int and value not in INTEGERS else _CLASSES.get(type(value), "null")


def wrong_type(field: object, value: Any, wanted: type) -> IllegalArgumentError:
    name = _INTERFACES[wanted]
    return IllegalArgumentError(f"field [{field}] of type [{class_name(value)}] cannot be cast to [{name}]")


def as_text(value: Any) -> str:
    """Java's `toString`."""
    if type(value) is str:
        return value
    if type(value) is list:
        return f"[{', '.join(map(as_text, value))}]"
    if type(value) is dict:
        return "{" + ", ".join(f"{key}={as_text(member)}" for key, member in value.items()) + "}"
    if type(value) is float:
        return number_text(value)
    return "null" if value is None else str(value).lower()
