"""`_cluster/reroute`: moving shards by hand."""

from typing import Any

import msgspec

from tamis.api.elastic.cluster.state import LENIENT, METRICS, StateDescriber, chosen_metrics
from tamis.api.elastic.messages import TIMEOUTS, Request
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import Timeouts, convert
from tamis.cluster.allocation.commands import COMMANDS, Command, RefusedError
from tamis.errors import MalformedContentError
from tamis.node.node import Node
from tamis.node.reroute import reroute
from tamis.node.security.access import needs

routes = Routes()


class _RerouteBody(msgspec.Struct, forbid_unknown_fields=True):
    commands: list[dict[str, Any]] = []
    dry_run: bool = False


@routes.add(
    "POST", "/_cluster/reroute", params=(*TIMEOUTS, "dry_run", "explain", "retry_failed", "metric"), body=Body.OPTIONAL
)
@needs(cluster="manage")
async def cluster_reroute(node: Node, request: Request) -> dict[str, Any]:
    timeouts, body = Timeouts(request), convert(request.json(), _RerouteBody)
    metrics = chosen_metrics(request, default=[metric for metric in METRICS if metric != "metadata"])
    named = [_read_command(command) for command in body.commands]
    dry_run, explain = request.flag("dry_run", body.dry_run), request.flag("explain")
    async with timeouts.for_commit():
        done = await reroute(node, [command for _, command in named], request.flag("retry_failed"), dry_run, explain)
    reply: dict[str, Any] = {"acknowledged": dry_run or await node.master.acknowledge(timeouts.for_nodes)}
    if metrics:
        state = node.cluster.state
        shards = done.layout.shards if dry_run else state.shards
        reply["state"] = StateDescriber(state, node.resolve([], LENIENT), shards, request).describe(metrics)
    if explain:
        reply["explanations"] = [_explain(*pair, refusal) for pair, refusal in zip(named, done.refusals, strict=True)]
    return reply


def _read_command(given: dict[str, Any]) -> tuple[str, Command]:
    if len(given) != 1 or not given.keys() <= COMMANDS.keys():
        raise MalformedContentError(f"a command is one of [{', '.join(COMMANDS)}], not [{', '.join(given)}]")
    ((name, parameters),) = given.items()
    return name, convert(parameters, COMMANDS[name])


def _explain(name: str, command: Command, refusal: RefusedError | None) -> dict[str, Any]:
    decision = {
        "decider": (refusal and refusal.decider) or f"{name}_allocation_command",
        "decision": "NO" if refusal else "YES",
        "explanation": refusal.reason if refusal else "no rule stands in the way",
    }
    return {"command": name, "parameters": command, "decisions": [decision]}
