"""Small indices for the search tests."""


def fill(api, name, documents, fields=None, shards=1, **mapping):
    """`documents` are by id. A field's mapping may be just its type."""
    properties = {field: {"type": kind} if isinstance(kind, str) else kind for field, kind in (fields or {}).items()}
    settings = {"number_of_shards": shards}
    api.ok("PUT", f"/{name}", {"settings": settings, "mappings": {"properties": properties, **mapping}})
    lines = [line for id_, source in documents.items() for line in ({"index": {"_id": id_}}, source)]
    assert not api.ok("POST", f"/{name}/_bulk?refresh=true", lines)["errors"]


def hits(api, target, body=None):
    return api.ok("POST", target, body)["hits"]["hits"]


def ids(api, target, body=None):
    return [hit["_id"] for hit in hits(api, target, body)]


def root_cause(api, target, body=None):
    """The status, and the type and reason of the first root cause."""
    status, reply = api.call("POST", target, body)
    cause = reply["error"]["root_cause"][0]
    return status, cause["type"], cause["reason"]
