"""Reads a policy into its steps, and knows the built-in ones."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from tamis.cluster.definitions import PolicyRecord
from tamis.cluster.state import ClusterState
from tamis.errors import IllegalArgumentError, MalformedContentError
from tamis.node.policies.actions import Action, Allocate, Delete, ForceMerge, ReadOnly, RollOver, SetPriority
from tamis.node.policies.shrinking import Shrink
from tamis.node.streams.built_in import MANAGED
from tamis.settings import values

# The phases, and the actions that each may have, both in the order in which they run.
PHASES = {
    "hot": ("set_priority", "rollover", "readonly", "shrink", "forcemerge"),
    "warm": ("set_priority", "readonly", "allocate", "shrink", "forcemerge"),
    "cold": ("set_priority", "readonly", "allocate"),
    "delete": ("delete",),
}
ENTRY = ""  # stands for a phase's beginning, where an action's name would
_ORDER = [(phase, name) for phase, names in PHASES.items() for name in (ENTRY, *names)]
_ACTIONS: dict[str, type[Action]] = {
    "allocate": Allocate,
    "delete": Delete,
    "forcemerge": ForceMerge,
    "readonly": ReadOnly,
    "rollover": RollOver,
    "set_priority": SetPriority,
    "shrink": Shrink,
}
_ROLLING = {"hot": {"min_age": "0ms", "actions": {"rollover": {"max_age": "30d", "max_primary_shard_size": "50gb"}}}}
BUILT_IN = {name: PolicyRecord(name=name, phases=_ROLLING, meta=MANAGED) for name in ("logs", "metrics")}


class Step(NamedTuple):
    phase: str
    name: str
    min_age: float = 0.0  # in seconds, of a phase's entry, and again of a deletion, which may have had to wait
    action: Action | None = None  # an entry has none

    @property
    def rank(self) -> int:
        return rank_of(self.phase, self.name)


class _Phase(msgspec.Struct, forbid_unknown_fields=True):
    min_age: str = "0ms"
    actions: dict[str, dict[str, Any]] = {}


def policies_in(state: ClusterState) -> dict[str, PolicyRecord]:
    return {**BUILT_IN, **state.policies}


def rank_of(phase: str, name: str) -> int:
    return _ORDER.index((phase, name))


def spelt_out(phases: Mapping[str, Any]) -> dict[str, Any]:
    """With each phase's defaults, if all of it is valid."""
    try:
        complete: dict[str, Any] = msgspec.to_builtins(msgspec.convert(phases, dict[str, _Phase]))
    except msgspec.ValidationError as problem:
        raise MalformedContentError(f"[phases] {problem}") from None
    if unknown := complete.keys() - PHASES.keys():
        raise IllegalArgumentError(f"phase [{min(unknown)}] is not supported; the phases are [{', '.join(PHASES)}]")
    for phase, given in complete.items():
        if unknown := given["actions"].keys() - PHASES[phase]:
            raise IllegalArgumentError(
                f"invalid action [{min(unknown)}] defined in phase [{phase}]: "
                f"the actions supported there are [{', '.join(PHASES[phase])}]"
            )
    _check_sequence(steps_of(complete))
    return complete


def steps_of(phases: Mapping[str, Any]) -> list[Step]:
    return [_read_step(phase, name, phases[phase]) for phase, name in _ORDER if _has(phases, phase, name)]


def _has(phases: Mapping[str, Any], phase: str, name: str) -> bool:
    return phase in phases and (name == ENTRY or name in phases[phase]["actions"])


def _read_step(phase: str, name: str, given: Mapping[str, Any]) -> Step:
    try:
        min_age = values.duration(given["min_age"]) if name in (ENTRY, "delete") else 0.0
        return Step(phase, name, min_age, None if name == ENTRY else _ACTIONS[name].read(given["actions"][name]))
    except ValueError as problem:
        raise MalformedContentError(f"[{phase}] failed to parse field [{name or 'min_age'}]: {problem}") from None


def _check_sequence(steps: list[Step]) -> None:
    hot = {step.name for step in steps if step.phase == "hot"}
    if "rollover" not in hot and (early := hot & {"readonly", "shrink", "forcemerge"}):
        raise IllegalArgumentError(
            f"the [{min(early)}] action(s) may not be used in the [hot] phase without an accompanying [rollover] action"
        )
    ages = [step.min_age for step in steps if step.min_age]
    if ages != sorted(ages):
        raise IllegalArgumentError("Your policy is configured to run a phase before an earlier one: see each [min_age]")
