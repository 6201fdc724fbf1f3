"""The source of a document: how it is filtered, and how much of it an index keeps and shows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Self

import msgspec
from msgspec import Raw, Struct

from tamis.errors import IllegalArgumentError, ParsingError
from tamis.mapping.fields import FieldType
from tamis.mapping.fields.base import NumberText
from tamis.mapping.fields.keywords import ConstantKeywordField, FlattenedKey
from tamis.mapping.objects import SourceOptions
from tamis.mapping.parameters import show
from tamis.wildcards import matches

# Sources are taken apart a level at a time, so that the values that stay are copied byte for byte.
_members = msgspec.json.Decoder(dict[str, Raw]).decode
_elements = msgspec.json.Decoder(list[Raw]).decode
_OBJECT, _ARRAY = b"{["

read_value = msgspec.json.Decoder(float_hook=NumberText).decode


class SourceFilter(Struct, frozen=True):
    """Keeps what `includes` matches, or all if it is empty, less what `excludes` matches.

    A pattern that matches an object's path matches all inside it, and a dotted key counts as a path.
    """

    includes: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()

    @classmethod
    def parse(cls, value: Any) -> Self | None:
        """Reads the `_source` member of a request. None means that no source is wanted."""
        if isinstance(value, bool):
            return cls() if value else None
        if not isinstance(value, dict):
            return cls(_patterns(value))
        if unknown := value.keys() - {"includes", "include", "excludes", "exclude"}:
            raise ParsingError(f"Unknown key [{min(unknown)}] in [_source]")
        includes, excludes = (value.get(f"{key}s", value.get(key, [])) for key in ("include", "exclude"))
        return cls(_patterns(includes), _patterns(excludes))

    def apply(self, source: bytes, path: str = "") -> bytes:
        """To a whole source, or to the object at a path in one."""
        if not self.includes and not self.excludes:
            return source
        included = not self.includes or bool(path and _covers(self.includes, path))
        return msgspec.json.encode(self._filter_object(source, path and f"{path}.", included))

    def _filter_object(self, source: bytes | Raw, prefix: str, included: bool) -> dict[str, Any]:
        kept = {}
        for key, value in _members(source).items():
            path = prefix + key
            if not _covers(self.excludes, path):
                filtered = self._filter(value, path, included or _covers(self.includes, path))
                if filtered is not None:
                    kept[key] = filtered
        return kept

    def _filter(self, value: Raw, path: str, included: bool) -> Any:
        """What stays of a value, or None. A container that is not itself included stays only for its contents."""
        opening = memoryview(value)[0]
        if opening not in (_OBJECT, _ARRAY) or not _may_match_inside(
            self.excludes if included else self.includes, path
        ):
            return value if included else None
        filtered: Any
        if opening == _OBJECT:
            filtered = self._filter_object(value, f"{path}.", included)
        else:
            elements = (self._filter(element, path, included) for element in _elements(value))
            filtered = [element for element in elements if element not in (None, {}, [])]
        return filtered if included or filtered else None


def _patterns(value: Any) -> tuple[str, ...]:
    patterns = value if isinstance(value, list) else [value]
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise ParsingError(f"[_source] takes a boolean, field names or an object, not [{show(value)}]")
    return tuple(patterns)


def _covers(patterns: tuple[str, ...], path: str) -> bool:
    """Whether a pattern matches the path or an object around it."""
    return any(matches(pattern, path) or ("." in path and matches(f"{pattern}.*", path)) for pattern in patterns)


def _may_match_inside(patterns: tuple[str, ...], path: str) -> bool:
    prefix = f"{path}."
    for pattern in patterns:
        head, star, _ = pattern.partition("*")
        if head.startswith(prefix) or (star and prefix.startswith(head)):
            return True
    return False


def values_at(value: Any, path: str, is_whole_array: bool) -> Iterator[Any]:
    """The values at a path in parsed JSON. With `is_whole_array`, an array of numbers is one value: a point."""
    if isinstance(value, list) and not (is_whole_array and value and isinstance(value[0], int | NumberText)):
        for element in value:
            yield from values_at(element, path, is_whole_array)
    elif not path:
        yield value
    elif isinstance(value, dict):
        for key, member in value.items():
            if key[:1] != path[0]:
                continue
            if f"{path}.".startswith(f"{key.rstrip('.')}."):
                yield from values_at(member, path[len(key.rstrip(".")) + 1 :], is_whole_array)
            elif key.startswith(f"{path}."):
                yield {key[len(path) + 1 :]: member}


def objects_at(value: bytes | Raw, path: str) -> Iterator[bytes]:
    """The objects at a path in JSON, in the order in which the scanner gives nested ones their rows."""
    opening = (value.lstrip() if isinstance(value, bytes) else memoryview(value))[0]
    if opening == _ARRAY:
        for element in _elements(value):
            yield from objects_at(element, path)
    elif opening == _OBJECT and not path:
        yield bytes(value)
    elif opening == _OBJECT:
        for spelled, member in _members(value).items():
            key = spelled.rstrip(".")
            if f"{path}.".startswith(f"{key}."):
                yield from objects_at(member, path[len(key) + 1 :])
            elif key.startswith(f"{path}."):
                yield wrapped(bytes(member), key[len(path) + 1 :])


def wrapped(value: bytes, path: str) -> bytes:
    """A source that holds only this value."""
    for key in reversed(path.split(".")):
        value = msgspec.json.encode({key: Raw(value)})
    return value


class _Kept(Struct, array_like=True):
    """What is stored for a document that cannot be shown as it is stored. As JSON it is an array, unlike any source."""

    source: Raw  # null if `_source` is off
    fields: dict[str, list[Any]]
    objects: dict[str, list[dict[str, list[Any]]]] = {}  # the stored fields of the nested objects at each path


class SourcePolicy:
    """What a mapping's `_source` and `store` parameters keep of each document."""

    def __init__(
        self, options: SourceOptions, leaves: Sequence[FieldType], nested_paths: Callable[[str], list[str]]
    ) -> None:
        self.enabled = options.enabled
        self._filter = SourceFilter(tuple(options.includes), tuple(options.excludes))
        self.is_verbatim = options.enabled and self._filter == SourceFilter()  # stored, and shown, as it was sent
        by_name = {leaf.name: leaf for leaf in leaves}
        self._origins: dict[FieldType, list[str]] = {}
        for leaf in leaves:
            for receiver in (leaf, *(by_name[name] for name in leaf.copy_to if name in by_name)):
                for field in receiver.with_multi_fields():
                    self._origins.setdefault(field, []).append(leaf.name)
        self._stored = [field for field in self._origins if field.store]
        self._storing_paths = {path for field in self._stored for path in nested_paths(field.name)[:1]}

    def origins(self, field: FieldType) -> list[str]:
        """The paths in a source that give the field its values."""
        if isinstance(field, FlattenedKey):
            return [field.name]
        return [] if isinstance(field, ConstantKeywordField) else self._origins.get(field, [])

    def to_store(self, source: bytes) -> bytes:
        if self.is_verbatim:
            return source
        visible = self._filter.apply(source) if self.enabled else b"null"
        objects = {
            path: [self._read_stored_fields(wrapped(each, path)) for each in objects_at(source, path)]
            for path in self._storing_paths
        }
        return msgspec.json.encode(_Kept(Raw(visible), self._read_stored_fields(source), objects))

    def of_objects(self, stored: bytes, path: str) -> Callable[[int], bytes]:
        """Gives what would be stored for a document that held only one of the path's objects, by its number."""
        objects = list(objects_at(self.visible(stored) or b"{}", path))
        fields = [] if self.is_verbatim else msgspec.json.decode(stored, type=_Kept).objects.get(path, [])

        def of_object(number: int) -> bytes:
            source = wrapped(objects[number] if number < len(objects) else b"{}", path)
            kept = _Kept(Raw(source), fields[number] if number < len(fields) else {})
            return source if self.is_verbatim else msgspec.json.encode(kept)

        return of_object

    def visible(self, stored: bytes) -> bytes | None:
        """A stored document's `_source`."""
        if self.is_verbatim:
            return stored
        return bytes(msgspec.json.decode(stored, type=_Kept).source) if self.enabled else None

    def stored_fields(self, stored: bytes, patterns: Sequence[str]) -> dict[str, list[Any]]:
        """The values of the `store: true` fields whose names fit a pattern."""
        fields = (
            self._read_stored_fields(stored) if self.is_verbatim else msgspec.json.decode(stored, type=_Kept).fields
        )
        return {name: values for name, values in fields.items() if any(matches(wanted, name) for wanted in patterns)}

    def _read_stored_fields(self, source: bytes) -> dict[str, list[Any]]:
        document = read_value(source) if self._stored else None
        fields: dict[str, list[Any]] = {}
        for field in self._stored:
            for value in (
                value for path in self._origins[field] for value in values_at(document, path, field.takes_objects)
            ):
                given = field.null_value if value is None else value
                with suppress(IllegalArgumentError):  # a malformed value that the field ignores
                    if given is not None and (shown := field.stored_value(given)) is not None:
                        fields.setdefault(field.name, []).append(shown)
        return fields


def texts_of(policy: SourcePolicy, field: FieldType, document: Any) -> Iterator[str]:
    """The values that a text or keyword field takes from a parsed source, as they are spelt there."""
    for path in policy.origins(field):
        for value in values_at(document, path, is_whole_array=False):
            if value is not None and not isinstance(value, dict) and (text := field.stored_value(value)) is not None:
                yield value if type(value) is str else text
