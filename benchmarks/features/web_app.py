"""Times the web app in Chromium on the `logs` corpus: opening Discover, a new query, and a dashboard of six panels."""

import json
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.connection import BenchmarkError
from benchmarks.corpus import Corpus
from benchmarks.report import say
from benchmarks.server import Server, bulk_bodies
from tests.ui.chromium import LACKING, find_chromium, launch

INDEX = "benchmark-web-app"
TARGETS = {"opening Discover": 1000, "a new query": 300, "opening a dashboard": 1000}
QUERIES = [
    "timeout",
    "level:error",
    '"slow query"',
    "status:>=500 AND method:POST",
    "completed OR cache",
    "host.region:eu-* AND NOT level:info",
    "latency_ms:[100 TO 200]",
]
OVER_TIME = {"group": "time", "by": "@timestamp"}
PANELS = [
    {"type": "number", "metric": "unique", "of": "user", "width": "third"},
    {"type": "area", **OVER_TIME, "split": "level", "width": "wide"},
    {"type": "line", **OVER_TIME, "metric": "p95", "of": "latency_ms"},
    {"type": "pie", "group": "values", "by": "status"},
    {"type": "bar", "group": "values", "by": "host.region", "metric": "sum", "of": "bytes"},
    {"type": "table", "group": "values", "by": "service", "metric": "avg", "of": "latency_ms"},
]
DISCOVER_DRAWN = (".histogram svg, .hit:first-child", 2)
DASHBOARD_DRAWN = (".panel :is(.big-number, .cursor, .pie, .bar-list, table)", len(PANELS))
# In the page, so that the driver's own delays do not count. It ends after the frame that shows everything.
STOPWATCH = """
window.drawn = ([selector, count]) => new Promise((resolve) => {
  const check = () => {
    const problem = document.querySelector(".problem");
    const isDone = document.querySelectorAll(selector).length >= count && !document.querySelector("[aria-busy=true]");
    if (problem) resolve(problem.textContent);
    else if (isDone) setTimeout(() => resolve(performance.now()));
    else requestAnimationFrame(check);
  };
  requestAnimationFrame(check);
});
"""


def load(server: Server, corpus: Corpus) -> None:
    say(f"Loading {len(corpus.lines):,} documents")
    server.create_index(INDEX, corpus.definition | {"settings": {"index.requests.cache.enable": False}})
    server.load(INDEX, bulk_bodies(corpus.lines))
    server.settle(INDEX)


def import_dashboard(browser: Browser, url: str) -> str:
    """Returns its id."""
    panels = [{"index": INDEX, "time": "@timestamp", **panel} for panel in PANELS]
    content = json.dumps({"format": 1, "title": "Benchmark", "panels": panels}).encode()
    with browser.new_page() as page:
        page.goto(f"{url}/_ui/#/dashboards")
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Import").click()
        chooser.value.set_files({"name": "benchmark.json", "mimeType": "application/json", "buffer": content})
        page.locator(".dashboard").wait_for()
        return page.url.partition("?id=")[2]


def trial(browser: Browser, url: str, dashboard_id: str) -> dict[str, list[float]]:
    """Milliseconds. Each opening is a first visit, with nothing in the browser's cache."""
    home = f"{url}/_ui/#"
    with browser.new_context() as context:
        page = context.new_page()
        opening = _open(page, f"{home}/discover?index={INDEX}", DISCOVER_DRAWN)
        queries = [_search(page, query) for query in QUERIES]
    with browser.new_context() as context:
        dashboard = _open(context.new_page(), f"{home}/dashboard?id={dashboard_id}", DASHBOARD_DRAWN)
    return dict(zip(TARGETS, ([opening], queries, [dashboard]), strict=True))


def _open(page: Page, address: str, drawn: tuple[str, int]) -> float:
    page.add_init_script(f"{STOPWATCH}; window.finished = window.drawn({list(drawn)})")
    page.goto(address)
    return _finish(page)


def _search(page: Page, query: str) -> float:
    box = page.get_by_label("Query")
    box.fill(query)
    start = "(event) => { window.began = event.timeStamp; window.finished = window.drawn(drawn); }"
    box.evaluate(f"(box, drawn) => box.addEventListener('keydown', {start}, {{once: true}})", list(DISCOVER_DRAWN))
    box.press("Enter")
    return _finish(page) - float(page.evaluate("window.began"))


def _finish(page: Page) -> float:
    outcome = page.evaluate("window.finished")
    if isinstance(outcome, str):
        raise BenchmarkError(f"{page.url} shows: {outcome}")
    return float(outcome)


def web_app(url: str, corpus_folder: Path, /, *, documents: int | None = None, trials: int = 5) -> int:
    if not find_chromium():
        raise BenchmarkError(LACKING)
    server = Server(url)
    load(server, Corpus(corpus_folder, documents))
    with sync_playwright() as playwright, launch(playwright) as browser:
        dashboard_id = import_dashboard(browser, server.url)
        runs = [trial(browser, server.url, dashboard_id) for _ in range(trials)]
    server.call("DELETE", f"/.tamis-dashboards/_doc/{dashboard_id}?refresh=true")
    server.delete_index(INDEX)
    is_met = True
    for name, target in TARGETS.items():
        slowest = max(map(median, zip(*(times[name] for times in runs), strict=True)))
        print(f"{name}: {slowest:,.0f} ms (target {target:,}; first trial {max(runs[0][name]):,.0f})")
        is_met &= slowest <= target
    return 0 if is_met else 1
