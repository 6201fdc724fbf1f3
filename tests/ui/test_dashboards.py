"""Panels and dashboards, on 72 hourly logs of which every sixth is an error."""

import json
import re

from playwright.sync_api import expect


def test_each_type_of_panel_shows_the_right_figures(app):
    page, preview = app.page, app.part("Preview")
    app.open("visualize", index="logs", split="level")
    for kind in ("Line", "Area", "Bar"):
        app.click(kind)
        expect(preview.locator(f"path.{kind.lower()}")).to_have_count(2)
    app.field("Count over time").press("Home")
    expect(page.locator(".tip")).to_have_text("2024-01-01 00:00info2error1")
    app.field("Group by").select_option("values")
    app.field("Field").select_option("host.name.keyword")
    app.field("Show").select_option("max")
    app.click("Table")
    expect(preview.locator("tr")).to_have_text(["host.nameinfoerror", "web-271–", "web-170–", "web-06966"])
    app.open("visualize", index="logs", type="table", group="values", by="level", split="bytes")
    expect(preview.locator("tr")).to_have_text(["level012345Other", "info01111155", "error10000011"])
    app.open("visualize", index="logs", type="table", group="values", by="level", metric="median", of="bytes")
    expect(preview.locator("tbody tr")).to_have_text(["info36", "error33"])
    app.open("visualize", index="logs", type="table", group="ranges", by="bytes", q="bytes:<2")
    expect(preview.locator("tbody tr")).to_have_text(["01", "11"])
    app.open("visualize", index="logs", type="pie", by="bytes", size=3, metric="sum", of="bytes", q="bytes:<=4")
    expect(preview.locator("li")).to_have_text(["440%", "330%", "220%", "Other10%"])
    app.click("Number")
    expect(page.locator(".big-number")).to_have_text("10Sum of bytes")


def test_a_dashboard_is_built_shared_exported_and_imported(app):
    page, count = app.page, app.page.locator(".big-number strong")
    page.clock.install()
    app.open("dashboards")
    app.click("New dashboard")
    app.field("Name").fill("Operations")
    app.click("Create")
    for kind in ("Number", "Pie"):
        app.click("Add panel")
        expect(app.button("Save to dashboard")).to_be_visible()
        app.field("Index or pattern").fill("logs")
        app.field("Index or pattern").press("Enter")
        app.click(kind)
        expect(app.part("Preview").get_by_role("heading")).to_have_text(
            "Count" if kind == "Number" else "Count by level"
        )
        app.field("Title").fill("Count" if kind == "Number" else "Levels")  # and the click comes with no Enter before
        app.click("Save to dashboard")
    expect(count).to_have_text("72")
    app.click("Edit Count")
    app.field("Width on a dashboard").select_option("full")
    app.click("Save to dashboard")
    expect(app.part("Count")).to_have_attribute("data-width", "full")
    app.click("Move Count later")
    expect(page.locator(".panel h2")).to_have_text(["Levels", "Count"])
    app.click("error")
    expect(count).to_have_text("12")
    app.search("bytes:>=30")
    expect(count).to_have_text("7")
    app.field("Auto-refresh").select_option("5")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    with page.expect_request("**/logs/_search"):
        page.clock.fast_forward(5000)
    app.click("Save view")
    expect(page).to_have_url(re.compile("view=own"))
    assert "refresh=5" in json.dumps(app.api.call("GET", "/.tamis-dashboards/_search"))
    page.goto(page.url.partition("&")[0])
    app.reload("id=[^&]*$")
    expect(count).to_have_text("7")
    app.search("")
    app.click("Remove the filter on level")
    app.field("Auto-refresh").select_option("")
    expect(count).to_have_text("72")
    app.reload("view=own$")
    expect(count).to_have_text("72")
    exported = app.download("Export").read_bytes()
    app.click("Delete dashboard")
    app.click("Delete")
    expect(app.button("Import")).to_be_visible()
    assert "Operations" not in json.dumps(app.api.call("GET", "/.tamis-dashboards/_search"))

    for content, cause in ((b"a,b", "not an exported dashboard"), (b'{"format": 2}', "is in format 2")):
        app.choose_file("Import", "other.json", content)
        expect(app.alert).to_contain_text(cause)
        page.keyboard.press("Escape")
    app.choose_file("Import", "Operations.json", exported)
    expect(count).to_have_text("7")

    app.refusals.append(409)
    app.api.call("POST", "/.tamis-dashboards/_update_by_query")
    app.click("Remove Count")
    app.click("Remove")
    expect(app.alert).to_contain_text("Someone else has changed this dashboard")
