"""Synonym sets, which are records of the cluster state. An index that names one holds a copy among its files."""

import logging
from collections.abc import Callable

import msgspec

from tamis.analysis.files import MAX_PACKED_SIZE, name_of_set, synonym_sets, unpack
from tamis.analysis.synonym_rules import solr_rules
from tamis.cluster.definitions import SynonymSet
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError, NotFoundError, TamisError, ValidationError
from tamis.node.index import Index
from tamis.node.indices import reload_search_analyzers
from tamis.node.node import Node
from tamis.node.operations import MAX_ID_BYTES

logger = logging.getLogger(__name__)

MAX_RULES = 10_000

Rules = dict[str, str]  # each in Solr's format, by its id


def rules_of(state: ClusterState, set_id: str) -> Rules:
    if set_id not in state.synonyms:
        raise NotFoundError(f"synonyms set [{set_id}] not found")
    return state.synonyms[set_id].rules


def rule_of(state: ClusterState, set_id: str, rule_id: str) -> str:
    if rule_id not in (rules := rules_of(state, set_id)):
        raise NotFoundError(f"synonym rule [{rule_id}] not found")
    return rules[rule_id]


async def put_set(node: Node, context: RequestContext, set_id: str, rules: Rules) -> list[Index]:
    """Like the changes of one rule, it returns the indices whose analyzers now use the new rules."""
    if len(set_id.encode()) > MAX_ID_BYTES:
        raise ValidationError(f"the id of a synonyms set cannot be longer than {MAX_ID_BYTES} bytes")
    await node.pools.management.run(_check, rules)
    return await _change(node, context, set_id, lambda _: rules)


async def put_rule(node: Node, context: RequestContext, set_id: str, rule_id: str, rule: str) -> list[Index]:
    await node.pools.management.run(_check, {rule_id: rule})
    return await _change(node, context, set_id, lambda state: rules_of(state, set_id) | {rule_id: rule})


async def delete_rule(node: Node, context: RequestContext, set_id: str, rule_id: str) -> list[Index]:
    def without_it(state: ClusterState) -> Rules:
        rule_of(state, set_id, rule_id)
        return {other: rule for other, rule in rules_of(state, set_id).items() if other != rule_id}

    return await _change(node, context, set_id, without_it)


async def delete_set(node: Node, context: RequestContext, set_id: str) -> None:
    context.raise_if_cancelled()

    def delete(state: ClusterState) -> Edit:
        rules_of(state, set_id)
        if names := ", ".join(index.name for index in _users(node, set_id)):
            raise IllegalArgumentError(
                f"synonyms set [{set_id}] cannot be deleted as it is used in the following indices: {names}"
            )
        return Edit(delete=[state.synonyms[set_id]])

    await node.update_cluster(delete)


async def reload_outdated(node: Node, context: RequestContext) -> None:
    """After a restore, which may bring back an index without its sets, or sets without their indices."""
    for set_id, current in list(node.cluster.state.synonyms.items()):
        for index in _users(node, set_id):
            if unpack(index.settings.analysis_files)[name_of_set(set_id)] != "\n".join(current.rules.values()):
                try:
                    await reload_search_analyzers(node, context, [index])
                except TamisError as error:
                    logger.warning("Index [%s] keeps its own rules of [%s]: %s", index.name, set_id, error.reason)


async def _change(
    node: Node, context: RequestContext, set_id: str, new_rules: Callable[[ClusterState], Rules]
) -> list[Index]:
    context.raise_if_cancelled()

    def put(state: ClusterState) -> Edit:
        rules = new_rules(state)
        _check_size(rules)
        return Edit(put=[SynonymSet(id=set_id, rules=dict(sorted(rules.items())))])

    await node.update_cluster(put)
    users = _users(node, set_id)
    for index in users:  # one at a time, since the store limits the size of a transaction
        await reload_search_analyzers(node, context, [index])
    return users


def _users(node: Node, set_id: str) -> list[Index]:
    return [index for _, index in sorted(node.indices.items()) if set_id in synonym_sets(index.settings.analysis)]


def _check_size(rules: Rules) -> None:
    if len(rules) > MAX_RULES:
        raise IllegalArgumentError(f"The number of synonyms rules in a synonym set cannot exceed {MAX_RULES}")
    if len(msgspec.json.encode(rules)) > MAX_PACKED_SIZE:
        raise IllegalArgumentError(f"a synonyms set may take at most [{MAX_PACKED_SIZE}] bytes")


def _check(rules: Rules) -> None:
    _check_size(rules)
    for rule in rules.values():
        try:
            [(texts, _)] = solr_rules([rule])
            if not texts or rule.splitlines() != [rule]:
                raise ValueError("it must be one line that is not empty")
        except ValueError as problem:
            raise ValidationError(f"the synonym rule [{rule[:200]}] is invalid: {problem}") from None
