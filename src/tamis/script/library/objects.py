"""Object, exceptions, lambdas and comparators, and the small utility classes."""

import time
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from tamis.script.budget import step
from tamis.script.casts import cast_to
from tamis.script.classes import define
from tamis.script.errors import JavaError
from tamis.script.library.strings import code_units
from tamis.script.numbers import DOUBLE, FLOAT, INT, LONG, convert, number_type
from tamis.script.values import JavaSet, Lambda, compare, equals, to_text

Comparator = Callable[[Any, Any], Any]


def hash_code(value: Any) -> Any:
    """Java's own for strings, numbers and collections of them, since scripts put documents in buckets by it."""
    step()
    kind = number_type(value)
    if kind is DOUBLE or kind is FLOAT:
        return hash_code(kind(value).view(LONG if kind is DOUBLE else INT))
    if kind is not None:
        return convert(value ^ value >> 32 if kind is LONG else value, INT)
    if value is None or type(value) is bool:
        return 0 if value is None else 1231 if value else 1237
    if isinstance(value, dict):
        return sum((INT(hash_code(key)) ^ INT(hash_code(member)) for key, member in value.items()), INT(0))
    if isinstance(value, JavaSet):
        return sum(map(hash_code, value), INT(0))
    is_list = isinstance(value, list)
    code = int(is_list)
    for part in map(hash_code, value) if is_list else map(ord, code_units(to_text(value))):
        step()
        code = (31 * code + int(part)) & 0xFFFFFFFF
    return convert(LONG(code), INT)


def _non_null(value: Any, message: str | None = None) -> Any:
    if value is None:
        raise JavaError("NullPointerException", message)
    return value


define("Object", {"boolean equals(def)": equals, "int hashCode()": hash_code, "String toString()": to_text})
define("Comparable", {"int compareTo(def)": compare})
define("Objects", {
    "static boolean equals(def, def)": equals,
    "static boolean isNull(def)": lambda value: value is None,
    "static boolean nonNull(def)": lambda value: value is not None,
    "static int hashCode(def)": hash_code,
    "static def requireNonNull(def)": _non_null,
    "static def requireNonNull(def, String)": _non_null,
    "static def requireNonNullElse(def, def)": lambda value, other: _non_null(other) if value is None else value,
    "static String toString(def)": to_text,
    "static String toString(def, String?)": lambda value, other: other if value is None else to_text(value),
})  # fmt: skip
define("System", {
    "static long currentTimeMillis()": lambda: time.time_ns() // 1_000_000,
    "static long nanoTime()": time.monotonic_ns,
})  # fmt: skip
define("UUID", {"static UUID randomUUID()": uuid.uuid4}, instances=(uuid.UUID,))

# Exceptions

_EXCEPTIONS = {
    "Object": "Exception PainlessError StackOverflowError",
    "Exception": "RuntimeException ParseException",
    "RuntimeException": "ArithmeticException ClassCastException ConcurrentModificationException DateTimeException "
    "IllegalArgumentException IllegalStateException IndexOutOfBoundsException NegativeArraySizeException "
    "NoSuchElementException NullPointerException UnsupportedOperationException",
    "DateTimeException": "DateTimeParseException UnsupportedTemporalTypeException",
    "IllegalArgumentException": "NumberFormatException",
    "IndexOutOfBoundsException": "ArrayIndexOutOfBoundsException StringIndexOutOfBoundsException",
}
for _parent, _children in _EXCEPTIONS.items():
    for _name in _children.split():
        _create = partial(JavaError, _name)
        define(_name, {"static def new()": _create, "static def new(String?)": _create}, extends=_parent)
define("Exception", {"String getMessage()": lambda error: error.message})

# Lambdas. Each is every functional interface at once.


def _invoke(function: Lambda, *arguments: Any) -> Any:
    return function.call(*arguments)


def _comparing(key: Callable[[Any], Any], order: Comparator = compare) -> Lambda:
    return Lambda(lambda left, right: order(key(left), key(right)), 2)


def _reversed(order: Comparator = compare) -> Lambda:
    return Lambda(lambda left, right: order(right, left), 2)


def _then(first: Lambda, second: Comparator) -> Lambda:
    return Lambda(lambda left, right: first.call(left, right) or second(left, right), 2)


def _then_comparing(first: Lambda, second: Lambda) -> Lambda:
    """Java tells a comparator from a key by the lambda's parameters."""
    return _then(first, (second if second.arity == 2 else _comparing(second.call)).call)


def _nulls_at(side: int, order: Comparator) -> Lambda:
    def ordering(left: Any, right: Any) -> Any:
        return side * ((left is None) - (right is None)) if left is None or right is None else order(left, right)

    return Lambda(ordering, 2)


_INTERFACES = (
    "BiConsumer BiFunction BinaryOperator BiPredicate Comparator Consumer Function Predicate Supplier "
    "ToDoubleFunction ToIntFunction ToLongFunction UnaryOperator"
)
for _name in _INTERFACES.split():
    define(_name)
define("Lambda", extends=_INTERFACES, instances=(Lambda,))
for _name in ("accept", "apply", "applyAsDouble", "applyAsInt", "applyAsLong", "compare", "get", "test"):
    define("Lambda", {f"def {_name}({', '.join(['def'] * arity)})": _invoke for arity in range(3)})
define("Lambda", {
    "def andThen(Function)": lambda first, second: Lambda(lambda *arguments: second(first.call(*arguments))),
    "def negate()": lambda test: Lambda(lambda *arguments: not test.call(*arguments)),
    "def reversed()": lambda order: _reversed(order.call),
    "def thenComparing(def)": lambda first, second: _then_comparing(first, cast_to("Function")(_non_null(second))),
    "def thenComparing(Function, Comparator)": lambda first, key, order: _then(first, _comparing(key, order).call),
})  # fmt: skip
define("Function", {"static def identity()": lambda: Lambda(lambda value: value)})
define("Comparator", {
    **{f"static def comparing{kind}(Function)": _comparing for kind in ("", "Int", "Long", "Double")},
    "static def comparing(Function, Comparator)": _comparing,
    "static def naturalOrder()": lambda: Lambda(compare, 2),
    "static def reverseOrder()": _reversed,
    "static def nullsFirst(Comparator)": partial(_nulls_at, -1),
    "static def nullsLast(Comparator)": partial(_nulls_at, 1),
})  # fmt: skip
define("Collections", {"static def reverseOrder()": _reversed, "static def reverseOrder(Comparator)": _reversed})
define("Map.Entry", {
    "static def comparingByKey()": lambda: _comparing(lambda entry: entry.key),
    "static def comparingByValue()": lambda: _comparing(lambda entry: entry.value),
})  # fmt: skip
