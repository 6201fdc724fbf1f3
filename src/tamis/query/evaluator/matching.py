"""Narrows the selected rows to those that match."""

from tamis.native import U64, UInt64, copy, fill, kernel, trailing_zeros, unsigned
from tamis.query.evaluator.clauses import ALTERNATIVE, NO_NODE, OPTIONAL, PROHIBITED, REQUIRED
from tamis.query.evaluator.column_ranges import can_look_up, check_undecided_rows, drop_blocks_outside
from tamis.query.evaluator.phrase import phrase_frequency
from tamis.query.evaluator.state import (
    BITMAP,
    CHILDREN,
    COLUMN,
    POSITIONS,
    POSTINGS,
    Evaluator,
    Node,
    bits_of,
)
from tamis.query.evaluator.window import mark_leaf, select_possible, window_marks
from tamis.segment.bitmap import WORD_SHIFT, bit_of, count_bits, without_lowest_bit
from tamis.segment.postings import find_row

# What it costs to test one row, in units of marking one.
POSTINGS_PROBE_COST = 24
COLUMN_PROBE_COST = 2


@kernel
def keep_rows_in(evaluator: Evaluator, bits: U64, bitmap: U64, first_word: int) -> None:
    words = evaluator.words
    for slot in range(len(bits)):
        bits[slot] &= bitmap[words[slot] - first_word]


@kernel
def keep_marked_by(evaluator: Evaluator, node: Node) -> None:
    mark_leaf(evaluator, node)
    keep_rows_in(evaluator, bits_of(evaluator, node), evaluator.marks, evaluator.start >> WORD_SHIFT)
    fill(window_marks(evaluator), 0)


@kernel
def probe_each_row(evaluator: Evaluator, index: int) -> None:
    """Of a term or a phrase."""
    node = evaluator.nodes[index]
    bits = bits_of(evaluator, node)
    for slot in range(len(bits)):
        untested = bits[slot]
        while untested:
            row = (evaluator.words[slot] << WORD_SHIFT) + trailing_zeros(untested)
            untested = without_lowest_bit(untested)
            if node.source == POSTINGS:
                matches = find_row(node.postings, row)
            else:
                matches = phrase_frequency(evaluator.nodes, index, row, False) > 0
            if not matches:
                bits[slot] &= ~bit_of(row)


@kernel
def match_leaf(evaluator: Evaluator, index: int) -> None:
    """Either goes through the leaf's matches or tests the selected rows, whichever is less work."""
    node = evaluator.nodes[index]
    bits = bits_of(evaluator, node)
    if node.source == BITMAP:
        keep_rows_in(evaluator, bits, node.bitmap, 0)
    elif node.source == COLUMN:
        undecided = drop_blocks_outside(evaluator, node)
        if can_look_up(evaluator, node) and node.estimate < undecided * COLUMN_PROBE_COST:
            keep_marked_by(evaluator, node)
        elif undecided:
            check_undecided_rows(evaluator, node)
    elif node.source == POSTINGS:
        if len(node.postings.bitmap):
            keep_rows_in(evaluator, bits, node.postings.bitmap, 0)
        elif node.estimate < count_bits(bits) * POSTINGS_PROBE_COST:
            keep_marked_by(evaluator, node)
        else:
            probe_each_row(evaluator, index)


@kernel
def rows_with_enough_alternatives(evaluator: Evaluator, node: Node, slot: int) -> UInt64:
    found, untested = unsigned(0), node.bits[slot]
    while untested:
        bit = bit_of(trailing_zeros(untested))
        untested ^= bit
        count, index = 0, node.first_child
        while index != NO_NODE:
            child = evaluator.nodes[index]
            count += child.clause.role == ALTERNATIVE and child.bits[slot] & bit != 0
            index = child.next_sibling
        found |= bit if count >= node.clause.parameter else unsigned(0)
    return found


@kernel
def require_alternatives(evaluator: Evaluator, node: Node) -> None:
    bits, union = bits_of(evaluator, node), evaluator.marks[: len(evaluator.words)]
    index = node.first_child
    while index != NO_NODE:
        child = evaluator.nodes[index]
        child_bits = child.bits
        for slot in range(len(bits) if child.clause.role == ALTERNATIVE else 0):
            union[slot] |= child_bits[slot]
        index = child.next_sibling
    copy(bits, union)
    fill(union, 0)
    for slot in range(len(bits) if node.clause.parameter > 1 else 0):
        bits[slot] = rows_with_enough_alternatives(evaluator, node, slot)


@kernel
def narrow_parent(evaluator: Evaluator, child: Node, parent: Node) -> bool:
    """False if the parent has no rows left."""
    bits, child_bits = bits_of(evaluator, parent), child.bits
    if child.clause.role not in (REQUIRED, PROHIBITED):
        return True
    inversion = ~unsigned(0) if child.clause.role == PROHIBITED else unsigned(0)
    left = unsigned(0)
    for slot in range(len(bits)):
        bits[slot] &= child_bits[slot] ^ inversion
        left |= bits[slot]
    return left != 0


@kernel
def match_rows(evaluator: Evaluator, top: int) -> None:
    """Narrows the bits of node `top` by a depth-first walk. Each child tests only the rows that its parent still has.

    Optional clauses are not visited, nor are the later children of a node that has no rows left.
    """
    nodes, index = evaluator.nodes, top
    while True:
        node = nodes[index]
        if node.estimate and node.source in (CHILDREN, POSITIONS):
            index = node.first_child
            copy(nodes[index].bits, bits_of(evaluator, node))
            continue
        if node.estimate:
            match_leaf(evaluator, index)
        else:
            fill(bits_of(evaluator, node), 0)
        while index != top:
            node = nodes[index]
            parent = nodes[node.clause.parent]
            has_rows = narrow_parent(evaluator, node, parent)
            if has_rows and node.next_sibling != NO_NODE and nodes[node.next_sibling].clause.role != OPTIONAL:
                break
            index = node.clause.parent
            if has_rows and parent.source == POSITIONS:
                probe_each_row(evaluator, index)
            elif has_rows and parent.clause.parameter:
                require_alternatives(evaluator, parent)
        if index == top:
            return
        index = node.next_sibling
        copy(nodes[index].bits, bits_of(evaluator, nodes[node.clause.parent]))


@kernel
def find_matches(evaluator: Evaluator) -> int:
    """Selects all the window's matches, and counts them."""
    select_possible(evaluator, 0)
    match_rows(evaluator, 0)
    return count_bits(bits_of(evaluator, evaluator.nodes[0]))
