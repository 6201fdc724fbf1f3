"""One database server and one node for all of these tests, and an empty database for each."""

import itertools

import pytest

from tests.mysql.server import MySQL, find_program
from tests.servers import Server, missing

_numbers = itertools.count()


@pytest.fixture(scope="package")
def mysql(tmp_path_factory):
    if find_program() is None:
        missing("neither MariaDB nor MySQL is installed: apt install mariadb-server")
    with MySQL(tmp_path_factory.mktemp("mysql") / "data") as server:
        yield server


@pytest.fixture(scope="package")
def node(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("node") / "data") as server:
        yield server


@pytest.fixture
def sql(mysql):
    """A session of root in a new database, whose name is `sql.name` and whose address is `sql.url`."""
    name = f"db{next(_numbers)}"
    with mysql.connect() as session:
        session.run(f"CREATE DATABASE {name}", f"USE {name}")
        session.name, session.url = name, mysql.url(name)
        yield session
