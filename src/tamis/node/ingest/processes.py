"""Runs the pipelines of large bulks in other processes.

Pipelines are Python for each document. In the node's own process they would hold the GIL for most of a bulk, and leave
the other cores idle. A process keeps nothing but compiled pipelines, so it may end at any time.
"""

import gc
import os
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from msgspec import Struct

from tamis.cluster.transport import codec
from tamis.context import RequestContext
from tamis.errors import TamisError, as_tamis_error
from tamis.node.ingest.compiled import Compiled, Definitions
from tamis.node.ingest.messages import Group, Ingested

IDLE_SECONDS = 60.0  # after which a process ends, to give its memory back


class _Job(Struct):
    definitions: Definitions | None  # if they have changed
    groups: list[Group]
    memory_budget: int


class _Reply(Struct):
    done: Ingested | None
    error: TamisError | None
    memory_taken: int = 0


class _Process:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()], start_new_session=True
            )
        self._has_greeted = False
        self._definitions: Definitions | None = None

    def run(self, definitions: Definitions, groups: list[Group], memory_budget: int) -> _Reply | None:
        """None while it is starting. Raises EOFError or OSError if it has ended."""
        if not self._has_greeted:
            if not self._connection.poll():
                return None
            self._has_greeted = bool(self._connection.recv_bytes())
        job = _Job(None if definitions is self._definitions else definitions, groups, memory_budget)
        self._connection.send_bytes(codec.encode(job))
        self._definitions = definitions
        reply: _Reply = codec.decoder(_Reply).decode(self._connection.recv_bytes())
        return reply

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._connection.close()


class Processes:
    """There are as many as threads have called `run` at once."""

    def __init__(self) -> None:
        self._idle: list[_Process] = []

    def run(self, definitions: Definitions, groups: list[Group], context: RequestContext) -> Ingested | None:
        """None if the caller must do the work itself this time. What the process took counts against `context`."""
        try:
            process = self._idle.pop()
        except IndexError:
            with suppress(OSError):  # the system may have no room for another
                self._idle.append(_Process())
            return None
        try:
            reply = process.run(definitions, groups, context.memory_left)
        except (EOFError, OSError):
            process.close()
            return None
        self._idle.append(process)
        if reply is None:
            return None
        if reply.error is not None:
            raise reply.error
        context.reserve(reply.memory_taken, "the documents that pipelines have made")
        return reply.done

    def close(self) -> None:
        """Call once no thread is in `run`."""
        while self._idle:
            self._idle.pop().close()


def _serve(connection: Connection) -> None:
    import tamis.ingest.parsing  # noqa: F401 (before the greeting, so that no bulk waits for it)
    from tamis.node.ingest.running import run_groups

    gc.freeze()
    compiled = Compiled(Definitions({}, {}))
    connection.send_bytes(b"ready")
    while connection.poll(IDLE_SECONDS):
        job: _Job = codec.decoder(_Job).decode(connection.recv_bytes())
        compiled = compiled if job.definitions is None else Compiled(job.definitions)
        context = RequestContext(memory_budget=job.memory_budget)
        try:
            done = run_groups(compiled, context, job.groups)
            reply = _Reply(done, None, job.memory_budget - context.memory_left)
        except Exception as error:
            reply = _Reply(None, as_tamis_error(error))
        connection.send_bytes(codec.encode(reply))


def _end_with_the_node() -> None:
    """Even within a job, and however the node ends: that closes this process's input."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_node, daemon=True).start()
    with suppress(EOFError, OSError):  # the node has gone
        _serve(Connection(int(sys.argv[1])))
