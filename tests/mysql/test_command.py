"""`tamis sync` as its users run it."""

import json
import re
from subprocess import PIPE

import pytest
import urllib3

from tamis.connectors.client import Client
from tests.mysql.chaos import Run, fixed_node
from tests.mysql.command import documents, start_sync
from tests.mysql.test_values import CASES, fill

CONFIG = """
[[table]]
match = "orders_*"
index = "all_orders"
id = ["id"]
routing = "customer"
drop = ["card"]
rename = {txt = "title"}
analyzer = "english"
fields = {customer = {type = "keyword"}}
settings = {number_of_shards = 3}

[[table]]
match = "Piped"
pipeline = "stamp"
"""


@pytest.fixture
def client(node):
    with Client(node.url) as connected:
        yield connected


@pytest.fixture
def run(sql, node, tmp_path):
    def run(*arguments, status=0):
        mode = [] if "--verify" in arguments else ["--once", "--state", tmp_path / "state"]
        process = start_sync(sql.url, "--url", node.url, *mode, *arguments, stdout=PIPE, stderr=PIPE, text=True)
        out, err = process.communicate()
        assert process.returncode == status, err
        return out.splitlines(), err

    return run


def test_every_type_is_indexed_and_verified(sql, run, client):
    fill(sql, CASES)
    sql.run(
        "CREATE TABLE pairs (a VARCHAR(9), b DATE, PRIMARY KEY (a, b))",
        "INSERT INTO pairs VALUES ('x:y', '2020-01-02')",
    )
    run("--table", "typed")
    fill(sql, CASES)
    assert re.findall(r"Filled \[(\w+)", run()[1]) == ["pairs"]
    assert documents(client, "pairs") == {"x%3Ay:2020-01-02": {"a": "x:y", "b": "2020-01-02"}}
    client.call("DELETE", "/typed/_doc/1")
    client.call("POST", "/typed/_update/7", {"doc": {"c0": 5}})
    client.call("PUT", "/typed/_doc/99", {})
    listed = run("--verify", status=1)[0]
    assert listed[0] == "typed/1: missing from the index"
    assert re.fullmatch(r"typed/7: differs in c0(, c\d+)*", listed[1])
    assert listed[2:] == ["typed/99: not in the table"]


def test_a_config_file(sql, run, client, tmp_path):
    (config := tmp_path / "sync.toml").write_text(CONFIG)
    processors = [{"drop": {"if": "ctx.hidden == 1"}}, {"set": {"field": "stamped", "value": True}}]
    client.call("PUT", "/_ingest/pipeline/stamp", {"processors": processors})
    sql.run(*(f"CREATE TABLE orders_{n} (id INT PRIMARY KEY, customer INT, card TEXT, txt TEXT)" for n in (1, 2)))
    sql.run("CREATE TABLE Piped (id INT PRIMARY KEY, hidden INT)", "INSERT INTO Piped VALUES (1, 0), (2, 0)")
    sql.run(*(f"INSERT INTO orders_{n} VALUES (1, 7, 'secret', 'running shoes')" for n in (1, 2)))
    assert "share ids" in run("--config", config, status=1)[1]
    sql.run("UPDATE orders_2 SET id = 2")
    run("--config", config)
    sql.run("UPDATE orders_1 SET customer = 8", "UPDATE orders_2 SET id = 3", "UPDATE Piped SET hidden = id - 1")
    run("--config", config)
    assert documents(client, "all_orders") == {
        "1": {"id": 1, "customer": 8, "title": "running shoes"},
        "3": {"id": 3, "customer": 7, "title": "running shoes"},
    }
    assert client.call("GET", "/all_orders/_count?q=title:shoe")["count"] == 2
    assert client.call("GET", "/all_orders/_doc/1?routing=8")["_routing"] == "8"
    assert documents(client, "piped") == {"1": {"id": 1, "hidden": 0, "stamped": True}}
    assert len(client.call("GET", "/all_orders*/_alias")) == 1


def test_a_refused_row_stops_the_sync_until_it_is_corrected(sql, run, client, tmp_path):
    (config := tmp_path / "sync.toml").write_text('[[table]]\nmatch = "hosts"\nfields = {ip = {type = "ip"}}')
    sql.run("CREATE TABLE hosts (id INT PRIMARY KEY, ip TEXT)")
    run("--config", config)
    client.call("PUT", "/hosts-sync-*/_alias/machines", {"filter": {"term": {"id": 1}}})
    sql.run("INSERT INTO hosts VALUES (1, 'unknown'), (2, '::2')")
    assert "refuses a row of hosts, id 1" in run("--config", config, status=1)[1]
    sql.run("UPDATE hosts SET ip = '::1' WHERE id = 1")
    run("--config", config)
    assert documents(client, "hosts").keys() == {"1", "2"}
    assert documents(client, "machines") == {"1": {"id": 1, "ip": "::1"}}


def test_an_index_of_other_origin_is_left_alone(sql, run, client):
    client.call("PUT", "/mine/_doc/1", {"kept": True})
    sql.run("CREATE TABLE mine (id INT PRIMARY KEY)")
    assert "[mine] exists" in run(status=1)[1]
    assert documents(client, "mine") == {"1": {"kept": True}}


def test_printed_changes_resume_and_lag_is_exported(sql, run, tmp_path):
    sql.run("CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(4,2))", "INSERT INTO t VALUES (1, 1.5)")
    assert [json.loads(line)["type"] for line in run("--to", "-")[0]] == ["snapshot_start", "change", "snapshot_end"]
    options = ["--to", "-", "--state", tmp_path / "state", "--metrics", "0"]
    with start_sync(sql.url, *options, stdout=PIPE, stderr=PIPE, text=True) as process:
        try:
            port = re.search(r"port (\d+)", process.stderr.readline())[1]
            sql.run("DELETE FROM t")
            change = json.loads(process.stdout.readline())
            metrics = urllib3.request("GET", f"http://127.0.0.1:{port}/metrics", timeout=120).data.decode()
        finally:
            process.terminate()
    assert (change["action"], change["before"], process.returncode) == ("delete", {"id": 1, "price": 1.5}, 0)
    assert "tamis_sync_changes_total 1.0" in metrics
    assert re.search(r"^tamis_sync_lag_seconds \d", metrics, re.MULTILINE)


def test_the_indices_end_equal_to_the_tables_after_kills(mysql, tmp_path):
    with fixed_node(tmp_path) as node:
        assert Run(tmp_path, mysql, node, 1).differences(["sync", "database", "node"], rows=500, pause=0.5) == []
