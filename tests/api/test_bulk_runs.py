"""Reading alike lines in runs gives what reading each line does."""

import random

import pytest

from tamis.api.elastic import bulk_body
from tamis.api.elastic.actions import Defaults
from tamis.api.elastic.bulk_runs import count_lines
from tamis.errors import TamisError

FORMS = [
    '{"index":{"_id":@}}',
    '{ "create" : { "_index" : "5", "_id" : @ , "routing" : 5 } }\r',
    '{"index":{}}',
    '{"delete":{"_id":@}}',
    '{"update":{"_id":@}}',
    '{"update":{}}',
    '{"update":{"_id":@,"retry_on_conflict":1,"if_seq_no":1}}',
    '{"index":{"_source":{"_id":@},"\\u005fid":"same"}}',
    '{"index":{"_id":@,"_id":"same"}}',
]
ODD_IDS = ['"é\\"\\n"', '""', "-0", "1.50", "true", "null", "9" * 30, '"a","routing":"b"', ' "a" ']
MALFORMED_IDS = ['"a","b"', '"a', 'b"', "", "007", "[1]", '"\\ud800"', '"a"],["b"']


def outcome(body):
    try:
        operations, refused = bulk_body.parse_bulk(body, Defaults("i", None, None, False, None, None))
    except TamisError as error:
        return error.reason
    return operations, {position: error.reason for position, error in refused.items()}


def item(form, id_, source='{"doc":{}}'):
    return form.replace("@", id_) + "\n" + ("" if "delete" in form else source + "\n")


def random_body(chance):
    odd_ids = ODD_IDS + MALFORMED_IDS * (chance.random() < 0.3)
    items = []
    for form in chance.choices(FORMS, k=3):
        for number in range(chance.choice([1, 9, 40, 40, 40, 1100])):
            id_ = chance.choice(odd_ids if chance.random() < 0.01 else [f'"{number}"', str(number)])
            items.append(item(form, id_, chance.choice(['{"doc":{}}', "", "x" * (number % 20)])))
        items.append(chance.choice(["", "\n"]))
    return "".join(items) + chance.choice(["", "", "", form.replace("@", "1") + "\n"])


def assert_read_alike(body, monkeypatch):
    assert count_lines(body.encode()) == body.count("\n")
    in_runs = outcome(body.encode())
    monkeypatch.setattr(bulk_body, "ALIKE_BEFORE_RUN", len(body))
    assert in_runs == outcome(body.encode())


@pytest.mark.parametrize("seed", range(60))
def test_random_bodies(seed, monkeypatch):
    assert_read_alike(random_body(random.Random(seed)), monkeypatch)


def test_broken_ids_do_not_mend_each_other(monkeypatch):
    ids = ['"fine"'] * 20 + ['"a","b"', '"c', 'd"']
    assert_read_alike("".join(item(FORMS[0], id_) for id_ in ids), monkeypatch)
