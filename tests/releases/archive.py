"""An archive of what one release has stored, and the two ways in which a release opens it.

data/          a node's folder, as a crash leaves it
repository/    a snapshot, taken before the last writes
states/        the connectors' state files
answers.json   for the folder and for the snapshot, requests and what that release answered
"""

import json
import tarfile
from contextlib import closing, contextmanager
from pathlib import Path

from tamis.cli import crawl
from tamis.connectors.client import basic_authorization
from tamis.connectors.crawling.pages import Visit
from tamis.connectors.mysql import ledger
from tamis.connectors.shipping import files
from tests.api.harness import Client
from tests.security.site import SIGN_IN, Caller, served

FOLDER = Path(__file__).parent
SUFFIX = ".tar.xz"
PASSWORD = "a password for tests"
ADMINISTRATOR = basic_authorization("elastic", PASSWORD)
REPOSITORY = {"type": "fs", "settings": {"location": "repository"}}
STATE_FORMATS = {
    "crawl": (crawl.STATE_VERSION, dict[str, Visit]),
    "ship": (files.STATE_VERSION, files.State),
    "sync": (ledger.STATE_VERSION, ledger.State),
}


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return json.loads((folder / "answers.json").read_bytes())


def start_node(folder, data="data"):
    (folder / "password").write_text(PASSWORD)
    settings = {"node.name": "node", "path.repo": folder, "xpack.security.initial_password_file": folder / "password"}
    return Client(folder / data, SIGN_IN | settings)


@contextmanager
def reopened(folder):
    with closing(start_node(folder)) as client, served(client) as port:
        node = Caller(client, port, ADMINISTRATOR)
        node.ok("POST", "/_refresh")
        yield node


@contextmanager
def restored(folder):
    with closing(start_node(folder, "empty")) as client, served(client) as port:
        node = Caller(client, port, ADMINISTRATOR)
        node.ok("PUT", "/_snapshot/backups", REPOSITORY)
        node.ok("POST", "/_snapshot/backups/second/_restore?wait_for_completion", {"include_global_state": True})
        yield node


OPENINGS = {"folder": reopened, "snapshot": restored}
