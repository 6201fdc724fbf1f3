"""`tamis cluster`, and what `tamis serve` says about clusters."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import pytest
import urllib3

from tamis.cli.local_etcd import free_port
from tests.cluster.etcd import require_etcd

TAMIS = [sys.executable, "-m", "tamis"]


def two_free_ports():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", (port := free_port()) + 1)):
            return port


@contextmanager
def running(*arguments):
    with ExitStack() as stack:
        process = subprocess.Popen(
            [*TAMIS, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0
        )
        stack.enter_context(process)
        stack.push(lambda *_: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
        yield process


def test_a_local_cluster_serves_on_consecutive_ports_and_leaves_nothing_running(tmp_path):
    require_etcd()
    port = two_free_ports()
    with running("cluster", "--nodes", "2", "--data", tmp_path, "--port", str(port)) as launcher:
        assert f"http://127.0.0.1:{port + 1}" in launcher.stdout.readline()
        assert urllib3.request("PUT", f"http://127.0.0.1:{port}/books/_doc/1", json={}, timeout=30).status == 201
        assert urllib3.request("GET", f"http://127.0.0.1:{port + 1}/books/_doc/1", timeout=30).json()["found"]
        launcher.terminate()
        assert launcher.wait(60) == 0
        with pytest.raises(ProcessLookupError):
            os.killpg(launcher.pid, 0)


def test_a_missing_etcd_comes_with_how_to_install_it(tmp_path):
    result = subprocess.run([*TAMIS, "cluster", "--data", tmp_path], env={"PATH": ""}, capture_output=True, text=True)
    assert result.returncode == 1 and "apt install etcd-server" in result.stderr


def test_a_node_says_that_it_waits_for_etcd_and_can_be_stopped_meanwhile(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with running("serve", "--data", tmp_path, "--port", "0", "--etcd", url) as node:
            assert url in next(line for line in node.stderr if "Waiting for etcd" in line)
            node.terminate()
            assert node.wait(60) == 0


def test_a_single_node_loads_nothing_of_etcd():
    program = "import sys, tamis; tamis.open().close(); print([m for m in sys.modules if 'etcd' in m or 'x509' in m])"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
