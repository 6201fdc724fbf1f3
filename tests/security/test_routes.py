"""Walks every route of the router, so that a new one is covered by itself."""

import json
import re
from urllib.parse import urlencode

from tamis.api.elastic import endpoints
from tamis.api.elastic.router import Body, Routes
from tamis.api.router import Router
from tamis.api.solr import app as solr
from tamis.node.security.access import acting_as, need_of
from tamis.node.security.privileges import INDEX
from tamis.node.security.sign_in import SignIn
from tests.security.conftest import SECRET
from tests.security.site import PASSWORD

ROUTES = [*endpoints.ROUTES, *solr.ROUTES]
OWN_ACCOUNT = {"authenticate", "has_privileges", "change_password"}  # for which it is enough to have signed in
SOLR_NAMES = {"name", "collection", "collections"}  # the parameters that name an index


def request_to(route, index="vault"):
    names = {"index": index, "id": "1", "fields": "*", "type": "kind"}
    path = re.sub(r"{(\w+)}", lambda found: names.get(found[1], "other"), route.template)
    if isinstance(route, solr.Route):
        return route.method, f"{path}?{urlencode(dict.fromkeys(route.params & SOLR_NAMES, index))}", None
    return route.method, path, {} if route.body is Body.REQUIRED else None


def test_every_route_states_what_it_needs():
    needs = {route.handler: need_of(route.handler) for route in ROUTES}
    assert [f"{handler.__module__}.{handler.__name__}" for handler, need in needs.items() if need is None] == []
    assert {need.action for need in needs.values() if not need.cluster and not need.index} == OWN_ACCOUNT


def test_no_route_serves_a_stranger(admin):
    stranger = admin.using(None)
    assert [route.template for route in ROUTES if stranger.status(*request_to(route)) != 401] == []
    assert stranger.status("GET", "/no/such/route/at/all") == 401
    assert stranger.headers["WWW-Authenticate"].startswith("Basic ")


def test_no_route_serves_a_user_without_rights(admin):
    nobody = admin.add_user()
    guarded = [route for route in ROUTES if route.handler.__name__ not in OWN_ACCOUNT]
    assert [route.template for route in guarded if nobody.status(*request_to(route)) != 403] == []


def test_all_rights_on_other_indices_neither_show_nor_change_an_index(admin):
    neighbour = admin.add_user(**dict.fromkeys(INDEX.names, "mine*"))
    before = admin.ok("GET", "/vault"), admin.ok("GET", "/vault/_search")["hits"]
    for route in ROUTES:
        status, content = neighbour.call(*request_to(route))
        assert status < 500 and SECRET not in json.dumps(content), route.template
        if "{index}" in route.template:
            assert status in (400, 403), (route.method, route.template)
        for pattern in ("*", "v*") if "{index}" in route.template and route.method == "GET" else ():
            assert "vault" not in json.dumps(neighbour.call(*request_to(route, pattern))), route.template
        assert "vault" in request_to(route)[1] or "vault" not in json.dumps(content), route.template
    assert (admin.ok("GET", "/vault"), admin.ok("GET", "/vault/_search")["hits"]) == before


def test_an_operation_that_states_nothing_is_for_superusers(admin, monkeypatch):
    routes, client = Routes(), admin.client

    @routes.add("GET", "/_forgetful")
    async def forgetful(node, request):
        return {}

    async def as_user(name, work):
        with acting_as(await SignIn(client.node).with_password(name, PASSWORD)):
            return await work()

    async def indices_in_sight():
        return client.node.resolve(["open*"])

    monkeypatch.setattr(client.api, "_find_route", Router(routes).find)
    for user, status in ((admin.add_user("all", read="*"), 403), (admin.add_user("all", all="*"), 200)):
        assert client.run(as_user(user.name, lambda: client.api.handle("GET", "/_forgetful", {}, b""))).status == status
        assert bool(client.run(as_user(user.name, indices_in_sight))) == (status == 200)
