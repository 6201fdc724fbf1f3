"""The processor that cuts a text at fixed delimiters."""

import re
from collections import Counter
from typing import NamedTuple

from tamis.errors import IllegalArgumentError
from tamis.ingest.document import Document, Step
from tamis.ingest.options import Input, Options
from tamis.ingest.paths import path_of

_KEY = re.compile(r"%\{((?:(?!%\{)[^}])*+)\}")
_PARTS = re.compile(r"(?P<modifier>[+?*&]?)(?P<name>[^+?*&/]*?)(?:/(?P<order>\d{1,9}))?(?P<padding>->)?")


class _Key(NamedTuple):
    modifier: str  # + appends, ? skips, * is the name and & the value of a field
    name: str
    order: int
    skips_padding: bool
    delimiter: str  # that follows it


class _Pattern:
    def __init__(self, pattern: str, append_separator: str) -> None:
        self._pattern, self._separator = pattern, append_separator
        self._prefix, *pieces = _KEY.split(pattern)
        self._keys = [self._read_key(key, delimiter) for key, delimiter in zip(pieces[::2], pieces[1::2], strict=True)]
        if not any(key.name for key in self._keys):
            raise self._fault("Unable to find any keys or delimiters.")
        references = Counter((key.name, key.modifier) for key in self._keys if key.modifier in ("*", "&"))
        if odd := {name for name, _ in references if (references[name, "*"], references[name, "&"]) != (1, 1)}:
            raise self._fault(
                f"Found invalid key/reference associations: '{','.join(sorted(odd))}' "
                "Please ensure each '*<key>' is matched with a matching '&<key>"
            )
        in_order = sorted(enumerate(self._keys), key=lambda entry: entry[1].order)
        appended = {key.name for key in self._keys if key.modifier == "+"}
        self._fields: dict[str, list[int]] = {}  # the values that make up each
        for at, key in in_order:
            if key.name and key.modifier in ("", "+"):
                self._fields[key.name] = [*self._fields.get(key.name, ()), at] if key.name in appended else [at]
        places = {(key.name, key.modifier): at for at, key in in_order}
        self._references = [(at, places[name, "&"]) for (name, modifier), at in places.items() if modifier == "*"]

    def fields(self, text: str) -> dict[str, str]:
        values = self._cut(text)
        fields = {
            name: values[places[0]] if len(places) == 1 else self._separator.join([values[at] for at in places])
            for name, places in self._fields.items()
        }
        return fields | {values[name]: values[value] for name, value in self._references}

    def _cut(self, text: str) -> list[str]:
        if not text.startswith(self._prefix) or len(text) == len(self._prefix):
            raise self._mismatch(text)
        values, start = [], len(self._prefix)
        for _, _, _, skips_padding, delimiter in self._keys:
            if (end := text.find(delimiter, start) if delimiter else len(text)) < 0:
                raise self._mismatch(text)
            values.append(text[start:end])
            start = end + len(delimiter)
            while skips_padding and delimiter and text.startswith(delimiter, start):
                start += len(delimiter)
        return values

    def _read_key(self, text: str, delimiter: str) -> _Key:
        parts = _PARTS.fullmatch(text)
        if parts is None or (parts["order"] and parts["modifier"] != "+"):
            raise self._fault(f"Unable to parse key: {text}: multiple modifiers are not allowed")
        if not parts["name"] and parts["modifier"] not in ("", "?"):
            raise self._fault(f"Unable to parse key: {text}: the key name could not be determined")
        return _Key(parts["modifier"], parts["name"], int(parts["order"] or 0), bool(parts["padding"]), delimiter)

    def _fault(self, problem: str) -> IllegalArgumentError:
        return IllegalArgumentError(f"Unable to parse pattern: {self._pattern} Reason: {problem}")

    def _mismatch(self, text: str) -> IllegalArgumentError:
        return IllegalArgumentError(
            f"Unable to find match for dissect pattern: {self._pattern} against source: {text[:10_000]}"
        )


def dissect(options: Options) -> Step:
    given, pattern = Input(options), _Pattern(options.text("pattern"), options.text("append_separator", ""))

    def step(document: Document) -> None:
        if (text := given.read(document)) is not None:
            for name, value in pattern.fields(text).items():
                path_of(name).set(document, value)

    return step
