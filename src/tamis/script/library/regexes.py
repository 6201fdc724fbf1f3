"""Pattern and Matcher, and the methods of String that take a pattern."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from tamis.analysis.java_regex import JavaPattern
from tamis.script.budget import allocate, step
from tamis.script.classes import define
from tamis.script.errors import JavaError, over_limit
from tamis.script.library.strings import code_units
from tamis.script.values import JavaArray, Opaque, to_text

MAX_SECONDS = 1.0  # for one search

_FLAGS = {
    "i": "CASE_INSENSITIVE", "l": "LITERAL", "m": "MULTILINE", "s": "DOTALL", "u": "UNICODE_CASE", "x": "COMMENTS",
    "U": "UNICODE_CHARACTER_CLASS", "c": "CANON_EQ",
}  # fmt: skip


@dataclass(eq=False, slots=True)
class Pattern(Opaque):
    source: str
    java: JavaPattern

    def search(self, method: str, text: str, start: int = 0) -> Any:
        step()
        try:
            return getattr(self.java.compiled, method)(text, start, timeout=MAX_SECONDS, concurrent=True)
        except TimeoutError:
            raise over_limit(f"The regular expression [{self.source}] ran for more than [{MAX_SECONDS:g}s].") from None

    def split(self, text: str, limit: int = 0) -> JavaArray:
        pieces, start = [], 0
        separators = (match for match in Matcher(self, text).remaining() if match.end() > 0)
        for separator in islice(separators, limit - 1 if limit > 0 else None):
            pieces.append(text[start : separator.start()])
            start = separator.end()
        pieces.append(text[start:])
        while limit == 0 and text and pieces and not pieces[-1]:
            pieces.pop()
        allocate(len(text))
        return JavaArray("String", pieces)

    def __str__(self) -> str:
        return self.source


def literal_pattern(source: str, flags: str) -> Pattern:
    return Pattern(source, JavaPattern(source, "|".join(_FLAGS[flag] for flag in flags)))


@dataclass(eq=False, slots=True)
class Matcher(Opaque):
    pattern: Pattern
    text: str
    match: Any = None
    position: int = 0  # where `find` goes on

    def attempt(self, method: str, start: int = 0) -> bool:
        self.match = self.pattern.search(method, self.text, start) if start <= len(self.text) else None
        if self.match is not None:
            self.position = self.match.end() + (self.match.end() == self.match.start())
        return self.match is not None

    def remaining(self) -> Iterator[Any]:
        while self.attempt("search", self.position):
            yield self.match

    def found(self) -> Any:
        if self.match is None:
            raise JavaError("IllegalStateException", "No match found")
        return self.match

    def offset(self, index: int) -> int:
        return index if index < 0 else len(code_units(self.text[:index]))

    def replaced(self, replacement: Callable[["Matcher"], Any], count: int | None = None) -> str:
        pieces, start = [], 0
        self.position = 0
        for match in islice(self.remaining(), count):
            pieces += [self.text[start : match.start()], to_text(replacement(self))]
            allocate(len(pieces[-1]) + 64)
            start = match.end()
        return "".join(pieces) + self.text[start:]

    def substituted(self, template: str, count: int | None = None) -> str:
        """`$1` in the template stands for a group."""
        allocate(template.count("$") * len(self.text))
        fill = self.pattern.java.replacer(template)
        return self.replaced(lambda matcher: fill(matcher.match), count)


define("Pattern", {
    "static String quote(String)": lambda text: "\\Q" + text.replace("\\E", "\\E\\\\E\\Q") + "\\E",
    "def matcher(CharSequence)": lambda pattern, text: Matcher(pattern, str(text)),
    "String pattern()": str,
    "def split(String)": Pattern.split,
    "def split(String, int)": Pattern.split,
}, instances=(Pattern,))  # fmt: skip
define("Matcher", {
    "static String quoteReplacement(String)": lambda text: text.replace("\\", "\\\\").replace("$", "\\$"),
    "boolean find()": lambda matcher: matcher.attempt("search", matcher.position),
    "boolean find(int)": lambda matcher, start: matcher.attempt("search", start),
    "boolean matches()": lambda matcher: matcher.attempt("fullmatch"),
    "boolean lookingAt()": lambda matcher: matcher.attempt("match"),
    "String group()": lambda matcher: matcher.found()[0],
    "String group(def)": lambda matcher, group: matcher.found()[group if type(group) is str else int(group)],
    "String namedGroup(String)": lambda matcher, name: matcher.found()[name],
    "int groupCount()": lambda matcher: matcher.pattern.java.compiled.groups,
    "int start()": lambda matcher: matcher.offset(matcher.found().start()),
    "int start(int)": lambda matcher, group: matcher.offset(matcher.found().start(group)),
    "int end()": lambda matcher: matcher.offset(matcher.found().end()),
    "int end(int)": lambda matcher, group: matcher.offset(matcher.found().end(group)),
    "String replaceAll(String)": Matcher.substituted,
    "String replaceFirst(String)": lambda matcher, template: matcher.substituted(template, 1),
}, instances=(Matcher,))  # fmt: skip
define("String", {
    "String replaceAll(Pattern, Function)": lambda text, pattern, write: Matcher(pattern, text).replaced(write),
    "String replaceFirst(Pattern, Function)": lambda text, pattern, write: Matcher(pattern, text).replaced(write, 1),
})  # fmt: skip
