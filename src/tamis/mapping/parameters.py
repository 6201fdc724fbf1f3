"""How the parameters of fields, objects and the mapping's root are declared, read, printed and updated."""

from collections.abc import Callable, Collection
from enum import Enum, auto
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

import msgspec

from tamis.errors import IllegalArgumentError, MapperParsingError

T = TypeVar("T")
Definition = dict[str, Any]  # a piece of a mapping, as JSON values


class Update(Enum):
    """What a mapping update may do to a parameter."""

    NEVER = auto()
    FREELY = auto()
    ONLY_OFF = auto()
    ONCE = auto()  # it may be given if it has not been


class Parameter(Generic[T]):
    """A class attribute of `Configured`. On an instance it is the value. `read` raises ValueError on a bad one."""

    def __init__(
        self, name: str, default: T, read: Callable[[Any], T], update: Update = Update.NEVER, *, echoed: bool = False
    ) -> None:
        """An `echoed` parameter is printed whenever it was given, even with its default value."""
        self.name = name
        self.default = default
        self.read = read
        self.update = update
        self.echoed = echoed

    def __set_name__(self, owner: type, attribute: str) -> None:
        self.attribute = attribute

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: "Configured", owner: type) -> T: ...
    def __get__(self, instance: "Configured | None", owner: type) -> Self | T:
        return self if instance is None else self.default


class Configured:
    """A part of a mapping that takes parameters."""

    type: ClassVar[str]
    parameters: ClassVar[dict[str, Parameter[Any]]] = {}

    def __init_subclass__(cls, without: Collection[str] = ()) -> None:
        """`without` names inherited parameters that the class does not take. They keep their defaults."""
        own = {member.name: member for member in vars(cls).values() if isinstance(member, Parameter)}
        cls.parameters = {key: each for key, each in cls.parameters.items() if key not in without} | own

    def __init__(self, name: str, given: Definition, defaults: Definition | None = None) -> None:
        """`defaults` replaces the declared defaults that depend on the index's settings."""
        self.name = name
        self._defaults = {key: (defaults or {}).get(key, declared.default) for key, declared in self.parameters.items()}
        self.given = {key: self._read(key, value) for key, value in given.items()}
        self._values = self._defaults | self.given
        for key, parameter in self.parameters.items():
            setattr(self, parameter.attribute, self._values[key])

    def _read(self, key: str, value: Any) -> Any:
        if key not in self.parameters:
            raise self.unknown_parameter(key, value)
        if value is None and key != "null_value":
            raise MapperParsingError(
                f"[{key}] on mapper [{self.name}] of type [{self.type}] must not have a [null] value"
            )
        try:
            return self.parameters[key].read(value)
        except ValueError as problem:
            raise MapperParsingError(f"Error parsing [{key}] on field [{self.name}]: {problem}") from None

    def unknown_parameter(self, key: str, value: Any) -> MapperParsingError:
        return MapperParsingError(f"unknown parameter [{key}] on mapper [{self.name}] of type [{self.type}]")

    def printed_parameters(self, include_defaults: bool = False) -> Definition:
        echoed = {key for key in self.given if self.parameters[key].echoed}
        return {
            key: value
            for key, value in self._values.items()
            if value is not None and (include_defaults or key in echoed or value != self._defaults[key])
        }

    def check_update(self, update: Self) -> None:
        conflicts = []
        for key, parameter in self.parameters.items():
            old, new = self._values[key], update._values[key]
            allowed = {Update.FREELY: True, Update.ONLY_OFF: not new, Update.ONCE: old is None}
            if old != new and not allowed.get(parameter.update):
                conflicts.append(f"\n\tCannot update parameter [{key}] from [{show(old)}] to [{show(new)}]")
        if conflicts:
            raise IllegalArgumentError(f"Mapper for [{self.name}] conflicts with existing mapper:{''.join(conflicts)}")


def show(value: Any) -> str:
    """A JSON value as text, without quotes around a string."""
    return value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=str).decode()


def boolean(value: Any) -> bool:
    if show(value) not in ("true", "false"):
        raise ValueError(f"Failed to parse value [{show(value)}] as only [true] or [false] are allowed.")
    return show(value) == "true"


def count(value: Any) -> int:
    digits = show(value)
    if not (digits.isascii() and digits.isdigit() and len(digits) <= 10 and int(digits) < 1 << 31):
        raise ValueError(f"[{digits}] is not an integer from 0 to 2147483647")
    return int(digits)


def scalar(value: Any) -> Any:
    if isinstance(value, dict | list):
        raise ValueError(f"expected a single value but got [{show(value)}]")
    return value


def text(value: Any) -> str:
    return show(scalar(value))


def optional_text(value: Any) -> str | None:
    return None if value is None else text(value)


def texts(value: Any) -> list[str]:
    """One text, or a list of them."""
    return [text(item) for item in (value if isinstance(value, list) else [value])]


def json_object(value: Any) -> Definition:
    if value == []:  # how PHP writes an empty object
        return {}
    if not isinstance(value, dict):
        raise ValueError(f"expected an object but got [{show(value)}]")
    return value


def one_of(*choices: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if show(value) not in choices:
            raise ValueError(f"Unknown value [{show(value)}] - accepted values are [{', '.join(choices)}]")
        return show(value)

    return read
