"""`_ilm`: lifecycle policies, and how far indices have come in them."""

import time
from typing import Any

from msgspec import Struct, field

from tamis.api.elastic.messages import INDEX_OPTIONS, TIMEOUTS, Request
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import Timeouts, convert
from tamis.cluster.definitions import PolicyRecord
from tamis.cluster.index_parts import Progress
from tamis.node.index import Index
from tamis.node.management.blueprints import combine, layers_of, stream_template
from tamis.node.names import OPEN_OR_CLOSED
from tamis.node.node import Node
from tamis.node.policies import administration
from tamis.node.policies.definitions import policies_in
from tamis.node.policies.runner import next_step
from tamis.node.security.access import needs
from tamis.node.streams.built_in import templates_in
from tamis.settings import IndexSettings, values

routes = Routes()
Json = dict[str, Any]
_AGE_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


class _Policy(Struct, forbid_unknown_fields=True):
    phases: Json
    meta: Json | None = field(default=None, name="_meta")
    deprecated: bool | None = None


class _Body(Struct, forbid_unknown_fields=True):
    policy: _Policy


@routes.add("PUT", "/_ilm/policy/{name}", params=TIMEOUTS, body=Body.REQUIRED)
@needs(cluster="manage_ilm")
async def put_policy(node: Node, request: Request) -> Json:
    timeouts, given = Timeouts(request), convert(request.json(), _Body).policy
    async with timeouts.for_commit():
        await administration.put_policy(node, request.path["name"], given.phases, given.meta, given.deprecated)
    return await timeouts.acknowledgement(node)


@routes.add("GET", "/_ilm/policy", "/_ilm/policy/{name}", params=TIMEOUTS)
@needs(cluster="read_ilm")
async def get_policies(node: Node, request: Request) -> Json:
    state = node.cluster.state
    names = request.names("name") or sorted(policies_in(state))
    return {name: _describe(node, administration.find_policy(state, name)) for name in names}


@routes.add("DELETE", "/_ilm/policy/{name}", params=TIMEOUTS)
@needs(cluster="manage_ilm")
async def delete_policy(node: Node, request: Request) -> Json:
    timeouts = Timeouts(request)
    async with timeouts.for_commit():
        await administration.delete_policy(node, request.path["name"])
    return await timeouts.acknowledgement(node)


@routes.add("GET", "/_ilm/status", params=("master_timeout",))
@needs(cluster="read_ilm")
async def get_status(node: Node, _request: Request) -> Json:
    return {"operation_mode": "STOPPED" if node.cluster.state.pauses else "RUNNING"}


def _add_switch(verb: str) -> None:
    @routes.add("POST", f"/_ilm/{verb}", params=TIMEOUTS)
    @needs(cluster="manage_ilm")
    async def switch_policies(node: Node, request: Request) -> Json:
        timeouts = Timeouts(request)
        async with timeouts.for_commit():
            await administration.set_running(node, verb == "start")
        return await timeouts.acknowledgement(node)


_add_switch("start")
_add_switch("stop")


@routes.add("POST", "/{index}/_ilm/remove", params=(*TIMEOUTS, *INDEX_OPTIONS))
@needs(index="manage_ilm")
async def remove_policy(node: Node, request: Request) -> Json:
    async with Timeouts(request).for_commit():
        await administration.release_indices(node, _indices(node, request))
    return {"has_failures": False, "failed_indexes": []}


@routes.add("POST", "/{index}/_ilm/retry", params=(*TIMEOUTS, *INDEX_OPTIONS))
@needs(index="manage_ilm")
async def retry_policy(node: Node, request: Request) -> Json:
    timeouts = Timeouts(request)
    async with timeouts.for_commit():
        await administration.retry_steps(node, _indices(node, request))
    return await timeouts.acknowledgement(node)


@routes.add("GET", "/{index}/_ilm/explain", params=(*TIMEOUTS, *INDEX_OPTIONS, "only_managed", "only_errors"))
@needs(index="manage_ilm view_index_metadata")
async def explain_lifecycle(node: Node, request: Request) -> Json:
    explained = [_explain(node, index) for index in _indices(node, request)]
    for flag, key in (("only_managed", "managed"), ("only_errors", "step_info")):
        explained = [each for each in explained if each.get(key) or not request.flag(flag)]
    return {"indices": {each["index"]: each for each in explained}}


def _indices(node: Node, request: Request) -> list[Index]:
    return node.resolve(request.names("index"), request.index_options(OPEN_OR_CLOSED))


def _describe(node: Node, policy: PolicyRecord) -> Json:
    templates = templates_in(node.cluster.state)
    naming = sorted(
        template.name
        for template in templates.values()
        if template.kind == "index"
        and combine(layers_of(templates, template), "").settings.get(IndexSettings.lifecycle_name.name) == policy.name
    )
    streams = [
        name for name in sorted(node.names.streams) if (t := stream_template(templates, name)) and t.name in naming
    ]
    extras = {"_meta": policy.meta, "deprecated": policy.deprecated}
    return {
        "version": policy.version,
        "modified_date": values.format_time(policy.modified_at),
        "policy": {"phases": policy.phases} | {key: value for key, value in extras.items() if value is not None},
        "in_use_by": {
            "indices": administration.users_of(node, policy.name),
            "data_streams": streams,
            "composable_templates": naming,
        },
    }


def _explain(node: Node, index: Index) -> Json:
    if not (name := index.settings.lifecycle_name):
        return {"index": index.name, "managed": False}
    explained = {
        "index": index.name,
        "managed": True,
        "policy": name,
        "index_creation_date_millis": index.settings.creation_date,
        "time_since_index_creation": _age(index.settings.creation_date),
        "lifecycle_date_millis": index.lifecycle_date,
        "age": _age(index.lifecycle_date),
    }
    if (policy := policies_in(node.cluster.state).get(name)) is None:
        reason = f"policy [{name}] does not exist"
        return explained | {"step_info": {"type": "illegal_argument_exception", "reason": reason}}
    if (progress := index.metadata.progress) is None:
        return explained | {"phase": "new", "action": "complete", "step": "complete"}
    return explained | _position(policy, progress)


def _position(policy: PolicyRecord, progress: Progress) -> Json:
    step = next_step(policy, progress)
    action, step_name = (step.name, step.action.step_name) if step and step.action else ("complete", "complete")
    position = {
        "phase": progress.phase,
        "phase_time_millis": progress.phase_time,
        "action": action,
        "action_time_millis": progress.action_time,
        "step": step_name,
        "step_time_millis": progress.action_time,
        "phase_execution": {
            "policy": policy.name,
            "phase_definition": policy.phases.get(progress.phase, {}),
            "version": policy.version,
            "modified_date_in_millis": policy.modified_at,
        },
    }
    if (failure := progress.failure) is None or action != progress.action:
        return position
    return position | {
        "step": "ERROR",
        "failed_step": step_name,
        "is_auto_retryable_error": True,
        "failed_step_retry_count": failure.retries,
        "step_info": {"type": failure.type, "reason": failure.reason},
    }


def _age(since_millis: int) -> str:
    seconds = max(time.time() - since_millis / 1000, 0)
    fitting = (f"{round(seconds / size, 2):g}{unit}" for unit, size in _AGE_UNITS if seconds >= size)
    return next(fitting, f"{int(seconds * 1000)}ms")
