"""Whatever documents hold stays text."""

from playwright.sync_api import expect

from tests.ui.app import fill

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> <em>needle</em> &amp;'
FIELD = "<img src=x onerror=alert(1)>"
FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", " =1", "\r=1", "＝1", "a;=1+1", 'a\n"=1', 'a",=1']


def test_markup_in_values_names_highlights_and_titles_shows_as_text(app):
    page = app.page
    fill(app.api, "hostile", [{FIELD: MARKUP, "__proto__": "plain", "constructor": {"name": "needle"}}])

    def expect_text(locator, text=MARKUP):
        expect(locator.first).to_contain_text(text)
        expect(page.locator("main :is(img, script, em)")).to_have_count(0)

    app.open("discover", index="hostile", q="needle")
    expect_text(page.locator(".hit"), f"{FIELD} {MARKUP}")
    expect(page.locator(".hit mark")).to_have_text(["needle", "needle"])
    expect(page.locator(".hit")).to_contain_text("__proto__ plain")
    page.locator(".hit").click()
    expect_text(page.locator(".document dd"))
    app.click(FIELD)
    page.locator(".top-value").get_by_title("Filter for").click()
    expect_text(page.locator(".pill"))
    app.expect_hits(1)
    page.locator(".top-values").get_by_text("Visualize").click()
    for kind in ("Bar", "Pie", "Table"):
        app.click(kind)
        expect_text(page.locator(".panel .label"))
    app.click("Add to dashboard")
    app.field("Name of the new dashboard").fill(MARKUP)
    app.click("Add")
    expect_text(page.locator(".page-head h1"))
    expect_text(page.locator(".panel .label"))
    app.open("index", name="hostile")
    expect_text(page.locator("tbody"), FIELD)
    app.open("analyzer", text=MARKUP, char_filter="", tokenizer="keyword", filter="")
    expect_text(page.locator(".token"))
    app.refusals.append(404)
    app.open("discover", index=f"a{FIELD}")
    expect_text(app.alert, FIELD)


def test_exported_cells_cannot_become_formulas(app):
    documents = [{"n": -n, "=name": formula} for n, formula in enumerate(FORMULAS)]
    fill(app.api, "formulas", documents)
    app.open("discover", index="formulas", sort="-n")
    header, *rows = app.export()
    assert header == ["n", "'=name"]
    assert [(int(n), text.replace("'", "")) for n, text in rows] == [tuple(each.values()) for each in documents]
    for separator in ",;\t":  # as spreadsheets split it in different countries
        cells = [cell.strip() for row in app.export(separator) for cell in row]
        assert [cell for cell in cells if cell.startswith(("=", "+", "@", "＝", "-1+"))] == []
