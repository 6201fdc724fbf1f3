"""Result grouping: one collapsed search finds a field's groups, and one more search lists each of them."""

from typing import Any

import msgspec

from tamis.api.solr.routes import Sections
from tamis.api.solr.select.queries import Query
from tamis.api.solr.select.searching import Body, Searching
from tamis.api.solr.select.value_facets import bucket_value
from tamis.errors import IllegalArgumentError
from tamis.hits.fetch import Hit
from tamis.settings.values import MAX_INT

GROUP_PARAMS = (
    *("group", "group.field", "group.query", "group.limit", "group.offset", "group.sort", "group.format"),
    *("group.main", "group.ngroups", "group.cache.percent"),
)


class Grouping:
    def __init__(self, searching: Searching, extras: Body) -> None:
        self._searching = searching
        self._extras = extras  # for each search whose hits are shown
        params = searching.params
        self._offset, self._limit = params.count("group.offset", 0), params.limit("group.limit", 1)
        self._sort = searching.read_sort("group.sort") or searching.sort
        self._is_main = params.flag("group.main")
        self._is_flat = self._is_main or params.choice("group.format", "grouped", "simple") == "simple"
        self.hits: list[Hit] = []

    async def sections(self, matches: int) -> Sections:
        searching, grouped = self._searching, {}
        for name in searching.params.texts("group.field"):
            grouped[name] = {"matches": matches, **await self._by_field(name, matches)}
        for text in searching.params.texts("group.query"):
            page = (searching.start, searching.rows) if self._is_flat else (self._offset, self._limit)
            grouped[text] = {"matches": matches, "doclist": await self._members(searching.queries.read(text), *page)}
        if not grouped:
            raise IllegalArgumentError("Specify at least one field or query to group by.")
        return {"response": next(iter(grouped.values()))["doclist"]} if self._is_main else {"grouped": grouped}

    async def _by_field(self, name: str, matches: int) -> dict[str, Any]:
        """In a flat list, `start` and `rows` count documents rather than groups."""
        searching, field = self._searching, self._searching.queries.field(name)
        start, rows, query = searching.start, searching.rows, searching.filtered(searching.query)
        body = searching.page(query, *((0, start + rows) if self._is_flat else (start, rows)), searching.sort)
        keys: list[Any] = [None] * bool(matches and body["size"] and not body["from"])
        if any(index.mapping.field(name) for index in searching.indices):
            keys = [
                (hit.fields or {})[name][0] for hit in (await searching.run(body | {"collapse": {"field": name}})).hits
            ]
        groups: list[dict[str, Any]] = []
        for key in keys:
            member = {"bool": {"must_not": {"exists": {"field": name}}}} if key is None else {"term": {name: key}}
            listing = await self._members(member, 0 if self._is_flat else self._offset, self._limit)
            value = bucket_value(field, {"key": key}) if field.type == "float" and key else key and field.value(key)
            groups.append({"groupValue": value, "doclist": listing})
        counted = {"ngroups": await self._count_groups(query, name)} if searching.params.flag("group.ngroups") else {}
        if not self._is_flat:
            return counted | {"groups": groups}
        documents = [document for group in groups for document in group["doclist"]["docs"]][start : start + rows]
        return counted | {"doclist": {"numFound": matches, "start": start, "numFoundExact": True, "docs": documents}}

    async def _members(self, member: Query, offset: int, limit: int) -> dict[str, Any]:
        searching = self._searching
        body = searching.page(searching.filtered(searching.query, member), offset, limit, self._sort)
        result = await searching.run(body | self._extras)
        self.hits += result.hits
        return searching.listing(result, offset)

    async def _count_groups(self, query: Query, name: str) -> int:
        aggregations = {"values": {"terms": {"field": name, "size": MAX_INT}}, "none": {"missing": {"field": name}}}
        result = await self._searching.run({"query": query, "size": 0, "aggs": aggregations})
        counts = msgspec.json.decode(result.aggregations)
        return len(counts["values"]["buckets"]) + bool(counts["none"]["doc_count"])
