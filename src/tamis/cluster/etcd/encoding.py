"""How the state's records stand in etcd."""

import zlib

from tamis.cluster.etcd.journal import MAX_BYTES
from tamis.cluster.store import Values
from tamis.errors import IllegalArgumentError

STATE = "state/"
PLAIN_BYTES = 16 << 10


def to_etcd(values: Values) -> dict[str, bytes | None]:
    return {STATE + key: value and _packed(key, value) for key, value in values.items()}


def from_etcd(value: bytes) -> bytes:
    return value if value.startswith(b"{") else zlib.decompress(value)


def _packed(key: str, value: bytes) -> bytes:
    packed = value if len(value) <= PLAIN_BYTES else zlib.compress(value)
    if len(packed) > MAX_BYTES:
        raise IllegalArgumentError(f"[{key}] takes [{len(packed)}] bytes compressed, and the limit is [{MAX_BYTES}]")
    return packed
