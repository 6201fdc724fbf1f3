"""Streams, collectors and Optional. One class stands for the streams of objects and of numbers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain, islice
from typing import Any

from tamis.script.budget import step
from tamis.script.casts import cast_to
from tamis.script.classes import define
from tamis.script.errors import JavaError, over_limit
from tamis.script.library.collections import add, extreme, for_each, grouped, new_list, total
from tamis.script.library.maps import merge
from tamis.script.members import iterate
from tamis.script.numbers import DOUBLE, INT, LONG
from tamis.script.values import JavaArray, JavaSet, Opaque, in_order, joined, to_text

MAX_STAGES = 100

Function = Callable[..., Any]


@dataclass(eq=False, slots=True)
class Stream(Opaque):
    elements: Iterable[Any]
    zero: Any = 0  # its sum when empty
    stage: int = 0

    def __iter__(self) -> Iterator[Any]:
        for element in self.elements:
            step()
            yield element

    def then(self, elements: Iterable[Any], zero: Any = None) -> "Stream":
        if self.stage >= MAX_STAGES:
            raise over_limit(f"A stream has more than [{MAX_STAGES}] stages.")
        return Stream(elements, self.zero if zero is None else zero, self.stage + 1)


@dataclass(frozen=True, slots=True)
class Optional(Opaque):
    value: Any = None

    def get(self) -> Any:
        if self.value is None:
            raise JavaError("NoSuchElementException", "No value present")
        return self.value

    def __str__(self) -> str:
        return "Optional.empty" if self.value is None else f"Optional[{to_text(self.value)}]"


@dataclass(eq=False, slots=True)
class Collector(Opaque):
    collect: Callable[[list[Any]], Any]


def _mapped_to(primitive: str, stream: Stream, change: Function = lambda value: value) -> Stream:
    cast = cast_to(primitive)
    return stream.then((cast(change(element)) for element in stream), cast(0))


def _flattened(stream: Stream, expand: Function) -> Stream:
    to_stream = cast_to("Stream")
    return stream.then(chain.from_iterable(to_stream(expand(element)) or () for element in stream))


def _reduced(stream: Stream, combine: Function) -> Optional:
    elements = new_list(stream)
    return Optional(reduce(combine, elements) if elements else None)


def _average(numbers: list[Any]) -> Any:
    return DOUBLE(total(numbers)) / len(numbers) if numbers else None


def _grouping(key: Function, each: Collector = Collector(new_list)) -> Collector:  # noqa: B008
    return Collector(lambda elements: {name: each.collect(group) for name, group in grouped(elements, key).items()})


def _to_map(key: Function, value: Function, combine: Function | None = None) -> Collector:
    def refuse(old: Any, new: Any) -> None:
        raise JavaError("IllegalStateException", f"Duplicate key (attempted merging {joined(' and ', (old, new))})")

    def collect(elements: list[Any]) -> dict[Any, Any]:
        collected: dict[Any, Any] = {}
        for_each(elements, lambda element: merge(collected, key(element), value(element), combine or refuse))
        return collected

    return Collector(collect)


def _to_collection(create: Function) -> Collector:
    def collect(elements: list[Any]) -> Any:
        collection = cast_to("Collection")(create())
        for_each(elements, partial(add, collection))
        return collection

    return Collector(collect)


def _joining(separator: str = "", prefix: str = "", suffix: str = "") -> Collector:
    return Collector(lambda elements: joined("", (prefix, joined(separator, elements), suffix)))


def _summing(zero: Any, value: Function) -> Collector:
    return Collector(lambda elements: total(map(value, elements), zero))


def _averaging(value: Function) -> Collector:
    return Collector(lambda elements: _average(new_list(map(value, elements))) or 0.0)


_KINDS = {"Int": INT, "Long": LONG, "Double": DOUBLE}

define("Collection", {"def stream()": lambda collection: Stream(iterate(collection))})
define("Arrays", {"static def stream(def[])": lambda array: Stream(iterate(array))})
for _kind in _KINDS:
    define(f"{_kind}Stream")
    define(f"Optional{_kind}")
define("IntStream", {
    "static def range(int, int)": lambda start, end: Stream(range(start, end)),
    "static def rangeClosed(int, int)": lambda start, end: Stream(range(start, end + 1)),
})  # fmt: skip
define("Stream", {
    "static def concat(Stream, Stream)": lambda first, second: Stream(new_list(chain(first, second))),
    "static def of(def[])": lambda array: Stream(iterate(array)),
    "static def empty()": lambda: Stream(()),
    "def filter(Predicate)": lambda stream, test: stream.then(filter(test, stream)),
    "def map(Function)": lambda stream, change: stream.then(map(change, stream)),
    "def mapToObj(Function)": lambda stream, change: stream.then(map(change, stream)),
    **{f"def mapTo{kind}(Function)": partial(_mapped_to, kind.lower()) for kind in _KINDS},
    **{f"def as{kind}Stream()": partial(_mapped_to, kind.lower()) for kind in _KINDS},
    "def boxed()": lambda stream: stream,
    "def flatMap(Function)": _flattened,
    "def distinct()": lambda stream: stream.then(JavaSet(new_list(stream))),
    "def sorted()": lambda stream: stream.then(in_order(new_list(stream))),
    "def sorted(Comparator)": lambda stream, order: stream.then(in_order(new_list(stream), order)),
    "def limit(long)": lambda stream, count: stream.then(islice(stream, count)),
    "def skip(long)": lambda stream, count: stream.then(islice(stream, count, None)),
    "void forEach(Consumer)": for_each,
    "void forEachOrdered(Consumer)": for_each,
    "boolean anyMatch(Predicate)": lambda stream, test: any(map(test, stream)),
    "boolean allMatch(Predicate)": lambda stream, test: all(map(test, stream)),
    "boolean noneMatch(Predicate)": lambda stream, test: not any(map(test, stream)),
    "def findFirst()": lambda stream: Optional(next(iter(stream), None)),
    "def findAny()": lambda stream: Optional(next(iter(stream), None)),
    "long count()": lambda stream: sum(1 for _ in stream),
    "def sum()": lambda stream: total(stream, stream.zero),
    "def average()": lambda stream: Optional(_average(new_list(stream))),
    "def min()": lambda stream: Optional(extreme(min, stream)),
    "def max()": lambda stream: Optional(extreme(max, stream)),
    "def min(Comparator)": lambda stream, order: Optional(extreme(min, stream, order)),
    "def max(Comparator)": lambda stream, order: Optional(extreme(max, stream, order)),
    "def reduce(BiFunction)": _reduced,
    "def reduce(def, BiFunction)": lambda stream, start, combine: reduce(combine, stream, start),
    "def collect(Collector)": lambda stream, collector: collector.collect(new_list(stream)),
    "def toList()": new_list,
    "def toArray()": lambda stream: JavaArray("def", new_list(stream)),
}, extends="IntStream LongStream DoubleStream", instances=(Stream,))  # fmt: skip
define("Collector", instances=(Collector,))
define("Collectors", {
    "static def toList()": lambda: Collector(new_list),
    "static def toSet()": lambda: Collector(JavaSet),
    "static def toCollection(Supplier)": _to_collection,
    "static def toMap(Function, Function)": _to_map,
    "static def toMap(Function, Function, BiFunction)": _to_map,
    "static def joining()": _joining,
    "static def joining(String)": _joining,
    "static def joining(String, String, String)": _joining,
    "static def counting()": lambda: Collector(lambda elements: LONG(len(elements))),
    "static def groupingBy(Function)": _grouping,
    "static def groupingBy(Function, Collector)": _grouping,
    "static def partitioningBy(Predicate)":
        lambda test: Collector(lambda elements: {False: [], True: []} | grouped(elements, test)),
    "static def mapping(Function, Collector)":
        lambda change, then: Collector(lambda elements: then.collect(new_list(map(change, elements)))),
    **{f"static def summing{name}(Function)": partial(_summing, kind(0)) for name, kind in _KINDS.items()},
    **{f"static def averaging{name}(Function)": _averaging for name in _KINDS},
})  # fmt: skip
define("Optional", {
    "static def empty()": Optional,
    "static def of(Object)": Optional,
    "static def ofNullable(def)": Optional,
    **{f"def {name}()": Optional.get for name in ("get", "getAsInt", "getAsLong", "getAsDouble", "orElseThrow")},
    "boolean isPresent()": lambda optional: optional.value is not None,
    "boolean isEmpty()": lambda optional: optional.value is None,
    "def orElse(def)": lambda optional, other: other if optional.value is None else optional.value,
    "def orElseGet(Supplier)": lambda optional, other: other() if optional.value is None else optional.value,
    "def map(Function)":
        lambda optional, change: optional if optional.value is None else Optional(change(optional.value)),
    "def filter(Predicate)":
        lambda optional, test: optional if optional.value is None or test(optional.value) else Optional(),
    "void ifPresent(Consumer)": lambda optional, action: optional.value is None or action(optional.value),
}, extends="OptionalInt OptionalLong OptionalDouble", instances=(Optional,))  # fmt: skip
