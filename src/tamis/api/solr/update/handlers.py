"""Carries out an update's commands in their order. Neighbouring writes go as one bulk."""

import math
from typing import Any

from tamis.api.solr.bodies import FORM, JSON, ContentTypeError, decode_text, media_type
from tamis.api.solr.params import Params, UnservedError
from tamis.api.solr.routes import COMMON_PARAMS, Request, Routes, Sections
from tamis.api.solr.schema.schema import VERSION, schema_of
from tamis.api.solr.select.queries import Queries
from tamis.api.solr.targets import written_index
from tamis.api.solr.update.commands import Add, Command, Commit, Delete, DeleteByQuery
from tamis.api.solr.update.csv_format import CSV_PARAMS, read_csv
from tamis.api.solr.update.json_format import read_json
from tamis.api.solr.update.operations import MUST_EXIST, Translator, expected_version
from tamis.api.solr.update.xml_format import read_xml
from tamis.api.solr.versions import version_of
from tamis.errors import IllegalArgumentError, TamisError, VersionConflictError
from tamis.hits.fetch import FetchOptions
from tamis.node import broadcast
from tamis.node.node import Node
from tamis.node.operations import Operation, WriteOptions, Written
from tamis.node.reindexing.changes import Deletion
from tamis.node.reindexing.job import Reindexing
from tamis.node.reindexing.sources import LocalSource
from tamis.node.reindexing.worker import Plan
from tamis.node.search import DEFAULT_SEARCH_OPTIONS
from tamis.node.security.access import needs, require
from tamis.node.updates import DocumentMissingError
from tamis.node.writing import write
from tamis.search.request import parse_search
from tamis.settings import values

routes = Routes()

_PATHS = tuple(f"{{index}}/update{path}" for path in ("", "/json", "/json/docs", "/csv"))
_COMMIT_OPTIONS = ("softCommit", "expungeDeletes", "maxSegments", "waitSearcher", "waitFlush", "openSearcher")
_OPTIONS = {
    Add: ("commitWithin", "overwrite", "boost"),
    Delete: ("commitWithin", VERSION, "version"),
    DeleteByQuery: ("commitWithin",),
    Commit: _COMMIT_OPTIONS,
}
_PARAMS = (
    *("commit", "optimize", "commitWithin", "overwrite", VERSION, "versions", "failOnVersionConflicts", "min_rf"),
    *_COMMIT_OPTIONS,
)
_TYPES = {JSON: "json", "text/json": "json", "application/xml": "xml", "text/xml": "xml"}
_TYPES |= {"application/csv": "csv", "text/csv": "csv"}
_BULK_TASK = "indices:data/write/bulk"
_MEMORY_PER_DOCUMENT = 256  # bytes, beside the document itself
_LARGEST_READ_ON_LOOP = 4 << 20  # bytes of JSON; the other formats take some thirty times as long
_DELETED_AT_ONCE = 1000
_SCROLL_SECONDS = 300.0


@routes.add("GET POST", *_PATHS, params=(*_PARAMS, *CSV_PARAMS), changes=True, takes_content=True)
@needs(index="create_doc delete")
async def update(node: Node, request: Request) -> Sections:
    await node.pools.write.take_turn()
    run = _Run(node, request)
    await node.tasks.run(_BULK_TASK, request.path["index"], run.perform(), cancellable=False)
    return {name: request.params.named_list(pairs) for name, pairs in run.versions.items()}


def _commands(request: Request) -> list[Command]:
    """Those of the body, and then that of the parameters."""
    params, commands = request.params, _read(request)
    if params.flag("commit") or params.flag("softCommit") or params.flag("optimize"):
        options = Params({name: params[name] for name in _COMMIT_OPTIONS if name in params})
        commands.append(Commit(params.flag("optimize"), options))
    elif not request.body.strip():
        raise IllegalArgumentError("missing content stream")
    return commands


def _read(request: Request) -> list[Command]:
    body, content_type = request.body, request.content_type
    if not body.strip():
        return []
    kind = _TYPES.get(media_type(content_type))
    if media_type(content_type) == FORM:  # what curl says unless it is told otherwise
        kind = "xml" if body.lstrip().startswith(b"<") else "json"
    if request.url_path.endswith(("/json", "/docs", "/csv")):
        kind = "csv" if request.url_path.endswith("/csv") else "json"
    if kind in ("json", "xml"):
        at_root = ("split",) if request.params.get("split") == ["/"] else ()  # where JSON is split anyway
        request.params.check((*COMMON_PARAMS, *_PARAMS, *at_root), f"parameter of an update in {kind.upper()}")
    # Each document takes at least one of these characters.
    most_documents = body.count({"json": b"{", "xml": b"<"}.get(kind or "", b"\n"))
    request.context.reserve(most_documents * _MEMORY_PER_DOCUMENT, "an update of so many documents")
    if kind == "json":
        return read_json(body, content_type, has_commands=not request.url_path.endswith("/docs"))
    if kind == "xml":
        return read_xml(body, content_type)
    if kind == "csv":
        return read_csv(decode_text(body, content_type), request.params)
    raise ContentTypeError(content_type, *_TYPES)


class _Run:
    def __init__(self, node: Node, request: Request) -> None:
        self._node = node
        self._request = request
        self._name = request.path["index"]
        self._index = written_index(node, self._name)
        self._version = request.params.value(VERSION, values.integer(-values.MAX_LONG, values.MAX_LONG), 0)
        self._fails_on_conflicts = request.params.flag("failOnVersionConflicts", True)
        self._shows_versions = request.params.flag("versions")
        self._visible_within = _commit_within(request.params)
        self._must_exist: set[int] = set()  # the identities of such deletes
        self.versions: dict[str, list[tuple[str, int]]] = {}

    async def perform(self) -> None:
        """Nothing is written unless all of it can be read."""
        is_quick = len(self._request.body) < _LARGEST_READ_ON_LOOP // (1 if self._request.body[:1] == b"[" else 32)
        steps = self._plan() if is_quick else await self._node.pools.write.run(self._plan)
        for step in steps:
            if isinstance(step, list):
                self._judge(await write(self._node, self._request.context, step, WriteOptions()))
            elif isinstance(step, Commit):
                await self._commit(step)
            else:
                await self._refresh()  # a search would not see the latest writes
                await self._delete_matches(step)
        if self._visible_within < self._index.settings.refresh_interval:
            await self._refresh()

    def _plan(self) -> list[list[Operation] | Commit | dict[str, Any]]:
        translator = Translator(schema_of(self._index.mapping), self._name, self._version)
        steps: list[Any] = []
        for command in _commands(self._request):
            self._visible_within = min(self._visible_within, _commit_within(command.options))
            command.options.check(_OPTIONS[type(command)], "option of an update command")
            if isinstance(command, Commit):
                steps.append(command)
            elif isinstance(command, DeleteByQuery):
                if not command.query.strip():
                    raise IllegalArgumentError("the query of a delete is empty")
                steps.append(Queries([self._index], self._request.params).read(command.query))
            else:
                if not (steps and isinstance(steps[-1], list)):
                    steps.append([])
                steps[-1] += self._operations(translator, command)
        return [step for step in steps if step]

    def _operations(self, translator: Translator, command: Add | Delete) -> list[Operation]:
        if isinstance(command, Add):
            if not self._request.params.under(command.options).flag("overwrite", True):
                raise UnservedError("parameter", "overwrite=false")
            return translator.additions(command)
        operation = translator.deletion(command)
        if expected_version(command, self._version) == MUST_EXIST:
            self._must_exist.add(id(operation))
        return [operation]

    def _judge(self, written: Written) -> None:
        """Raises the first failure. The other writes stand."""
        results = written.results
        if not (self._shows_versions or self._must_exist or any(isinstance(r, TamisError) for r in results.values())):
            return
        for position, operation in enumerate(written.operations):
            result = results[position]
            if isinstance(result, TamisError):
                self._fail(operation, result)
            elif id(operation) in self._must_exist and result.result == "not_found":
                self._fail(operation, DocumentMissingError(operation.id))
            elif self._shows_versions:
                section, sign = ("deletes", -1) if operation.is_delete else ("adds", 1)
                version = sign * version_of(result.primary_term, result.seq_no)
                self.versions.setdefault(section, []).append((operation.id, version))

    def _fail(self, operation: Operation, error: TamisError) -> None:
        if not isinstance(error, VersionConflictError | DocumentMissingError):
            error.reason = f"ERROR: [doc={operation.id[:200]}] {error.reason}"
            raise error
        if self._fails_on_conflicts:
            is_missing = isinstance(error, DocumentMissingError)
            raise VersionConflictError(
                f"Document not found for update.  id={operation.id}"
                if is_missing
                else f"version conflict for {operation.id}"
            )

    @needs(index="read")
    async def _delete_matches(self, query: dict[str, Any]) -> None:
        """A document that is written meanwhile stays."""
        require(self._name, "delete")
        search = parse_search({"query": query, "size": _DELETED_AT_ONCE})
        search.fetch = FetchOptions(source=None, seq_no_primary_term=True)
        source = LocalSource(self._node.resolve([self._name]).only([self._index]), search, DEFAULT_SEARCH_OPTIONS)
        plan = Plan(source, Deletion(), None, True, math.inf, _SCROLL_SECONDS, WriteOptions())
        if failures := (await Reindexing(self._node, plan, 1, refreshes=False).run())["failures"]:
            raise TamisError(f"the delete by query failed: {failures[0]}")

    async def _commit(self, commit: Commit) -> None:
        node, context, indices, options = self._node, self._request.context, [self._index], commit.options
        if commit.optimizes or options.flag("expungeDeletes"):
            require(self._name, "maintenance")
            segments = options.value("maxSegments", values.integer(1), 1) if commit.optimizes else None
            await self._refresh()
            _check(
                await broadcast.force_merge(node, context, indices, broadcast.ForceMerge(segments, segments is None))
            )
        if options.flag("openSearcher", True):
            await self._refresh()
        if not options.flag("softCommit"):
            _check(await broadcast.flush(node, context, indices))

    async def _refresh(self) -> None:
        _check(await broadcast.refresh(self._node, self._request.context, [self._index]))


def _commit_within(options: Params) -> float:
    """In seconds."""
    return options.limit("commitWithin", -1) / 1000 if options.text("commitWithin", "-1") != "-1" else math.inf


def _check(outcome: broadcast.Outcome[None]) -> None:
    if outcome.failures:
        raise outcome.failures[0].error
