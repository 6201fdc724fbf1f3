"""Discover, on 72 hourly logs of which every sixth is an error."""

import json

from playwright.sync_api import expect

from tests.ui.app import fill


def test_searching_filtering_and_sorting_all_live_in_the_address(app):
    page = app.page
    app.open("discover", index="lo*")
    app.expect_hits(72)
    expect(page.locator(".hit")).to_have_count(50)
    app.click("Show more")
    expect(page.locator(".hit")).to_have_count(72)

    app.search("disk")
    app.expect_hits(12)
    expect(page.locator(".hit mark")).to_have_text(["disk"] * 12)
    app.search("")
    app.click("host.name")
    expect(page.locator(".top-value")).to_have_text([f"web-{n}33%" for n in range(3)])
    app.click("Filter for host.name.keyword: web-0")
    app.expect_hits(24)
    page.locator(".hit").first.click()
    app.click("Filter out level: info")
    app.expect_hits(12)
    app.click("Show bytes as a column", page.locator(".sidebar"))
    app.click("bytes", app.part("Hits"))
    expect(page.locator("th[aria-sort=descending]")).to_contain_text("bytes")
    app.click("bytes", app.part("Hits"))

    app.reload("sort=%2Bbytes")
    expect(page.locator(".hit td:last-child")).to_have_text([str(hour) for hour in range(0, 72, 6)])
    assert app.export()[:2] == [["'@timestamp", "bytes"], ["2024-01-01T00:00:00+00:00", "0"]]
    expect(page.locator(".top-value")).to_have_text(["web-0100%"])
    page.go_back()
    expect(page.locator(".hit td:last-child").first).to_have_text("66")
    page.locator(".hit").first.click()
    app.reload("open=")
    expect(page.locator(".document")).to_contain_text("disk full on try 66")
    assert "rows=100" in page.url
    app.click("Remove the column bytes")
    expect(page.locator("th[aria-sort]")).to_contain_text("@timestamp")

    app.refusals.append(400)
    app.search("disk AND (")
    expect(page.locator(".results").get_by_role("alert")).to_contain_text("Failed to parse query [disk AND (]")
    app.search("nowhere")
    expect(page.get_by_text("No documents match")).to_be_visible()


def test_completion_and_time_by_keyboard_and_mouse(visit, node):
    app = visit(node.url, timezone_id="Asia/Tokyo")
    page, keys = app.page, app.page.keyboard
    app.open("discover", index="logs")
    expect(page.locator(".hit .time").first).to_have_text("2024-01-04 08:00:00.000")
    keys.press("/")
    for typed, offers in (("lev", ["levelkeyword"]), ("", ["infovalue", "errorvalue"])):
        keys.type(typed)
        expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(offers)
        keys.press("ArrowDown")
        keys.press("Enter")
    keys.type("host.name:WEB-1")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(["web-1value"])
    keys.press("ArrowDown")
    keys.press("Tab")
    expect(app.field("Query")).to_have_value('level:info host.name:"web-1" ')

    chart = app.field("Hits over time")
    for key in ("Home", "Shift+ArrowRight", "Shift+ArrowRight", "Enter"):
        chart.press(key)
    app.expect_hits(3)
    app.click("2024-01-01 09:00 → 2024-01-01 12:00")
    app.field("To").fill("2024-01-03T09:00")
    app.click("Apply")
    app.expect_hits(48)
    box = chart.bounding_box()
    page.mouse.move(box["x"] + 47, box["y"] + 30)
    page.mouse.down()
    page.mouse.move(box["x"] + 46 + (box["width"] - 58) * 0.249, box["y"] + 30)
    page.mouse.up()
    app.expect_hits(12)
    page.get_by_title("Time range").click()
    app.click("Last hour")
    app.expect_hits(0)
    app.click("Live")
    expect(app.button("Live")).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_title("Time range")).to_have_text("Last hour")


def test_live_tail_shows_new_documents_and_their_fields(app):
    fill(app.api, "tailed", [{"at": "2024-01-01T00:00:00Z"}])
    app.page.clock.install()
    app.open("discover", index="tailed")
    app.click("Live")
    expect(app.button("Live")).to_have_attribute("aria-pressed", "true")
    app.api.call("POST", "/tailed/_doc?refresh=true", {"at": "2024-01-02T00:00:00Z", "late": "news"})
    app.page.clock.fast_forward(2000)
    expect(app.page.locator(".hit").first).to_contain_text("late news")
    app.page.clock.fast_forward(2000)
    expect(app.button("late")).to_be_visible()


def test_an_export_has_every_hit_and_every_field(app):
    documents = [{"n": n} for n in range(10_500)]
    documents[-1] |= {"id": 9007199254740993, "tags": ["a", "b"]}
    fill(app.api, "many", documents, {"settings": {"number_of_shards": 2}})
    app.open("discover", index="many", sort="+n")
    header, *rows = app.export()
    assert header == ["n", "id", "tags"]
    assert rows == [[str(n), "", ""] for n in range(10_499)] + [["10499", "9007199254740993", "a, b"]]


def test_odd_values_filter_alike_in_discover_and_in_a_panel_and_objects_fill_their_columns(app):
    odd = {"id": 9007199254740993, "tag": 'a "b" \\ *', "empty": "", "mail": "ann@example.org"}
    objects = {"place": {"lat": 1, "lon": 2}, "parts": [{"n": 1}, {"n": 2}]}
    near = [odd | each for each in ({"id": 9007199254740992}, {"tag": "a"}, {"empty": "no"}, {"mail": "ann"})]
    types = {"tag": "keyword", "empty": "keyword", "mail": "text", "place": "geo_point", "parts": "nested"}
    mapping = {"properties": {name: {"type": each} for name, each in types.items()}}
    fill(app.api, "odd", [odd | objects, *near], {"mappings": mapping})
    filters = [json.dumps(["+", name, str(value)]) for name, value in odd.items()]
    app.open("discover", index="odd", f=filters, column=["id", *objects])
    assert app.export()[1:] == [["9007199254740993", '{"lat":1,"lon":2}', '{"n":1}, {"n":2}']]
    app.open("visualize", index="odd", f=filters, type="number")
    app.click("Add to dashboard")
    app.click("Add")
    expect(app.page.locator(".dashboard .big-number strong")).to_have_text("1")
