import gzip
import json

import pytest

from tamis.connectors.client import explain

CLEAN = "name,postcode,price,day\nCafé,01234,1234.5,2024-02-13\nZoë,75001,0.25,2024-03-01\n"
DOCUMENTS = [
    {"name": "Café", "postcode": "01234", "price": 1234.5, "day": "2024-02-13"},
    {"name": "Zoë", "postcode": "75001", "price": 0.25, "day": "2024-03-01"},
]
SAVED_AS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "bars": CLEAN.replace(",", " | "),
    "German": "name;postcode;price;day\nCafé;01234;1.234,5;13.02.2024\nZoë;75001;0,25;01.03.2024\n",
    "French": "name;postcode;price;day\nCafé;01234;1\u202f234,5;13/02/2024\nZoë;75001;0,25;01/03/2024\n",
    "American": 'name,postcode,price,day\nCafé,01234,"1,234.5",2/13/2024\nZoë,75001,.25,3/1/2024\n',
    "month names": "name,postcode,price,day\nCafé,01234,1234.5,13-Feb-2024\nZoë,75001,2.5E-1,1 March 2024\n",
    "title": "Prices\n\n" + CLEAN,
    "padded title": "Prices,,,\n,,,\n" + CLEAN,
    "title with a comma": "Prices, by town\n" + CLEAN,
    "export details": "Exported,2024-05-01\nBy,sales\n\n" + CLEAN,
    "group names": "Who,,What,\n" + CLEAN,
    "stated separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "two files joined": CLEAN.replace("Zoë", "name,postcode,price,day\nZoë"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
}


def column(*cells, separator=","):
    return "".join(f"{a}{separator}{b}\n" for a, b in [("name", "value"), *(("x", cell) for cell in cells)])


def values(node):
    return [source.get("value") for source in node.sources]


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_loads_the_same_however_it_was_saved(load, node, form):
    assert load("Table.CSV", SAVED_AS[form]).status == 0
    assert node.sources == DOCUMENTS
    assert node.types == {"name": "text", "postcode": "text", "price": "double", "day": "date"}
    assert node.refreshed


@pytest.mark.parametrize(
    ("cells", "field_type", "expected"),
    [
        (["1", "-2", "", "n/a"], "long", [1, -2, None, None]),
        (["1234567890123456789", "1"], "long", [1234567890123456789, 1]),
        (["12345678901234567890123", "1"], "text", None),
        (["123456789012345678", "1.5"], "text", None),
        (["+33612345678", "+4930123456"], "text", None),
        (["192.168.100.101", "10.100.100.100"], "text", None),
        (["12 000", "1 234.5"], "double", [12000, 1234.5]),
        (["512 345 678"], "text", None),
        (["1.234", "2.500"], "double", [1.234, 2.5]),
        (["1e999", "2"], "text", None),
        (["TRUE", "false"], "boolean", [True, False]),
        (["NA", "FR"], "text", None),
        (["2024-02-28", "2024-02-30"], "text", None),
        (["2024-02-13 08:30:00.25+01:00"], "date", ["2024-02-13T08:30:00.25+01:00"]),
        (["2/13/2024 12:05 AM", "3/1/2024 1:05 PM"], "date", ["2024-02-13T00:05:00", "2024-03-01T13:05:00"]),
    ],
)
def test_column_types(load, node, cells, field_type, expected):
    assert load("t.csv", column(*cells)).status == 0
    assert node.types["value"] == field_type
    assert values(node) == (expected or cells)


@pytest.mark.parametrize(("last", "field_type", "ends"), [("1.5", "double", [1, 1.5]), ("007", "text", ["1", "007"])])
def test_the_last_row_has_a_say_in_the_type(load, node, last, field_type, ends):
    assert load("t.csv", column(*range(1, 5000), last)).err == ""
    assert node.types["value"] == field_type
    assert [values(node)[0], values(node)[-1]] == ends


def test_every_file_has_a_say_in_the_type(command, node, tmp_path):
    (tmp_path / "a.csv").write_text("Size,zip\n1,75001\n")
    (tmp_path / "b.csv").write_text("size;zip\n1,5;01234\n")
    assert command("load", "things", "a.csv", "b.csv").status == 0
    assert node.types == {"Size": "double", "zip": "text"}
    assert node.sources == [{"Size": 1, "zip": "75001"}, {"Size": 1.5, "zip": "01234"}]


def test_numbers_that_stay_text_are_pointed_out(load, node):
    run = load("t.csv", column("1", "2", "about 3"))
    assert "t.csv:4: column [value] is loaded as text because of [about 3]" in run.err
    assert values(node) == ["1", "2", "about 3"]


@pytest.mark.parametrize(
    ("content", "message", "fix", "expected"),
    [
        (column("7", '"1,234"'), "t.csv:3: [1,234] in column [value]", ["--decimal", "."], [7, 1234]),
        (column("1.234", separator=";"), "t.csv:2: [1.234] in column [value]", ["--decimal", "."], [1.234]),
        (column("1/1/2024", "1/2/2024"), "t.csv:3: [1/2/2024]", ["--dates", "dmy"], ["2024-01-01", "2024-02-01"]),
        ("1.5,value\nx,3\n", "t.csv:1: the header holds [1.5]", ["--header-line", "1"], [3]),
        ("a,,value\nx,y,z\n", "t.csv:1: column 2 holds data but has no name", ["--header-line", "1"], ["z"]),
        (column("Zoë").encode("cp1252"), "t.csv:2: the text is not in", ["--encoding", "cp1252"], ["Zoë"]),
    ],
)
def test_a_doubt_stops_the_load_and_names_its_fix(load, node, content, message, fix, expected):
    run = load("t.csv", content)
    assert run.status == 1
    assert message in run.err
    assert fix[0] in run.err
    assert node.definition is None
    assert load("t.csv", content, *fix).status == 0
    assert values(node) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Sales; 2024\n\nname;value\nx;1,5\n", [1.5]),
        ("Sales\n\nvalue\n1\n", [1]),
        ("Sales\nname,value\nx,\ny,\nz,1\n", [None, None, 1]),
        ("name,value\n\nx,1\ny,2\n", [1, 2]),
        ("name,value\n\nx,one\ny,two\n", ["one", "two"]),
    ],
)
def test_the_header_of_a_narrow_table(load, node, content, expected):
    assert load("t.csv", content).status == 0
    assert values(node) == expected


def test_other_columns_settle_a_doubt(load, node):
    load("t.csv", "a;b;c;d\n1.200;0,5;1/2/2024;2/13/2024\n")
    assert node.sources == [{"a": 1200, "b": 0.5, "c": "2024-01-02", "d": "2024-02-13"}]


def test_bad_rows_are_named_and_the_rest_loads(load, node):
    run = load("t.csv", 'a,b,c\n"two\nlines",1,x\nextra,2,x,cell\n"open"ed,3,x\nshort,4\nTotal,10,\n')
    assert run.status == 1
    assert [line.split(": ")[0] for line in run.err.splitlines()] == ["t.csv:4", "t.csv:5", "t.csv:7"]
    assert node.sources == [{"a": "two\nlines", "b": 1, "c": "x"}, {"a": "short", "b": 4}]


def test_tab_separated_text_need_not_be_quoted(load, node):
    assert load("t.tsv", column('"Open', "plain", '"Weird" Al', separator="\t")).status == 0
    assert values(node) == ['"Open', "plain", '"Weird" Al']


def test_unnamed_row_labels_get_a_name(load, node):
    load("t.csv", ",value\n0,x\n1,y\n")
    assert node.sources == [{"column_1": 0, "value": "x"}, {"column_1": 1, "value": "y"}]


def test_an_id_is_the_cell_as_written(load, node):
    run = load("t.csv", column("1.1", "1.10", "", "1.1"), "--id", "VALUE")
    assert list(node.documents) == ["1.1", "1.10"]
    assert "t.csv:4: the field named by --id is missing" in run.err
    assert "1 of them replaced one with the same id" in run.out


def test_a_mapping_decides_the_types_of_its_fields(load, node, tmp_path):
    mapping = {"properties": {"zip": {"type": "keyword"}, "price": {"type": "float"}}}
    (tmp_path / "m.json").write_text(json.dumps(mapping))
    load("t.csv", "ZIP;price;n\n75001;1,5;1\n10115;free;2\n", "--mapping", "m.json")
    assert node.types == {"zip": "keyword", "price": "float", "n": "long"}
    assert node.sources == [{"zip": "75001", "price": 1.5, "n": 1}, {"zip": "10115", "price": "free", "n": 2}]


def test_numbers_in_a_date_field_are_days_and_not_milliseconds_in_1970(load, node, tmp_path):
    (tmp_path / "m.json").write_text(json.dumps({"properties": {"value": {"type": "date"}}}))
    load("t.csv", column("45322", "45322.75", "20240131", "1706659200000", "n/a"), "--mapping", "m.json")
    assert values(node) == ["2024-01-31", "2024-01-31T18:00:00", "2024-01-31", 1706659200000, None]


def test_a_code_with_an_e_in_it_is_no_number(load, node):
    load("t.csv", "code,size\n1E5,1e+05\n2310009E13,1.5E3\n")
    assert node.sources == [{"code": "1E5", "size": 1e5}, {"code": "2310009E13", "size": 1500.0}]


def test_a_cause_is_said_once():
    cause = {"reason": "no such analyzer"}
    assert explain({"reason": "bad mapping", "caused_by": cause}) == "bad mapping: no such analyzer"
    assert explain({"reason": "bad mapping: no such analyzer", "caused_by": cause}) == "bad mapping: no such analyzer"
