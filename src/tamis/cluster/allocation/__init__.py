"""Decides which nodes hold which shards. Nothing here reads a clock, a disk or the network.

`planner.plan(Layout(state, settings, disks), now)` is a pure function from the cluster's state to the records that
should change. The master keeps its `Layout` from one plan to the next, only so that it need not count everything again.
"""
