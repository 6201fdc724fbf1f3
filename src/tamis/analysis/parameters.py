"""Reads the definition of one analysis component, and accounts for what the component did not ask for."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NamedTuple, TypeVar

from tamis.analysis.files import Files
from tamis.analysis.tokens import Token
from tamis.errors import IllegalArgumentError
from tamis.settings import values
from tamis.settings.base import Setting, Settings

T = TypeVar("T")

TokenTest = Callable[[Token, int], bool]  # also gets how far the token stands after the one before it

# Elasticsearch or a plugin acts on these, so to skip one would give other tokens than the user asked for.
_UNIMPLEMENTED = {
    *("discard_compound_token", "nbest_cost", "nbest_examples", "enable_lowercase", "use_smart", "offset_gap"),
    *("languageset", "name_type", "rule_type", "stoptags", "enable_position_increments"),
    *("common_words_case", "keywords_case", "protected_words_case", "stopwords_case", "word_list_case"),
}


class Resources(NamedTuple):
    """What components need from outside their definitions."""

    files: Files
    compile_test: Callable[[Any], TokenTest] | None = None  # from a script, which only a higher layer can run


class Parameters:
    def __init__(self, kind: str, name: str, definition: Mapping[str, Any], resources: Resources) -> None:
        self.is_defined = bool(definition)  # rather than used by the bare name of its type
        self.resources = resources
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

    def lines(self, key: str, default: str = "", required: bool = False, splits: bool = True) -> list[str]:
        """A list that may also be in the file at `<key>_path`. With `splits`, commas divide a single text."""
        if f"{key}_path" in self and key not in self:
            return self.file(f"{key}_path")
        if required and key not in self:
            raise self.invalid(f"requires [{key}] or [{key}_path]")
        if splits:
            return self.words(key, default)
        value = self._unread.pop(key, [])
        return [line for text in ([value] if isinstance(value, str) else value) for line in text.splitlines() if line]

    def verbatim(self, key: str) -> list[str]:
        """A required list, whose entries may hold anything."""
        if key not in self:
            raise self.invalid(f"requires [{key}]")
        value = self._unread.pop(key)
        return [value] if isinstance(value, str) else value

    def file(self, key: str) -> list[str]:
        lines = map(str.strip, self.file_text(key).splitlines())
        return [line for line in lines if line and not line.startswith("#")]

    def file_text(self, key: str, name_of: Callable[[str], str] = str) -> str:
        name = name_of(self.text(key))
        if name not in self.resources.files:
            raise self.invalid(f"may have a [{key}] only in the settings of an index")
        return self.resources.files[name]

    def group(self, key: str) -> Any:
        """A required value that may be an object."""
        if key in self:
            return self._unread.pop(key)
        names = [name for name in self._unread if name.startswith(f"{key}.")]
        if not names:
            raise self.invalid(f"requires [{key}]")
        group: dict[str, Any] = {}
        for name in names:
            *outer, last = name.split(".")[1:]
            reduce(lambda inner, part: inner.setdefault(part, {}), outer, group)[last] = self._unread.pop(name)
        return group

    def choose(self, key: str, default: str, options: Mapping[str, T]) -> T:
        return options[self._read(key, default, values.choice(*options))]

    def finish(self) -> tuple[str, ...]:
        """A warning for each parameter that means nothing to Elasticsearch either."""
        if refused := [key for key in self._unread if key in _UNIMPLEMENTED or key.endswith("_path")]:
            raise self.invalid(f"does not support the parameter [{min(refused)}]")
        return tuple(f"{self._subject} has no parameter [{key}], so it is skipped" for key in sorted(self._unread))

    def invalid(self, problem: str) -> IllegalArgumentError:
        return IllegalArgumentError(f"{self._subject} {problem}")

    def _read(self, key: str, default: str, read: Callable[[str], T]) -> T:
        return Setting(key, default, read).read(self._unread.pop(key, default))
