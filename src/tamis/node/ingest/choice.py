"""Which pipelines a write goes through."""

from tamis.cluster.index_parts import Blueprint
from tamis.errors import TamisError
from tamis.node.ingest.compiled import NO_PIPELINE
from tamis.node.ingest.messages import Choice
from tamis.node.management.blueprints import blueprint_for
from tamis.node.name_syntax import with_dates
from tamis.node.node import Node
from tamis.node.operations import Target
from tamis.node.streams.built_in import OPTIONAL_PIPELINES, templates_in
from tamis.settings import IndexSettings


def choose_pipelines(node: Node, target: Target) -> Choice | None:
    """For an index that the write would create, its templates say."""
    try:
        settings = _settings_of(node, with_dates(target.index))
        default, final = settings.default_pipeline, settings.final_pipeline
    except TamisError:  # the write says what is wrong with the name, unless a pipeline changes it
        default = final = NO_PIPELINE
    if default in OPTIONAL_PIPELINES and default not in node.cluster.state.pipelines:
        default = NO_PIPELINE
    first = default if target.pipeline is None else target.pipeline
    if first == final == NO_PIPELINE:
        return None
    return Choice(*(None if name == NO_PIPELINE else name for name in (first, final)))


def _settings_of(node: Node, name: str) -> IndexSettings:
    if (index := node.names.for_writing(name)) is not None:
        return index.settings
    return IndexSettings(blueprint_for(templates_in(node.cluster.state), name, Blueprint()).settings)
