"""The subset construction: each state of a deterministic automaton is a set of a nondeterministic one's states.

Code points fall into *classes*, the ranges between the ends of all the edges, so the table has few columns.
"""

import numpy as np

from tamis.native import I32, Array, Growable, Int32, Struct, entry_point, fill, inlined, kernel, reinterpret, reserve
from tamis.segment.encoding import first_at_least

DEAD = 0  # the empty set
START = 1
REJECT = 255  # the label of a state that does not accept. A set has the least label of its members.
EPSILON = -1
NONE = -1
BUCKETS = 4093
MAX_STEPS = 8_000_000  # some tens of milliseconds, whatever the query allows


class Edge(Struct):
    source: Int32
    low: Int32  # EPSILON for an edge that reads nothing
    high: Int32
    target: Int32


class SourceState(Struct):
    first_edge: int
    label: int
    matters: bool  # it reads or accepts; the others are left out of sets, so that more sets are equal
    stamp: int  # equal to the builder's while it is in the set being gathered


class Subset(Struct):
    first: int  # among the members
    end: int
    next_in_bucket: int


class SubsetBuilder(Struct):
    edges: Array[Edge]
    next_edge: Growable[I32]
    states: Growable[Array[SourceState]]
    stamp: int
    reached: Growable[I32]  # the set being gathered
    reached_count: int
    is_boundary: Growable[I32]  # by class: a member's edge starts or ends there
    members: Growable[I32]
    member_count: int
    subsets: Growable[Array[Subset]]
    subset_count: int
    buckets: Growable[I32]
    steps: int
    transitions: Growable[I32]
    labels: Growable[I32]


@inlined
def class_of(class_starts: I32, code_point: int) -> int:
    return first_at_least(reinterpret(class_starts, np.uint8), 32, 0, len(class_starts), code_point + 1) - 1


@inlined
def reach(builder: SubsetBuilder, state: int) -> None:
    if builder.states[state].stamp != builder.stamp:
        builder.states[state].stamp = builder.stamp
        builder.reached[builder.reached_count] = state
        builder.reached_count += 1


@kernel
def follow_edges(builder: SubsetBuilder, state: int, symbol: int) -> None:
    """The symbol is a class or EPSILON."""
    index = builder.states[state].first_edge
    while index != NONE:
        edge = builder.edges[index]
        if edge.low <= symbol <= edge.high:
            reach(builder, edge.target)
        index = builder.next_edge[index]
        builder.steps += 1


@kernel
def is_gathered_set(builder: SubsetBuilder, subset: Subset, size: int) -> bool:
    is_equal = subset.end - subset.first == size
    for member in builder.members[subset.first : subset.end if is_equal else subset.first]:
        is_equal &= builder.states[member].stamp == builder.stamp
    builder.steps += 1
    return is_equal


@kernel
def close_set(builder: SubsetBuilder, is_new: bool) -> int:
    """Adds what epsilon edges reach to the gathered set, and returns its number. Then a fresh one starts."""
    builder.members = reserve(builder.members, builder.member_count + len(builder.reached))
    end, checksum, label, visited = builder.member_count, 0, REJECT, 0
    while visited < builder.reached_count:
        state = builder.reached[visited]
        follow_edges(builder, state, EPSILON)
        if builder.states[state].matters:
            builder.members[end] = state
            end, checksum, label = end + 1, checksum + state * state % 65_521, min(label, builder.states[state].label)
        visited += 1
    number = NONE if is_new else builder.buckets[checksum % BUCKETS]
    while number != NONE and not is_gathered_set(builder, builder.subsets[number], end - builder.member_count):
        number = builder.subsets[number].next_in_bucket
    if number == NONE:
        number = builder.subset_count
        builder.subsets, builder.labels = reserve(builder.subsets, number + 1), reserve(builder.labels, number + 1)
        subset = builder.subsets[number]
        subset.first, subset.end, subset.next_in_bucket = builder.member_count, end, builder.buckets[checksum % BUCKETS]
        builder.buckets[checksum % BUCKETS], builder.labels[number] = number, label
        builder.member_count, builder.subset_count = end, number + 1
    builder.stamp, builder.reached_count = builder.stamp + 1, 0
    return number


@kernel
def fill_row(builder: SubsetBuilder, number: int, class_count: int) -> None:
    first, end = builder.subsets[number].first, builder.subsets[number].end
    fill(builder.is_boundary[:class_count], 0)
    for member in builder.members[first:end]:
        index = builder.states[member].first_edge
        while index != NONE:
            if builder.edges[index].low != EPSILON:
                builder.is_boundary[builder.edges[index].low] = builder.is_boundary[builder.edges[index].high + 1] = 1
            index = builder.next_edge[index]
    builder.transitions = reserve(builder.transitions, (number + 1) * class_count)
    builder.steps += class_count
    target = DEAD
    for symbol in range(class_count):
        if builder.is_boundary[symbol] and builder.steps <= MAX_STEPS:
            for place in range(first, end):
                follow_edges(builder, builder.members[place], symbol)
            target = close_set(builder, False) if builder.reached_count else DEAD
        builder.transitions[number * class_count + symbol] = target


@entry_point
def build_subsets(builder: SubsetBuilder, edges: Array[Edge], labels: I32, class_starts: I32, max_members: int) -> int:
    """Starts from state 0, and rewrites the edges in classes. Returns the number of sets, or NONE past a limit."""
    builder.states, builder.reached = reserve(builder.states, len(labels)), reserve(builder.reached, len(labels))
    builder.edges, builder.next_edge = edges, reserve(builder.next_edge, len(edges))
    builder.is_boundary = reserve(builder.is_boundary, len(class_starts) + 1)
    builder.buckets = reserve(builder.buckets, BUCKETS)
    fill(builder.buckets, NONE)
    for number in range(len(labels)):
        state = builder.states[number]
        state.first_edge, state.label, state.matters, state.stamp = NONE, labels[number], labels[number] != REJECT, NONE
    for index in range(len(edges)):
        edge = edges[index]
        state = builder.states[edge.source]
        builder.next_edge[index], state.first_edge = state.first_edge, index
        if edge.low != EPSILON:
            edge.low, edge.high = class_of(class_starts, edge.low), class_of(class_starts, edge.high)
            state.matters = True
    close_set(builder, True)
    reach(builder, 0)
    close_set(builder, True)
    number = 0
    while number < builder.subset_count:
        fill_row(builder, number, len(class_starts))
        if builder.member_count > max_members or builder.steps > MAX_STEPS:
            return NONE
        number += 1
    return number
