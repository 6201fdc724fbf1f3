"""A parser's place among the tokens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tamis.script.casts import is_type
from tamis.script.errors import JavaError, illegal
from tamis.script.syntax.tokens import Kind, Token, tokenize

T = TypeVar("T")

MAX_NESTING = 100


class Cursor:
    def __init__(self, source: str) -> None:
        self._tokens = tokenize(source)
        self._position = 0
        self._nesting = 0

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._position + ahead, len(self._tokens) - 1)]

    def take(self) -> Token:
        token = self.peek()
        self._position += 1
        return token

    def sees(self, *symbols: str, ahead: int = 0) -> bool:
        token = self.peek(ahead)
        return token.kind is Kind.SYMBOL and token.text in symbols

    def accept(self, symbol: str) -> bool:
        found = self.sees(symbol)
        self._position += found
        return found

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.unexpected(f"'{symbol}'")

    def name(self) -> str:
        if self.peek().kind is not Kind.NAME:
            raise self.unexpected("a name")
        return self.take().text

    def type_length(self, ahead: int = 0) -> int:
        """How many tokens would make up a type from there on, or zero."""
        if self.peek(ahead).kind is not Kind.NAME:
            return 0
        length = 1
        while self.sees("[", ahead=ahead + length) and self.sees("]", ahead=ahead + length + 1):
            length += 2
        return length

    def sees_declaration(self) -> bool:
        """A type, and then a name."""
        length = self.type_length()
        return length > 0 and self.peek(length).kind is Kind.NAME

    def type_name(self) -> str:
        token, length = self.peek(), self.type_length()
        if not is_type(self.name()):
            raise illegal(f"cannot resolve type [{token.text}]", token.at)
        if length > MAX_NESTING:
            raise illegal("the array type has too many dimensions", token.at)
        self._position += length - 1
        return token.text + "[]" * (length // 2)

    def listed(self, read: Callable[[], T], closing: str) -> list[T]:
        """Items with commas between them, and the closing symbol."""
        items: list[T] = []
        while not self.accept(closing):
            if items:
                self.expect(",")
            items.append(read())
        return items

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise illegal(f"the script is nested more than [{MAX_NESTING}] deep", self.peek().at)
        yield
        self._nesting -= 1

    def unexpected(self, wanted: str) -> JavaError:
        token = self.peek()
        found = "end of script" if token.kind is Kind.END else f"token ['{token.text[:50]}']"
        return illegal(f"unexpected {found} was expecting {wanted}.", token.at)
