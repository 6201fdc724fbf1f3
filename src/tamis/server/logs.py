"""The log of a node's process: one line for each event, as text or as JSON with the Elastic Common Schema's names.

A record's `fields` attribute, given to the logger as `extra`, adds named values to its line.
"""

import json
import logging
import socket
import textwrap
from typing import Any

from tamis.settings import NodeSettings
from tamis.settings.slow_log import TRACE
from tamis.settings.values import format_time, printable


def configure_logging(settings: NodeSettings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(settings) if settings.log_format == "json" else TextLines())
    logging.addLevelName(TRACE, "TRACE")
    logging.basicConfig(level=logging.WARNING, handlers=[handler])  # a library's debug lines may hold secrets
    logging.getLogger("tamis").setLevel(settings.log_level)
    logging.captureWarnings(True)


class TextLines(logging.Formatter):
    """Whatever a message quotes, it can neither pass for a line of its own nor steer a terminal."""

    def format(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name.rpartition('.')[2]}={_json(value)}" for name, value in _fields(record).items())
        line = printable(f"{self.formatTime(record)} {record.levelname} {record.getMessage()}{fields}")
        if not record.exc_info:
            return line
        trace = "\n".join(map(printable, self.formatException(record.exc_info).split("\n")))
        return f"{line}\n{textwrap.indent(trace, '    ')}"


class JsonLines(logging.Formatter):
    def __init__(self, settings: NodeSettings) -> None:
        super().__init__()
        self._origin = {
            "elasticsearch.cluster.name": settings.cluster_name,
            "elasticsearch.node.name": settings.node_name or socket.gethostname(),
        }

    def format(self, record: logging.LogRecord) -> str:
        event = {
            "@timestamp": format_time(int(record.created * 1000)),
            "log.level": record.levelname,
            "log.logger": record.name,
            "message": record.getMessage(),
            "process.thread.name": record.threadName,
            **self._origin,
            **_fields(record),
        }
        if record.exc_info:
            event["error.type"] = type(record.exc_info[1]).__name__
            event["error.message"] = str(record.exc_info[1])
            event["error.stack_trace"] = self.formatException(record.exc_info)
        return json.dumps(event, separators=(",", ":"))


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    return getattr(record, "fields", {})


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
