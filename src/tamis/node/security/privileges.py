"""Elasticsearch's privileges, and which of them include which."""

from collections.abc import Iterable, Mapping

from tamis.errors import IllegalArgumentError


class Privileges:
    """Those of one kind. `all` includes every other."""

    def __init__(self, kind: str, includes: Mapping[str, str]) -> None:
        self.kind = kind
        self._includes = {name: included.split() for name, included in includes.items()}
        self.names = frozenset(("all", "none", *includes)).union(*self._includes.values())

    def check(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.names:
                raise IllegalArgumentError(
                    f"unknown {self.kind} privilege [{name}]. a privilege must be one of the predefined "
                    f"{self.kind} privilege names [{','.join(sorted(self.names))}]"
                )

    def implied_by(self, held: Iterable[str]) -> frozenset[str]:
        implied = frozenset(held)
        if "all" in implied:
            return self.names
        return implied.union(*(self.implied_by(self._includes.get(name, ())) for name in implied))

    def granting(self, wanted: Iterable[str]) -> list[str]:
        """Those that include any of them, the narrowest first."""
        found = {name: self.implied_by([name]) for name in sorted(self.names)}
        return sorted((name for name in found if not found[name].isdisjoint(wanted)), key=lambda name: len(found[name]))


CLUSTER = Privileges(
    "cluster",
    {
        "manage": "monitor create_snapshot manage_index_templates manage_pipeline manage_ilm cancel_task "
        "manage_search_synonyms",
        "create_snapshot": "monitor_snapshot",
        "cross_cluster_search": "",
        "manage_pipeline": "manage_ingest_pipelines",
        "manage_ingest_pipelines": "read_pipeline",
        "manage_ilm": "read_ilm",
        "manage_security": "read_security manage_api_key",
        "manage_api_key": "manage_own_api_key",
    },
)
INDEX = Privileges(
    "index",
    {
        "read": "",
        "write": "index delete",
        "index": "create",
        "create": "create_doc",
        "manage": "monitor view_index_metadata maintenance create_index delete_index manage_ilm "
        "manage_data_stream_lifecycle",
        "create_index": "auto_configure",
    },
)
