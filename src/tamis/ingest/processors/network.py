"""Processors that describe a flow between two addresses."""

import base64
import hashlib
import struct
from collections.abc import Callable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_network
from typing import Any, NamedTuple

from tamis.errors import IllegalArgumentError
from tamis.ingest.document import Document, Step
from tamis.ingest.options import Options
from tamis.ingest.paths import ABSENT, Path
from tamis.ingest.processors.conversions import parse_address
from tamis.ingest.templates import Template, value_template
from tamis.ingest.values import as_text

Address = IPv4Address | IPv6Address

_ICMP, _ICMP_V6 = 1, 58
_PROTOCOLS = {
    "icmp": _ICMP, "igmp": 2, "tcp": 6, "udp": 17, "gre": 47, "ipv6-icmp": _ICMP_V6, "icmpv6": _ICMP_V6, "eigrp": 88,
    "ospf": 89, "pim": 103, "sctp": 132,
}  # fmt: skip
_WITH_PORTS = {_PROTOCOLS[name] for name in ("tcp", "udp", "sctp")}
# The types of message that answer each other, from the Community ID specification.
_PAIRED_TYPES = {
    _ICMP: ((8, 0), (13, 14), (15, 16), (10, 9), (17, 18)),
    _ICMP_V6: ((128, 129), (133, 134), (135, 136), (130, 131), (139, 140), (144, 145)),
}
_COUNTERPARTS = {
    (protocol, one): other
    for protocol, pairs in _PAIRED_TYPES.items()
    for pair in pairs
    for one, other in (pair, pair[::-1])
}


class Flow(NamedTuple):
    """As a document has it. The names are those of the processor's options."""

    source_ip: Any
    destination_ip: Any
    iana_number: Any
    transport: Any
    source_port: Any
    destination_port: Any
    icmp_type: Any
    icmp_code: Any

    @property
    def protocol(self) -> Any:
        return self.transport if self.iana_number is None else self.iana_number

    @property
    def is_complete(self) -> bool:
        return None not in (self.source_ip, self.destination_ip, self.protocol)


_DEFAULT_FIELDS = Flow(
    *("source.ip", "destination.ip", "network.iana_number", "network.transport"),
    *("source.port", "destination.port", "icmp.type", "icmp.code"),
)


def community_id(options: Options) -> Step:
    paths = [options.path(name, default) for name, default in _DEFAULT_FIELDS._asdict().items()]
    target, ignore_missing = options.path("target_field", "network.community_id"), options.flag("ignore_missing", True)
    if not 0 <= (seed := options.integer("seed", 0)) <= 0xFFFF:
        raise options.fault("seed", "must be a value between 0 and 65535")

    def step(document: Document) -> None:
        flow = Flow(*(_optional(path, document) for path in paths))
        if flow.is_complete or not ignore_missing:
            target.set(document, flow_id(flow, seed))

    return step


def flow_id(flow: Flow, seed: int) -> str:
    """Version 1 of the Community ID, which is the same in both directions."""
    if not flow.is_complete:
        raise IllegalArgumentError("unable to construct flow from document")
    protocol = _PROTOCOLS.get(as_text(flow.protocol).lower()) or _number(flow.protocol, "transport protocol", 0, 254)
    ports, is_one_way = [], False
    if protocol in _WITH_PORTS:
        ports = [_number(flow.source_port, "source port", 1), _number(flow.destination_port, "destination port", 1)]
    elif protocol in _PAIRED_TYPES:
        kind, code = _number(flow.icmp_type or 0, "icmp type"), _number(flow.icmp_code or 0, "icmp code")
        ports, is_one_way = [kind, _COUNTERPARTS.get((protocol, kind), code)], (protocol, kind) not in _COUNTERPARTS
    addresses = [parse_address(flow.source_ip).packed, parse_address(flow.destination_ip).packed]
    if not is_one_way and (addresses[0], ports[:1]) > (addresses[1], ports[1:]):
        addresses.reverse()
        ports.reverse()
    data = struct.pack(">H", seed) + b"".join(addresses) + struct.pack(f">Bx{len(ports)}H", protocol, *ports)
    return "1:" + base64.b64encode(hashlib.sha1(data, usedforsecurity=False).digest()).decode()


def _number(value: Any, meaning: str, least: int = 0, most: int = 0xFFFF) -> int:
    text = as_text(value)
    if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
        raise IllegalArgumentError(f"invalid {meaning} [{text[:100]}]")
    return int(text)


def _optional(path: Path, document: Document) -> Any:
    return None if (value := path.find(document)) is ABSENT else value


_DIRECTIONS = {
    (True, True): "internal",
    (True, False): "outbound",
    (False, True): "inbound",
    (False, False): "external",
}


def network_direction(options: Options) -> Step:
    ends = [options.path("source_ip", "source.ip"), options.path("destination_ip", "destination.ip")]
    target, ignore_missing = options.path("target_field", "network.direction"), options.flag("ignore_missing", True)
    networks_of = _internal_networks(options)

    def step(document: Document) -> None:
        networks, texts = networks_of(document), [_optional(end, document) for end in ends]
        if networks is None or None in texts:
            if ignore_missing:
                return
            raise IllegalArgumentError("unable to calculate network direction from document")
        tests = [_network(as_text(name)) for name in (networks if type(networks) is list else [networks])]
        source, destination = (any(test(address) for test in tests) for address in map(parse_address, texts))
        target.set(document, _DIRECTIONS[source, destination])

    return step


def _internal_networks(options: Options) -> Template[Any]:
    if ("internal_networks" in options) == ("internal_networks_field" in options):
        raise options.fault("internal_networks", "or [internal_networks_field] must be specified, but not both")
    if "internal_networks" in options:
        return value_template(options.texts("internal_networks"))
    field = options.path("internal_networks_field")
    return lambda document: _optional(field, document)


def _within(*blocks: str) -> Callable[[Address], bool]:
    networks = [ip_network(block, strict=False) for block in blocks]
    return lambda address: any(address in network for network in networks)


def _outside(*blocks: str) -> Callable[[Address], bool]:
    is_within = _within(*blocks)
    return lambda address: not is_within(address)


_RANGES = {
    "loopback": ("127.0.0.0/8", "::1/128"),
    "link_local_unicast": ("169.254.0.0/16", "fe80::/10"),
    "link_local_multicast": ("224.0.0.0/24", "ff02::/16"),
    "interface_local_multicast": ("ff01::/16",),
    "multicast": ("224.0.0.0/4", "ff00::/8"),
    "unspecified": ("0.0.0.0/32", "::/128"),
    "private": ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fd00::/8"),
}
# These hold every address but the broadcast address and those of some ranges.
_NOT_UNICAST = ("loopback", "link_local_unicast", "multicast", "unspecified")
_COMPLEMENTS = {
    "unicast": _NOT_UNICAST,
    "global_unicast": _NOT_UNICAST,
    "public": tuple(name for name in _RANGES if name != "multicast"),
}


@lru_cache(maxsize=1024)
def _network(name: str) -> Callable[[Address], bool]:
    if name in _COMPLEMENTS:
        return _outside("255.255.255.255/32", *(block for part in _COMPLEMENTS[name] for block in _RANGES[part]))
    try:
        return _within(*_RANGES.get(name, (name,)))
    except ValueError:
        raise IllegalArgumentError(f"[{name[:100]}] is neither a named range nor a block of addresses") from None
