"""`POST /_load/INDEX`: what `tamis load` does, for a file in the request's body.

The loader runs on a thread and calls the REST API as the user who sent the file, so it can do nothing that they cannot.
"""

import asyncio
import contextvars
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qsl

import msgspec

from tamis.api.elastic.app import ElasticApi
from tamis.api.elastic.media import JSON, MediaTypeError
from tamis.api.router import Reply, percent_decode
from tamis.connectors.client import Client, RefusedError, ServerError, explain
from tamis.connectors.files.documents import KINDS
from tamis.connectors.files.source import BINARY_SUFFIXES, JSON_SUFFIXES, TABLE_SUFFIXES, InputError, Source, suffix_of
from tamis.connectors.files.table import TableOptions
from tamis.connectors.loader import Loader
from tamis.connectors.writes import Rejection, Tally
from tamis.errors import IllegalArgumentError
from tamis.server.bodies import BodyTooLargeError

FILE_TYPE = "application/octet-stream"  # which no form can send
LISTED_MESSAGES = 100
PIECE_BYTES = 1 << 20
# Not the event loop's own threads: a load waits for work that needs one of those.
_LOADERS = ThreadPoolExecutor(2, "tamis-load")


class _Options(msgspec.Struct, forbid_unknown_fields=True):
    filename: str = "file"
    id: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header_line: int | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None


async def load_file(api: ElasticApi, target: str, headers: Mapping[str, str], body: bytes, limit: int) -> Reply:
    """`target` is the index and the query string. A gzipped file may unpack to `limit` bytes."""
    if headers.get("content-type") != FILE_TYPE:
        raise MediaTypeError(f"a file to load must be sent as [{FILE_TYPE}]")
    index, _, query = target.partition("?")
    try:
        options = msgspec.convert(dict(parse_qsl(query)), _Options, strict=False)
    except msgspec.ValidationError as problem:
        raise IllegalArgumentError(f"bad parameter of [_load]: {problem}") from None
    client = _CallersClient(api)
    try:
        outcome = await asyncio.wrap_future(_LOADERS.submit(_load, client, percent_decode(index), options, body, limit))
    except _RefusalError as refusal:
        return refusal.reply
    finally:
        client.is_abandoned = True
    return Reply(200, {"Content-Type": JSON}, msgspec.json.encode(outcome))


def _load(client: Client, index: str, options: _Options, content: bytes, limit: int) -> dict[str, object]:
    tables = TableOptions(options.separator, options.header_line, options.decimal, options.dates)
    suffix = suffix_of(Path(options.filename))
    if suffix in KINDS and suffix != ".txt":
        raise IllegalArgumentError(f"{options.filename}: only tables and JSON can be sent; use the command tamis load")
    is_telling = suffix in JSON_SUFFIXES | TABLE_SUFFIXES | BINARY_SUFFIXES
    with tempfile.TemporaryDirectory(prefix="tamis-upload-") as folder:
        path = Path(folder, f"upload{suffix if is_telling else '.txt'}")
        path.write_bytes(content)
        _check_unpacked_size(path, limit)
        report = _Report(path, options.filename)
        try:
            tally = Loader(client, index, report, options.id, None, options.encoding, tables).load([path])
        except InputError as error:
            raise IllegalArgumentError(report.renamed(str(error))) from None
    return {
        "written": tally.written,
        "rejected": tally.rejected,
        "rejections": report.rejections,
        "notes": report.notes,
    }


def _check_unpacked_size(path: Path, limit: int) -> None:
    with suppress(InputError), Source(path, None, path.parent).open_bytes() as file:  # the loader names any damage
        while file.read(PIECE_BYTES):
            if file.tell() > limit:
                raise BodyTooLargeError(limit)


class _Report:
    """The loader's first messages, with the file under the name that its sender knows."""

    def __init__(self, path: Path, name: str) -> None:
        self._path = path
        self._name = name
        self.notes: list[str] = []
        self.rejections: list[str] = []

    def renamed(self, message: str) -> str:
        return message.replace(str(self._path), self._name)

    def note(self, message: str) -> None:
        if len(self.notes) < LISTED_MESSAGES:
            self.notes.append(self.renamed(message))

    def reject(self, rejection: Rejection) -> None:
        if len(self.rejections) < LISTED_MESSAGES:
            self.rejections.append(self.renamed(str(rejection)))

    def advance(self, tally: Tally, fraction_read: float) -> None:
        """The reply comes only at the end."""


class _RefusalError(RefusedError):
    def __init__(self, reply: Reply) -> None:
        super().__init__(explain(msgspec.json.decode(reply.body)["error"]), reply.status)
        self.reply = reply


class _CallersClient(Client):
    """Calls the API from any thread, with no socket, under the rights of the request in which it was made."""

    def __init__(self, api: ElasticApi) -> None:
        self.url = "this node"
        self.is_abandoned = False  # as when the node stops
        self._api = api
        self._loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()

    def send(self, method: str, path: str, body: bytes | None = None) -> bytes:
        if self.is_abandoned:
            raise ServerError("the request has ended")
        call = self._api.handle(method, path, {"content-type": JSON}, body or b"")
        reply = self._context.copy().run(lambda: asyncio.run_coroutine_threadsafe(call, self._loop)).result()
        if reply.status >= 300:
            raise _RefusalError(reply)
        return reply.body
