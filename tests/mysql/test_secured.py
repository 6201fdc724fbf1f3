"""Every connector against a node with sign-in and TLS, as a user who has only the documented privileges."""

import os
import ssl
import subprocess
import sys

import pytest

from tamis.connectors.client import Client, basic_authorization
from tests.connectors.web_site import page, running_site
from tests.mysql import server
from tests.mysql.command import documents
from tests.security.site import PASSWORD, role
from tests.servers import Server


class SecuredNode:
    def __init__(self, node, client):
        self.client = client
        self.security = node.data / "security"
        self.authority = self.security / "http_ca.crt"
        self._environment = os.environ | {
            "TAMIS_URL": node.url,
            "TAMIS_CA_CERTS": str(self.authority),
            "TAMIS_USER": "feeder",
            "TAMIS_PASSWORD": PASSWORD,
            "TAMIS_MYSQL_PASSWORD": server.PASSWORD,
        }
        client.call("PUT", "/_security/user/feeder", {"password": PASSWORD, "roles": ["feeder"]})

    def grant(self, names, *privileges):
        self.client.call("PUT", "/_security/role/feeder", role(**dict.fromkeys(privileges, names)))

    def run(self, *arguments, status=0, **variables):
        command = [sys.executable, "-m", "tamis", *map(str, arguments)]
        run = subprocess.run(command, env=self._environment | variables, capture_output=True, text=True)
        assert run.returncode == status, run.stderr
        assert PASSWORD not in run.stdout + run.stderr
        return run.stderr


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    settings = {"xpack.security.enabled": "true", "xpack.security.http.ssl.enabled": "true"}
    with Server(tmp_path_factory.mktemp("secured") / "data", settings) as node:
        security = node.data / "security"
        signed_in = basic_authorization("elastic", (security / "elastic.password").read_text().strip())
        with Client(node.url, signed_in, security / "http_ca.crt") as client:
            yield SecuredNode(node, client)


def test_load(secured, tmp_path):
    (tmp_path / "a.md").write_text("# Whales")
    secured.grant("notes", "manage", "index")
    secured.run("load", "notes", tmp_path)
    assert [note["title"] for note in documents(secured.client, "notes").values()] == ["Whales"]


def test_ship(secured, tmp_path):
    (log := tmp_path / "app.log").write_text("started\n")
    secured.grant("logs-app-*", "create_doc", "auto_configure", "read", "maintenance", "delete")
    assert secured.run("ship", log, "--index", "logs-app-default", "--once", "--state", tmp_path / "state") == ""
    assert [event["message"] for event in documents(secured.client, "logs-app-default").values()] == ["started"]


def test_crawl_of_a_site_with_a_private_authority(secured, tmp_path):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(secured.security / "http.pem")
    secured.grant("site", "manage", "read", "write")
    with running_site(tls) as site:
        site.pages = {"/": page("Home", "a"), "/a": page("A")}
        crawl = ("crawl", site.url, "site", "--rate", 10000, "--state", tmp_path / "state")
        assert "SSL_CERT_FILE" in secured.run(*crawl, status=1)
        secured.run(*crawl, SSL_CERT_FILE=str(secured.authority))
        del site.pages["/a"]
        secured.run(*crawl, SSL_CERT_FILE=str(secured.authority))
    assert list(documents(secured.client, "site")) == [f"{site.url}/"]
    assert not any("authorization" in request.headers for request in site.requests)


def test_sync(secured, sql, tmp_path):
    sql.run("CREATE TABLE goods (id INT PRIMARY KEY)", "INSERT INTO goods VALUES (1)")
    sync = ("sync", sql.url, "--once", "--state", tmp_path / "state")
    secured.grant("goods goods-sync-* wares", "manage", "read", "write")
    secured.run(*sync)
    secured.client.call("PUT", "/goods-sync-*/_alias/wares")
    sql.run("ALTER TABLE goods ADD n INT")
    secured.run(*sync)
    sql.run("UPDATE goods SET id = 2")
    secured.run(*sync)
    assert documents(secured.client, "wares") == {"2": {"id": 2, "n": None}}
    secured.client.call("PUT", "/goods/_doc/9", {})
    assert "1 difference" in secured.run("sync", sql.url, "--verify", status=1)
