"""Users' regular expressions, run so that none can hang the node.

Backtracking is several times faster on ordinary lines, so it gets a few milliseconds. After that RE2 takes over, in
linear time. A pattern that RE2 lacks the syntax for backtracks on under a deadline, with the GIL released.
"""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import re2

from tamis.analysis.deadline import seconds_for
from tamis.analysis.java_regex import JavaPattern
from tamis.errors import IllegalArgumentError
from tamis.ingest.document import QUICK_SECONDS, Run

T = TypeVar("T")

_CLASS_IN_CLASS = re.compile(r"(?<!\\)\[(?:\\.|[^\]\\])*(?:\[(?!:)|&&)")  # which RE2 would read as plain characters


class Expression:
    def __init__(self, source: str) -> None:
        self.source = source
        self.java = JavaPattern(source)
        self._search: Callable[..., Any] = self.java.compiled.search

    def search(self, text: str, run: Run) -> Any:
        try:
            return self._search(text, None, None, False, False, QUICK_SECONDS)  # keywords would cost a tenth more
        except TimeoutError:
            return self._patiently(text, run, lambda compiled, **limits: compiled.search(text, **limits))

    def matches(self, text: str, run: Run) -> list[Any]:
        try:
            return list(self.java.compiled.finditer(text, concurrent=False, timeout=QUICK_SECONDS))
        except TimeoutError:
            return self._patiently(text, run, lambda compiled, **limits: list(compiled.finditer(text, **limits)))

    def split(self, text: str, run: Run, keep_trailing: bool = False) -> list[str]:
        """As Java's `String.split`."""
        pieces, start = [], 0
        for match in self.matches(text, run):
            if match.end():
                pieces.append(text[start : match.start()])
                start = match.end()
        pieces.append(text[start:])
        while start and pieces and not pieces[-1] and not keep_trailing:
            pieces.pop()
        return pieces

    def _patiently(self, text: str, run: Run, use: Callable[..., T]) -> T:
        run.context.raise_if_cancelled()
        if self._linear is not None and self._engines_agree_on(text):
            return use(self._linear)
        run.check_patience("a slow pattern")
        seconds = seconds_for(text)
        try:
            return use(self.java.compiled, concurrent=True, timeout=seconds)
        except TimeoutError:
            run.runaways += 1
            raise IllegalArgumentError(
                f"pattern matching was interrupted after [{seconds:.1f}s] on a text of [{len(text)}] characters"
            ) from None

    def _engines_agree_on(self, text: str) -> bool:
        """RE2's word boundaries know only ASCII, and its `$` does not match before a last line break."""
        has_boundaries = r"\b" in self.source.lower()
        return (text.isascii() or not has_boundaries) and not (text.endswith("\n") and "$" in self.source)

    @cached_property
    def _linear(self) -> Any:
        options = re2.Options()
        options.log_errors = False
        try:
            return None if _CLASS_IN_CLASS.search(self.source) else re2.compile(self.source, options)
        except re2.error:
            return None
