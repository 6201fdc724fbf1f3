"""The processor that hashes fields, byte for byte as Elasticsearch does."""

import base64
import hashlib
import struct
from collections.abc import Callable, Iterator
from typing import Any

import mmh3

from tamis.errors import IllegalArgumentError
from tamis.ingest.document import Document, Step
from tamis.ingest.options import Options
from tamis.ingest.paths import ABSENT, Path
from tamis.ingest.values import INTEGERS, LONGS

_METHODS: dict[str, Callable[[bytes], bytes]] = {
    "MD5": lambda data: hashlib.md5(data, usedforsecurity=False).digest(),
    "SHA-1": lambda data: hashlib.sha1(data, usedforsecurity=False).digest(),
    "SHA-256": lambda data: hashlib.sha256(data).digest(),
    "SHA-512": lambda data: hashlib.sha512(data).digest(),
    "MurmurHash3": lambda data: struct.pack(">qq", *mmh3.hash64(data)),
}


def fingerprint(options: Options) -> Step:
    fields = [Path(name) for name in sorted(options.texts("fields"))]
    if not fields:
        raise options.fault("fields", "must specify at least one field")
    target, salt = options.path("target_field", "fingerprint"), options.text("salt", "").encode()
    digest, ignore_missing = _METHODS[options.choice("method", _METHODS, "SHA-1")], options.flag("ignore_missing")

    def step(document: Document) -> None:
        values = []
        for field in fields:
            if (value := field.find(document)) is not None and value is not ABSENT:
                values.append(value)
            elif not ignore_missing:
                raise IllegalArgumentError(f"missing field [{field}] when calculating fingerprint")
        if values:
            target.set(document, base64.b64encode(digest(b"\0".join([salt, *_pieces(values)]))).decode())

    return step


def _pieces(value: Any) -> Iterator[bytes]:
    if type(value) is dict:
        yield from _pieces([[key, value[key]] for key in sorted(value)])
    elif type(value) is list:
        for element in value:
            yield from _pieces(element)
    elif type(value) is bool:
        yield b"\1" if value else b"\2"
    elif type(value) is float:
        yield struct.pack("<d", value)
    elif type(value) is int and value in LONGS:
        yield struct.pack("<i" if value in INTEGERS else "<q", value)
    else:
        yield b"" if value is None else str(value).encode()
