"""`ip`, kept as the 16 bytes of an IPv6 address. IPv4 addresses are mapped into ::ffff:0:0/96."""

import socket
from ipaddress import IPv6Address
from typing import Any

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields.base import Form, Shortcut, TermsField
from tamis.mapping.parameters import Parameter, Update, boolean, scalar, show

IPV4_PREFIX = bytes(10) + b"\xff\xff"


class IpField(TermsField):
    type = "ip"
    shortcut = Shortcut(Form.IPV4)

    index = Parameter("index", True, boolean)
    doc_values = Parameter("doc_values", True, boolean)
    ignore_malformed = Parameter("ignore_malformed", False, boolean, Update.FREELY)
    null_value = Parameter[Any]("null_value", None, scalar)

    def term(self, value: Any) -> bytes:
        return address_term(value)

    def sort_value(self, encoded: bytes) -> str:
        return address_text(encoded)


def address_term(value: Any) -> bytes:
    address = show(value)
    try:
        if ":" in address:
            return socket.inet_pton(socket.AF_INET6, address.partition("%")[0])
        return IPV4_PREFIX + socket.inet_pton(socket.AF_INET, address)
    except (OSError, ValueError):
        raise IllegalArgumentError(f"'{address[:100]}' is not an IP string literal.") from None


def address_text(term: bytes) -> str:
    if term.startswith(IPV4_PREFIX):
        return socket.inet_ntop(socket.AF_INET, term.removeprefix(IPV4_PREFIX))
    return str(IPv6Address(term))


def network_range(network: str) -> tuple[bytes, bytes]:
    """The first term of a network such as `10.0.0.0/8`, and the first beyond it."""
    address, _, prefix = network.partition("/")
    width = 128 if ":" in address else 32
    if not (prefix.isascii() and prefix.isdigit() and len(prefix) <= 3 and int(prefix) <= width):
        raise IllegalArgumentError(f"Illegal prefix length [{prefix}] in [{network}]. Must be 0-{width}")
    host_bits = (1 << (width - int(prefix))) - 1
    last = int.from_bytes(address_term(address)) | host_bits
    return (last - host_bits).to_bytes(16), last.to_bytes(16) + b"\0"
