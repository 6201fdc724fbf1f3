"""Reads e-mail: single messages, and mailboxes in the mbox format."""

import email
import email.errors
import email.policy
import re
from collections.abc import Iterable, Iterator
from email.message import Message
from email.utils import getaddresses, parsedate_to_datetime
from typing import cast

import msgspec
from w3lib.encoding import read_bom, resolve_encoding

from tamis.connectors.formats import UnreadableError
from tamis.connectors.formats.html import read_html
from tamis.connectors.formats.text import decoded, with_plain_newlines

# Not every program escapes a body's "From ", so the date is asked for too. Thunderbird writes none.
MBOX_SEPARATOR = re.compile(rb"From (-?\s*$|.{1,300} (Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .{0,20}\d:\d\d)")
ESCAPED_FROM = re.compile(rb"^>(>*From )", re.MULTILINE)
HEADERS = {"from", "to", "cc", "bcc", "date", "subject", "message-id"}
LONGEST_PARSED_HEADER = 10_000  # `email` takes quadratic time over parameters and encoded words


class _Policy(email.policy.Compat32):
    """The default policy parses every header, which is slow and fails on some that real programs write."""

    def header_source_parse(self, sourcelines: list[str]) -> tuple[str, str]:
        name, value = super().header_source_parse(sourcelines)
        if name.lower().startswith("content-") and len(value) > LONGEST_PARSED_HEADER:
            raise UnreadableError(f"a {name} header is longer than {LONGEST_PARSED_HEADER:,} bytes")
        return name, value


class Mail(msgspec.Struct, omit_defaults=True, kw_only=True):
    sender: str = ""
    recipients: list[str] = []
    date: str | None = None
    subject: str = ""
    body: str = ""
    attachments: list[str] = []
    message_id: str = ""


def read_mail(content: bytes, encoding: str | None) -> Mail:
    """`encoding` is for the text that declares none and is not UTF-8."""
    if read_bom(content)[0]:  # an editor has saved it
        content = decoded(content, None, None).encode()
    try:
        message = email.message_from_bytes(content.lstrip(), policy=_Policy())
        headers = _headers(message, encoding)
        if not headers:
            raise UnreadableError("this is not an e-mail: it does not begin with headers such as From and Subject")
        return Mail(
            sender=", ".join(_addresses(headers.get("from", []))),
            recipients=_addresses([value for name in ("to", "cc", "bcc") for value in headers.get(name, [])]),
            date=_date(headers.get("date", [""])[0]),
            subject=_words(headers.get("subject", [""])[0]),
            body=_body(message, encoding),
            attachments=[_words(name) for part in message.walk() if (name := part.get_filename())],
            message_id=headers.get("message-id", [""])[0].strip("<>"),
        )
    except RecursionError:
        raise UnreadableError("the message is nested too deeply") from None
    except (ValueError, TypeError, email.errors.MessageError) as error:  # how `email` fails on broken parameters
        raise UnreadableError(f"the message is malformed ({error})") from None


def split_mbox(lines: Iterable[bytes], longest: int) -> Iterator[tuple[int, bytes]]:
    """Each message with its first line's number. One that is longer than `longest` is cut soon after that."""
    start = 1
    message = bytearray()
    for number, line in enumerate(lines, 1):
        if MBOX_SEPARATOR.match(line):
            if message.strip():
                yield start, ESCAPED_FROM.sub(rb"\1", message)
            start, message = number, bytearray()
        elif len(message) <= longest:
            message += line
    if message.strip():
        yield start, ESCAPED_FROM.sub(rb"\1", message)


def _headers(message: Message, encoding: str | None) -> dict[str, list[str]]:
    headers: dict[str, list[str]] = {}
    for name, value in message.raw_items():
        if name.lower() in HEADERS:
            text = decoded(value.encode(errors="surrogateescape"), None, encoding)
            headers.setdefault(name.lower(), []).append(" ".join(text.split()))
    return headers


def _words(header: str) -> str:
    """Decodes what is written like =?utf-8?q?caf=C3=A9?=."""
    if "=?" not in header or len(header) > LONGEST_PARSED_HEADER:
        return header
    return str(email.policy.default.header_factory("subject", header))


def _addresses(headers: list[str]) -> list[str]:
    addresses = []
    for header in headers:
        parsed = [pair for pair in getaddresses([header]) if any(pair)]
        if parsed and all("@" in address for _, address in parsed):
            addresses += [f"{_words(name)} <{address}>" if name else address for name, address in parsed]
        elif header:
            addresses.append(_words(header))  # such as "ada at example.org (Ada)", in a list's archive
    return list(dict.fromkeys(addresses))


def _date(header: str) -> str | None:
    try:
        return parsedate_to_datetime(header).isoformat()
    except (ValueError, OverflowError):
        return None


def _body(part: Message, encoding: str | None) -> str:
    if part.is_multipart():
        parts = cast(list[Message], part.get_payload())
        if part.get_content_subtype() != "alternative":
            return "\n\n".join(filter(None, (_body(inner, encoding) for inner in parts)))
        plain_first = sorted(parts, key=lambda inner: inner.get_content_type() != "text/plain")
        return next(filter(None, (_body(inner, encoding) for inner in plain_first)), "")
    lacks_its_parts = part.get_content_maintype() == "multipart"
    is_text = part.get_content_type() in ("text/plain", "text/html") or lacks_its_parts
    if not is_text or part.get_content_disposition() == "attachment":
        return ""
    content = cast(bytes, part.get_payload(decode=True))
    charset = part.get_content_charset("us-ascii")
    declared = None if charset == "us-ascii" else resolve_encoding(charset)
    text = content.decode(declared, "replace") if declared else decoded(content, None, encoding)
    return read_html(text).text if part.get_content_subtype() == "html" else with_plain_newlines(text)
