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
    reply = client.call("POST", f"/{index}/_search?scroll=5m", {"size": 5000, "sort": ["_doc"]})
    while hits := reply["hits"]["hits"]:
        for hit in hits:
            assert hit["_id"] not in found, f"{index} has {hit['_id']} twice"
            found[hit["_id"]] = hit["_source"]
        reply = client.call("POST", "/_search/scroll", {"scroll": "5m", "scroll_id": reply["_scroll_id"]})
    client.call("DELETE", "/_search/scroll", {"scroll_id": reply["_scroll_id"]})
    return found
