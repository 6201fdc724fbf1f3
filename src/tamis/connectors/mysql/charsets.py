"""Text from the bytes of a column, as the server itself would convert them.

Python's codecs lack some of the older character sets, and thousands of characters of others, so the server is asked.
"""

import re
from collections.abc import Callable

from tamis.connectors.mysql.database import Connection, query, quoted

Decoder = Callable[[bytes], str]

UTF8 = {"utf8", "utf8mb3", "utf8mb4"}
UNICODE_CODECS = {
    **dict.fromkeys(UTF8, "utf-8"),
    **{"ucs2": "utf-16-be", "utf16": "utf-16-be", "utf16le": "utf-16-le", "utf32": "utf-32-be", "gb18030": "gb18030"},
}
WIDTH = "SELECT maxlen FROM information_schema.character_sets WHERE character_set_name = %s"
BYTES = " UNION ALL ".join(f"SELECT X'{byte:02X}'" for byte in range(256))
CODES = [  # of one, two and three bytes
    "SELECT byte FROM bytes",
    "SELECT CONCAT(a.byte, b.byte) FROM bytes a, bytes b WHERE a.byte > X'80'",
    "SELECT CONCAT(X'8F', a.byte, b.byte) FROM bytes a, bytes b WHERE a.byte > X'A0' AND b.byte > X'A0'",
]
CHARACTERS = """WITH bytes (byte) AS ({bytes}), codes (code) AS ({codes})
    SELECT code, CONVERT(CONVERT(code USING {charset}) USING utf8mb4) FROM codes
    WHERE CHAR_LENGTH(CONVERT(code USING {charset})) = 1 AND LENGTH(CONVERT(code USING {charset})) = LENGTH(code)"""
UNKNOWN = "?"  # as the server shows it

_learnt: dict[str, Decoder] = {}


def learn(connection: Connection, charset: str) -> None:
    if charset in UNICODE_CODECS or charset in _learnt:
        return
    width = query(connection, WIDTH, charset)[0][0]
    statement = CHARACTERS.format(bytes=BYTES, codes=" UNION ALL ".join(CODES[:width]), charset=quoted(charset))
    characters = dict(query(connection, statement))
    _learnt[charset] = _single_bytes(characters) if width == 1 else _sequences(characters)


def decoder(charset: str) -> Decoder:
    """One that is not Unicode must have been learnt."""
    if codec := UNICODE_CODECS.get(charset):
        return lambda raw: raw.decode(codec, "replace")
    return _learnt[charset]


def _single_bytes(characters: dict[bytes, str]) -> Decoder:
    table = {byte: characters.get(bytes([byte]), UNKNOWN) for byte in range(256)}
    return lambda raw: raw.decode("latin-1").translate(table)


def _sequences(characters: dict[bytes, str]) -> Decoder:
    """A character's first byte tells its length."""
    openings = {length: bytes({code[0] for code in characters if len(code) == length}) for length in (3, 2)}
    longer = [b"[" + first + b"]" + b"." * (length - 1) for length, first in openings.items() if first]
    split = re.compile(b"|".join([*longer, b"."]), re.DOTALL).findall
    return lambda raw: "".join([characters.get(code, UNKNOWN) for code in split(raw)])
