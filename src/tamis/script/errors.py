"""What goes wrong inside a script, and the `script_exception` that a user sees for it."""

import re
from typing import Any

from tamis.errors import BadRequestError, IllegalArgumentError, ParseError

SNIPPET_REACH = 25


class ScriptError(BadRequestError):
    type = "script_exception"

    def root_causes(self) -> list[dict[str, Any]]:
        return [{key: value for key, value in self.describe().items() if key != "caused_by"}]


class JavaError(Exception):
    """A Java exception, which is also the value that `catch` binds. `at` is where in the source it arose."""

    def __init__(self, class_name: str, message: str | None = None, at: int | None = None) -> None:
        super().__init__(message)
        self.class_name = class_name
        self.message = message
        self.at = at

    def reported(self, phase: str, source: str) -> ScriptError:
        at = self.at or 0
        start, end = max(at - SNIPPET_REACH, 0), min(at + SNIPPET_REACH, len(source))
        opening, closing = "... " if start else "", " ..." if end < len(source) else ""
        pointer = " " * (len(opening) + at - start) + "^---- HERE"
        cause_type = re.sub("(?<=[a-z])(?=[A-Z])", "_", self.class_name).lower()
        message = self.message and self.message[:10_000].encode(errors="replace").decode()
        return ScriptError(
            f"{phase} error",
            script_stack=[opening + source[start:end] + closing, pointer],
            script=source if len(source) <= 256 else source[:256] + " ...",
            lang="painless",
            position={"offset": at, "start": start, "end": end},
            caused_by={"type": cause_type, "reason": message},
        )


def illegal(message: str, at: int | None = None) -> JavaError:
    return JavaError("IllegalArgumentException", message, at)


def over_limit(message: str) -> JavaError:
    """No `catch` takes it."""
    return JavaError("PainlessError", message)


# What the library's Python code raises, and what Java would.
_JAVA_NAMES: dict[type[Exception], str] = {
    IndexError: "IndexOutOfBoundsException",
    StopIteration: "NoSuchElementException",
    ArithmeticError: "ArithmeticException",
    ValueError: "IllegalArgumentException",
    IllegalArgumentError: "IllegalArgumentException",
    ParseError: "IllegalArgumentException",
    TypeError: "ClassCastException",
    RecursionError: "StackOverflowError",
    TimeoutError: "PainlessError",
}
FAILURES: tuple[type[Exception], ...] = (JavaError, *_JAVA_NAMES)


def located(failure: Exception, at: int) -> JavaError:
    """One of `FAILURES` as a Java exception. The innermost place that sees it is where it arose."""
    if not isinstance(failure, JavaError):
        class_name = next(name for kind, name in _JAVA_NAMES.items() if isinstance(failure, kind))
        failure = JavaError(class_name, str(failure) or None)
    if failure.at is None:
        failure.at = at
    return failure
