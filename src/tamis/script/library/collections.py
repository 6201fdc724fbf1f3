"""Lists, sets, arrays and iterators."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cmp_to_key, partial
from typing import Any

import numpy as np

from tamis.script.budget import allocate_entries, step
from tamis.script.casts import cast_to
from tamis.script.classes import define
from tamis.script.errors import JavaError
from tamis.script.members import checked_index, iterate, map_key
from tamis.script.numbers import INT, number_type
from tamis.script.operators import BINARY
from tamis.script.values import (
    JavaArray,
    JavaSet,
    Opaque,
    TreeSet,
    compare,
    equals,
    in_order,
    joined,
    key_of,
    to_text,
)

Collection = list[Any] | JavaSet
Test = Callable[[Any], bool]


def new_list(elements: Iterable[Any] = ()) -> list[Any]:
    made = []
    for element in elements:
        allocate_entries(0)
        made.append(element)
    return made


def _copied(kind: Callable[[Iterable[Any]], Any], source: Any) -> Any:
    """A constructor's argument is the elements, or a capacity."""
    return kind(() if number_type(source) else iterate(source))


def _index_of(elements: list[Any], sought: Any) -> int:
    plain = sought.item() if isinstance(sought, np.integer) else sought
    if type(plain) in (str, int) and plain not in elements:  # Python's search is far quicker, but takes 1.0 for 1
        return -1
    return next((index for index, element in enumerate(elements) if equals(element, sought)), -1)


def _last_index_of(elements: list[Any], sought: Any) -> int:
    from_end = _index_of(elements[::-1], sought)
    return from_end if from_end < 0 else len(elements) - 1 - from_end


def _contains(collection: Collection, sought: Any) -> bool:
    if isinstance(collection, JavaSet):
        return sought in collection
    return _index_of(collection, sought) >= 0


def _outside(others: JavaSet) -> Test:
    return lambda element: element not in others


def add(collection: Collection, element: Any) -> bool:
    size = len(collection)
    allocate_entries(0)
    if isinstance(collection, list):
        collection.append(element)
    elif type(collection) in (JavaSet, TreeSet):
        collection.members.setdefault(key_of(element), element)
    else:
        raise JavaError("UnsupportedOperationException", "cannot add to a view of a map")
    return len(collection) > size


def _add_all(collection: Collection, others: Collection) -> bool:
    return sum(add(collection, element) for element in list(others)) > 0


def _insert_all(elements: list[Any], index: int, others: Collection) -> bool:
    at = checked_index(index, len(elements) + 1)
    elements[at:at] = new_list(others)
    return bool(others)


def _remove_if(collection: Collection, test: Test) -> bool:
    size = len(collection)
    if isinstance(collection, list):
        collection[:] = [element for element in iterate(collection) if not test(element)]
    else:
        for key, element in collection.keyed():
            if test(element):
                collection.members.pop(key, None)
    return len(collection) < size


def _remove(collection: Collection, sought: Any) -> Any:
    """In a list, an int is an index."""
    if isinstance(collection, list) and number_type(sought) is INT:
        return collection.pop(checked_index(int(sought), len(collection)))
    cursor = Cursor.over(collection)
    while cursor.has_next():
        if equals(cursor.next(), sought):
            cursor.remove()
            return True
    return False


def _set(elements: list[Any], index: int, element: Any) -> Any:
    old = elements[checked_index(index, len(elements))]
    elements[index] = element
    return old


def _sub_list(elements: list[Any], start: int, end: int) -> "SubList":
    if not 0 <= start <= end <= len(elements):
        raise IndexError(f"fromIndex: {start}, toIndex: {end}, size: {len(elements)}")
    part = SubList(new_list(elements[start:end]))
    part.whole, part.start = elements, start
    return part


class SubList(list[Any]):
    """A copy, except that clearing it removes its range from the whole list."""

    whole: list[Any]
    start: int

    def clear(self) -> None:
        del self.whole[self.start : self.start + len(self)]
        super().clear()


def _refill(elements: list[Any], contents: Iterable[Any]) -> None:
    elements[:] = contents


def _sort(elements: list[Any], order: Callable[[Any, Any], Any] | None = None) -> None:
    elements[:] = in_order(elements, order)


def for_each(elements: Iterable[Any], action: Callable[[Any], Any]) -> None:
    for element in elements:
        action(element)


def total(numbers: Iterable[Any], zero: Any = 0.0) -> Any:
    for number in numbers:
        step()
        zero = BINARY["+"](zero, number)
    return zero


def grouped(elements: Iterable[Any], key: Callable[[Any], Any]) -> dict[Any, list[Any]]:
    groups: dict[Any, list[Any]] = {}
    for element in elements:
        add(groups.setdefault(map_key(key(element)), []), element)
    return groups


def extreme(choose: Any, elements: Iterable[Any], order: Callable[[Any, Any], Any] = compare) -> Any:
    """`choose` is `min` or `max`. None if there are no elements."""
    return choose(elements, key=cmp_to_key(order), default=None)


def _required_extreme(choose: Any, elements: Collection, order: Callable[[Any, Any], Any] = compare) -> Any:
    if not elements:
        raise StopIteration
    return extreme(choose, iterate(elements), order)


@dataclass(eq=False, slots=True)
class Cursor(Opaque):
    """Java's Iterator."""

    collection: Collection
    keyed: list[tuple[Any, Any]]
    position: int = 0
    removed: int = 0
    can_remove: bool = False

    @classmethod
    def over(cls, collection: Collection) -> "Cursor":
        return cls(collection, new_list(enumerate(collection)) if isinstance(collection, list) else collection.keyed())

    def has_next(self) -> bool:
        return self.position < len(self.keyed)

    def next(self) -> Any:
        if not self.has_next():
            raise StopIteration
        self.position += 1
        self.can_remove = True
        return self.keyed[self.position - 1][1]

    def remove(self) -> None:
        if not self.can_remove:
            raise JavaError("IllegalStateException")
        key, _ = self.keyed[self.position - 1]
        if isinstance(self.collection, list):
            del self.collection[key - self.removed]
        else:
            self.collection.members.pop(key, None)
        self.removed += 1
        self.can_remove = False


define("Iterator", {"boolean hasNext()": Cursor.has_next, "def next()": Cursor.next, "void remove()": Cursor.remove},
       instances=(Cursor,))  # fmt: skip
define("Iterable", {
    "def iterator()": Cursor.over,
    "void forEach(Consumer)": lambda elements, action: for_each(iterate(elements), action),
    "void each(Consumer)": lambda elements, action: for_each(iterate(elements), action),
    "boolean any(Predicate)": lambda elements, test: any(map(test, iterate(elements))),
    "boolean every(Predicate)": lambda elements, test: all(map(test, iterate(elements))),
    "def find(Predicate)": lambda elements, test: next(filter(test, iterate(elements)), None),
    "def findAll(Predicate)": lambda elements, test: new_list(filter(test, iterate(elements))),
    "def collect(Function)": lambda elements, change: new_list(map(change, iterate(elements))),
    "def groupBy(Function)": lambda elements, key: grouped(iterate(elements), key),
    "def asList()": new_list,
    "String join(String)": lambda elements, separator: joined(separator, elements),
    "double sum()": lambda elements: cast_to("double")(total(elements)),
    "double sum(Function)": lambda elements, value: cast_to("double")(total(map(value, iterate(elements)))),
})  # fmt: skip
define("Collection", {
    "int size()": len,
    "boolean isEmpty()": lambda collection: not collection,
    "boolean contains(def)": _contains,
    "boolean containsAll(Collection)": lambda collection, others: all(map(JavaSet(collection).__contains__, others)),
    "boolean add(def)": add,
    "boolean addAll(Collection)": _add_all,
    "def remove(def)": _remove,
    "boolean removeIf(Predicate)": _remove_if,
    "boolean removeAll(Collection)": lambda collection, others: _remove_if(collection, JavaSet(others).__contains__),
    "boolean retainAll(Collection)": lambda collection, others: _remove_if(collection, _outside(JavaSet(others))),
    "void clear()": lambda collection: (collection if isinstance(collection, list) else collection.members).clear(),
    "def toArray()": lambda collection: JavaArray("def", collection),
    "def toArray(def[])": lambda collection, like: JavaArray(like.element_type, collection),
}, extends="Iterable")  # fmt: skip
define("List", {
    **{f"static def of({', '.join(['def'] * count)})": lambda *elements: new_list(elements) for count in range(11)},
    "int getLength()": len,
    "def get(int)": lambda elements, index: elements[checked_index(index, len(elements))],
    "def getFirst()": lambda elements: next(iter(elements)),
    "def getLast()": lambda elements: next(reversed(elements)),
    "def set(int, def)": _set,
    "void add(int, def)": lambda elements, index, element: _insert_all(elements, index, [element]),
    "boolean addAll(int, Collection)": _insert_all,
    "int indexOf(def)": _index_of,
    "int lastIndexOf(def)": _last_index_of,
    "def subList(int, int)": _sub_list,
    "void sort(Comparator?)": _sort,
    "void replaceAll(Function)": lambda elements, change: _refill(elements, map(change, iterate(elements))),
}, extends="Collection")  # fmt: skip
define("Set", extends="Collection")
for _name, _kind in {
    "ArrayList": new_list, "LinkedList": new_list, "HashSet": JavaSet, "LinkedHashSet": JavaSet, "TreeSet": TreeSet,
}.items():  # fmt: skip
    define(_name, {"static def new()": _kind, "static def new(def)": partial(_copied, _kind)})
define("ArrayList", {"def clone()": new_list}, extends="List LinkedList", instances=(list, SubList))
define("HashSet", extends="Set LinkedHashSet", instances=(JavaSet,))
define("SortedSet", extends="Set")
define("TreeSet", {
    "def first()": partial(_required_extreme, min),
    "def last()": partial(_required_extreme, max),
}, extends="SortedSet", instances=(TreeSet,))  # fmt: skip
define("Array", {"int getLength()": len}, instances=(JavaArray,))
define("Arrays", {
    "static def asList(def[])": new_list,
    "static String toString(def[])": to_text,
    "static void sort(def[])": _sort,
})  # fmt: skip
define("Collections", {
    "static void sort(List)": _sort,
    "static void sort(List, Comparator?)": _sort,
    "static void reverse(List)": list.reverse,
    "static void shuffle(List)": random.shuffle,
    "static void swap(List, int, int)": lambda items, one, other: _set(items, one, _set(items, other, items[one])),
    "static def min(Collection)": partial(_required_extreme, min),
    "static def min(Collection, Comparator)": partial(_required_extreme, min),
    "static def max(Collection)": partial(_required_extreme, max),
    "static def max(Collection, Comparator)": partial(_required_extreme, max),
    "static int frequency(Collection, def)": lambda items, sought: sum(equals(item, sought) for item in items),
    "static boolean disjoint(Collection, Collection)": lambda some, others: all(map(_outside(JavaSet(some)), others)),
    "static def emptyList()": new_list,
    "static def emptySet()": JavaSet,
    "static def singleton(def)": lambda element: JavaSet([element]),
    "static def singletonList(def)": lambda element: new_list([element]),
    "static def nCopies(int, def)": lambda count, element: new_list(element for _ in range(count)),
    "static def unmodifiableList(List)": new_list,
})  # fmt: skip
