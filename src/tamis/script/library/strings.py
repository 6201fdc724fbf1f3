"""String, StringBuilder and Character. Lengths and indexes count UTF-16 code units, as in Java."""

import base64
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tamis.script.budget import allocate
from tamis.script.classes import define
from tamis.script.errors import JavaError
from tamis.script.library.formatting import java_format
from tamis.script.members import iterate
from tamis.script.numbers import CHAR, number_type
from tamis.script.values import JavaArray, Opaque, joined, to_text

_BEYOND_16_BITS = re.compile("[\U00010000-\U0010ffff]")
_CONTROLS_AND_SPACE = "".join(map(chr, range(33)))


def code_units(text: str) -> str:
    """With a pair of surrogates for each character that needs two units."""
    return text if text.isascii() else _BEYOND_16_BITS.sub(_surrogates, text)


def _surrogates(character: re.Match[str]) -> str:
    high, low = divmod(ord(character[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


def _from_units(units: str) -> str:
    return units if units.isascii() else units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _substring(text: str, start: int, end: int | None = None) -> str:
    units = code_units(text)
    end = len(units) if end is None else end
    if not 0 <= start <= end <= len(units):
        raise JavaError("StringIndexOutOfBoundsException", f"begin {start}, end {end}, length {len(units)}")
    return _from_units(units[start:end])


def _length(text: str) -> int:
    return len(code_units(text))


def _char_at(text: str, index: int) -> int:
    return ord(_substring(text, index, index + 1))


def _sought(value: Any) -> str:
    return code_units(chr(int(value)) if number_type(value) else to_text(value))


def _index_of(text: str, sought: Any, start: int = 0) -> int:
    return code_units(text).find(_sought(sought), max(start, 0))


def _last_index_of(text: str, sought: Any, start: int = 1 << 31) -> int:
    units = _sought(sought)
    return -1 if start < 0 else code_units(text).rfind(units, 0, start + len(units))


def _compare(left: str, right: str) -> int:
    left, right = code_units(left), code_units(right)
    differences = (ord(first) - ord(second) for first, second in zip(left, right, strict=False) if first != second)
    return next(differences, len(left) - len(right))


def _replace(text: str, old: str, new: str) -> str:
    allocate(text.count(old) * len(new))
    return text.replace(old, new)


def _repeat(text: str, count: int) -> str:
    if count < 0:
        raise ValueError(f"count is negative: {count}")
    allocate(len(text) * count)
    return text * count


def _split_on_token(text: str, token: str, limit: int = -1) -> JavaArray:
    if not token:
        return JavaArray("String", [text])
    allocate(64 * text.count(token) + len(text))
    return JavaArray("String", text.split(token, limit - 1 if limit > 0 else -1))


def _characters(text: str) -> JavaArray:
    allocate(32 * len(text))
    return JavaArray("char", map(CHAR, map(ord, code_units(text))))


def _value_of(value: Any) -> str:
    is_characters = type(value) is JavaArray and value.element_type == "char"
    return _from_units(joined("", value)) if is_characters else to_text(value)


def _digest(algorithm: str, text: str) -> str:
    return hashlib.new(algorithm, text.encode(errors="replace")).hexdigest()


class Locale(Opaque):
    """Only those that write English."""


define("Locale", instances=(Locale,), constants=dict.fromkeys(("ROOT", "ENGLISH", "US", "UK"), Locale()))
define("CharSequence")
define("String", {
    "static String new()": str,
    "static String valueOf(def)": _value_of,
    "static String copyValueOf(char[])": _value_of,
    "static String join(String, def)": lambda separator, values: joined(separator, list(iterate(values))),
    "static String format(String, def[])": java_format,
    "static String format(Locale, String, def[])": lambda _, pattern, values: java_format(pattern, values),
    "int length()": _length,
    "boolean isEmpty()": lambda text: not text,
    "boolean isBlank()": lambda text: not text.strip(),
    "char charAt(int)": _char_at,
    "int codePointAt(int)": lambda text, index: ord(_substring(text, index)[0]),
    "String substring(int)": _substring,
    "String substring(int, int)": _substring,
    "String subSequence(int, int)": _substring,
    "int indexOf(def)": _index_of,
    "int indexOf(def, int)": _index_of,
    "int lastIndexOf(def)": _last_index_of,
    "int lastIndexOf(def, int)": _last_index_of,
    "boolean contains(CharSequence)": lambda text, part: str(part) in text,
    "boolean startsWith(String)": str.startswith,
    "boolean startsWith(String, int)": lambda text, part, at: at >= 0 and code_units(text).startswith(part, at),
    "boolean endsWith(String)": str.endswith,
    "boolean contentEquals(CharSequence)": lambda text, other: text == str(other),
    "boolean equalsIgnoreCase(String?)": lambda text, other: other is not None and text.lower() == other.lower(),
    "int compareTo(String)": _compare,
    "int compareToIgnoreCase(String)": lambda text, other: _compare(text.lower(), other.lower()),
    "String concat(String)": str.__add__,
    "String repeat(int)": _repeat,
    "String replace(String, String)": _replace,
    "String toLowerCase()": str.lower,
    "String toLowerCase(Locale)": lambda text, _: text.lower(),
    "String toUpperCase()": str.upper,
    "String toUpperCase(Locale)": lambda text, _: text.upper(),
    "String trim()": lambda text: text.strip(_CONTROLS_AND_SPACE),
    "String strip()": str.strip,
    "String stripLeading()": str.lstrip,
    "String stripTrailing()": str.rstrip,
    "def splitOnToken(String)": _split_on_token,
    "def splitOnToken(String, int)": _split_on_token,
    "def toCharArray()": _characters,
    "String encodeBase64()": lambda text: base64.b64encode(text.encode(errors="replace")).decode(),
    "String decodeBase64()": lambda text: base64.b64decode(text + "==").decode(errors="replace"),
    **{f"String {algorithm}()": partial(_digest, algorithm) for algorithm in ("sha1", "sha256", "sha512")},
}, extends="CharSequence Comparable", instances=(str,))  # fmt: skip


@dataclass(eq=False, slots=True)
class StringBuilder(Opaque):
    parts: list[str]

    def append(self, value: Any) -> "StringBuilder":
        self.parts.append(text := to_text(value))
        allocate(len(text) + 8)
        return self

    def replace(self, start: int, end: int, value: Any = "") -> "StringBuilder":
        text = str(self)
        end = min(end, _length(text))
        _substring(text, start, end)  # checks the range
        self.parts = [_substring(text, 0, start), to_text(value), _substring(text, end)]
        allocate(len(self.parts[1]))
        return self

    def reverse(self) -> "StringBuilder":
        self.parts = [str(self)[::-1]]
        return self

    def to_json(self) -> str:
        return str(self)

    def __str__(self) -> str:
        self.parts = [_from_units("".join(self.parts))]
        return self.parts[0]


def _on_text(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda builder, *arguments: function(str(builder), *arguments)


for _name in ("StringBuilder", "StringBuffer"):
    define(_name, {
        "static def new()": lambda: StringBuilder([]),
        "static def new(def)": lambda start: StringBuilder([]).append("" if number_type(start) else start),
    })  # fmt: skip
define("StringBuilder", {
    "def append(def)": StringBuilder.append,
    "def insert(int, def)": lambda builder, at, value: builder.replace(at, at, value),
    "def replace(int, int, String)": StringBuilder.replace,
    "def delete(int, int)": StringBuilder.replace,
    "def deleteCharAt(int)": lambda builder, at: builder.replace(at, at + 1),
    "void setCharAt(int, char)": lambda builder, at, unit: builder.replace(at, at + 1, chr(unit)),
    "void setLength(int)": lambda builder, length: builder.replace(length, 1 << 31),
    "def reverse()": StringBuilder.reverse,
    "int length()": _on_text(_length),
    "char charAt(int)": _on_text(_char_at),
    "int indexOf(String)": _on_text(_index_of),
    "int lastIndexOf(String)": _on_text(_last_index_of),
    "String substring(int)": _on_text(_substring),
    "String substring(int, int)": _on_text(_substring),
}, extends="CharSequence StringBuffer", instances=(StringBuilder,))  # fmt: skip


def _on_character(function: Callable[[str], Any]) -> Callable[[int], Any]:
    return lambda code: function(chr(code))


define("Character", {
    "static boolean isDigit(int)": _on_character(str.isdecimal),
    "static boolean isLetter(int)": _on_character(str.isalpha),
    "static boolean isAlphabetic(int)": _on_character(str.isalpha),
    "static boolean isLetterOrDigit(int)": _on_character(lambda sign: sign.isalpha() or sign.isdecimal()),
    "static boolean isWhitespace(int)": _on_character(str.isspace),
    "static boolean isLowerCase(int)": _on_character(str.islower),
    "static boolean isUpperCase(int)": _on_character(str.isupper),
    "static char toLowerCase(char)": _on_character(lambda character: ord(character.lower()[0])),
    "static char toUpperCase(char)": _on_character(lambda character: ord(character.upper()[0])),
    "static int getNumericValue(int)": _on_character(lambda digit: int(digit, 36) if digit.isalnum() else -1),
    "static String toString(char)": chr,
    "static char valueOf(char)": int,
    "char charValue()": int,
}, extends="Comparable", instances=(CHAR,))  # fmt: skip
