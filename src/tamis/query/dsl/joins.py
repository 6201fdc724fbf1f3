"""`nested`, `has_child`, `has_parent` and `parent_id`."""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta

from tamis.errors import IllegalArgumentError, ParsingError, QueryShardError
from tamis.mapping.fields import JoinField
from tamis.query.dsl.options import Options, read_choice, read_options
from tamis.query.dsl.reader import InnerHits, QueryReader
from tamis.query.joins import NO_LIMIT, HasChild, HasParent, Join, Nested, ScoreMode
from tamis.query.tree import Bool, MatchNone, Query, Term

SCORE_MODES = {mode.name.lower(): mode for mode in ScoreMode} | {"total": ScoreMode.SUM}


class UnmappedOptions(Options, kw_only=True):
    ignore_unmapped: bool = False


class JoinOptions(UnmappedOptions, kw_only=True):
    query: dict[str, Any]
    inner_hits: dict[str, Any] | None = None


class NestedOptions(JoinOptions):
    path: str
    score_mode: str = "avg"


class HasChildOptions(JoinOptions):
    type: str
    score_mode: str = "none"
    min_children: Annotated[int, Meta(ge=0, le=NO_LIMIT)] = 1
    max_children: Annotated[int, Meta(ge=0, le=NO_LIMIT)] = NO_LIMIT


class HasParentOptions(JoinOptions):
    parent_type: str
    score: bool = False


class ParentIdOptions(UnmappedOptions):
    type: str
    id: str | int


def build_nested(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("nested", body, NestedOptions)
    path, mode = options.path, _score_mode(options.score_mode)
    if not reader.scope.mapping.tree.is_nested(path):
        return _unmapped(options, f"[nested] failed to find nested object under path [{path}]")
    return _join(options, path, reader, lambda query: Nested(query, mode, path))


def build_has_child(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("has_child", body, HasChildOptions)
    join, child, mode = reader.scope.mapping.join, options.type, _score_mode(options.score_mode)
    least, most = options.min_children, options.max_children
    if most < least:
        raise IllegalArgumentError("[has_child] 'max_children' is less than 'min_children'")
    if join is None or child not in join.parents:
        return _unmapped(options, _missing_relation("has_child", join, f"[{child}] as a child"))
    return _join(
        options, child, reader, lambda query: HasChild(query, mode, join, join.parents[child], child, least, most)
    )


def build_has_parent(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("has_parent", body, HasParentOptions)
    join, parent = reader.scope.mapping.join, options.parent_type
    if join is None or parent not in join.relations:
        return _unmapped(options, _missing_relation("has_parent", join, f"[{parent}] as a parent"))
    mode = ScoreMode.MAX if options.score else ScoreMode.NONE
    return _join(options, parent, reader, lambda query: HasParent(query, mode, join, parent))


def build_parent_id(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("parent_id", body, ParentIdOptions)
    join, child = reader.scope.mapping.join, options.type
    if join is None or child not in join.parents:
        return _unmapped(options, _missing_relation("parent_id", join, f"[{child}] as a child"))
    has_id = Term(join.id_fields[join.parents[child]].name, str(options.id).encode())
    return Bool(must=[has_id], filter=[Term(join.name, child.encode())], boost=options.boost)


def _join(options: JoinOptions, default_name: str, reader: QueryReader, make: Callable[[Query], Join]) -> Query:
    join = make(reader.read_apart(options.query))
    join.boost = options.boost
    if options.inner_hits is not None:
        name = str(options.inner_hits.get("name", default_name))
        if name in reader.scope.inner_hits:
            raise ParsingError(f"[inner_hits] already contains an entry for key [{name}]")
        reader.scope.inner_hits[name] = InnerHits(join, options.query, options.inner_hits)
    return join


def _score_mode(name: str) -> ScoreMode:
    return SCORE_MODES[read_choice("score_mode", name, tuple(SCORE_MODES))]


def _missing_relation(kind: str, join: JoinField | None, relation: str) -> str:
    if join is None:
        return f"[{kind}] no join field has been configured"
    return f"[{kind}] join field [{join.name}] doesn't hold {relation}"


def _unmapped(options: UnmappedOptions, problem: str) -> Query:
    if options.ignore_unmapped:
        return MatchNone()
    raise QueryShardError(problem)
