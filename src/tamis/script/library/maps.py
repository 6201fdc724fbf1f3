"""Maps, their entries and their views. A HashMap keeps the order of insertion."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tamis.script.budget import allocate_entries
from tamis.script.casts import cast_to
from tamis.script.classes import define
from tamis.script.library.collections import for_each, new_list
from tamis.script.members import map_key, store_element
from tamis.script.numbers import number_type
from tamis.script.values import JavaSet, Opaque, TreeMap, equals, joined

Map = dict[Any, Any]


@dataclass(eq=False, slots=True)
class Entry(Opaque):
    owner: Map
    key: Any
    value: Any

    def set_value(self, value: Any) -> Any:
        self.value = value
        return _put(self.owner, self.key, value)

    def to_json(self) -> Map:
        return {self.key: self.value}

    def __str__(self) -> str:
        return joined("=", (self.key, self.value))


class View(JavaSet):
    """A map's keys, values or entries. What is removed from it is removed from the map."""

    __slots__ = ("part",)

    def __init__(self, part: Callable[[Map, Any], Any], owner: Map) -> None:
        self.members = owner
        self.part = part

    def keyed(self) -> list[tuple[Any, Any]]:
        return new_list((key, self.part(self.members, key)) for key in self.members)

    def __contains__(self, element: Any) -> bool:
        if self.part is _key:
            return map_key(element) in self.members
        return any(equals(present, element) for present in self)


def _key(owner: Map, key: Any) -> Any:
    return key


def _entry(owner: Map, key: Any) -> Entry:
    return Entry(owner, key, owner[key])


def _pairs(owner: Map) -> list[tuple[Any, Any]]:
    return View(dict.get, owner).keyed()


def _get(owner: Map, key: Any, default: Any = None) -> Any:
    return owner.get(map_key(key), default)


def _put(owner: Map, key: Any, value: Any) -> Any:
    old = _get(owner, key)
    store_element(owner, key, value)
    return old


def _put_or_remove(owner: Map, key: Any, value: Any) -> Any:
    if value is None:
        owner.pop(map_key(key), None)
    else:
        store_element(owner, key, value)
    return value


def _put_all(owner: Map, others: Map) -> Map:
    allocate_entries(2 * len(others))
    owner.update(_pairs(others))
    return owner


def _copied(kind: Callable[[], Map], source: Any) -> Map:
    """A constructor's argument is a map, or a capacity."""
    return kind() if number_type(source) else _put_all(kind(), cast_to("Map")(source) or {})


def merge(owner: Map, key: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    old = _get(owner, key)
    return _put_or_remove(owner, key, value if old is None else combine(old, value))


def _compute(owner: Map, key: Any, function: Callable[[Any, Any], Any]) -> Any:
    return _put_or_remove(owner, key, function(key, _get(owner, key)))


def _compute_if_absent(owner: Map, key: Any, function: Callable[[Any], Any]) -> Any:
    old = _get(owner, key)
    return _put_or_remove(owner, key, function(key)) if old is None else old


def _put_if_absent(owner: Map, key: Any, value: Any) -> Any:
    old = _get(owner, key)
    return _put(owner, key, value) if old is None else old


def _of(*flat: Any) -> Map:
    return _put_all({}, dict(zip(map(map_key, flat[::2]), flat[1::2], strict=True)))


define("Map.Entry", {
    "def getKey()": lambda entry: entry.key,
    "def getValue()": lambda entry: entry.value,
    "def setValue(def)": Entry.set_value,
}, instances=(Entry,))  # fmt: skip
define("MapView", extends="Set", instances=(View,))
define("Map", {
    **{f"static def of({', '.join(['def'] * count)})": _of for count in range(0, 21, 2)},
    "int size()": len,
    "boolean isEmpty()": lambda owner: not owner,
    "boolean containsKey(def)": lambda owner, key: map_key(key) in owner,
    "boolean containsValue(def)": lambda owner, value: value in View(dict.get, owner),
    "def get(def)": _get,
    "def getOrDefault(def, def)": _get,
    "def put(def, def)": _put,
    "void putAll(Map)": _put_all,
    "def putIfAbsent(def, def)": _put_if_absent,
    "def replace(def, def)": lambda owner, key, value: _put(owner, key, value) if map_key(key) in owner else None,
    "def remove(def)": lambda owner, key: owner.pop(map_key(key), None),
    "void clear()": dict.clear,
    "def keySet()": partial(View, _key),
    "def values()": partial(View, dict.get),
    "def entrySet()": partial(View, _entry),
    "def merge(def, def, BiFunction)": merge,
    "def compute(def, BiFunction)": _compute,
    "def computeIfAbsent(def, Function)": _compute_if_absent,
    "def computeIfPresent(def, BiFunction)":
        lambda owner, key, function: None if _get(owner, key) is None else _compute(owner, key, function),
    "void replaceAll(BiFunction)":
        lambda owner, change: owner.update((pair[0], change(*pair)) for pair in _pairs(owner)),
    "void forEach(BiConsumer)": lambda owner, action: for_each(_pairs(owner), lambda pair: action(*pair)),
    "void each(BiConsumer)": lambda owner, action: for_each(_pairs(owner), lambda pair: action(*pair)),
    "def collect(BiFunction)": lambda owner, change: new_list(change(*pair) for pair in _pairs(owner)),
    "def findAll(Predicate)": lambda owner, test: dict(pair for pair in _pairs(owner) if test(*pair)),
    "int count(Predicate)": lambda owner, test: sum(test(*pair) for pair in _pairs(owner)),
    "boolean every(Predicate)": lambda owner, test: all(test(*pair) for pair in _pairs(owner)),
})  # fmt: skip
_KINDS: dict[str, Callable[[], Map]] = {"HashMap": dict, "LinkedHashMap": dict, "TreeMap": TreeMap}
for _name, _kind in _KINDS.items():
    define(_name, {"static def new()": _kind, "static def new(def)": partial(_copied, _kind)})
define("HashMap", {"def clone()": partial(_copied, dict)}, extends="Map LinkedHashMap", instances=(dict,))
define("SortedMap", extends="Map")
define("TreeMap", {
    "def firstKey()": lambda owner: next(iter(owner)),
    "def lastKey()": lambda owner: next(reversed(list(owner))),
}, extends="SortedMap", instances=(TreeMap,))  # fmt: skip
define("Collections", {
    "static def emptyMap()": dict,
    "static def singletonMap(def, def)": _of,
    "static def unmodifiableMap(Map)": partial(_copied, dict),
})  # fmt: skip
