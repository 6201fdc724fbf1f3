"""The `tamis` command. A subcommand's module is imported only when it runs, so each pays for what it uses."""

import io
import sys

from cyclopts import App, Parameter

from tamis.cli.terminal import warn
from tamis.errors import TamisError

app = App(
    name="tamis",
    help="A search and analytics engine that speaks Elasticsearch's API.",
    default_parameter=Parameter(negative=()),
)
app.command("tamis.cli.serve:serve", help="Run a node.")
app.command("tamis.cli.cluster:cluster", help="Run a cluster on this machine.")
app.command("tamis.cli.check:check", help="Verify a stopped node's folder, or repair it.")
app.command("tamis.cli.detach:detach", help="Make a stopped node's folder leave its cluster.")
app.command("tamis.cli.passwords:reset_password", name="reset-password", help="Give the user elastic a new password.")
app.command("tamis.cli.warm:warm", help="Compile every kernel ahead of the first start.")
app.command("tamis.cli.load:load", help="Load JSON, CSV or TSV files, or a folder of documents, into an index.")
app.command("tamis.cli.crawl:crawl", help="Keep an index in step with a web site.")
app.command("tamis.cli.ship:ship", help="Follow logs and send them to an index or data stream.")
app.command("tamis.cli.sync:sync", help="Keep indices in step with a MySQL or MariaDB database.")
app.command("tamis.cli.search:search", help="Search an index and print the hits.")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # documents hold letters that the locale may lack
    try:
        app(sys.argv[1:])
    except TamisError as error:
        warn(f"tamis: {error.reason}")
        sys.exit(1)
