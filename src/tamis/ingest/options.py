"""Reads the options of a pipeline or a processor, and names the one that is at fault."""

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from tamis.errors import IllegalArgumentError, ParseError, TamisError
from tamis.ingest.document import Document, Step
from tamis.ingest.paths import ABSENT, Path, path_of
from tamis.ingest.templates import Template, read_template
from tamis.ingest.values import class_name, wrong_type
from tamis.script.definition import StoredScript

if TYPE_CHECKING:
    from tamis.ingest.pipeline import Stage

T = TypeVar("T")

REQUIRED: Any = object()
_KINDS: dict[type, str] = {str: "a string", bool: "a boolean", int: "an int", list: "a list", dict: "a map"}


class Options:
    """Each can be taken once. What is left in the end is unknown."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.left = dict(given)

    def __contains__(self, name: str) -> bool:
        return self.left.get(name) is not None

    def fault(self, name: str, problem: str) -> TamisError:
        return ParseError(f"[{name}] {problem}", property_name=name)

    def take(self, name: str, default: Any = REQUIRED) -> Any:
        value = self.left.pop(name, None)
        if value is None and default is REQUIRED:
            raise self.fault(name, "required property is missing")
        return default if value is None else value

    def typed(self, name: str, kind: type[T], default: Any = REQUIRED) -> T:
        value: T = self.take(name, default)
        if type(value) is not kind and value is not default:
            raise self.fault(name, f"property isn't {_KINDS[kind]}, but of type [{class_name(value)}]")
        return value

    def text(self, name: str, default: str = REQUIRED) -> str:
        return self.typed(name, str, default)

    def optional_text(self, name: str) -> str | None:
        return self.typed(name, str, None)

    def flag(self, name: str, default: bool = False) -> bool:
        return self.typed(name, bool, default)

    def integer(self, name: str, default: Any = REQUIRED) -> int:
        if isinstance(value := self.left.get(name), str) and value.isdecimal() and len(value) < 19:
            self.left[name] = int(value)
        return self.typed(name, int, default)

    def texts(self, name: str, default: list[str] = REQUIRED) -> list[str]:
        """One string stands for a list of it."""
        if isinstance(self.left.get(name), str):
            return [self.text(name)]
        values = self.typed(name, list, default)
        if not all(isinstance(value, str) for value in values):
            raise self.fault(name, "property isn't a list of strings")
        return values

    def choice(self, name: str, choices: Collection[str], default: str = REQUIRED) -> str:
        """In any letter case."""
        given = self.text(name, default)
        chosen = next((choice for choice in choices if choice.lower() == given.lower()), None)
        if chosen is None:
            raise self.fault(name, f"value [{given}] is not supported; it must be one of [{', '.join(choices)}]")
        return chosen

    def path(self, name: str, default: str = REQUIRED) -> Path:
        return Path(self.text(name, default))

    def path_template(self, name: str) -> Template[Path]:
        return read_template(self.text(name), path_of)


class ProcessorOptions(Options):
    def __init__(
        self,
        given: Mapping[str, Any],
        stored_scripts: Mapping[str, StoredScript],
        parse_stages: Callable[[list[Any]], list["Stage"]],
    ) -> None:
        super().__init__(given)
        self.stored_scripts = stored_scripts
        self.parse_stages = parse_stages


class Input:
    """The options `field` and `ignore_missing`."""

    def __init__(self, options: Options, kind: type = str, ignore_missing: bool = False) -> None:
        self.path = options.path("field")
        self._kind = kind
        self._ignore_missing = options.flag("ignore_missing", ignore_missing)

    def read(self, document: Document) -> Any:
        """None if there is nothing to do."""
        key = self.path.key
        value = self.path.find(document) if key is None else document.ctx.get(key, ABSENT)
        if value is not None and value is not ABSENT:
            if self._kind is object or type(value) is self._kind:
                return value
            raise wrong_type(self.path, value, self._kind)
        if self._ignore_missing:
            return None
        if value is ABSENT:
            raise self.path.missing(document)
        raise IllegalArgumentError(f"field [{self.path}] is null, cannot process it.")


def changing(options: Options, given: Input, change: Callable[[Any, Document], Any], target: str | None = None) -> Step:
    """The step of a processor that makes `target_field` from `field`."""
    read, store = given.read, options.path("target_field", target or given.path.text).set

    def step(document: Document) -> None:
        if (value := read(document)) is not None:
            store(document, change(value, document))

    return step
