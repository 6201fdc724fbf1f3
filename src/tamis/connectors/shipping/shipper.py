"""Moves events from every input to the sink, until the inputs end or it is told to stop."""

import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

from tamis.connectors.checkpoint import Checkpoint
from tamis.connectors.client import Client, RefusedError, ServerError
from tamis.connectors.patience import Patience
from tamis.connectors.shipping.documents import Documents
from tamis.connectors.shipping.events import Cutter, Piece
from tamis.connectors.shipping.files import STATE_VERSION, Files, State
from tamis.connectors.shipping.inbox import Inbox, read_pipe, syslog_port
from tamis.connectors.shipping.witness import SearchWitness
from tamis.connectors.sink import Sink
from tamis.connectors.writes import Rejection, Tally
from tamis.errors import IllegalArgumentError

POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Inputs:
    patterns: list[str]
    standard_input: bool
    syslog: str | None
    state: Path
    cutter: Cutter
    once: bool


class Shipper:
    def __init__(self, client: Client, index: str, documents: Documents, note: Callable[[str], None]) -> None:
        self.stopping = threading.Event()
        self.skipped_files = False
        self._client = client
        self._documents = documents
        self._note = note
        self._noted: set[str] = set()
        self._patience = Patience(endless=True, on_trouble=note, exhausted=self.stopping)
        self._witness = SearchWitness(client, index, self._note_once)
        self._sink = Sink(client, index, _give_up, patience=self._patience, witness=self._witness)
        self._inbox = Inbox()

    def require_pipeline(self, name: str) -> None:
        """Without this, a misspelt name would have every line stored raw."""
        try:
            self._patience.call(lambda: self._client.call("GET", f"/_ingest/pipeline/{quote(name, safe='')}"))
        except RefusedError as refusal:
            if refusal.http_status == HTTPStatus.NOT_FOUND:
                raise IllegalArgumentError(f"the pipeline [{name}] does not exist") from None
            if refusal.http_status != HTTPStatus.FORBIDDEN:  # a user may write through what it may not read
                raise

    def run(self, inputs: Inputs) -> Tally:
        with ExitStack() as stack:
            files = pipe = None
            if inputs.patterns:
                checkpoint = stack.enter_context(Checkpoint(inputs.state, "ship", STATE_VERSION, State))
                files = Files(inputs.patterns, checkpoint, inputs.cutter, inputs.once, self._note_once)
                stack.enter_context(closing(files))
            if inputs.syslog:
                address = stack.enter_context(syslog_port(inputs.syslog, self._inbox))
                self._note(f"Listening for syslog on {address}, UDP and TCP.")
            if inputs.standard_input:
                pipe = self._start_pipe(inputs.cutter, stack)
            with self._sink:
                self._follow(files, pipe, endless=bool(inputs.syslog or (files and not inputs.once)))
                self._sink.flush()
            self.skipped_files = bool(files and files.failed)
        self._patience.call(lambda: self._witness.look_again(at_once=True))
        with suppress(ServerError):  # it only hastens what happens anyway
            self._witness.refresh()
        return self._sink.tally

    def _follow(self, files: Files | None, pipe: Future[None] | None, endless: bool) -> None:
        finished = False
        while not finished:
            finished = self.stopping.is_set() or not endless
            if files and not self.stopping.is_set():
                self._send(files.read())
            busy = bool(files and files.behind and not self.stopping.is_set())
            finished = finished and not busy and (pipe is None or pipe.done())
            self._send(self._inbox.take(0 if busy or finished else POLL_SECONDS))
            self._sink.tick()
            if files and not busy:
                files.save()
            if pipe and pipe.done():
                pipe.result()
            self._patience.call(self._witness.look_again)

    def _send(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            for write in self._documents.of(piece):
                self._sink.add(write)
            self._sink.mark(piece.acknowledged)

    def _start_pipe(self, cutter: Cutter, stack: ExitStack) -> Future[None]:
        reader = stack.enter_context(ThreadPoolExecutor(1))
        pipe = reader.submit(read_pipe, sys.stdin.fileno(), self._inbox, cutter, self.stopping)
        stack.callback(self._release, pipe)
        return pipe

    def _release(self, pipe: Future[None]) -> None:
        """After an error, the reader may be waiting for room in the inbox."""
        while not pipe.done():
            self.stopping.set()
            self._inbox.take(POLL_SECONDS)

    def _note_once(self, message: str) -> None:
        if message not in self._noted:
            self._noted.add(message)
            self._note(message)


def _give_up(rejection: Rejection) -> NoReturn:
    """Not even the bare text was accepted, so the fault is the index's. The offsets stay where they are."""
    raise ServerError(f"the server refuses even the raw text of {rejection}")
