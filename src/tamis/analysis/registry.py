"""The analyzers and normalizers that an index makes of the components in the catalogue."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, Generic, TypeVar

from tamis.analysis import tokenizers
from tamis.analysis.analyzer import DEFAULT_POSITION_GAP, Analyzer
from tamis.analysis.case import LOWER, UPPER
from tamis.analysis.catalogue import ANALYZERS, CHAR_FILTERS, TOKEN_FILTERS, TOKENIZERS
from tamis.analysis.components import Component, TokenFilter
from tamis.analysis.filters.composite import Composite
from tamis.analysis.filters.synonyms import SynonymFilter
from tamis.analysis.filters.terms import Rewrite
from tamis.analysis.parameters import Parameters, Resources
from tamis.analysis.tokens import Token
from tamis.errors import IllegalArgumentError
from tamis.settings import IndexSettings

MAX_CHAIN_LENGTH = 64

ComponentT = TypeVar("ComponentT", bound=Component)
Reference = str | Mapping[str, Any]  # a component's name, or its definition

_NO_RESOURCES = Resources({})
_SECTIONS = ("analyzer", "char_filter", "filter", "normalizer", "tokenizer")


class Analysis:
    """Built from the settings under `index.analysis`, all of which it checks at once."""

    def __init__(self, settings: Mapping[str, Any] | None = None, resources: Resources = _NO_RESOURCES) -> None:
        # Without an index there are only the built-in names, which Elasticsearch's messages call global.
        self._scope = "global " if settings is None else ""
        self.is_global = settings is None
        sections = _read_sections(settings or {})
        self._char_filters = _Catalogue("char_filter", CHAR_FILTERS, sections["char_filter"], self._scope, resources)
        self._tokenizers = _Catalogue("tokenizer", TOKENIZERS, sections["tokenizer"], self._scope, resources)
        self._filters = _Catalogue("filter", TOKEN_FILTERS, sections["filter"], self._scope, resources)
        self._analyzers = _build_all("analyzer", sections["analyzer"], self._define_analyzer, resources)
        self._normalizers = _build_all("normalizer", sections["normalizer"], self._define_normalizer, resources)
        self.default = self.analyzer("default")
        self.default_search = self._analyzers.get("default_search", self.default)
        self.default_search_quoted = self._analyzers.get("default_search_quoted", self.default_search)
        # If so, checking a document may run a user's pattern or script, for as long as its time limit.
        self.may_refuse = any(each.may_refuse for each in (*self._analyzers.values(), *self._normalizers.values()))

    def check_limits(self, settings: IndexSettings) -> None:
        for component in (*self._tokenizers.defined.values(), *self._filters.defined.values()):
            component.check_limits(settings)

    def components(self) -> list[Component]:
        """All that the index's settings define."""
        steps = (self._char_filters.defined, self._tokenizers.defined, self._filters.defined)
        return [component for named in (*steps, self._analyzers, self._normalizers) for component in named.values()]

    def updateable_analyzers(self) -> list[str]:
        return [name for name, analyzer in self._analyzers.items() if analyzer.is_updateable]

    def analyzer(self, name: str) -> Analyzer:
        if name in self._analyzers:
            return self._analyzers[name]
        if name not in ANALYZERS and name != "default":
            raise IllegalArgumentError(f"failed to find {self._scope}analyzer [{name}]")
        return _built_in_analyzer(name)

    def normalizer(self, name: str) -> Analyzer:
        """An analyzer that makes exactly one token of any text."""
        if name in self._normalizers:
            return self._normalizers[name]
        if name != "lowercase":
            raise IllegalArgumentError(f"failed to find normalizer under [{name}]")
        return _lowercase_normalizer()

    def custom_analyzer(
        self,
        tokenizer: Reference,
        filters: Sequence[Reference],
        char_filters: Sequence[Reference],
        position_gap: int = DEFAULT_POSITION_GAP,
    ) -> Analyzer:
        if len(filters) + len(char_filters) > MAX_CHAIN_LENGTH:
            raise IllegalArgumentError(f"a chain may hold at most [{MAX_CHAIN_LENGTH}] filters")
        start = Analyzer(self._tokenizers.resolve(tokenizer), [], [*map(self._char_filters.resolve, char_filters)])
        analyzer = Analyzer(start.tokenizer, self._link(filters, start), start.char_filters, position_gap)
        analyzer.is_custom = True
        return analyzer

    def custom_normalizer(self, filters: Sequence[Reference], char_filters: Sequence[Reference]) -> Analyzer:
        normalizer = self.custom_analyzer("keyword", filters, char_filters)
        for char_filter in normalizer.char_filters:
            if not char_filter.normalizes:
                raise IllegalArgumentError(f"Custom normalizer may not use char filter [{char_filter.name}]")
        normalizer.tokenizer = tokenizers.KeywordTokenizer()  # an index may have given that name to another
        normalizer.filters = [_normalizing_part(token_filter) for token_filter in normalizer.filters]
        return normalizer

    def _link(self, references: Sequence[Reference], before: Analyzer, is_nested: bool = False) -> list[TokenFilter]:
        """The filters that follow `before`. Some depend on their place in the chain, or name other filters."""
        filters: list[TokenFilter] = []
        for reference in references:
            step, so_far = self._filters.resolve(reference), before.followed_by(*filters)
            if isinstance(step, SynonymFilter):
                step = step.following(_rule_reader(so_far))
            elif isinstance(step, Composite):
                if is_nested:
                    raise IllegalArgumentError(f"filter [{step.name}] cannot be used inside another filter")
                step = step.linked(partial(self._link, before=so_far, is_nested=True))
            filters.append(step)
        return filters

    def _define_analyzer(self, parameters: Parameters) -> Analyzer:
        if "type" not in parameters and "tokenizer" not in parameters:
            raise parameters.invalid("must specify either an analyzer type, or a tokenizer")
        return _build_type(parameters, {**ANALYZERS, "custom": self._define_custom_analyzer}, "custom")

    def _define_custom_analyzer(self, parameters: Parameters) -> Analyzer:
        gap = parameters.integer("position_increment_gap", DEFAULT_POSITION_GAP)
        chain = parameters.text("tokenizer"), parameters.words("filter"), parameters.words("char_filter")
        return self.custom_analyzer(*chain, gap)

    def _define_normalizer(self, parameters: Parameters) -> Analyzer:
        if parameters.choose("type", "custom", {"custom": False, "lowercase": True}):
            return self.custom_normalizer([{"type": "lowercase"}], [])
        return self.custom_normalizer(parameters.words("filter"), parameters.words("char_filter"))


class _Catalogue(Generic[ComponentT]):
    """The components of one kind: those that an index defines, and each type with its default parameters."""

    def __init__(
        self,
        kind: str,
        types: Mapping[str, Callable[[Parameters], ComponentT]],
        definitions: Mapping[str, Any],
        scope: str,
        resources: Resources,
    ) -> None:
        self._kind = kind
        self._types = types
        self._scope = scope
        self._resources = resources
        self.defined = _build_all(kind, definitions, self._define, resources)

    def resolve(self, reference: Reference) -> ComponentT:
        if not isinstance(reference, str):
            return _build(
                self._kind, f"__anonymous__{reference.get('type', '')}", reference, self._define, self._resources
            )
        if reference in self.defined:
            return self.defined[reference]
        if reference not in self._types:
            raise IllegalArgumentError(f"failed to find {self._scope}{self._kind} under [{reference}]")
        return _build(self._kind, reference, {}, self._types[reference])

    def _define(self, parameters: Parameters) -> ComponentT:
        return _build_type(parameters, self._types)


def derive_tables() -> None:
    """Puts the tables that most indices need into the cache, so that no request has to wait for them."""
    for name in ("standard", "letter", "whitespace"):
        Analysis().custom_analyzer(name, [], []).tokens("")
    for case in (LOWER, UPPER):
        case.convert("é")


def _read_sections(settings: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    for section, definitions in settings.items():
        if section not in _SECTIONS:
            raise IllegalArgumentError(f"unknown setting [index.analysis.{section}]; expected one of {list(_SECTIONS)}")
        if not isinstance(definitions, Mapping) or not all(isinstance(each, Mapping) for each in definitions.values()):
            raise IllegalArgumentError(f"[index.analysis.{section}] must hold an object for each name")
    if "default_index" in settings.get("analyzer", ()):
        raise IllegalArgumentError("analyzer [default_index] is not supported; name it [default] instead")
    return {section: settings.get(section, {}) for section in _SECTIONS}


def _build_all(
    kind: str, definitions: Mapping[str, Any], define: Callable[[Parameters], ComponentT], resources: Resources
) -> dict[str, ComponentT]:
    return {name: _build(kind, name, definition, define, resources) for name, definition in definitions.items()}


def _build(
    kind: str,
    name: str,
    definition: Mapping[str, Any],
    define: Callable[[Parameters], ComponentT],
    resources: Resources = _NO_RESOURCES,
) -> ComponentT:
    parameters = Parameters(kind, name, definition, resources)
    component = define(parameters)
    component.name, component.warnings = name, parameters.finish()
    return component


def _build_type(
    parameters: Parameters, types: Mapping[str, Callable[[Parameters], ComponentT]], default: str | None = None
) -> ComponentT:
    type_name = parameters.text("type", default)
    if type_name not in types:
        raise parameters.invalid(f"has the unknown type [{type_name}]; the types are [{', '.join(types)}]")
    return types[type_name](parameters)


def _rule_reader(chain: Analyzer) -> Callable[[str], list[Token]]:
    """Synonym rules go through the steps before them, so that they match what those make of a text."""
    steps = []
    for step in chain.filters:
        if isinstance(step, SynonymFilter | Composite):
            continue
        if step.multiplies and not step.normalize:
            raise IllegalArgumentError(f"Token filter [{step.name}] cannot be used to parse synonyms")
        steps.append(_normalizing_part(step) if step.normalize else step)
    return Analyzer(chain.tokenizer, steps, chain.char_filters).tokens


def _normalizing_part(token_filter: TokenFilter) -> TokenFilter:
    if token_filter.normalize is None:
        raise IllegalArgumentError(f"Custom normalizer may not use filter [{token_filter.name}]")
    if isinstance(token_filter, Rewrite):
        return token_filter
    part = Rewrite(token_filter.normalize, normalizes=True)
    part.name = token_filter.name
    return part


@cache
def _built_in_analyzer(name: str) -> Analyzer:
    return _build("analyzer", name, {}, ANALYZERS["standard" if name == "default" else name])


@cache
def _lowercase_normalizer() -> Analyzer:
    return _build("normalizer", "lowercase", {}, lambda _: Analysis().custom_normalizer(["lowercase"], []))
