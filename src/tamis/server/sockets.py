"""The listening socket."""

import os
import socket

from tamis.errors import TamisError


class BindError(TamisError):
    type = "bind_http_exception"


def listen(host: str, port: int) -> socket.socket:
    if not host:
        raise BindError("[network.host] is empty")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as problem:
        cause = os.strerror(problem.errno) if problem.errno and problem.errno > 0 else "no such host"
        raise BindError(f"cannot listen on [{host}:{port}]: {cause}") from None
