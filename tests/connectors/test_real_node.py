import json


def test_load_and_search(server, command, tmp_path):
    (tmp_path / "towns.csv").write_text(
        "Towns\n\ncode;name;area;founded\n01067;Dresden;328;31.03.1206\n75001;Paris;105,4;\n"
    )
    (tmp_path / "more.ndjson").write_text('{"code":"1","area":"vast"}\n{"code":"2","name":"Lyon","area":47.9}\n')

    run = command("load", "towns", "towns.csv", "more.ndjson", "--id", "code", url=server.url)
    assert run.status == 1
    assert "more.ndjson:1: " in run.err
    assert "[area]" in run.err
    assert run.out.startswith("Loaded 3 documents")

    def found(query):
        reply = json.loads(command("search", "towns", query, "--json", url=server.url).out)
        return sorted(hit["_id"] for hit in reply["hits"]["hits"])

    assert found("area:[105.1 TO 400]") == ["01067", "75001"]
    assert found("code:01067 AND founded:<1300-01-01") == ["01067"]
    assert "   name: Lyon\n" in command("search", "towns", "lyon", url=server.url).out
