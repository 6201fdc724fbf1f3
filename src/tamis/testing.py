"""Pytest fixtures, active wherever Tamis is installed. The engine is imported only when a test asks for one."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

import tamis

if TYPE_CHECKING:
    from elasticsearch import Elasticsearch


@pytest.fixture
def tamis_db() -> Iterator["tamis.Database"]:
    """An empty database that lasts for one test."""
    with tamis.open() as db:
        yield db


@pytest.fixture
def tamis_client(tamis_db: "tamis.Database") -> "Elasticsearch":
    """The official Elasticsearch client, wired in-process to `tamis_db`."""
    return tamis_db.client()
