"""One run: faults strike one after another while clients work, and all that the clients saw is checked."""

import asyncio
import random
import re
import time
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from tests.cluster.etcd import Etcd
from tests.faults.audit import audit
from tests.faults.clients import Clients
from tests.faults.cluster import INDICES, NODES, Cluster, StuckError
from tests.faults.faults import FAULTS, Scene
from tests.faults.history import Kind, violations

FAULTS_PER_AUDIT = 10
SHOWN_PROBLEMS = 10
TRACEBACK = re.compile(r"^.*\nTraceback .*\n(?: .*\n)+.*", re.MULTILINE)


@dataclass
class Report:
    faults: Counter = field(default_factory=Counter)
    operations: Counter = field(default_factory=Counter)
    violations: list = field(default_factory=list)  # of linearizability
    complaints: list = field(default_factory=list)  # copies that differ, hangs, crashes and errors with no excuse

    @property
    def problems(self):
        return [*self.violations, *self.complaints]

    def __str__(self):
        counts = [
            f"{self.faults.total()} faults: {_listed(self.faults)}",
            f"{self.operations.total()} operations: {_listed(self.operations)}",
            f"{len(self.violations)} violations, {len(self.complaints)} other problems",
        ]
        return "\n".join(map(str, [*self.violations[:SHOWN_PROBLEMS], *self.complaints[:SHOWN_PROBLEMS], *counts]))


def run(folder, faults, seed, module="tamis"):
    """Stops at the first audit that finds a problem. The seed decides the choices, but not the timing."""
    with Etcd(folder / "etcd", members=3) as etcd:
        return asyncio.run(_run(folder, etcd, faults, seed, module))


async def _run(folder, etcd, faults, seed, module):
    report, chance = Report(), random.Random(seed)
    async with AsyncExitStack() as resources:
        cluster = Cluster(folder, etcd, module)
        resources.push_async_callback(cluster.close)
        await cluster.open()
        clients = Clients(cluster, random.Random(chance.random()))
        report.complaints = clients.complaints
        while faults and not report.problems:
            batch, faults = faults[:FAULTS_PER_AUDIT], faults[FAULTS_PER_AUDIT:]
            try:
                async with clients.running():
                    await clients.until_written()
                    for name in batch:
                        await _strike(name, cluster, clients, chance)
                        report.faults[name] += 1
                await audit(cluster, clients)
            except StuckError as problem:
                report.complaints.insert(0, str(problem))
            report.violations = violations(clients.history)
    report.operations = Counter(map(_category, clients.history))
    for node in NODES:
        report.complaints += [f"{node}: {found}" for found in TRACEBACK.findall((folder / f"{node}.log").read_text())]
    return report


async def _strike(name, cluster, clients, chance):
    def say(text):
        print(f"{time.strftime('%X')} {clients.now():9.3f}  {text}", flush=True)

    scene = Scene(cluster, clients, chance, await cluster.until_whole(), chance.choice(list(INDICES)))
    primaries = ", ".join(f"{index} on {node}" for index, node in scene.layout.primaries.items())
    say(f"{name} of {scene.index} (master {scene.layout.master}; primaries: {primaries})")
    await clients.burst()
    await FAULTS[name](scene)
    await asyncio.sleep(chance.uniform(0, 1.5))  # time for a node that was left behind to answer wrongly
    say("healing")
    await cluster.heal()
    await cluster.until_healed()
    await clients.until_written()


def _category(operation):
    if operation.note.startswith("audit"):
        return "reads by audits"
    return "reads" if operation.kind is Kind.READ else f"writes {operation.outcome}"


def _listed(counts):
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))
