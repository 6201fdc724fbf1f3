"""Indices, the analyzer playground, the console, and the frame around all screens."""

import shlex

from playwright.sync_api import expect

from tests.ui.app import eventually

REQUESTS = '''# Two documents
POST typed/_bulk?refresh=true
{"index": {"_id": "1"}}
{
  "text": """a "quoted"
GET /line""", // a comment
  "link": "http://example.org/#it's", "price": 1.10
}

GET /typed/_validate/query
{"query": {"term": {"price": "dear"}}}

GET /typed/_doc/1
{"text": "must not be written"}

get /typed/_search
{"query": {"match": {"link": "it's"}}}'''


def test_an_index_is_created_inspected_saved_and_deleted(app):
    page = app.page
    app.open("indices")
    expect(page.get_by_role("row", name="logs yellow 72")).to_be_visible()
    app.click("Create index")
    app.field("Name").fill("books")
    app.field("Shards").fill("2")
    app.field("Mapping").fill('{"properties": {"title": {"type": "text", "analyzer": "english"}}}')
    app.click("Create")
    expect(page.locator("tbody tr")).to_have_text(['titletextanalyzer: "english"'])
    app.api.call("PUT", "/books/_alias/library")
    app.api.call("POST", "/books/_doc?refresh=true", {"title": "Walden"})
    for tab, text in (("Settings", "index.number_of_shards2"), ("Aliases", "library"), ("Segments", "primary")):
        page.get_by_role("link", name=tab).click()
        expect(page.locator("tbody")).to_contain_text(text)

    page.get_by_role("link", name="Try its analyzers").click()
    app.field("Text").fill("<i>The</i> Cafés")
    expect(app.part("html_strip").locator("code")).to_have_text("The Cafés")
    for step, tokens in (("standard", ["The", "Cafés"]), ("asciifolding", ["the", "cafes"]), ("stop", ["cafes"])):
        expect(app.part(step).locator("code")).to_have_text(tokens)
    app.field("Analyze with").select_option("field")
    app.field("Field").fill("title")
    expect(app.part("english").locator("code")).to_have_text(["i", "i", "café"])

    app.open("index", name="books")
    app.click("Snapshot")
    app.field("Folder").fill("saved")
    app.field("Snapshot name").fill("first")
    app.click("Take snapshot")
    expect(app.dialog).to_have_count(0)
    assert app.api.call("GET", "/_snapshot/backups/first")["snapshots"][0]["indices"] == ["books"]
    app.click("Delete")
    app.field("Type its name to confirm").fill("book")
    app.click("Delete", app.dialog)
    expect(app.alert).to_contain_text("That is not its name")
    app.field("Type its name to confirm").fill("books")
    app.click("Delete", app.dialog)
    expect(page.get_by_role("link", name="logs", exact=True)).to_be_visible()
    assert "books" not in app.api.call("GET", "/_alias")


def test_the_console_sends_remembers_and_copies_requests(visit, node):
    app = visit(node.url, permissions=["clipboard-read", "clipboard-write"])
    editor, reply = app.field("Requests"), app.part("Reply")
    app.refusals.append(400)
    app.open("console")
    editor.fill(REQUESTS)
    editor.press("Control+a")
    editor.press("Control+Enter")
    expect(reply.locator(".badge")).to_have_text(["200 OK", "200 OK", "400 Bad Request", "200 OK"])
    expect(reply).to_contain_text('"valid": false')
    expect(reply).to_contain_text('"price": 1.10')
    source = {"text": 'a "quoted"\nGET /line', "link": "http://example.org/#it's", "price": 1.1}
    assert app.api.call("GET", "/typed/_source/1") == source

    editor.press("Control+End")
    app.click("Copy as curl")
    words = shlex.split(eventually(lambda: app.page.evaluate("navigator.clipboard.readText()")))
    assert words[:5] == ["curl", "-g", "-X", "GET", f"{node.url}/typed/_search"]
    assert words[-1] == REQUESTS.splitlines()[-1]

    app.page.evaluate("delete Navigator.prototype.clipboard")  # as over plain HTTP
    app.click("Copy as curl")
    assert shlex.split(app.field("Command").input_value()) == words
    app.click("Close")

    editor.fill("")
    app.page.reload()
    app.click("History")
    expect(app.page.locator(".past")).to_have_count(4)
    app.page.locator(".past").first.click()
    app.click("Send")
    expect(reply.locator(".label")).to_have_text(["GET /typed/_search"])


def test_screens_fit_a_narrow_window_and_the_theme_is_kept(visit, node):
    app = visit(node.url, viewport={"width": 360, "height": 700}, color_scheme="dark")
    page = app.page
    screens = {"discover": ".hit", "visualize": ".cursor", "cluster": ".copy", "indices": "td", "analyzer": ".token"}
    for screen, content in (screens | {"console": ".editor", "start": ".offer", "nowhere": ".state"}).items():
        app.open(screen, index="logs")
        expect(page.locator(f"[data-screen={screen}] {content}").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, screen
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 20, 23)")
    app.click("Switch between light and dark")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 246, 247)")
