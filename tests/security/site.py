"""A node in this process behind the real HTTP server, on loopback."""

import http.client
import json
from contextlib import closing, contextmanager
from itertools import count

from tamis.connectors.client import basic_authorization
from tamis.server.http import serving
from tamis.server.sockets import listen
from tests.api.harness import Client

SIGN_IN = {"xpack.security.enabled": True}
PASSWORD = "correct hörse"
_numbers = count()


@contextmanager
def served(client):
    """Yields the port."""
    with listen("127.0.0.1", 0) as listener:
        port, server = listener.getsockname()[1], serving(client.node, listener)
        client.run(server.__aenter__())
        try:
            yield port
        finally:
            client.run(server.__aexit__(None, None, None))


@contextmanager
def secured(path, settings=None):
    """Yields the administrator."""
    with closing(Client(path, SIGN_IN | (settings or {}))) as client, served(client) as port:
        yield administrator(client, port)


def administrator(client, port):
    password = client.node.folder.first_password_path.read_text().strip()
    return Caller(client, port, basic_authorization("elastic", password), "elastic")


class Caller:
    """Calls like the harness's client, but over HTTP and as someone."""

    def __init__(self, client, port, authorization, name=None):
        self.client, self.port, self.authorization, self.name = client, port, authorization, name

    def call(self, method, target, body=None, headers=None):
        if isinstance(body, list):
            body = "".join(json.dumps(line) + "\n" for line in body)
        elif body is not None:
            body = json.dumps(body)
        signed = {"Authorization": self.authorization} if self.authorization else {}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, target, body, {"Content-Type": "application/json", **signed, **(headers or {})})
            reply = connection.getresponse()
            self.headers, content = reply.headers, reply.read().decode()
        return reply.status, json.loads(content) if content and "json" in reply.headers["Content-Type"] else content

    ok = Client.ok
    refusal = Client.refusal

    def status(self, method, target, body=None):
        return self.call(method, target, body)[0]

    def using(self, authorization):
        return Caller(self.client, self.port, authorization)

    def as_user(self, name, password=PASSWORD):
        return Caller(self.client, self.port, basic_authorization(name, password), name)

    def add_user(self, cluster="", **patterns_by_privilege):
        """With a role of the same name."""
        name = f"user-{next(_numbers)}"
        self.ok("PUT", f"/_security/role/{name}", role(cluster, **patterns_by_privilege))
        self.ok("PUT", f"/_security/user/{name}", {"password": PASSWORD, "roles": [name]})
        return self.as_user(name)

    def add_key(self, **members):
        key = self.ok("POST", "/_security/api_key", {"name": "key", **members})
        return Caller(self.client, self.port, f"ApiKey {key['encoded']}", key["id"])


def role(cluster="", **patterns_by_privilege):
    grants = [{"names": names.split(), "privileges": [each]} for each, names in patterns_by_privilege.items()]
    return {"cluster": cluster.split(), "indices": grants}
