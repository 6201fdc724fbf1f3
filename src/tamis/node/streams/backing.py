"""Drafts a stream's backing indices."""

import time

from msgspec.structs import replace

from tamis.cluster.index_parts import Alias, Backing, Blueprint
from tamis.cluster.records import IndexMetadata
from tamis.errors import IllegalArgumentError
from tamis.mapping.timestamps import REQUIREMENT
from tamis.node.blocks import Level, check_blocks
from tamis.node.index import Index
from tamis.node.indices import Draft, draft_index
from tamis.node.management.blueprints import combine, layers_of, stream_template
from tamis.node.name_syntax import BACKING_PREFIX, check_index_name
from tamis.node.node import Node
from tamis.node.streams.built_in import templates_in
from tamis.settings import IndexSettings


async def draft_backing(node: Node, stream: str, last: IndexMetadata | None) -> Draft:
    """The index that follows the `last`, as the stream's template stands now. Only the first takes its aliases."""
    check_blocks(node.settings, (), Level.METADATA_WRITE)
    templates = templates_in(node.cluster.state)
    template = stream_template(templates, stream)
    if template is None or template.data_stream is None:
        raise IllegalArgumentError(f"no matching index template found for data stream [{stream}]")
    backing = Backing(stream, last.backing.generation + 1 if last and last.backing else 1, template.data_stream)
    while (name := _name_of(backing)) in node.names:
        backing = replace(backing, generation=backing.generation + 1)
    check_index_name(name)
    hidden = Blueprint({IndexSettings.hidden.name: "true"})
    blueprint = combine([*layers_of(templates, template), hidden], stream)
    draft = await draft_index(node, name, replace(blueprint, aliases={}) if last else blueprint, name)
    return draft._replace(metadata=replace(draft.metadata, backing=backing))


def joined(index: Index, backing: Backing, aliases: dict[str, Alias]) -> IndexMetadata:
    """An index that was made on its own, as one of a stream's."""
    if index.metadata.backing is not None:
        raise IllegalArgumentError(f"index [{index.name}] is already in data stream [{index.metadata.backing.stream}]")
    return replace(
        index.metadata,
        backing=backing,
        aliases=aliases,
        mapping=index.mapping.merged(REQUIREMENT).to_dict(),
        settings=index.settings.raw | {IndexSettings.hidden.name: "true"},
    )


def _name_of(backing: Backing) -> str:
    return f"{BACKING_PREFIX}{backing.stream}-{time.strftime('%Y.%m.%d', time.gmtime())}-{backing.generation:06d}"
