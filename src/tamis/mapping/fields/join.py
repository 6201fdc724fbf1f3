"""`join`: makes a document the child of another one on its shard."""

from collections.abc import Iterator
from typing import Any, Self

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields.base import Entry, Environment, Identity, Shortcut
from tamis.mapping.fields.strings import KEYWORD_PARAMETERS, KeywordField
from tamis.mapping.parameters import Parameter, Update, boolean, json_object, show, texts


def _relations(value: Any) -> dict[str, str | list[str]]:
    relations = {parent: texts(children) for parent, children in json_object(value).items()}
    children = [child for names in relations.values() for child in names]
    if len(set(children)) < len(children):
        raise ValueError(f"[{max(children, key=children.count)}] cannot have multiple parents")
    return {parent: names[0] if len(names) == 1 else names for parent, names in relations.items()}


class JoinField(KeywordField, without=KEYWORD_PARAMETERS):
    """Its term is the document's relation name. For each kind of parent, `field#parent` holds that parent's id."""

    type = "join"
    takes_objects = takes_one_value = True
    takes_multi_fields = False

    relations = Parameter[dict[str, str | list[str]]]("relations", {}, _relations, Update.FREELY)
    eager_global_ordinals = Parameter("eager_global_ordinals", True, boolean, Update.FREELY, echoed=True)

    def configure(self, environment: Environment) -> None:
        self.shortcut = Shortcut()
        self.parents = {child: parent for parent, children in self.relations.items() for child in texts(children)}
        self.id_fields = {parent: KeywordField(f"{self.name}#{parent}", {}, environment) for parent in self.relations}
        self.parts = list(self.id_fields.values())

    def entries(self, value: Any, document: Identity) -> Iterator[Entry]:
        name, parent_id = self._read_join(value)
        if name not in self.relations and name not in self.parents:
            raise IllegalArgumentError(f"unknown join name [{name}] for field [{self.name}]")
        yield self, name.encode()
        if name in self.parents:
            if parent_id is None:
                raise IllegalArgumentError(f"[parent] is missing for join field [{self.name}]")
            if not document.is_routed:
                raise IllegalArgumentError(f"[routing] is missing for join field [{self.name}]")
            id_field = self.id_fields[self.parents[name]]
            yield id_field, id_field.encode(parent_id)
        if name in self.relations:
            yield self.id_fields[name], document.id.encode()

    def _read_join(self, value: Any) -> tuple[str, Any]:
        if not isinstance(value, dict):
            return show(value), None
        if unknown := value.keys() - {"name", "parent"}:
            raise IllegalArgumentError(f"unknown field name [{min(unknown)}] in join field [{self.name}]")
        return show(value.get("name")), value.get("parent")

    def fetched_value(self, value: Any, format: str | None) -> Any:
        return value

    def check_update(self, update: Self) -> None:
        for child, parent in self.parents.items():
            if update.parents.get(child) != parent:
                raise IllegalArgumentError(f"Cannot remove child [{child}] of [{parent}] in join field [{self.name}]")
        # Documents that are already indexed would lack the ids that these need.
        for child in update.parents.keys() - self.parents.keys() & self.relations.keys():
            raise IllegalArgumentError(f"Cannot create child [{child}] from an existing root")
        for parent in update.relations.keys() - self.relations.keys() & self.parents.keys():
            raise IllegalArgumentError(f"Cannot create parent [{parent}] from an existing child")
