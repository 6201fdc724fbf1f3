"""`tamis load`."""

import time
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from tamis.cli.connecting import DEFAULT_NODE, NodeOptions
from tamis.cli.terminal import counted, printable, warn
from tamis.connectors.client import ServerError
from tamis.connectors.files.table import TableOptions
from tamis.connectors.loader import Loader
from tamis.connectors.writes import Rejection, Tally


def load(
    index: str,
    paths: list[Path],
    /,
    *,
    node: NodeOptions = DEFAULT_NODE,
    id: str | None = None,
    mapping: Path | None = None,
    encoding: str | None = None,
    tables: Annotated[TableOptions | None, Parameter(name="*")] = None,
) -> int:
    """Load JSON, NDJSON, CSV or TSV files into an index.

    Each rejected line is named with its cause, and makes the exit status 1.

    Parameters
    ----------
    index
        The index, which is created if need be.
    paths
        The files, gzipped or not. A dash is standard input.
    id
        The field that holds each document's id. Without it, ids are generated.
    mapping
        A JSON file with the index's mapping, or with the whole body that creates the index.
    encoding
        The encoding of files that have no byte-order mark and are not UTF-8, such as windows-1252.
    """
    started = time.monotonic()
    display = _Display()
    with node.connect() as client, display.progress:
        try:
            tally = Loader(client, index, display, id, mapping, encoding, tables or TableOptions()).load(paths)
        except (ServerError, KeyboardInterrupt):
            if display.written:
                warn(f"Stopped after loading at least {counted(display.written, 'document')}.")
            raise
    summary = f"Loaded {counted(tally.written, 'document')} into {index} in {time.monotonic() - started:.1f} s"
    if tally.replaced:
        summary += f"; {tally.replaced:,} of them replaced one with the same id"
    if tally.rejected:
        summary += f"; {tally.rejected:,} rejected"
    print(printable(f"{summary}."))
    return 1 if tally.rejected else 0


class _Display:
    """A progress bar if standard error is a terminal, with messages above it."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
        self.progress = Progress(*columns, console=self._console, transient=True, disable=not self._console.is_terminal)
        self._task = self.progress.add_task("Reading", total=None)
        self.written = 0

    def note(self, message: str) -> None:
        self._console.out(printable(message), highlight=False)

    def reject(self, rejection: Rejection) -> None:
        self.note(str(rejection))

    def advance(self, tally: Tally, fraction_read: float) -> None:
        self.written = tally.written
        self.progress.update(
            self._task, description=counted(self.written, "document"), completed=fraction_read, total=1
        )
