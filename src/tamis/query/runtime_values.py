"""The values of a runtime field for some documents, encoded as a segment would hold them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.mapping.fields import FieldType, NumbersField
from tamis.mapping.mapping import Mapping
from tamis.mapping.runtime import RuntimeField
from tamis.mapping.source import read_value, values_at
from tamis.native import I64
from tamis.query.scripts import ViewScript
from tamis.script import Script, parse_script
from tamis.script.budget import CURRENT
from tamis.script.casts import cast_to
from tamis.script.contexts import RUNTIME_FIELD
from tamis.script.program import compile_script
from tamis.script.values import to_json
from tamis.view.view import View

BYTES_PER_VALUE = 48

Part = tuple[Any, Any]  # one doc or several, and one encoded value or a column of them


def check_scripts(mapping: Mapping) -> None:
    for runtime in mapping.runtime.values():
        if runtime.script is not None:
            compile_script(_script_of(runtime).painless({}), RUNTIME_FIELD)


def _script_of(runtime: RuntimeField) -> Script:
    script = parse_script(runtime.script)
    if script.id is not None:
        raise IllegalArgumentError(f"stored scripts are not supported for runtime field [{runtime.field.name}]")
    return script


def runtime_values(runtime: RuntimeField, view: View, docs: I64, context: RequestContext) -> tuple[I64, NDArray[Any]]:
    """A doc for each value, ascending, and the values: int64, or objects that are terms."""
    kind = np.int64 if isinstance(runtime.field, NumbersField) else object
    owners, values = [np.zeros(0, np.int64)], [np.zeros(0, kind)]
    for group, value in (_from_source if runtime.script is None else _from_script)(runtime, view, docs, context):
        owners.append(np.atleast_1d(group))
        values.append(np.empty(len(owners[-1]), kind))
        values[-1][:] = value
        size = BYTES_PER_VALUE + (len(value) if kind is object else 0)
        context.reserve(len(owners[-1]) * size, f"the values of runtime field [{runtime.field.name}]")
    all_owners = np.concatenate(owners)
    order = np.argsort(all_owners, kind="stable")
    return all_owners[order], np.concatenate(values)[order]


def _from_source(runtime: RuntimeField, view: View, docs: I64, context: RequestContext) -> Iterator[Part]:
    for doc in docs.tolist():
        if context.must_stop():
            return
        source = view.mapping.source.visible(view.stored([doc])[0].source) or b"{}"
        yield from ((doc, value) for value in _well_formed(runtime.field, source, runtime.field.name))


def _well_formed(field: FieldType, document: bytes, path: str) -> Iterator[Any]:
    for value in values_at(read_value(document), path, field.takes_objects):
        with suppress(IllegalArgumentError):
            if value is not None and (encoded := field.encode(value)) is not None:
                yield encoded


def _from_script(runtime: RuntimeField, view: View, docs: I64, context: RequestContext) -> Iterator[Part]:
    def encode_emitted(_: Any) -> list[Any]:
        emitted = CURRENT.get().emitted
        if runtime.member is None:
            return [_encoded(runtime.field, value) for value in emitted]
        return list(_well_formed(runtime.field, msgspec.json.encode(to_json(emitted)), runtime.member))

    script = ViewScript(_script_of(runtime), RUNTIME_FIELD, view, context)
    for part, rows, values in script.groups(docs, None, encode_emitted, runtime.ignores_errors):
        yield from ((docs[part][rows], value) for value in values)


def _encoded(field: FieldType, value: Any) -> Any:
    """Numbers and dates stay columns."""
    if field.type in ("long", "date"):
        return cast_to("long")(value)
    if field.type == "double":
        assert isinstance(field, NumbersField)
        bits = np.atleast_1d(cast_to("double")(value)).view(np.int64)
        return field.as_doubles(bits).view(np.int64)  # on a double's bits, decoding is its own inverse
    wanted = {"boolean": "boolean", "geo_point": "GeoPoint"}.get(field.type, "String")
    if value is None:
        raise ValueError(f"runtime field [{field.name}] cannot emit null")
    return field.encode(to_json(cast_to(wanted)(value)))
