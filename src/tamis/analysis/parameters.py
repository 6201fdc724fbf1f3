"""Reads the definition of one analysis component, and refuses what the component did not ask for."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from tamis.errors import IllegalArgumentError
from tamis.settings import values
from tamis.settings.base import Setting, Settings

T = TypeVar("T")


class Parameters:
    def __init__(self, kind: str, name: str, definition: Mapping[str, Any]) -> None:
        self._subject = f"{kind} [{name}]"
        self._unread = {key: value for key, value in Settings.flatten(definition).items() if value is not None}

    def __contains__(self, key: str) -> bool:
        return key in self._unread

    def text(self, key: str, default: str | None = None) -> str:
        """Required if there is no default."""
        if default is None and key not in self:
            raise self.invalid(f"requires [{key}]")
        return self._read(key, default or "", str)

    def flag(self, key: str, default: bool = False) -> bool:
        return self._read(key, str(default).lower(), values.boolean)

    def integer(self, key: str, default: int, minimum: int = 0, maximum: int = values.MAX_INT) -> int:
        return self._read(key, str(default), values.integer(minimum, maximum))

    def words(self, key: str, default: str = "") -> list[str]:
        """Given as a list, or as one text with commas."""
        value = self._unread.pop(key, default)
        return values.comma_list(value) if isinstance(value, str) else value

    def choose(self, key: str, default: str, options: Mapping[str, T]) -> T:
        return options[self._read(key, default, values.choice(*options))]

    def finish(self) -> None:
        if self._unread:
            raise self.invalid(f"does not support the parameter [{min(self._unread)}]")

    def invalid(self, problem: str) -> IllegalArgumentError:
        return IllegalArgumentError(f"{self._subject} {problem}")

    def _read(self, key: str, default: str, read: Callable[[str], T]) -> T:
        return Setting(key, default, read).read(self._unread.pop(key, default))
