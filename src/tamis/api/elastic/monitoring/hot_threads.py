"""`_nodes/hot_threads`."""

import time
from collections.abc import Iterator

from tamis.api.elastic.messages import Request
from tamis.api.elastic.nodes import read_timeout
from tamis.api.elastic.router import Routes
from tamis.node.monitoring.figures import millis
from tamis.node.monitoring.hot_threads import Heat, Sampling, sample_threads
from tamis.node.monitoring.survey import ask_nodes
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import values

routes = Routes()

MAX_SNAPSHOTS = 1000


@routes.add(
    "GET",
    "/_nodes/hot_threads",
    "/_nodes/{nodes}/hot_threads",
    params=("interval", "snapshots", "threads", "ignore_idle_threads", "type", "sort", "timeout"),
)
@needs(cluster="monitor")
async def hot_threads(node: Node, request: Request) -> str:
    for name in ("type", "sort"):
        request.value(name, values.choice("cpu"), None)
    sampling = Sampling(
        seconds=request.value("interval", values.duration_within("1ms", "1m"), 0.5),
        snapshots=request.value("snapshots", values.integer(1, MAX_SNAPSHOTS), 10),
        threads=request.integer("threads", 3, minimum=0),
        ignores_idle=request.flag("ignore_idle_threads", True),
    )
    survey = await ask_nodes(node, request.names("nodes"), sample_threads, sampling, read_timeout(request))
    lines = []
    for record in survey.asked:
        lines.append(f"::: {{{record.name}}}{{{record.id}}}{{{record.host}}}")
        if heat := survey.answers.get(record.id):
            lines += _describe(heat, sampling)
        else:
            lines.append(f"   {survey.failures[record.id].reason}")
        lines.append("")
    return "\n".join(lines)


def _describe(heat: Heat, sampling: Sampling) -> Iterator[str]:
    now, interval = values.format_time(millis(time.time())), values.format_duration(sampling.seconds)
    yield (
        f"   Hot threads at {now}, interval={interval}, busiestThreads={sampling.threads}, "
        f"ignoreIdleThreads={str(sampling.ignores_idle).lower()}:"
    )
    for thread in heat.threads:
        used, elapsed = values.format_duration(thread.cpu_seconds), values.format_duration(heat.seconds)
        share = thread.cpu_seconds / heat.seconds
        yield ""
        yield f"   {share:.1%} ({used} out of {elapsed}) cpu usage by thread '{thread.name}'"
        for stack, count in thread.stacks:
            yield f"     {count}/{sampling.snapshots} snapshots sharing following {len(stack)} elements"
            yield from (f"       {call}" for call in stack)
