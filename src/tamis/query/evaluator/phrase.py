"""How often a phrase occurs in a row that holds a term of each of its slots. Here a slot is called a term."""

from tamis.native import Array, Float32, float32, inlined, kernel
from tamis.query.evaluator.clauses import NO_NODE
from tamis.query.evaluator.state import CHILDREN, POSTINGS, Node
from tamis.segment.postings import find_row, position_at, position_range

BEYOND = 1 << 40  # any position


@kernel
def start_alternatives(nodes: Array[Node], slot: Node, row: int) -> None:
    for term in nodes[slot.end - slot.child_count : slot.end]:
        term.position_index = term.position_end = 0
        if term.source == POSTINGS and term.estimate and find_row(term.postings, row):
            term.position_index, term.position_end = position_range(term.postings, term.postings.index)


@kernel
def next_alternative(nodes: Array[Node], slot: Node) -> bool:
    earliest, least = slot, BEYOND
    for term in nodes[slot.end - slot.child_count : slot.end]:
        if term.position_index < term.position_end and position_at(term.postings, term.position_index) < least:
            earliest, least = term, position_at(term.postings, term.position_index)
    if least != BEYOND:
        slot.position, earliest.position_index = least - slot.clause.position, earliest.position_index + 1
    return least != BEYOND


@inlined
def next_position(nodes: Array[Node], term: Node) -> bool:
    if term.position_index == term.position_end:
        return term.source == CHILDREN and next_alternative(nodes, term)
    term.position = position_at(term.postings, term.position_index) - term.clause.position
    term.position_index += 1
    return True


@kernel
def phrase_frequency(nodes: Array[Node], phrase: int, row: int, needs_all: bool) -> Float32:
    """Unless it `needs_all`, it stops at the first occurrence."""
    terms = nodes[phrase + 1 : phrase + 1 + nodes[phrase].child_count]
    for term in terms:
        if term.source == CHILDREN:
            start_alternatives(nodes, term, row)
        else:
            find_row(term.postings, row)
            term.position_index, term.position_end = position_range(term.postings, term.postings.index)
        next_position(nodes, term)
    slop = nodes[phrase].clause.parameter
    return sloppy_frequency(nodes, terms, slop, needs_all) if slop else exact_frequency(nodes, terms, needs_all)


@inlined
def exact_frequency(nodes: Array[Node], terms: Array[Node], needs_all: bool) -> Float32:
    count, wanted = 0, terms[0].position
    while True:
        is_aligned = True
        for term in terms:
            while term.position < wanted:
                if not next_position(nodes, term):
                    return float32(count)
            is_aligned &= term.position == wanted
            wanted = term.position
        if is_aligned:
            count, wanted = count + 1, wanted + 1
            if not needs_all:
                return float32(count)


@kernel
def earliest_term(terms: Array[Node]) -> tuple[int, int]:
    """The term with the least position (on a tie, the first), and the least position among the others."""
    earliest, runner_up = 0, BEYOND
    for index in range(1, len(terms)):
        if terms[index].position < terms[earliest].position:
            earliest, runner_up = index, terms[earliest].position
        else:
            runner_up = min(runner_up, terms[index].position)
    return earliest, runner_up


@kernel
def colliding_term(terms: Array[Node], index: int) -> int:
    """Another copy of the same term that stands on the same word of the text."""
    term = terms[index]
    for other_index in range(len(terms)):
        other = terms[other_index]
        is_on_same_word = other.position + other.clause.position == term.position + term.clause.position
        if other_index != index and other.clause.repeat_group == term.clause.repeat_group and is_on_same_word:
            return other_index
    return NO_NODE


@kernel
def separate_repeats(nodes: Array[Node], terms: Array[Node], index: int) -> bool:
    """Moves on copies of a repeated term until no two share a word. False if one runs out of positions."""
    other = colliding_term(terms, index)
    while other != NO_NODE:
        index = index if terms[index].position < terms[other].position else other
        if not next_position(nodes, terms[index]):
            return False
        other = colliding_term(terms, index)
    return True


@inlined
def latest_position(terms: Array[Node]) -> int:
    latest = -BEYOND
    for term in terms:
        latest = max(latest, term.position)
    return latest


@kernel
def sloppy_frequency(nodes: Array[Node], terms: Array[Node], slop: int, needs_all: bool) -> Float32:
    """Lucene's measure: move the earliest term on until it passes another, and count the tightest span that it made
    on the way as 1 / (1 + its length) of an occurrence. Its order of moves decides which spans count."""
    for index in range(len(terms)):
        if not separate_repeats(nodes, terms, index):
            return float32(0)
    frequency, has_more = float32(0), True
    while has_more and (needs_all or not frequency):
        index, runner_up = earliest_term(terms)
        span = latest_position(terms) - terms[index].position
        while True:
            has_more = next_position(nodes, terms[index]) and separate_repeats(nodes, terms, index)
            if not has_more or terms[index].position > runner_up:
                break
            span = min(span, latest_position(terms) - terms[index].position)
        if span <= slop:
            frequency += float32(1) / (float32(1) + float32(span))
    return frequency
