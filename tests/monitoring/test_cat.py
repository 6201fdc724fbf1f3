from urllib.parse import quote


def test_every_table_has_help_and_sorts_by_every_column(api):
    api.ok("PUT", "/a", {"aliases": {"b": {}}, "settings": {"number_of_shards": 2}})
    api.ok("PUT", "/a/_doc/1?refresh=true", {"n": 1})
    cat, *paths = api.ok("GET", "/_cat").split()
    tables = [path for path in paths if "{" not in path]
    assert cat == "=^.^=" and len(tables) >= 18
    for path in tables:
        names = [line.split()[0] for line in api.ok("GET", f"{path}?help").splitlines()]
        assert api.ok("GET", f"{path}?v&h=*&s={quote(','.join(names))}").splitlines()[0].split() == names


def test_every_figure_has_a_value(api):
    api.ok("PUT", "/a", {"settings": {"number_of_replicas": 0}})
    api.ok("PUT", "/a/_doc/1?refresh=true", {"n": 1})
    for table in ("indices", "shards", "nodes", "segments", "allocation"):
        [row] = api.ok("GET", f"/_cat/{table}?h=*&format=json")
        blank = {name for name, cell in row.items() if cell is None and not name.startswith("unassigned")}
        assert blank <= {"http_address"}


def test_units_and_primaries(api):
    api.ok("PUT", "/a/_doc/1?refresh=true", {"n": 1})
    stats = api.ok("GET", "/_stats")["_all"]["total"]
    size, millis = stats["store"]["size_in_bytes"], stats["refresh"]["total_time_in_millis"]
    assert api.ok("GET", "/_cat/indices?h=ss,rti&bytes=b&time=micros").split() == [str(size), str(millis * 1000)]
    assert api.ok("GET", "/_cat/indices?h=i,iito&pri&format=json") == [{"i": "a", "iito": "1", "pri.iito": "1"}]
    assert api.ok("GET", "/_cat/shards?h=prirep&s=docs:desc").split() == ["p", "r"]
    assert api.ok("GET", "/_cat/count/a?h=count") == "1\n"
    assert api.refusal("GET", "/_cat/indices?h=rti&time=weeks")[0] == 400


def test_a_cell_cannot_start_a_row(api):
    api.ok("PUT", "/a", {"aliases": {"b": {"index_routing": "x\ny"}}})
    assert api.ok("GET", "/_cat/aliases?h=ri") == "x\\ny\n"
