"""Follows each document's tokens through the mapping.

All its state is in the `Walk`, so it can stop wherever Python has something to decide, and go on from there.
"""

from enum import IntEnum

from tamis.mapping.scanner.characters import DOT, INVALID
from tamis.mapping.scanner.table import NESTED_PATH_FIELD, ROOT_NODE, Dynamic, Node, Paths, Role, find_node
from tamis.mapping.scanner.tokenizer import NONE, Kind, Tape, text_of, tokenize
from tamis.mapping.scanner.values import Output, add_leaf, add_member, add_value, is_number, set_term
from tamis.mapping.scanner.vectors import add_vector
from tamis.mapping.tree import MAX_DEPTH
from tamis.native import (
    I32,
    I64,
    U8,
    Array,
    Growable,
    Int32,
    Struct,
    entry_point,
    hash_bytes,
    inlined,
    kernel,
    reserve,
)


class Stop(IntEnum):
    NONE = 0
    FLAWED_JSON = 1
    UNKNOWN_FIELD = 2  # the walk goes on once the field is mapped
    UNSETTLED_FIELD = 3  # likewise
    STRICT = 4
    METADATA_FIELD = 5
    VALUE_FOR_OBJECT = 6
    KEY_FOR_LEAF = 7
    TOO_MANY_NESTED = 8
    SECOND_VECTOR = 9


class Frame(Struct):
    """A member being read. Arrays need no frame, since their elements all go to the same node."""

    node: Int32
    end: Int32  # the token after its value


class Walk(Struct):
    document: int
    row_count: int  # of the document so far
    tape: Tape
    output: Output
    frames: Growable[Array[Frame]]
    depth: int  # 0 between documents
    at: int  # the next token
    # What a stop is about:
    node: int
    key_start: int
    key_end: int
    sample: int  # the token whose kind decides the type of a new field, or NONE if a dotted key makes it an object


@entry_point
def walk_documents(walk: Walk, paths: Paths, data: U8, sizes_before: I64, row_counts: I32) -> int:
    """Reads on until it has filled `row_counts`, or comes to a `Stop`. A zero byte follows each document in `data`."""
    output = walk.output
    walk.tape.data = data
    walk.frames = reserve(walk.frames, MAX_DEPTH + 1)
    output.open_rows = reserve(output.open_rows, MAX_DEPTH + 1)
    while walk.document < len(row_counts):
        if walk.depth == 0:
            document = walk.document
            start, end = sizes_before[document] + document, sizes_before[document + 1] + document
            if tokenize(walk.tape, start, end) == INVALID:
                return Stop.FLAWED_JSON
            walk.at, walk.row_count = 0, 1
            output.document, output.open_rows[0] = document, 0
            _push(walk, ROOT_NODE, walk.tape.count)
        while walk.depth > 0:
            stop = _step(walk, paths, walk.frames[walk.depth - 1])
            if stop != Stop.NONE:
                return stop
        row_counts[walk.document] = walk.row_count
        walk.document += 1
    return Stop.NONE


@inlined
def _push(walk: Walk, node: int, end: int) -> None:
    frame = walk.frames[walk.depth]
    frame.node, frame.end = node, end
    walk.depth += 1


@inlined
def _step(walk: Walk, paths: Paths, frame: Frame) -> int:
    if walk.at == frame.end:
        walk.depth -= 1
        return Stop.NONE
    walk.node = frame.node
    node, token = paths.nodes[frame.node], walk.tape.tokens[walk.at]
    is_leaf = node.role >= Role.LEAF
    if node.is_flat and node.role <= Role.LEAF and token.kind == Kind.OBJECT:
        walk.at += 1
    elif node.role == Role.DISABLED and not (node.is_flat and token.kind == Kind.KEY):
        walk.at = frame.end
    elif node.role == Role.METADATA:
        return Stop.METADATA_FIELD
    elif token.kind == Kind.KEY and node.role == Role.MAP:
        add_member(walk.output, walk.tape, walk.at, paths, node)
        walk.at = frame.end
    elif token.kind == Kind.KEY:
        return Stop.KEY_FOR_LEAF if is_leaf and not node.is_flat else _enter_member(walk, paths, node)
    elif node.role == Role.VECTOR:
        if token.kind != Kind.NULL and not add_vector(walk.output, walk.tape, walk.at, paths, node):
            return Stop.SECOND_VECTOR
        walk.at = token.after
    elif token.kind == Kind.ARRAY and not (node.role == Role.POINT and _holds_coordinates(walk.tape, walk.at)):
        walk.at += 1
    elif is_leaf:
        add_leaf(walk.output, walk.tape, walk.at, paths, node)
        walk.at = token.after
    elif token.kind == Kind.NULL:
        walk.at += 1
    elif token.kind == Kind.OBJECT:
        walk.at += 1
        return _open_object(walk, paths, node)
    else:
        return Stop.VALUE_FOR_OBJECT
    return Stop.NONE


@inlined
def _holds_coordinates(tape: Tape, array: int) -> bool:
    return tape.tokens[array].after > array + 1 and is_number(tape.tokens[array + 1])


@kernel
def _open_object(walk: Walk, paths: Paths, node: Node) -> int:
    if node.role == Role.NESTED:
        output = walk.output
        if walk.row_count > paths.nested_objects_limit:
            return Stop.TOO_MANY_NESTED
        output.open_rows[node.nesting] = walk.row_count
        walk.row_count += 1
        set_term(
            output, add_value(output, NESTED_PATH_FIELD, node.nesting), paths.names[node.path_start : node.key_end]
        )
    return Stop.NONE


@inlined
def _enter_member(walk: Walk, paths: Paths, node: Node) -> int:
    key = walk.tape.tokens[walk.at]
    child = find_node(paths, node.scope, text_of(walk.tape, key), key.hash)
    if child == NONE or paths.nodes[child].is_unsettled:
        return _enter_unusual_member(walk, paths)
    walk.at += 1
    _push(walk, child, walk.tape.tokens[walk.at].after)
    return Stop.NONE


@kernel
def _enter_unusual_member(walk: Walk, paths: Paths) -> int:
    """The key has dots, or there may be something to map."""
    tape = walk.tape
    key, end = tape.tokens[walk.at], tape.tokens[walk.at + 1].after
    while key.end > key.start + 1 and tape.data[key.end - 1] == DOT:
        key.end -= 1
    dot = key.start + 1  # a dot at the very start stays in the key, which Python then refuses
    while dot < key.end and tape.data[dot] != DOT:
        dot += 1
    is_dotted = dot < key.end
    walk.key_start, walk.key_end = key.start, min(dot, key.end)
    walk.sample = NONE if is_dotted else _find_sample(tape, walk.at + 1)
    has_value = is_dotted or walk.sample != NONE
    first_key = tape.data[walk.key_start : walk.key_end]
    child = find_node(paths, paths.nodes[walk.node].scope, first_key, hash_bytes(first_key))
    is_object = walk.sample == NONE or tape.tokens[walk.sample].kind == Kind.OBJECT
    is_prefix = child != NONE and paths.nodes[child].role == Role.PREFIX

    if child == NONE or (is_prefix and not is_object):
        dynamic = paths.nodes[walk.node].dynamic
        if dynamic == Dynamic.STRICT:
            return Stop.STRICT
        if dynamic == Dynamic.TRUE and has_value:
            return Stop.UNKNOWN_FIELD
        walk.at = end
        return Stop.NONE
    if paths.nodes[child].is_unsettled and walk.sample != NONE and not is_prefix:
        walk.node = child
        return Stop.UNSETTLED_FIELD
    _push(walk, child, end)
    if not is_dotted:
        walk.at += 1
        return Stop.NONE
    # The rest of the key is read next, as a member of the object that its first part names.
    key.start = dot + 1
    return _open_object(walk, paths, paths.nodes[child])


@kernel
def _find_sample(tape: Tape, value: int) -> int:
    """The first token of a value that is no array or null. A fraction beats integers, which would truncate it."""
    sample = NONE
    for index in range(value, tape.tokens[value].after):
        kind = tape.tokens[index].kind
        if kind == Kind.DECIMAL:
            return index
        if kind == Kind.INTEGER:
            sample = index if sample == NONE else sample
        elif kind != Kind.ARRAY and kind != Kind.NULL:
            return index if sample == NONE else sample
    return sample
