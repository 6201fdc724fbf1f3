"""`tamis sync` as a process, and what it leaves in a node."""

import os
import subprocess
import sys

from tests.mysql.server import PASSWORD


def start_sync(source, *arguments, **streams):
    command = [sys.executable, "-m", "tamis", "sync", source, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | {"TAMIS_MYSQL_PASSWORD": PASSWORD}, **streams)


def documents(client, index):
    """Each document's source, by its id."""
    client.call("POST", f"/{index}/_refresh")
    found = {}
    for hit in client.scroll(index, {}):
        assert hit["_id"] not in found, f"{index} has {hit['_id']} twice"
        found[hit["_id"]] = hit["_source"]
    return found
