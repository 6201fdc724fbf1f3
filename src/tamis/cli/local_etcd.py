"""An etcd process on loopback, for a cluster on one machine."""

import os
import platform
import shutil
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tamis.errors import TamisError

_HOW_TO_INSTALL = (
    "`tamis cluster` needs etcd 3.4 or later on the PATH. Install it with `apt install etcd-server` (Debian, Ubuntu), "
    "`dnf install etcd` (Fedora) or `brew install etcd` (macOS), or see https://etcd.io/docs/latest/install/"
)


def find_etcd() -> str:
    program = shutil.which("etcd")
    if program is None:
        raise TamisError(_HOW_TO_INSTALL)
    return program


def free_port() -> int:
    """It is left in TIME_WAIT, so for a minute the system gives it to nobody who does not ask for it by number."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        port: int = probe.getsockname()[1]
    return port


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
