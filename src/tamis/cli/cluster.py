"""`tamis cluster`."""

import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Annotated

import urllib3
from cyclopts import Parameter

from tamis.cli.local_etcd import find_etcd, free_port, start_etcd
from tamis.cli.serve import check_vacancy, split_override
from tamis.cli.terminal import counted, warn
from tamis.cli.warm import warm
from tamis.errors import IllegalArgumentError, TamisError
from tamis.node.identity import address
from tamis.server.protection import Protection
from tamis.settings import NodeSettings

MAX_NODES = 32
POLL_SECONDS = 0.1
STOP_SECONDS = 60


def cluster(
    *,
    nodes: int = 3,
    data: Path = Path("cluster-data"),
    port: int = 9200,
    overrides: Annotated[list[str] | None, Parameter(name="-E")] = None,
) -> None:
    """Run a cluster on this machine, with an etcd of its own.

    Args:
        nodes: How many nodes.
        data: The folder for the data and logs of etcd and the nodes.
        port: The first node's HTTP port. The others follow it.
        overrides: One setting for every node, as name=value. May be repeated.
    """
    if not 1 <= nodes <= MAX_NODES or port < 1:
        raise IllegalArgumentError(f"--nodes must be between 1 and {MAX_NODES}, and --port above 0")
    find_etcd()
    etcd_url = f"http://127.0.0.1:{free_port()}"
    shared = dict(map(split_override, overrides or [])) | {"etcd.endpoints": etcd_url}
    members = [
        NodeSettings(
            shared | {"node.name": f"node-{n + 1}", "path.data": data / f"node-{n + 1}", "http.port": port + n}
        )
        for n in range(nodes)
    ]
    [scheme] = {Protection.of(settings, check_vacancy(settings)).scheme for settings in members}
    urls = [f"{scheme}://{address(settings.host, settings.port)}" for settings in members]
    warm()  # once for all nodes. It also makes SIGTERM and SIGINT unwind
    signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))
    with ExitStack() as running, suppress(SystemExit):
        etcd = start_etcd(data / "etcd", "local", etcd_url, {"local": f"http://127.0.0.1:{free_port()}"})
        running.callback(_stop, [etcd])
        processes: list[subprocess.Popen[bytes]] = []
        running.callback(_stop, processes)
        running.callback(_ignore_signals)
        started = {"etcd": etcd}
        for batch in (members[:1], members[1:]):  # the first founds the cluster, and may bring indices
            for settings in batch:
                started[settings.node_name] = _start_node(settings)
                processes.append(started[settings.node_name])
            while not all(_is_ready(url, len(processes)) for url in urls[: len(processes)]):
                _check_alive(started, data)
                time.sleep(POLL_SECONDS)
        print(
            f"A cluster of {counted(nodes, 'node')} serves at {', '.join(urls)}. Its logs are in {data}.",
            "Ctrl-C stops it.",
            flush=True,
        )
        _supervise({settings.node_name: process for settings, process in zip(members, processes, strict=True)})


def _start_node(settings: NodeSettings) -> subprocess.Popen[bytes]:
    options = [word for name, value in settings.raw.items() for word in ("-E", f"{name}={value}")]
    with Path(f"{settings.data_path}.log").open("ab") as log:
        command = [sys.executable, "-m", "tamis", "serve", *options]
        return subprocess.Popen(command, stdout=log, stderr=log)


def _is_ready(url: str, node_count: int) -> bool:
    """Whether the node sees that many. With sign-in it does not tell, but it answers only once it has joined."""
    urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # no secret is sent
    with suppress(urllib3.exceptions.HTTPError), urllib3.PoolManager(cert_reqs="CERT_NONE") as pool:
        reply = pool.request("GET", f"{url}/_cluster/health?local=true", retries=False, timeout=1)
        return reply.status == HTTPStatus.UNAUTHORIZED or reply.json().get("number_of_nodes", 0) >= node_count
    return False


def _check_alive(processes: dict[str, subprocess.Popen[bytes]], data: Path) -> None:
    for name, process in processes.items():
        if process.poll() is not None:
            log = data / f"{name}.log"
            last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise TamisError(f"{name} did not start; {log} ends with: {last_line}")


def _supervise(nodes: dict[str, subprocess.Popen[bytes]]) -> None:
    """A node that ends stays down, so that the others can be seen to take over."""
    while nodes:
        time.sleep(1)
        for name in [name for name, process in nodes.items() if process.poll() is not None]:
            warn(f"{name} has ended with status {nodes.pop(name).returncode}")
    raise TamisError("all nodes have ended")


def _ignore_signals() -> None:
    """A second Ctrl-C must not leave etcd running."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)


def _stop(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
    for process in processes:
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
