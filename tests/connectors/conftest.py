from typing import NamedTuple

import pytest

from tamis.cli import main
from tests.connectors.fake_node import running_fake_node


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def node():
    with running_fake_node() as node:
        yield node


@pytest.fixture
def command(node, capsys, monkeypatch, tmp_path):
    """Runs the `tamis` command in a scratch folder, against the fake node unless given another."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, url=node.url):
        monkeypatch.setattr("sys.argv", ["tamis", *arguments, "--url", url])
        with pytest.raises(SystemExit) as exit:
            main()
        return Run(exit.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def load(command, tmp_path):
    def run(name, content, *options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return command("load", "things", name, *options)

    return run
