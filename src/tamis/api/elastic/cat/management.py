"""The tables of aliases and templates."""

from tamis.api.elastic.cat.columns import STATE_PARAMS
from tamis.api.elastic.cat.table import Column, Table
from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Routes
from tamis.cluster.definitions import TemplateKind
from tamis.node.management import templates
from tamis.node.management.aliases import holders_of_aliases, select_aliases
from tamis.node.names import EVERY_INDEX
from tamis.node.node import Node
from tamis.node.security.access import needs

routes = Routes()

_ALIASES = (
    Column("alias", "a", "alias name"),
    Column("index", "i,idx", "index alias points to"),
    Column("filter", "f,fi", "filter"),
    Column("routing.index", "ri,routingIndex", "index routing"),
    Column("routing.search", "rs,routingSearch", "search routing"),
    Column("is_write_index", "w,isWriteIndex", "write index"),
)
_TEMPLATES = (
    Column("name", "n", "template name"),
    Column("index_patterns", "t", "template index patterns"),
    Column("order", "o,p", "template application order/priority number"),
    Column("version", "v", "version"),
    Column("composed_of", "c", "component templates comprising index template"),
)


@routes.add(
    "GET",
    "/_cat/aliases",
    "/_cat/aliases/{name}",
    params=(*STATE_PARAMS, "expand_wildcards"),
)
@needs(index="view_index_metadata")
async def cat_aliases(node: Node, request: Request) -> Table:
    patterns, options = request.names("name"), request.index_options(EVERY_INDEX)
    rows = [
        {
            "alias": name,
            "index": holder,
            "filter": "*" if alias.filter else "-",
            "routing.index": alias.index_routing or "-",
            "routing.search": alias.search_routing or "-",
            "is_write_index": {None: "-", True: "true", False: "false"}[alias.is_write_index],
        }
        for holder, index in holders_of_aliases(node, node.resolve((), options)).items()
        for name, alias in select_aliases(index, patterns).items()
        if not alias.is_hidden or "hidden" in options.expand_wildcards or name in patterns
    ]
    return Table(_ALIASES, rows)


@routes.add("GET", "/_cat/templates", "/_cat/templates/{name}", params=STATE_PARAMS)
@needs(cluster="manage_index_templates monitor")
async def cat_templates(node: Node, request: Request) -> Table:
    kinds: tuple[TemplateKind, ...] = ("legacy", "index")
    rows = [
        {
            "name": template.name,
            "index_patterns": f"[{', '.join(template.index_patterns)}]",
            "order": template.priority or 0,
            "version": template.version,
            "composed_of": f"[{', '.join(template.composed_of)}]" if kind == "index" else "",
        }
        for kind in kinds
        for template in templates.find_templates(node.cluster.state, kind, request.names("name"))
    ]
    return Table(_TEMPLATES, rows)
