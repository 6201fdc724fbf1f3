"""How a setting is declared, and the immutable collection that holds a scope's values.

Values are kept as Elasticsearch keeps them: flat dotted names, each with text or a list of texts.
"""

import difflib
from collections.abc import Callable, Collection, Iterator, Mapping
from enum import Enum, auto
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

from tamis.errors import IllegalArgumentError
from tamis.wildcards import matches

T = TypeVar("T")
RawValue = str | list[str]
MAX_DEPTH = 20


class Change(Enum):
    """When a setting may be given."""

    LIVE = auto()
    AT_START = auto()  # when the node starts, or while the index is new or closed
    AT_CREATION = auto()  # of the index
    INTERNAL = auto()  # set by Tamis alone


class Setting(Generic[T]):
    """A class attribute of `Settings`. On an instance it is the typed value, read as fast as any attribute."""

    def __init__(self, name: str, default: str, read: Callable[[str], T], change: Change = Change.LIVE) -> None:
        self.name = name
        self.default = default
        self.change = change
        self._read = read

    def __set_name__(self, owner: type, attribute: str) -> None:
        self._attribute = attribute

    @overload
    def __get__(self, settings: None, owner: type) -> Self: ...
    @overload
    def __get__(self, settings: "Settings", owner: type) -> T: ...
    def __get__(self, settings: "Settings | None", owner: type) -> Self | T:
        if settings is None:
            return self
        value = settings.__dict__[self._attribute] = self.read(settings.raw.get(self.name, self.default))
        return value

    def read(self, raw: RawValue) -> T:
        text = raw if isinstance(raw, str) else ",".join(raw)
        try:
            return self._read(text)
        except ValueError as problem:
            raise IllegalArgumentError(f"Failed to parse value [{text}] for setting [{self.name}]: {problem}") from None


class Settings:
    """Validated, immutable values. `given` may be nested or flat; a null leaves the default."""

    groups: ClassVar[tuple[str, ...]] = ()  # prefixes under which users choose the names; fixed at the start
    live_groups: ClassVar[tuple[str, ...]] = ()
    declared: ClassVar[dict[str, Setting[Any]]] = {}

    def __init_subclass__(cls) -> None:
        own = {setting.name: setting for setting in vars(cls).values() if isinstance(setting, Setting)}
        cls.declared = cls.declared | own

    def __init__(self, given: Mapping[str, Any] | None = None) -> None:
        self.raw = {name: value for name, value in sorted(self.flatten(given or {}).items()) if value is not None}
        for name, value in self.raw.items():
            if name in self.declared:
                self.declared[name].read(value)
            elif not name.startswith(self.groups + self.live_groups):
                raise self._unknown(name)

    @classmethod
    def flatten(cls, given: Mapping[str, Any]) -> dict[str, RawValue | None]:
        flat: dict[str, RawValue | None] = {}
        for path, value in _leaves(given, "", 0):
            name = cls.full_name(path)
            if name in flat:
                raise IllegalArgumentError(f"duplicate settings key [{name}]")
            flat[name] = value
        return flat

    @classmethod
    def full_name(cls, name: str) -> str:
        return name

    @classmethod
    def change_of(cls, name: str) -> Change:
        if name in cls.declared:
            return cls.declared[name].change
        if name.startswith(cls.groups):
            return Change.AT_START
        if name.startswith(cls.live_groups):
            return Change.LIVE
        raise cls._unknown(name)

    def updated(self, changes: Mapping[str, Any], allowed: Collection[Change] = (Change.LIVE,)) -> Self:
        """With `changes` applied. A null resets a setting, or all the allowed ones that its name matches."""
        raw = dict(self.raw)
        for name, value in self.flatten(changes).items():
            if value is None and "*" in name:
                changeable = (given for given in self.raw if self.change_of(given) in allowed)
                for matching in [given for given in changeable if matches(name, given)]:
                    raw.pop(matching, None)
            elif self.change_of(name) not in allowed:
                raise self.not_live(name)
            elif value is None:
                raw.pop(name, None)
            else:
                raw[name] = value
        return type(self)(raw)

    def not_live(self, name: str) -> IllegalArgumentError:
        return IllegalArgumentError(f"setting [{name}], not dynamically updateable")

    def defaults(self) -> dict[str, RawValue]:
        """The declared settings that were not given."""
        unset = (setting for name, setting in sorted(self.declared.items()) if name not in self.raw)
        return {setting.name: setting.default for setting in unset if setting.change is not Change.INTERNAL}

    def given(self, setting: Setting[T], otherwise: T) -> T:
        """For a setting whose default depends on something else."""
        return setting.read(self.raw[setting.name]) if setting.name in self.raw else otherwise

    def under(self, prefix: str) -> dict[str, RawValue]:
        return {name.removeprefix(prefix): value for name, value in self.raw.items() if name.startswith(prefix)}

    def group(self, prefix: str) -> dict[str, Any]:
        """What stands under `prefix`, nested. Every leaf is text or a list of texts."""
        return nest(self.under(prefix))

    @classmethod
    def _unknown(cls, name: str) -> IllegalArgumentError:
        close = difflib.get_close_matches(name, cls.declared, n=1, cutoff=0.85)
        return IllegalArgumentError(f"unknown setting [{name}]" + (f" did you mean [{close[0]}]?" if close else ""))


def nest(flat: Mapping[str, RawValue]) -> dict[str, Any]:
    """Turns dotted names into objects. Below a name that has a value itself, the dots stay."""
    root: dict[str, Any] = {}
    for name in sorted(flat):
        level, rest = root, name
        while "." in rest:
            head, tail = rest.split(".", 1)
            if not isinstance(level.setdefault(head, {}), dict):
                break
            level, rest = level[head], tail
        level[rest] = flat[name]
    return root


def _leaves(given: Mapping[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, RawValue | None]]:
    for key, value in given.items():
        name = f"{prefix}{key}"
        if depth > MAX_DEPTH or name.count(".") > MAX_DEPTH:
            raise IllegalArgumentError(f"setting [{name[:200]}] is nested more than [{MAX_DEPTH}] deep")
        if isinstance(value, Mapping):
            yield from _leaves(value, name + ".", depth + 1)
        elif isinstance(value, list | tuple):
            yield name, [_text(name, item) for item in value]
        else:
            yield name, None if value is None else _text(name, value)


def _text(name: str, value: object) -> str:
    if value is None or isinstance(value, Mapping | list):
        raise IllegalArgumentError(f"a list in setting [{name}] may hold only strings, numbers and booleans")
    return str(value).lower() if isinstance(value, bool) else str(value)
