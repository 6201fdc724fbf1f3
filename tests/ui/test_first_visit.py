"""Getting data in, and signing in."""

from playwright.sync_api import expect

from tamis.connectors.client import Client, basic_authorization
from tests.servers import Server
from tests.ui.app import fill, request

PASSWORD = "a long pässword"
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def sources(app, index):
    return [hit["_source"] for hit in app.api.call("GET", f"/{index}/_search")["hits"]["hits"]]


def sign_in(app, user, password):
    app.field("User").fill(user)
    app.field("Password").fill(password)
    app.field("Password").press("Enter")


def test_a_dropped_table_loads_as_a_spreadsheet_saved_it(app):
    saved = '\ufeffSales 2024;;\r\n\r\nitem;price;day\r\n"Tea; ""green""\r\nloose";1.234,50;31.01.2024\r\n;;\r\nJam;2,5;01.02.2024\r\n'  # noqa: E501
    app.open("start")
    expect(app.button("Choose a file")).to_be_visible()
    app.page.evaluate(DROP, ["Sales 2024.CSV", saved])
    app.click("Load")
    expect(app.dialog).to_contain_text("Sales 2024.CSV:3: the header is here")
    app.click("Search them")
    app.expect_hits(2)
    assert sources(app, "sales-2024") == [
        {"item": 'Tea; "green"\nloose', "price": 1234.5, "day": "2024-01-31"},
        {"item": "Jam", "price": 2.5, "day": "2024-02-01"},
    ]

    app.refusals.append(400)
    app.open("start")
    app.choose_file("Choose a file", "sales-2024.csv", b"item,day\nFig,01/02/2023\n")
    app.click("Load")
    expect(app.alert).to_contain_text("sales-2024 exists")
    app.field("If the index exists").select_option("yes")
    app.click("Load")
    expect(app.alert).to_contain_text(
        "sales-2024.csv:2: [01/02/2023] in column [day] may mean 2023-02-01 (“Dates” dmy)"
    )
    app.field("Dates").select_option("mdy")
    app.click("Load")
    app.expect_hits(3)
    assert {"item": "Fig", "day": "2023-01-02"} in sources(app, "sales-2024")


def test_signing_in_on_a_new_node_and_working_under_a_users_rights(visit, tmp_path):
    (tmp_path / "password").write_text(PASSWORD, encoding="utf-8")
    settings = {"xpack.security.enabled": "true", "xpack.security.initial_password_file": tmp_path / "password"}
    with Server(tmp_path / "node", settings) as node, Client(node.url, basic_authorization("elastic", PASSWORD)) as api:
        app = visit(node.url)
        app.refusals += [401, 403]
        app.page.goto(node.url)
        sign_in(app, "elastic", "a guess")
        expect(app.alert).to_contain_text("unable to authenticate")
        sign_in(app, "elastic", PASSWORD)
        app.click("Load sample data")
        app.expect_hits(5000)
        app.page.get_by_role("link", name="Dashboards").click()
        app.page.get_by_role("link", name="Sample: web shop").click()
        expect(app.page.locator(".panel :is(.big-number, .cursor, .pie, .bar-list, table)")).to_have_count(6)

        fill(api, "notes", [{"text": "for Ann"}])
        rights = {"notes": ["read"], "drafts": ["manage"]}
        role = {"indices": [{"names": [name], "privileges": each} for name, each in rights.items()]}
        api.call("PUT", "/_security/role/reader", role)
        api.call("PUT", "/_security/user/ann", {"password": PASSWORD, "roles": ["reader"]})
        app.click("Sign out")
        expect(app.field("User")).to_be_visible()
        app.page.goto(node.url)
        sign_in(app, "ann", PASSWORD)
        app.expect_hits(1)
        app.open("discover", index="sample-logs")
        expect(app.alert).to_contain_text("You lack the rights")

        def load_as(headers):
            headers = {"content-type": "application/octet-stream", **headers}
            return request("POST", f"{node.url}/_load/drafts", headers, b'{"a": 1}').status

        assert load_as({}) == 401
        assert load_as({"authorization": basic_authorization("ann", PASSWORD)}) == 403
        assert api.call("GET", "/drafts/_stats")["_all"]["total"]["indexing"]["index_total"] == 0

        api.call("PUT", "/_security/user/ann/_disable")
        app.search("anything")
        expect(app.field("User")).to_be_visible()
