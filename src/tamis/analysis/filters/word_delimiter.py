"""Splits terms such as `PowerShot-500's` at punctuation, changes of case and digits, and joins the parts again."""

import re
import unicodedata
from collections import Counter
from functools import cached_property

import numpy as np
from msgspec import Struct

from tamis.analysis.batches import (
    Expansion,
    characters_of,
    compacted,
    decoded,
    encoded,
    expanded,
    is_among,
    join_runs,
    ranges,
    running_total,
    shares_positions,
)
from tamis.analysis.char_filters import read_rule
from tamis.analysis.components import TokenFilter
from tamis.analysis.parameters import Parameters
from tamis.analysis.tokens import Token, TokenBatch, TokenStream
from tamis.analysis.vocabulary import intern
from tamis.native import I32, I64, PADDING, Strings

_DELIMITER, _LOWER, _UPPER, _DIGIT = 0, 1, 2, 4
_ALPHA = _LOWER | _UPPER
_APOSTROPHE, _S = 8, 16  # with its kind, a character's traits
_POSSESSIVE_TRAITS = {"'": _APOSTROPHE, "s": _S, "S": _S}
_KINDS = {
    "LOWER": _LOWER, "UPPER": _UPPER, "ALPHA": _ALPHA, "DIGIT": _DIGIT, "ALPHANUM": _ALPHA | _DIGIT,
    "SUBWORD_DELIM": _DELIMITER,
}  # fmt: skip


class _Word(Struct, gc=False):
    start: int
    end: int
    kind: int


class _Part(Struct, gc=False):
    words: list[_Word]
    step: int  # from the position of the whole
    end_step: int

    def order(self, is_graph: bool) -> tuple[int, int, int]:
        return self.step, self.words[0].start, -self.words[-1].end if is_graph else self.words[-1].end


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

    @property
    def sees_marks(self) -> bool:
        return self._spares_keywords

    def apply(self, stream: TokenStream) -> None:
        originals, stream.tokens = stream.tokens, []
        shift = 0
        crowds = Counter(token.position for token in originals)
        for token in originals:
            is_alone = crowds[token.position] == 1
            token.position += shift
            is_spared = token.term in self._protected or (token.keyword and self._spares_keywords)
            parts = None if is_spared else self._split(token.term)
            if parts is None:
                stream.tokens.append(token)
                continue
            is_exact = self._adjusts_offsets and token.end_offset - token.start_offset == len(token.term)
            for part in parts:
                term = "".join([token.term[word.start : word.end] for word in part.words])
                base, first, last = token.start_offset, part.words[0], part.words[-1]
                start, end = (base + first.start, base + last.end) if is_exact else (base, token.end_offset)
                length = part.end_step - part.step if self._is_graph else 1
                stream.add(Token(term, token.position + part.step, start, end, token.type, length, token.keyword))
            shift += self._shift(parts) if parts or is_alone else 0
        stream.note_shift(shift)

    def apply_all(self, batch: TokenBatch) -> TokenBatch | None:
        """Terms of one shape, such as `Wi-Fi` and `Power-Shot`, are cut alike, so one outline is split for them all."""
        batch = compacted(batch)
        stretches, term_starts, spellings, outlines = self._outline(batch.terms)
        keys = 2 * spellings + is_among(batch.terms, encoded(self._protected))
        keys, examples, shapes = np.unique(keys, return_index=True, return_inverse=True)
        splits = [
            [_whole(outline)] if key % 2 or (found := self._split(outline)) is None else found
            for key, outline in zip(keys.tolist(), decoded(outlines.picked(examples)), strict=True)
        ]
        shifts = np.array([*map(self._shift, splits)], np.int32)[shapes]
        if shifts.min(initial=0) < 0 and shares_positions(batch):
            return None
        parts = [part for split in splits for part in split]
        part_counts = np.array([*map(len, splits)], np.int64)
        counts = part_counts[shapes]
        pieces = ranges(running_total(part_counts)[shapes], counts)  # each is one of `parts`
        places, part_sizes = _places(parts)
        sizes = part_sizes[pieces]
        members = places[ranges(running_total(part_sizes)[pieces], sizes)]
        members += term_starts[:-1].repeat(counts).repeat(sizes)
        ids, terms = join_runs(stretches, members.astype(np.int32), running_total(sizes)[:-1], sizes)
        steps = np.array([part.step for part in parts], np.int32)[pieces]
        return expanded(batch, Expansion(terms, ids, counts, steps, shifts))

    def _outline(self, terms: Strings) -> tuple[Strings, I64, I32, Strings]:
        """Cuts terms into stretches of like characters, within which `_split` never cuts.

        Returns them and, for each term: its first stretch, its shape, and a character from each of its stretches.
        """
        characters, term_starts = characters_of(terms)
        ids, alphabet = intern(characters)
        table = [int(self._kind_digits[ord(each)]) | _POSSESSIVE_TRAITS.get(each, 0) for each in decoded(alphabet)]
        traits = np.array(table, np.uint8)[ids]
        is_first = np.append(traits & _APOSTROPHE != 0, True)  # of a stretch
        traits[~np.roll(is_first[:-1], 1)] &= ~np.uint8(_S)  # it matters only after an apostrophe
        is_first[1:-1] |= traits[1:] != traits[:-1]
        is_first[term_starts] = True
        firsts = np.flatnonzero(is_first)
        term_starts = np.searchsorted(firsts, term_starts)
        shapes, _ = intern(Strings(np.pad(traits[firsts[:-1]], (0, PADDING)), term_starts))
        initials = characters.picked(firsts[:-1])
        outlines = Strings(initials.data, initials.offsets[term_starts])
        return Strings(characters.data, characters.offsets[firsts]), term_starts, shapes, outlines

    def flattened(self) -> TokenFilter | None:
        """Each step of a long part is also that of a short one, so flattening moves nothing."""
        return self if self._is_graph else None

    def _shift(self, parts: list[_Part]) -> int:
        """How far the following tokens move. Only in a graph does a term that has no parts leave a hole."""
        return parts[-1].step if parts else 0 if self._is_graph else -1

    def _split(self, term: str) -> list[_Part] | None:
        """None if the term stays as it is."""
        if term.isalpha() and term.isascii() and term.islower() and not self._kinds:
            return None
        words = self._words(term)
        if len(words) != 1:
            parts = sorted(self._parts(words), key=lambda part: part.order(self._is_graph))
        elif words[0].end - words[0].start < len(term):
            parts = [_Part(words, 0, 1)]
        else:
            return None
        if self._keeps_original:
            parts.insert(0, _whole(term, max((part.end_step for part in parts), default=1)))
        return parts

    def _parts(self, words: list[_Word]) -> list[_Part]:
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
                parts.append(_Part([word], step, step + 1))
                step += 1
            if run[0].kind & self._catenated:
                step, last_catenated = max(step, first_step + 1), len(run)
                if len(run) > 1 or not is_generated:
                    parts.append(_Part(run, first_step, step))
        if self._catenates_all and len(words) > last_catenated:
            parts.append(_Part(words, 0, max(step, 1)))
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


def _whole(term: str, end_step: int = 1) -> _Part:
    return _Part([_Word(0, len(term), _ALPHA)], 0, end_step)


def _places(parts: list[_Part]) -> tuple[I64, I64]:
    """Where the characters of one part after another stand in their terms, and how many each part has."""
    starts = np.array([word.start for part in parts for word in part.words], np.int64)
    lengths = np.array([word.end for part in parts for word in part.words], np.int64) - starts
    first_words = running_total(np.array([len(part.words) for part in parts], np.int64))
    return ranges(starts, lengths), np.diff(running_total(lengths)[first_words])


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
