"""Fixtures that many tests share."""

import pytest

import tamis
from tamis.native.warm import warm
from tests.servers import Server


@pytest.fixture(scope="session", autouse=True)
def kernels():
    """Compiles on all cores at once, so that no single test pays for it."""
    warm()


@pytest.fixture
def db(tmp_path):
    with tamis.open(tmp_path / "db") as database:
        yield database


@pytest.fixture
def es(db):
    """The official client, in-process, on an empty node."""
    return db.client()


@pytest.fixture
def server(tmp_path):
    """A real `tamis serve` process on an empty folder."""
    with Server(tmp_path / "served") as running:
        yield running
