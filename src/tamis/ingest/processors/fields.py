"""Processors that set, move and remove fields."""

from collections.abc import Collection
from typing import Any

from tamis.errors import IllegalArgumentError
from tamis.ingest.document import METADATA, Document, Step
from tamis.ingest.options import Input, Options, changing
from tamis.ingest.paths import ABSENT, path_of
from tamis.ingest.templates import Template, read_template, value_template
from tamis.ingest.values import wrong_type
from tamis.script.mustache import JSON, MEDIA_TYPES


def set_field(options: Options) -> Step:
    field, override = options.path_template("field"), options.flag("override", True)
    skips_empty = options.flag("ignore_empty_value")
    value_of = _value(options, skips_empty)

    def step(document: Document) -> None:
        path = field(document)
        if override or path.find(document) in (None, ABSENT):
            value = value_of(document)
            if not (skips_empty and value in (None, "")):
                path.set(document, value)

    return step


def append(options: Options) -> Step:
    field, allow_duplicates = options.path_template("field"), options.flag("allow_duplicates", True)
    skips_empty = options.flag("ignore_empty_values")
    value_of = _value(options, skips_empty)

    def step(document: Document) -> None:
        value = value_of(document)
        values = value if type(value) is list else [value]
        kept = [each for each in values if each not in (None, "")] if skips_empty else values
        field(document).append(document, kept, allow_duplicates)

    return step


def _value(options: Options, may_be_missing: bool) -> Template[Any]:
    media_type = options.choice("media_type", MEDIA_TYPES, JSON)
    if "copy_from" not in options:
        return value_template(options.take("value"), media_type)
    if "value" in options:
        raise options.fault("copy_from", "cannot set both `copy_from` and `value` in the same processor")
    original = options.path("copy_from")

    def copy(document: Document) -> Any:
        is_missing = may_be_missing and original.find(document) is ABSENT
        return None if is_missing else document.copy_of(original.get(document))

    return copy


def remove(options: Options) -> Step:
    ignore_missing = options.flag("ignore_missing")
    if "keep" in options:
        if "field" in options:
            raise options.fault("keep", "and [field] cannot both be used in the same processor")
        kept = [read_template(text, str) for text in options.texts("keep")]
        return lambda document: _keep(document.ctx, [*METADATA, *(name(document) for name in kept)])
    fields = [read_template(text, path_of) for text in options.texts("field")]

    def step(document: Document) -> None:
        for field in fields:
            path = field(document)
            if not path.remove(document) and not ignore_missing:
                raise path.missing(document)

    return step


def _keep(holder: dict[str, Any], paths: Collection[str]) -> None:
    for key in [key for key in holder if key not in paths]:
        within = [path.removeprefix(f"{key}.") for path in paths if path.startswith(f"{key}.")]
        if not within:
            del holder[key]
        for inner in () if not within else holder[key] if type(holder[key]) is list else [holder[key]]:
            if type(inner) is dict:
                _keep(inner, within)


def rename(options: Options) -> Step:
    field, target = options.path_template("field"), options.path_template("target_field")
    ignore_missing, override = options.flag("ignore_missing"), options.flag("override")

    def step(document: Document) -> None:
        old, new = field(document), target(document)
        if (value := old.find(document)) is ABSENT:
            if ignore_missing:
                return
            raise IllegalArgumentError(f"field [{old}] doesn't exist")
        if not override and new.find(document) is not ABSENT:
            raise IllegalArgumentError(f"field [{new}] already exists")
        old.remove(document)  # first, so that `a` can become `a.b`
        try:
            new.set(document, value)
        except IllegalArgumentError:
            old.set(document, value)
            raise

    return step


def dot_expander(options: Options) -> Step:
    field, override = options.text("field"), options.flag("override")
    if field != "*" and "." not in field:
        raise options.fault("field", "field does not contain a dot and is not a wildcard")
    if field != "*" and not all(field.split(".")):
        raise options.fault("field", "Field can't start or end with a dot, nor have two in a row")
    parent = options.path("path") if "path" in options else None

    def step(document: Document) -> None:
        holder = document.ctx if parent is None else parent.get(document)
        if type(holder) is not dict:
            raise wrong_type(parent, holder, dict)
        for key in [key for key in holder if "." in key and field in ("*", key)]:
            path, value = path_of(key if parent is None else f"{parent}.{key}"), holder[key]
            if override or path.find(document) is ABSENT:
                path.set(document, value)
            else:
                path.append(document, value if type(value) is list else [value])
            del holder[key]

    return step


def sort(options: Options) -> Step:
    given, descends = Input(options, list), options.choice("order", ("asc", "desc"), "asc") == "desc"

    def in_order(values: list[Any], document: Document) -> list[Any]:
        try:
            return sorted(document.copy_of(values), reverse=descends)
        except TypeError:
            raise IllegalArgumentError(f"field [{given.path}] has values that cannot be compared") from None

    return changing(options, given, in_order)
