"""The listening socket."""

import os
import socket

from tamis.errors import TamisError

_SPECIAL_HOSTS = {"_local_": "127.0.0.1", "0": "0.0.0.0"}  # as Elasticsearch spells them


class BindError(TamisError):
    type = "bind_http_exception"


def listen(host: str, port: int) -> socket.socket:
    address = _SPECIAL_HOSTS.get(host, host).strip("[]")
    if not address:
        raise BindError("[network.host] is empty")
    try:
        return socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as problem:
        cause = os.strerror(problem.errno) if problem.errno and problem.errno > 0 else "no such host"
        raise BindError(f"cannot listen on [{host}:{port}]: {cause}") from None
