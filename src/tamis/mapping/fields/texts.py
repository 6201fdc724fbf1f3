"""The other types that analyse text: `match_only_text`, `search_as_you_type` and `token_count`."""

from typing import Any

from tamis.analysis import ngrams
from tamis.analysis.filters.shingles import FixedShingles
from tamis.errors import MapperParsingError
from tamis.mapping.fields.base import Environment, Shortcut
from tamis.mapping.fields.numbers import IntegerField, read_number
from tamis.mapping.fields.strings import MAX_PREFIX_LENGTH, TextField
from tamis.mapping.parameters import Parameter, boolean, count, show, text

_FOR_TEXT_ALONE = ("fielddata", "fielddata_frequency_filter", "index_phrases", "index_prefixes")


class MatchOnlyTextField(TextField, without=(*_FOR_TEXT_ALONE, "index_options", "norms", "similarity", "term_vector")):
    """Each term or phrase that matches scores 1."""

    type = "match_only_text"
    is_scored = False
    norms = False


def _shingle_size(value: Any) -> int:
    if not 2 <= count(value) <= 4:
        raise ValueError(f"[max_shingle_size] must be at least [2] and at most [4], got [{value}]")
    return count(value)


class SearchAsYouTypeField(TextField, without=(*_FOR_TEXT_ALONE, "position_increment_gap")):
    """Text, with a sub-field for each size of shingle, and one for the prefixes of the largest."""

    type = "search_as_you_type"

    max_shingle_size = Parameter("max_shingle_size", 3, _shingle_size, echoed=True)

    def configure(self, environment: Environment) -> None:
        super().configure(environment)
        largest = self.max_shingle_size
        shingled = [self.derive(f"_{size}gram", FixedShingles(size)) for size in range(2, largest + 1)]
        lengths = range(1, MAX_PREFIX_LENGTH + 1)
        prefixes = self.derive("_index_prefix", FixedShingles(largest))
        prefixes.analyzer = self.analyzer.followed_by(FixedShingles(largest, pads_end=True), ngrams.prefixes(lengths))
        prefixes.norms = False
        for field in (self, *shingled):
            field.prefix_field, field.prefix_lengths = prefixes, lengths
        self.sub_fields = [*shingled, prefixes]


class TokenCountField(IntegerField, without=("coerce", "ignore_malformed")):
    """An integer: how many tokens an analyzer finds in the text."""

    type = "token_count"

    analyzer_name = Parameter("analyzer", "", text)
    enable_position_increments = Parameter("enable_position_increments", True, boolean)
    null_value = Parameter[Any]("null_value", None, lambda value: None if value is None else count(value))

    def configure(self, environment: Environment) -> None:
        if not self.analyzer_name:
            raise MapperParsingError(f"Analyzer must be set for field [{self.name}] but wasn't.")
        self._analyzer = environment.analysis.analyzer(self.analyzer_name)
        self.shortcut = Shortcut()

    def encode(self, value: Any) -> int:
        if type(value) is int:  # the null value; a document's numbers come as text
            return self.encode_number(read_number(value))
        stream = self._analyzer.stream(show(value))
        if self.enable_position_increments:
            return stream.position_end
        return len({token.position for token in stream.tokens})
