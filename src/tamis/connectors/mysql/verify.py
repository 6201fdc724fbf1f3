"""Comparing tables with their indices."""

from array import array
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from tamis.connectors.client import Client, ServerError, explain, index_path
from tamis.connectors.mysql.database import Database, refuse
from tamis.connectors.mysql.documents import Addressing, encode, index_definition
from tamis.connectors.mysql.events import Row
from tamis.connectors.mysql.generations import Generations
from tamis.connectors.mysql.rules import Rules
from tamis.connectors.mysql.schema import Catalog, Group, unmatched
from tamis.connectors.mysql.snapshot import read_rows
from tamis.connectors.patience import Patience

PAGE = 1000

decode = msgspec.json.Decoder(float_hook=Decimal).decode


class Verifier:
    def __init__(self, database: Database, rules: Rules, client: Client) -> None:
        self.rows = 0
        self._database = database
        self._rules = rules
        self._client = client
        self._generations = Generations(client, Patience(), str(database))

    def differences(self) -> Iterator[str]:
        with self._database.explained(), self._database.connect() as connection:
            groups = Catalog(connection, self._database.name, self._rules).groups()
            refuse(list(unmatched(self._rules, groups)))
            for group in groups.values():
                index_definition(group)
                if not self._generations.live(group.name):
                    yield f"{group.name}: the index does not exist"
                    continue
                found = array("q")  # hashes, so that memory stays small
                for table in group.tables:
                    addressing, rows = Addressing(table, group), read_rows(connection, table)
                    while page := list(islice(rows, PAGE)):
                        yield from self._compare(group, addressing, page, found)
                if self._generations.count(group.name) != len(found):
                    yield from self._strays(group, found)

    def _compare(self, group: Group, addressing: Addressing, rows: list[Row], found: "array[int]") -> Iterator[str]:
        self.rows += len(rows)
        places = [(addressing.id_of(row), addressing.routing_of(row)) for row in rows]
        wanted = [{"_id": id, "routing": routing} if routing else {"_id": id} for id, routing in places]
        reply = decode(self._client.send("POST", f"{index_path(group.name)}/_mget", encode({"docs": wanted})))
        for row, place, document in zip(rows, places, reply["docs"], strict=True):
            if "error" in document:
                raise ServerError(explain(document["error"]))
            if not document["found"]:
                yield f"{group.name}/{place[0]}: missing from the index"
                continue
            found.append(hash(place))
            if not addressing.pipeline and (fields := _differing(decode(encode(row)), document["_source"])):
                yield f"{group.name}/{place[0]}: differs in {', '.join(fields)}"

    def _strays(self, group: Group, found: "array[int]") -> Iterator[str]:
        known = np.sort(np.array(found, np.int64))
        for hit in self._client.scroll(group.name, {"_source": False}):
            place = hash((hit["_id"], hit.get("_routing")))
            if known.searchsorted(place, "left") == known.searchsorted(place, "right"):
                yield f"{group.name}/{hit['_id']}: not in the table"


def _differing(row: dict[str, Any], source: dict[str, Any]) -> list[str]:
    return [field for field in row | source if row.get(field, ...) != source.get(field, ...)]
