"""What a node protects itself with, and how commands get past that."""

import socket
import ssl
import stat
from contextlib import closing

import pytest
from elasticsearch import Elasticsearch

from tamis.cli import app
from tamis.connectors.client import Client as RestClient
from tamis.connectors.client import RefusedError, ServerError, basic_authorization
from tamis.errors import IllegalArgumentError
from tamis.server.protection import Protection
from tamis.settings import NodeSettings
from tests.api.harness import Client
from tests.security.site import SIGN_IN, Caller, secured, served

TLS = {"xpack.security.http.ssl.enabled": True}
CERTIFICATE, KEY = "xpack.security.http.ssl.certificate", "xpack.security.http.ssl.key"


def tamis(*words):
    return app([str(word) for word in words], result_action="return_value", exit_on_error=False)


@pytest.mark.parametrize(
    ("address", "settings", "sign_in", "tls"),
    [
        ("127.0.0.1", {}, False, False),
        ("::1", SIGN_IN, True, False),
        ("127.0.0.1", {CERTIFICATE: "own.pem"}, False, True),
        ("0.0.0.0", {}, True, True),
        ("::", {}, True, True),
        ("192.0.2.1", {"xpack.security.http.ssl.enabled": False}, True, False),
        ("192.0.2.1", {"xpack.security.enabled": False}, False, False),
    ],
)
def test_only_loopback_or_a_setting_turns_protection_off(address, settings, sign_in, tls):
    protection = Protection.of(NodeSettings(settings), address)
    assert (protection.sign_in, protection.tls) == (sign_in, tls)


def test_the_first_start_makes_a_password_and_an_authority_that_last(tmp_path, caplog):
    caplog.set_level("DEBUG", "tamis")
    with closing(Client(tmp_path / "data", SIGN_IN | TLS)) as client:
        folder, secrets = client.node.folder, set()
        for _ in range(2):
            with served(client) as port:
                password, authority = folder.first_password_path.read_text().strip(), folder.authority_path
                secrets.add((password, authority.read_text()))
                with Elasticsearch(
                    f"https://localhost:{port}", ca_certs=authority, basic_auth=("elastic", password)
                ) as es:
                    assert es.security.authenticate()["roles"] == ["superuser"]
                strict = ssl.create_default_context(cafile=authority)
                strict.verify_flags |= ssl.VERIFY_X509_STRICT
                strict.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="127.0.0.1").close()
            client.restart()
    assert len(secrets) == 1
    assert str(folder.first_password_path) in caplog.text and password not in caplog.text
    for path in (folder.security_path, *folder.security_path.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_commands_sign_in_over_tls(tmp_path, monkeypatch, capsys):
    (password_file := tmp_path / "password").write_text("chosen one\n")
    (documents := tmp_path / "books.ndjson").write_text('{"title": "whale"}\n')
    settings = SIGN_IN | TLS | {"xpack.security.initial_password_file": password_file}
    with closing(Client(tmp_path / "data", settings)) as client, served(client) as port:
        url, authority = f"https://127.0.0.1:{port}", client.node.folder.authority_path
        assert not client.node.folder.first_password_path.exists()
        reaching = ("--url", url, "--ca-certs", authority)
        assert tamis("load", "books", documents, *reaching, "--user", "elastic", "--password-file", password_file) == 0
        with RestClient(url, basic_authorization("elastic", "chosen one"), authority) as rest:
            monkeypatch.setenv("TAMIS_API_KEY", rest.call("POST", "/_security/api_key", {"name": "cli"})["encoded"])
        assert tamis("search", "books", "whale", *reaching) == 0
        assert "title: whale" in capsys.readouterr().out
        with pytest.raises(ServerError, match="--ca-certs"):
            tamis("search", "books", "whale", "--url", url)
        with pytest.raises(ServerError, match="https://"):
            tamis("search", "books", "whale", "--url", url.replace("https", "http"))
        monkeypatch.setenv("TAMIS_PASSWORD", "wrong one")
        with pytest.raises(RefusedError, match=r"^unable to authenticate user \[elastic\]$"):
            tamis("search", "books", "whale", *reaching, "--user", "elastic")


def test_a_node_serves_the_certificate_that_it_is_given(tmp_path):
    with closing(Client(tmp_path / "issuer", TLS)) as issuer, served(issuer):
        own, authority = issuer.node.folder.security_path / "http.pem", issuer.node.folder.authority_path
    with (
        closing(Client(tmp_path / "data", {CERTIFICATE: own, KEY: own})) as client,
        served(client) as port,
        RestClient(f"https://localhost:{port}", ca_certs=authority) as rest,
    ):
        assert rest.call("GET", "/")["cluster_name"] == "tamis"
    mismatched = {CERTIFICATE: authority, KEY: own}
    refused = pytest.raises(IllegalArgumentError, match="belong together")
    with closing(Client(tmp_path / "data", mismatched)) as client, refused, served(client):
        pass


def test_a_lost_password_is_reset_whether_or_not_the_node_runs(tmp_path, capsys):
    data = tmp_path / "data"
    with secured(data) as admin:
        admin.add_user("manage_security").ok("PUT", "/_security/user/elastic/_disable")
        assert tamis("reset-password", "--data", data) == 0
        assert admin.status("GET", "/") == 401
        assert admin.as_user("elastic", capsys.readouterr().out.strip()).status("GET", "/") == 200
    assert tamis("reset-password", "--data", data) == 0
    password = capsys.readouterr().out.strip()
    with closing(Client(data, SIGN_IN)) as client, served(client) as port:
        assert Caller(client, port, basic_authorization("elastic", password)).status("GET", "/") == 200
    assert not [path for path in data.rglob("*") if path.is_file() and password.encode() in path.read_bytes()]


def test_an_analyzer_cannot_read_the_files_that_hold_secrets(tmp_path):
    for name in ("password", "words"):
        (tmp_path / name).write_text("chosen one\n")
    settings = {"path.conf": tmp_path, "xpack.security.initial_password_file": tmp_path / "password"}

    def reading(path):
        return {"settings": {"analysis": {"filter": {"spy": {"type": "stop", "stopwords_path": path}}}}}

    with closing(Client(tmp_path / "data", settings | TLS)) as api, served(api):
        for path in ("password", "data/../password", "data/security/http_ca.key"):
            assert "holds a key or a password" in api.refusal("PUT", "/spy", reading(path))[2]
        api.ok("PUT", "/spy", reading("words"))
