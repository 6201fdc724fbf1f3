"""Scans documents and shows the result as plain values."""

import json

from tamis.mapping.mapping import Mapping
from tamis.segment.schema import TermsSpec
from tamis.settings import IndexSettings


def create(properties=None, settings=None, **root):
    return Mapping.create({**root, "properties": properties or {}}, IndexSettings(settings))


def scan(mapping, *documents):
    sources = [document if isinstance(document, bytes) else json.dumps(document).encode() for document in documents]
    return mapping.scan(sources, [str(number) for number in range(len(sources))])


def encoded_values(scanned, document=0, row=0):
    """Each field's terms or int64 numbers."""
    batch, found = scanned.batch, {}
    for value_document, child, field, length, number in batch.values.tolist():
        if (value_document, child) == (document, row) and field >= 0:
            spec = batch.fields[field]
            held = batch.text[number : number + length].tobytes() if isinstance(spec, TermsSpec) else number
            found.setdefault(spec.name, []).append(held)
    return found


def shown_values(scanned, document=0, row=0):
    assert document not in scanned.errors, scanned.errors[document]
    return {
        name: [scanned.mapping.field(name).formatted(value) for value in values]
        for name, values in encoded_values(scanned, document, row).items()
    }


def indexed(mapping, document):
    return shown_values(scan(mapping, document))


def refusal(mapping, document):
    """The error as JSON text, causes included."""
    scanned = scan(mapping, document)
    assert scanned.errors[0].status == 400
    assert scanned.mapping is mapping
    assert encoded_values(scanned) == {}
    return json.dumps(scanned.errors[0].describe(), ensure_ascii=False)
