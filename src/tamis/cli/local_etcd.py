"""An etcd process on loopback, for a cluster on one machine."""

import os
import platform
import random
import shutil
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

from tamis.errors import TamisError

_HOW_TO_INSTALL = (
    "`tamis cluster` needs etcd 3.4 or later on the PATH. Install it with `apt install etcd-server` (Debian, Ubuntu), "
    "`dnf install etcd` (Fedora) or `brew install etcd` (macOS), or see https://etcd.io/docs/latest/install/"
)
# Below the ports that the system hands out by itself, so that one stays free until its process binds it.
_PORTS = range(20_000, 32_000)
_next_ports = cycle(random.sample(_PORTS, len(_PORTS)))


def find_etcd() -> str:
    program = shutil.which("etcd")
    if program is None:
        raise TamisError(_HOW_TO_INSTALL)
    return program


def free_port() -> int:
    for port in islice(_next_ports, len(_PORTS)):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise TamisError("no port of loopback is free")


def start_etcd(
    data: Path, name: str, url: str, peers: dict[str, str], options: Sequence[str] = ()
) -> subprocess.Popen[bytes]:
    """`peers` has each member's peer URL, by its name. The output goes to a file beside `data`."""
    flags = {
        "name": name,
        "data-dir": data,
        "listen-client-urls": url,
        "advertise-client-urls": url,
        "listen-peer-urls": peers[name],
        "initial-advertise-peer-urls": peers[name],
        "initial-cluster": ",".join(f"{member}={peer_url}" for member, peer_url in peers.items()),
        "cors": url,  # by default any web page could read its answers
        "host-whitelist": "127.0.0.1",
    }
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ETCD_")}
    if platform.machine() in ("aarch64", "arm64"):
        environment["ETCD_UNSUPPORTED_ARCH"] = "arm64"  # etcd 3.4 will not start without it
    data.mkdir(0o700, parents=True, exist_ok=True)
    with data.with_name(f"{data.name}.log").open("ab") as log:
        command = [find_etcd(), *(f"--{flag}={value}" for flag, value in flags.items()), *options]
        return subprocess.Popen(command, stdout=log, stderr=log, env=environment)
