"""A progress bar if standard error is a terminal, with messages above it."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from tamis.cli.terminal import counted, printable
from tamis.connectors.writes import Rejection, Tally


class Display:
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
