"""Stores, removes and tries out templates. `blueprints` applies them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from tamis.cluster.definitions import TemplateKind, TemplateRecord
from tamis.cluster.index_parts import Blueprint
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.errors import BadRequestError, IllegalArgumentError, NotFoundError, ValidationError
from tamis.node.blocks import Level, check_blocks
from tamis.node.indices import draft_index
from tamis.node.management.blueprints import combine, layers_of, matching, stream_template
from tamis.node.management.claims import exclusively
from tamis.node.name_syntax import check_index_name, with_dates
from tamis.node.node import Node
from tamis.node.streams.built_in import BUILT_IN, templates_in
from tamis.wildcards import matches, overlap

Templates = Mapping[str, TemplateRecord]  # by kind and name, as in the cluster's state

_TRIAL_INDEX = "simulated_index"
_NOUNS = {"index": "index template", "component": "component template", "legacy": "index_template"}
_FORBIDDEN_IN_PATTERNS = ' "\\<|,>/?#:'


class InvalidTemplateError(BadRequestError):
    type = "invalid_index_template_exception"

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"index_template [{name}] invalid, cause [{problem}]")


class TemplateMissingError(NotFoundError):
    type = "index_template_missing_exception"


class Simulation(NamedTuple):
    blueprint: Blueprint
    overlapping: list[TemplateRecord]


def find_templates(state: ClusterState, kind: TemplateKind, patterns: Sequence[str]) -> list[TemplateRecord]:
    """A listing of all leaves out the built-in ones, which a tool that copies or clears templates could not handle."""
    templates = state.templates if set(patterns) <= {"*"} else templates_in(state)
    of_kind = (template for _, template in sorted(templates.items()) if template.kind == kind)
    return [each for each in of_kind if any(matches(pattern, each.name) for pattern in patterns or ["*"])]


async def put_template(node: Node, template: TemplateRecord, only_if_new: bool) -> None:
    """Refuses one that would keep an index from being created."""
    check_blocks(node.settings, (), Level.METADATA_WRITE)
    templates = _with_template(templates_in(node.cluster.state), template, only_if_new)
    await _try_out(node, templates, template, _TRIAL_INDEX)
    for user in _users(templates.values(), template):
        try:
            await _try_out(node, templates, user, _TRIAL_INDEX)
        except BadRequestError as error:
            raise IllegalArgumentError(
                f"updating component template [{template.name}] results in invalid composable template "
                f"[{user.name}] after templates are merged"
            ) from error

    def edit(state: ClusterState) -> Edit:
        _check_streams(node, state, _with_template(templates_in(state), template, only_if_new))
        return exclusively(state, Edit(put=[template]))

    await node.update_cluster(edit)


async def delete_templates(node: Node, kind: TemplateKind, patterns: Sequence[str]) -> None:
    check_blocks(node.settings, (), Level.METADATA_WRITE)

    def edit(state: ClusterState) -> Edit:
        if missing := [name for name in patterns if name != "*" and not find_templates(state, kind, [name])]:
            if kind == "component":
                raise NotFoundError(",".join(missing))
            raise TemplateMissingError(f"index_template [{','.join(missing)}] missing")
        doomed = [each for each in find_templates(state, kind, patterns) if each.key in state.revisions]
        if fixed := [name for name in patterns if f"{kind}/{name}" in BUILT_IN.keys() - state.templates.keys()]:
            raise IllegalArgumentError(f"template [{fixed[0]}] is built in: it can be replaced, but not deleted")
        kept = {key: each for key, each in state.templates.items() if each not in doomed}
        _check_streams(node, state, BUILT_IN | kept)
        for each in doomed:
            users = [
                user.name
                for user in _users(state.templates.values(), each)
                if each.name not in user.optional_components and f"component/{each.name}" not in BUILT_IN
            ]
            if users:
                raise IllegalArgumentError(
                    f"component templates [{each.name}] cannot be removed as they are still in use by index templates "
                    f"[{', '.join(users)}]"
                )
        return exclusively(state, Edit(delete=doomed))

    await node.update_cluster(edit)


async def simulate_index(node: Node, name: str, added: TemplateRecord | None, only_if_new: bool) -> Simulation | None:
    """What the index templates would make of a new index, if one matches."""
    templates, name = templates_in(node.cluster.state), with_dates(name)
    check_index_name(name)
    if added is not None:
        templates = _with_template(templates, added, only_if_new)
    chosen = matching(templates.values(), "index", name)
    return await _simulate(node, templates, chosen[-1], name) if chosen else None


async def simulate_template(node: Node, name: str, given: TemplateRecord | None, only_if_new: bool) -> Simulation:
    """Of the stored template of that name, or of one `given` in its place."""
    templates = templates_in(node.cluster.state)
    if given is not None:
        templates = _with_template(templates, given, only_if_new)
    if (template := templates.get(f"index/{name}")) is None:
        raise IllegalArgumentError(f"unable to simulate template [{name}] that does not exist")
    return await _simulate(node, templates, template, _TRIAL_INDEX)


async def _simulate(node: Node, templates: Templates, template: TemplateRecord, index_name: str) -> Simulation:
    others = [other for other in _overlapping(templates.values(), template) if other not in BUILT_IN.values()]
    others.sort(key=lambda other: (other.kind != "legacy", other.name))
    return Simulation(await _try_out(node, templates, template, index_name), others)


async def _try_out(node: Node, templates: Templates, template: TemplateRecord, index_name: str) -> Blueprint:
    blueprint = combine(layers_of(templates, template), index_name)
    draft = await draft_index(node, index_name, blueprint, index_name)
    return replace(blueprint, mappings=draft.metadata.mapping)


def _with_template(templates: Templates, template: TemplateRecord, only_if_new: bool) -> Templates:
    _check_spelling(template)
    key, name = f"{template.kind}/{template.name}", template.name
    if only_if_new and key in templates:
        raise IllegalArgumentError(f"{_NOUNS[template.kind]} [{name}] already exists")
    needed = (component for component in template.composed_of if component not in template.optional_components)
    if missing := [component for component in needed if f"component/{component}" not in templates]:
        problem = f"index template [{name}] specifies component templates [{', '.join(missing)}] that do not exist"
        raise InvalidTemplateError(name, problem)
    peers = _overlapping(templates.values(), template) if template.kind == "index" else []
    if rivals := [each for each in peers if each.kind == "index" and (each.priority or 0) == (template.priority or 0)]:
        shown = ",".join(f"{rival.name} => [{', '.join(rival.index_patterns)}]" for rival in rivals)
        raise IllegalArgumentError(
            f"index template [{name}] has index patterns [{', '.join(template.index_patterns)}] matching patterns from "
            f"existing templates [{','.join(rival.name for rival in rivals)}] with patterns ({shown}) that have the "
            f"same priority [{template.priority or 0}], multiple index templates may not match during index creation, "
            "please use a different priority"
        )
    return {**templates, key: template}


def _check_streams(node: Node, state: ClusterState, after: Templates) -> None:
    """A stream without a template could not roll over."""
    before = templates_in(state)
    if stranded := [
        name for name in node.names.streams if stream_template(before, name) and not stream_template(after, name)
    ]:
        raise IllegalArgumentError(
            f"the templates are in use by data streams [{', '.join(sorted(stranded))}], which would no longer match a "
            "data stream template"
        )


def _check_spelling(template: TemplateRecord) -> None:
    name = template.name
    if template.kind != "component" and not template.index_patterns:
        raise ValidationError("index patterns are missing")
    if not name.isprintable() or name.startswith("_") or any(character in name for character in " ,#*"):
        raise InvalidTemplateError(name, "name must not start with '_', nor contain a space, ',', '#' or '*'")
    if name != name.lower():
        raise InvalidTemplateError(name, "name must be lower cased")
    for pattern in template.index_patterns:
        if pattern.startswith("_") or any(character in pattern for character in _FORBIDDEN_IN_PATTERNS):
            problem = f"must not start with '_', nor contain any of [{_FORBIDDEN_IN_PATTERNS}]"
            raise InvalidTemplateError(name, f"index_pattern [{pattern}] {problem}")


def _overlapping(templates: Iterable[TemplateRecord], template: TemplateRecord) -> list[TemplateRecord]:
    others = (other for other in templates if other.key != template.key)
    return [
        each for each in others if any(overlap(*pair) for pair in product(each.index_patterns, template.index_patterns))
    ]


def _users(templates: Iterable[TemplateRecord], component: TemplateRecord) -> list[TemplateRecord]:
    return [each for each in templates if component.kind == "component" and component.name in each.composed_of]
