"""Splits terms such as `PowerShot-500's` at punctuation, changes of case and digits, and joins the parts again."""

import re
import unicodedata
from collections import Counter
from functools import cached_property

import numpy as np
from msgspec import Struct

from tamis.analysis.batches import Expansion, compacted, decoded, encoded, expanded, shares_positions
from tamis.analysis.char_filters import read_rule
from tamis.analysis.components import TokenFilter
from tamis.analysis.parameters import Parameters
from tamis.analysis.tokens import Token, TokenBatch, TokenStream
from tamis.analysis.vocabulary import intern

_DELIMITER, _LOWER, _UPPER, _DIGIT = 0, 1, 2, 4
_ALPHA = _LOWER | _UPPER
_KINDS = {
    "LOWER": _LOWER, "UPPER": _UPPER, "ALPHA": _ALPHA, "DIGIT": _DIGIT, "ALPHANUM": _ALPHA | _DIGIT,
    "SUBWORD_DELIM": _DELIMITER,
}  # fmt: skip


class _Word(Struct, gc=False):
    start: int
    end: int
    kind: int


class _Part(Struct, gc=False):
    term: str
    start: int
    end: int
    step: int  # from the position of the whole
    end_step: int


class _KindDigits(dict[int, str]):
    """A table for `str.translate`."""

    def __missing__(self, code_point: int) -> str:
        digit = str(_kind_of(chr(code_point)))
        return self.setdefault(code_point, digit) if code_point <= 0xFFFF else digit


class WordDelimiter(TokenFilter):
    multiplies = True

    def __init__(self, parameters: Parameters, is_graph: bool = False) -> None:
        flag = parameters.flag
        self._is_graph = is_graph
        self._generated = _ALPHA * flag("generate_word_parts", True) | _DIGIT * flag("generate_number_parts", True)
        self._catenated = _ALPHA * flag("catenate_words") | _DIGIT * flag("catenate_numbers")
        self._catenates_all = flag("catenate_all")
        self._splits_case, self._splits_numerics = flag("split_on_case_change", True), flag("split_on_numerics", True)
        self._keeps_original, self._stems_possessive = flag("preserve_original"), flag("stem_english_possessive", True)
        self._adjusts_offsets = not is_graph or flag("adjust_offsets", True)
        self._spares_keywords = is_graph and flag("ignore_keywords")
        self._protected = frozenset(parameters.lines("protected_words"))
        self._kinds = dict(_read_kind(parameters, rule) for rule in parameters.lines("type_table", splits=False))
        self._kind_digits = _KindDigits({ord(character): str(kind) for character, kind in self._kinds.items()})

    def apply(self, stream: TokenStream) -> None:
        originals, stream.tokens = stream.tokens, []
        shift = 0
        crowds = Counter(token.position for token in originals)
        for token in originals:
            is_alone = crowds[token.position] == 1
            token.position += shift
            parts = None if token.keyword and self._spares_keywords else self._split(token.term)
            if parts is None:
                stream.tokens.append(token)
                continue
            is_exact = self._adjusts_offsets and token.end_offset - token.start_offset == len(token.term)
            for part in parts:
                base = token.start_offset
                start, end = (base + part.start, base + part.end) if is_exact else (base, token.end_offset)
                length = part.end_step - part.step if self._is_graph else 1
                stream.add(Token(part.term, token.position + part.step, start, end, token.type, length, token.keyword))
            shift += self._shift(parts) if parts or is_alone else 0
        stream.position_end += shift

    def apply_all(self, batch: TokenBatch) -> TokenBatch | None:
        batch = compacted(batch)
        splits = [[_Part(t, 0, 0, 0, 1)] if (parts := self._split(t)) is None else parts for t in decoded(batch.terms)]
        ids, terms = intern(encoded([part.term for parts in splits for part in parts]))
        counts = np.array([len(parts) for parts in splits], np.int64)
        steps = np.array([part.step for parts in splits for part in parts], np.int32)
        shifts = np.array([*map(self._shift, splits)], np.int32)
        if shifts.min(initial=0) < 0 and shares_positions(batch):
            return None
        return expanded(batch, Expansion(terms, ids, counts, steps, shifts))

    def flattened(self) -> TokenFilter | None:
        """Each step of a long part is also that of a short one, so flattening moves nothing."""
        return self if self._is_graph else None

    def _shift(self, parts: list[_Part]) -> int:
        """How far the following tokens move. Only in a graph does a term that has no parts leave a hole."""
        return parts[-1].step if parts else 0 if self._is_graph else -1

    def _split(self, term: str) -> list[_Part] | None:
        """None if the term stays as it is."""
        if term in self._protected or (term.isalpha() and term.isascii() and term.islower() and not self._kinds):
            return None
        words = self._words(term)
        if len(words) != 1:
            parts = self._parts(term, words)
            parts.sort(key=lambda part: (part.step, part.start, -part.end if self._is_graph else part.end))
        elif (word := words[0]).end - word.start < len(term):
            parts = [_Part(term[word.start : word.end], word.start, word.end, 0, 1)]
        else:
            return None
        if self._keeps_original:
            parts.insert(0, _Part(term, 0, len(term), 0, max((part.end_step for part in parts), default=1)))
        return parts

    def _parts(self, term: str, words: list[_Word]) -> list[_Part]:
        runs: list[list[_Word]] = []
        for word in words:
            if runs and runs[-1][0].kind & word.kind:
                runs[-1].append(word)
            else:
                runs.append([word])
        parts = []
        step = last_catenated = 0
        for run in runs:
            first_step, is_generated = step, run[0].kind & self._generated
            for word in run if is_generated else ():
                parts.append(_joined(term, [word], step, step + 1))
                step += 1
            if run[0].kind & self._catenated:
                step, last_catenated = max(step, first_step + 1), len(run)
                if len(run) > 1 or not is_generated:
                    parts.append(_joined(term, run, first_step, step))
        if self._catenates_all and len(words) > last_catenated:
            parts.append(_joined(term, words, 0, max(step, 1)))
        return parts

    def _words(self, term: str) -> list[_Word]:
        kinds = term.translate(self._kind_digits)
        words, start = [], 0
        while found := self._word_pattern.search(kinds, start):
            first, start = found.span()
            kind = int(kinds[first])
            words.append(_Word(first, start, _ALPHA if kind in (_LOWER, _UPPER) else kind))
            if self._stems_possessive and term.startswith(("'s", "'S"), start):
                is_possessive = int(kinds[start - 1]) & _ALPHA and not int(kinds[start + 2 : start + 3] or _DELIMITER)
                start += 2 * bool(is_possessive)
        return words

    @cached_property
    def _word_pattern(self) -> re.Pattern[str]:
        """For the digits of a term's kinds."""
        kinds = sorted(set(_KINDS.values()) - {_DELIMITER})
        followers = {kind: "".join(str(after) for after in kinds if not self._breaks(kind, after)) for kind in kinds}
        steps = "|".join(f"{kind}+(?=[{after}])" for kind, after in followers.items())
        return re.compile(f"(?:{steps})*[^{_DELIMITER}]")

    def _breaks(self, before: int, after: int) -> bool:
        if before & after:
            return False
        if before & _ALPHA and after & _ALPHA:
            return self._splits_case and not before & _UPPER
        return self._splits_numerics


def word_delimiter_graph(parameters: Parameters) -> TokenFilter:
    return WordDelimiter(parameters, is_graph=True)


def _joined(term: str, words: list[_Word], step: int, end_step: int) -> _Part:
    return _Part(
        "".join([term[word.start : word.end] for word in words]), words[0].start, words[-1].end, step, end_step
    )


def _kind_of(character: str) -> int:
    if ord(character) > 0xFFFF:
        return _ALPHA | _DIGIT  # so that an emoji, say, is never cut off
    category = unicodedata.category(character)
    return {"Lu": _UPPER, "Ll": _LOWER}.get(category) or {"L": _ALPHA, "M": _ALPHA, "N": _DIGIT}.get(category[0], 0)


def _read_kind(parameters: Parameters, rule: str) -> tuple[str, int]:
    character, kind = read_rule(parameters, rule)
    if len(character) != 1 or kind not in _KINDS:
        raise parameters.invalid(f"has the rule [{rule[:200]}], which must map one character to one of {list(_KINDS)}")
    return character, _KINDS[kind]
