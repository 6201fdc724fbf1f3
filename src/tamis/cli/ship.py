"""`tamis ship`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tamis.cli.connecting import DEFAULT_NODE, NodeOptions
from tamis.cli.terminal import counted, printable, warn
from tamis.connectors.checkpoint import default_path
from tamis.connectors.shipping.documents import Documents
from tamis.connectors.shipping.events import Cutter
from tamis.connectors.shipping.shipper import Inputs, Shipper
from tamis.connectors.writes import Tally
from tamis.errors import IllegalArgumentError
from tamis.settings.limits import allow_many_open_files


def ship(
    *paths: Path,
    index: str,
    format: Literal["nginx", "apache", "syslog", "json", "logfmt"] | None = None,
    pipeline: str | None = None,
    syslog: str | None = None,
    once: bool = False,
    multiline: str | None = None,
    timezone: str | None = None,
    state: Path | None = None,
    node: NodeOptions = DEFAULT_NODE,
) -> int:
    """Follow logs and send each event to an index or data stream, exactly once.

    Parameters
    ----------
    paths
        Files, gzipped or not, folders, or quoted patterns, which also find files that appear later.
        A dash is standard input.
    index
        The data stream or index, such as logs-nginx-default.
    format
        How to read a line into fields. Without it, the line is the message.
    pipeline
        An ingest pipeline to send the events through.
    syslog
        Listen on this PORT or HOST:PORT, by UDP and TCP. The default host is 127.0.0.1.
    once
        Stop at the end of the files.
    multiline
        A regular expression for the lines that begin an event. Without it, stack traces join the line above.
    timezone
        The zone of times that name none, such as Europe/Paris, if not this machine's.
    state
        The file that keeps the offsets. The default is one for each URL and index in the user's state folder.
    """
    patterns = [str(path) for path in paths if path != Path("-")]
    standard_input = len(patterns) < len(paths) or not (paths or syslog or sys.stdin.isatty())
    if not (patterns or standard_input or syslog):
        raise IllegalArgumentError("name some files, a dash for standard input, or a port with --syslog")
    if syslog and once:
        raise IllegalArgumentError("a syslog port has no end for --once to stop at")
    if state and not patterns:
        raise IllegalArgumentError("--state keeps offsets in files, but no file is named")
    if syslog and not (format or pipeline):
        format = "syslog"
    cutter = Cutter(multiline, json=format == "json")
    documents = Documents(format, pipeline, _zone(timezone) if timezone else None)
    allow_many_open_files()
    with node.connect() as client:
        shipper = Shipper(client, index, documents, warn)
        state = state or default_path("ship", client.url, index)
        with _stopped_by_signals(shipper):
            if pipeline:
                shipper.require_pipeline(pipeline)
            tally = shipper.run(Inputs(patterns, standard_input, syslog, state, cutter, once))
    print(printable(_summary(tally, index, documents.unparsed)))
    return 1 if shipper.skipped_files else 0


@contextmanager
def _stopped_by_signals(shipper: Shipper) -> Iterator[None]:
    """The first signal lets what has been read be delivered. The second ends the process."""

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        shipper.stopping.set()

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise IllegalArgumentError(f"[{name}] is not a time zone; they are named like Europe/Paris or UTC") from None


def _summary(tally: Tally, index: str, unparsed: int) -> str:
    summary = f"Shipped {counted(tally.written, 'event')} to {index}"
    if unparsed:
        summary += f"; {unparsed:,} did not parse and are kept as raw messages"
    if tally.substituted:
        summary += f"; {tally.substituted:,} were refused and are kept as raw messages"
    if tally.skipped:
        summary += f"; {tally.skipped:,} were there already"
    return f"{summary}."
