"""Lends working memory to the kernels that run plans, so that a small query allocates nothing."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from tamis.context import RequestContext
from tamis.native import Struct
from tamis.query.plan import Plan

WorkspaceT = TypeVar("WorkspaceT", bound=Struct)
ResultT = TypeVar("ResultT")

MOST_BYTES_TO_KEEP = 4 << 20


class Workspaces(Generic[WorkspaceT]):
    def __init__(self, workspace_class: type[WorkspaceT]) -> None:
        self._workspace_class = workspace_class
        self._idle: list[WorkspaceT] = []

    def run(self, entry: Callable[..., ResultT], plan: Plan, context: RequestContext, *arguments: Any) -> ResultT:
        """Calls `entry(workspace, *plan.arguments(context), *arguments)`."""
        scratch_bytes = plan.scratch_bytes
        context.reserve(scratch_bytes, "the query's clauses")
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = self._workspace_class()
        result = entry(workspace, *plan.arguments(context), *arguments)
        if scratch_bytes <= MOST_BYTES_TO_KEEP:
            self._idle.append(workspace)
        context.release(scratch_bytes)
        context.raise_if_cancelled()
        return result
