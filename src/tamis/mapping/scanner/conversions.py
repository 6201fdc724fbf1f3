"""The values that the kernels leave to the field types, and how they join the rest in a batch."""

from contextlib import suppress
from typing import cast

import numpy as np

from tamis.errors import BadRequestError, IllegalArgumentError, TamisError
from tamis.mapping.fields import FieldType
from tamis.mapping.scanner.documents import Documents
from tamis.mapping.scanner.messages import describe_value
from tamis.mapping.scanner.table import IGNORED_FIELD, PathTable
from tamis.mapping.scanner.tokenizer import NONE, Kind
from tamis.mapping.scanner.values import Deferred, Output
from tamis.native import PADDING, Array, Bytes
from tamis.segment.batch import Value

LEAST_TOGETHER = 16  # fewer strings are converted faster one by one
MAX_IGNORED_NAME = 1024  # characters; a name in `_ignored` is a term


class Conversions:
    def __init__(self, documents: Documents, errors: dict[int, TamisError], ignores_conflicts: bool) -> None:
        """A value that does not fit adds its document to `errors`, unless it is to be ignored."""
        self._ignores_conflicts = ignores_conflicts
        self._passed_over: list[tuple[int, bytes]] = []  # a document, and the path of a member that has no place
        self._documents = documents
        self._errors = errors
        self._seen_count = 0
        self._converted: list[tuple[int, int, int | bytes]] = []  # a value's place, its field, and what it holds
        self._single_values: set[tuple[int, int, str]] = set()  # a document, a row of it, and a field that takes one

    def catch_up(self, output: Output, table: PathTable) -> None:
        """Converts what has been deferred since the last call."""
        if output.deferred_count > self._seen_count:
            waiting = output.deferred[self._seen_count : output.deferred_count]
            ready = self._convert_strings(waiting, table) if len(waiting) >= LEAST_TOGETHER else {}
            for deferred in waiting.tolist():
                if converted := ready.get(deferred[1]):
                    self._converted.append(converted)
                else:
                    self._convert(output, table, *deferred)
            self._seen_count = output.deferred_count

    def _convert_strings(self, waiting: Array[Deferred], table: PathTable) -> dict[int, tuple[int, int, bytes]]:
        """Those of the fields that take many at once, by their places."""
        ready: dict[int, tuple[int, int, bytes]] = {}
        strings = waiting[(waiting["kind"] == Kind.STRING) & (waiting["key_start"] >= waiting["key_end"])]
        targets, counts = np.unique(strings["target"], return_counts=True)
        for target in targets[counts >= LEAST_TOGETHER].tolist():
            field, own = table.target_fields[target], strings[strings["target"] == target]
            with suppress(BadRequestError):
                if all_held := field.encode_all(map(self._documents.text, own["start"].tolist(), own["end"].tolist())):
                    places, index = own["value"].tolist(), table.spec_index(field)
                    ready |= {place: (place, index, held) for place, held in zip(places, all_held, strict=True)}
        return ready

    def _convert(self, output: Output, table: PathTable, document: int, place: int, target: int, *token: int) -> None:
        if document in self._errors:
            return
        field, (kind, start, end, key_start, key_end) = table.target_fields[target], token
        value = field.null_value if kind == Kind.NULL else self._documents.value(document, kind, start, end)
        if key_start < key_end:
            value = {self._documents.text(key_start, key_end): value}
        is_misplaced_object = isinstance(value, dict) and not field.takes_objects
        try:
            if is_misplaced_object:
                raise IllegalArgumentError(f"Expected a value of type [{field.type}] but found an object")
            if field.takes_one_value:
                self._check_single(document, output.values["child"].item(place), field)
            entries = field.entries(value, self._documents.identity(document))
            self._converted += [(place, table.spec_index(part), held) for part, held in entries if held is not None]
        except BadRequestError as problem:
            if self._ignores_conflicts or (field.ignore_malformed and not is_misplaced_object):
                self._converted.append((place, IGNORED_FIELD, field.name.encode()))
            else:
                reason = describe_value(field, self._documents.ids[document], value)
                self._errors[document] = self._documents.error(document, start, reason)
                self._errors[document].__cause__ = problem

    def note_ignored(self, document: int, path: str) -> None:
        """For a member that the walk has left out."""
        self._passed_over.append((document, path[:MAX_IGNORED_NAME].encode()))

    def _check_single(self, document: int, row: int, field: FieldType) -> None:
        if (document, row, field.name) in self._single_values:
            raise IllegalArgumentError(
                f"[{field.type}] fields do not support indexing multiple values for the same field [{field.name}] in "
                "the same document"
            )
        self._single_values.add((document, row, field.name))

    def finish(self, output: Output) -> tuple[Array[Value], Bytes]:
        """All values and their text. They are copied, since the output has room to spare and batches are kept."""
        values = cast(Array[Value], np.frombuffer(bytearray(output.values[: output.value_count]), Value.dtype))
        text = bytearray(output.text[: output.text_size])
        if self._converted:
            values = self._fill_in(values, text)
        if self._passed_over:
            values = self._with_passed_over(values, text)
        if self._errors:
            values["field"][np.isin(values["document"], list(self._errors))] = NONE
        text += bytes(PADDING)
        return values, np.frombuffer(text, np.uint8)

    def _with_passed_over(self, values: Array[Value], text: bytearray) -> Array[Value]:
        rows = []
        for document, name in self._passed_over:
            rows.append((document, 0, IGNORED_FIELD, len(name), len(text)))
            text += name
        marks = np.array(rows, Value.dtype)
        return cast(Array[Value], np.insert(values, values["document"].searchsorted(marks["document"]), marks))

    def _fill_in(self, values: Array[Value], text: bytearray) -> Array[Value]:
        """Each entry of a value gets a copy of the value's place, and all keep their order."""
        rows = []
        for place, field, encoded in self._converted:
            if isinstance(encoded, int):
                rows.append((place, field, 0, encoded))
            else:
                rows.append((place, field, len(encoded), len(text)))
                text += encoded
        places, fields, lengths, numbers = np.array(rows).T
        repeats = np.maximum(np.bincount(places, minlength=len(values)), 1)
        if repeats.max() > 1:
            values = cast(Array[Value], np.repeat(values, repeats))
            places = (np.cumsum(repeats) - repeats)[places] + np.arange(len(places)) - places.searchsorted(places)
        values["field"][places], values["length"][places], values["number"][places] = fields, lengths, numbers
        values["child"][places[fields == IGNORED_FIELD]] = 0
        return values
