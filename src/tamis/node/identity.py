"""What a node tells the others about itself."""

import socket
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec.structs import replace

from tamis.cluster.records import NodeRecord
from tamis.errors import IllegalArgumentError, TamisError
from tamis.settings import NodeSettings
from tamis.settings.values import MAX_PORT

if TYPE_CHECKING:
    from tamis.node.node import Node

TRANSPORT_PORT_OFFSET = 100  # 9200 goes with 9300


def describe(node: "Node") -> NodeRecord:
    """In a cluster, this opens the transport's port."""
    settings = node.settings
    record = NodeRecord(
        id=node.id,
        name=node.name,
        incarnation=node.cluster.incarnation,
        http_address=node.http_address,
        roles=settings.roles,
        attributes={name: str(value) for name, value in settings.under("node.attr.").items()},
    )
    if not settings.etcd_endpoints:
        return record
    host = settings.given(NodeSettings.transport_host, settings.host)
    port, certificate = _listen(node, host)
    transport_address = address(_reachable(host, settings), settings.publish_port or port)
    if node.http_address:
        record = replace(record, http_address=address(_reachable(settings.host, settings), port_of(node.http_address)))
    return replace(record, transport_address=transport_address, certificate=certificate)


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def port_of(address: str) -> int:
    return int(address.rpartition(":")[2])


def _listen(node: "Node", host: str) -> tuple[int, str]:
    """Other nodes read the port in etcd, so unless it is given, any will do if the customary one is taken."""
    settings = node.settings
    customary = settings.port + TRANSPORT_PORT_OFFSET
    if NodeSettings.transport_port.name not in settings.raw and settings.port and customary <= MAX_PORT:
        with suppress(TamisError):
            return node.transport.listen(host, customary)
    return node.transport.listen(host, settings.transport_port)


def _reachable(host: str, settings: NodeSettings) -> str:
    """A node that listens on all interfaces goes by the address from which it reaches etcd."""
    if settings.publish_host or host not in ("0.0.0.0", "::"):
        return settings.publish_host or host
    etcd = urlsplit(settings.etcd_endpoints[0])
    try:
        with socket.socket(socket.AF_INET6 if host == "::" else socket.AF_INET, socket.SOCK_DGRAM) as route:
            route.connect((etcd.hostname, etcd.port))  # sends nothing
            return str(route.getsockname()[0])
    except OSError as problem:
        raise IllegalArgumentError(
            f"cannot tell this node's address ({problem}): set [transport.publish_host]"
        ) from None
