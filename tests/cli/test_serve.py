"""`tamis serve` as a process."""

import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from elasticsearch import Elasticsearch

SERVE = [sys.executable, "-m", "tamis", "serve"]


@contextmanager
def running(*arguments):
    with subprocess.Popen([*SERVE, "--port", "0", *arguments], stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
            with Elasticsearch(url) as client:
                yield process, client
        finally:
            process.kill()


def refusal(*arguments):
    finished = subprocess.run([*SERVE, *arguments], capture_output=True, text=True, timeout=60, check=False)
    [line] = finished.stderr.splitlines()
    assert finished.returncode == 1
    return line


def test_a_node_takes_its_settings_stops_cleanly_and_keeps_its_data(tmp_path):
    config = tmp_path / "tamis.yml"
    config.write_text(f"cluster:\n  name: no\nnode.name: from-file\npath.data: {tmp_path / 'data'}\n")
    with running("--config", config, "-E", "node.name=a=b") as (process, client):
        assert (client.info()["cluster_name"], client.info()["name"]) == ("no", "a=b")
        client.index(index="a", id="1", document={"n": 1})
        assert "in use by another node" in refusal("--config", config, "--port", "0")
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
        assert "Traceback" not in process.stderr.read()
    with running("--data", tmp_path / "data") as (_, client):
        assert client.count(index="a")["count"] == 1


def test_a_taken_port_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"[127.0.0.1:{port}]: Address already in use" in refusal("--data", tmp_path, "--port", port)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-E", "http.prot=1"], "unknown setting [http.prot] did you mean [http.port]?"),
        (["-Ehttp.port=many"], "whole number"),
        (["-E", "http.port"], "name=value"),
        (["--config", "nowhere.yml"], "No such file"),
    ],
)
def test_a_bad_setting_is_one_line(arguments, message):
    assert message in refusal(*arguments)
