"""Turns a batch of JSON documents into values for the segment builder.

The kernels do all that is common. They stop for an unknown field or a faulty document, and they set rare values aside
for the field types to convert. Either way each document is read once.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from tamis.errors import BadRequestError, DocumentParsingError, IllegalArgumentError, TamisError
from tamis.mapping.dynamic import Draft, StrictMappingError
from tamis.mapping.fields.base import NumberText
from tamis.mapping.scanner.messages import describe_flaw, describe_stop, describe_value, locate
from tamis.mapping.scanner.table import IGNORED_FIELD
from tamis.mapping.scanner.tokenizer import NONE, Flaw, Kind
from tamis.mapping.scanner.walker import Stop, Walk, walk_documents
from tamis.mapping.source import read_value
from tamis.native import PADDING, Array
from tamis.segment.batch import DocumentBatch, Value

if TYPE_CHECKING:
    from tamis.mapping.mapping import Mapping

MAX_BATCH_BYTES = (1 << 31) - 64  # positions are int32


class Scan(NamedTuple):
    batch: DocumentBatch
    errors: dict[int, TamisError]  # by the document's place in the batch
    mapping: "Mapping"  # the same object, unless documents that passed added fields
    sources: Sequence[bytes]  # what to store for each document


class BatchScanner:
    def __init__(self, mapping: "Mapping", sources: Sequence[bytes], ids: Sequence[str]) -> None:
        self._mapping = mapping
        self._sources = sources
        self._ids = ids
        self._starts = list(accumulate([len(source) + 1 for source in sources], initial=0))
        if self._starts[-1] > MAX_BATCH_BYTES:
            raise IllegalArgumentError("a batch of documents must be smaller than 2 GB")
        self._data = bytearray(1).join([*sources, bytes(2 * PADDING)])
        self._row_counts = np.ones(len(sources), np.int32)
        self._walk = Walk(
            data=np.frombuffer(self._data, np.uint8), starts=np.array(self._starts), row_counts=self._row_counts
        )
        self._table = mapping.paths
        self._draft: Draft | None = None
        self._errors: dict[int, TamisError] = {}
        self._deferred_done = 0
        self._converted: list[tuple[int, int, int | bytes]] = []  # a value's place, its field, and what it holds

    def run(self) -> Scan:
        while stop := walk_documents(self._walk, self._table.paths, len(self._sources)):
            self._finish_document(stop)
        self._convert_deferred()
        mapping, sources = self._mapping, self._sources
        if self._draft is not None and len(self._draft.tree.entries) > len(mapping.tree.entries):
            mapping = mapping.with_tree(self._draft.tree)
        if not mapping.source.is_verbatim:
            to_store = mapping.source.to_store
            sources = [source if index in self._errors else to_store(source) for index, source in enumerate(sources)]
        return Scan(self._build_batch(), self._errors, mapping, sources)

    def _finish_document(self, stop: int) -> None:
        """Takes the document at which the walk stopped to its end. Only if it passes do the fields it added stay."""
        walk = self._walk
        document = walk.document
        try:
            while stop:
                self._resolve(Stop(stop))
                stop = walk_documents(walk, self._table.paths, document + 1)
        except BadRequestError as error:
            self._errors[document] = error
            walk.document, walk.depth = document + 1, 0
        if self._draft is not None:
            self._convert_deferred()
            if document in self._errors:
                self._draft.discard()
            else:
                self._draft.keep()

    def _resolve(self, stop: Stop) -> None:
        """Extends the mapping so that the walk can go on, or raises the document's error."""
        walk = self._walk
        document, tape = walk.document, walk.tape
        if stop is Stop.FLAWED_JSON:
            offset = tape.flaw_start - self._starts[document]
            flaw = describe_flaw(
                Flaw(tape.flaw), self._sources[document], offset, self._data[tape.flaw_start : tape.flaw_end]
            )
            raise self._error(document, tape.flaw_start, f"failed to parse: {flaw}")

        path = self._table.node_paths[walk.node]
        position = int(tape.tokens[min(walk.at, tape.count - 1)]["start"])
        if stop not in (Stop.UNKNOWN_FIELD, Stop.UNMAPPED_COPIES, Stop.STRICT):
            raise self._error(document, position, describe_stop(stop, path, self._mapping.settings))
        try:
            self._map_field(stop, path)
        except StrictMappingError as error:
            raise StrictMappingError(f"{self._locate(document, position)} {error.reason}") from None
        except BadRequestError as error:
            raise self._error(document, position, f"failed to parse: {error.reason}") from error

    def _map_field(self, stop: Stop, path: str) -> None:
        walk = self._walk
        key = self._data[walk.key_start : walk.key_end].decode()
        if stop is Stop.STRICT:
            raise StrictMappingError.about(path, key)
        if self._draft is None:
            self._draft = Draft(self._mapping.tree)
            self._table = self._draft.table
        sample: Any = {}
        if walk.sample != NONE:
            kind, start, end, *_ = walk.tape.tokens[walk.sample].tolist()
            sample = {} if kind == Kind.OBJECT else self._read_token(walk.document, kind, start, end)
        if stop is Stop.UNKNOWN_FIELD:
            self._draft.add_field(path, key, sample)
        else:
            self._draft.add_copies(path, sample)

    def _read_token(self, document: int, kind: int, start: int, end: int) -> Any:
        if kind == Kind.STRING:
            return self._data[start:end].decode()
        if kind in (Kind.INTEGER, Kind.DECIMAL):
            return NumberText(self._data[start:end], "ascii")
        # Strings inside a container have been unescaped in the data, so the source is read instead.
        return read_value(self._sources[document][start - self._starts[document] : end - self._starts[document]])

    def _convert_deferred(self) -> None:
        output = self._walk.output
        if output.deferred_count == self._deferred_done:
            return
        for document, place, target, kind, start, end in output.deferred[
            self._deferred_done : output.deferred_count
        ].tolist():
            if document in self._errors:
                continue
            field = self._table.target_fields[target]
            value = field.null_value if kind == Kind.NULL else self._read_token(document, kind, start, end)
            try:
                if kind == Kind.OBJECT and not field.takes_objects:
                    raise IllegalArgumentError(f"Expected a value of type [{field.type}] but found an object")
                encoded = field.encode(value)
            except BadRequestError as problem:
                if field.ignore_malformed and (kind != Kind.OBJECT or field.takes_objects):
                    self._converted.append((place, IGNORED_FIELD, field.name.encode()))
                    continue
                self._errors[document] = self._error(document, start, describe_value(field, self._ids[document], value))
                self._errors[document].__cause__ = problem
            else:
                if encoded is not None:
                    self._converted.append((place, self._table.spec_index(field), encoded))
        self._deferred_done = output.deferred_count

    def _build_batch(self) -> DocumentBatch:
        """Copies the output, which has room to spare, since the batch is kept until the next refresh."""
        output = self._walk.output
        values = cast(Array[Value], np.frombuffer(bytearray(output.values[: output.value_count].data), Value.dtype))
        text = bytearray(output.text[: output.text_size].data)
        if self._converted:
            places, fields, lengths, numbers = [], [], [], []
            for place, field, encoded in self._converted:
                places.append(place)
                fields.append(field)
                if isinstance(encoded, int):
                    lengths.append(0)
                    numbers.append(encoded)
                else:
                    lengths.append(len(encoded))
                    numbers.append(len(text))
                    text += encoded
            values["field"][places], values["length"][places], values["number"][places] = fields, lengths, numbers
            values["child"][values["field"] == IGNORED_FIELD] = 0
        if self._errors:
            values["field"][np.isin(values["document"], list(self._errors))] = NONE
        text += bytes(PADDING)
        return DocumentBatch(self._table.specs, values, np.frombuffer(text, np.uint8), self._row_counts)

    def _locate(self, document: int, position: int) -> str:
        return locate(self._sources[document], position - self._starts[document])

    def _error(self, document: int, position: int, reason: str) -> DocumentParsingError:
        return DocumentParsingError(f"{self._locate(document, position)} {reason}")
