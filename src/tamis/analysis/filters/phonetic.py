"""Replaces words with codes for how they sound."""

import re
from collections.abc import Callable
from importlib import import_module

from tamis.analysis.components import TokenFilter
from tamis.analysis.filters import daitch_mokotoff
from tamis.analysis.filters.terms import Multiply, fold_to_ascii
from tamis.analysis.normalization import Normalize, in_turn, respelling
from tamis.analysis.parameters import Parameters

Encoder = Callable[[str], list[str]]  # the codes of some small ASCII letters

_REFINED_DIGITS = str.maketrans("abcdefghijklmnopqrstuvwxyz", "01360240043788015936020505")


def _rules(listed: str) -> Normalize:
    """Each rule is `pattern>replacement`."""
    return respelling(*((rule.split(">")[0], rule.split(">")[1]) for rule in listed.split()))


def _letters(word: str) -> str:
    return re.sub("[^a-z]", "", fold_to_ascii(word).lower())


def _refined_soundex(letters: str) -> str:
    return letters[:1].upper() + re.sub(r"(.)\1+", r"\1", letters.translate(_REFINED_DIGITS))


def _padded(length: int) -> Normalize:
    return lambda code: code.ljust(length, "1")[:length]


def _from_jellyfish(name: str, length: int) -> Normalize:
    return lambda letters: import_module("jellyfish").__dict__[name](letters).replace(" ", "")[:length]


# David Hood's rules (2002 and 2004), and Hans Joachim Postel's (1969).
_CAVERPHONE_CONSONANTS = (
    "^gn>2n mb$>m2 cq>2q c([iey])>s\\1 tch>2ch [cqx]>k v>f dg>2g ti([oa])>si\\1 d>t ph>fh b>p sh>s2 z>s ^[aeiou]>A "
    "[aeiou]>3"
)
_CAVERPHONE_RUNS = "3gh3>3kh3 gh>22 g>k s+>S t+>T p+>P k+>K f+>F m+>M n+>N"
_caverphone1 = _rules(
    f"^(c|r|t|en)ough>\\1ou2f {_CAVERPHONE_CONSONANTS} {_CAVERPHONE_RUNS} w(?=h?[3y])>W w>2 ^h>A h>2 r(?=[3y])>R r>2 "
    "l(?=[3y])>L l>2 j>y y3>Y3 [y23]>"
)
_caverphone2 = _rules(
    f"e$> ^(c|r|t|en|tr)ough>\\1ou2f {_CAVERPHONE_CONSONANTS} j>y ^y3>Y3 ^y>A y>3 {_CAVERPHONE_RUNS} w(?=h?3)>W w$>3 "
    "w>2 ^h>A h>2 r3>R3 r$>3 r>2 l3>L3 l$>3 l>2 2> 3$>A 3>"
)
_cologne = _rules(
    "(?<=[ckq])x>z [dt](?=[csz])>z ^c(?=[ahkloqrux])>k (?<=[^sz])c(?=[ahkoqux])>k x>48 ph>3 [aeijouy]>0 [bp]>1 [dt]>2 "
    "[fvw]>3 [gkq]>4 l>5 [mn]>6 r>7 [csz]>8 h> (.)\\1+>\\1 (?<=.)0>"
)
_SINGLE_CODES: dict[str, Normalize] = {
    "metaphone": _from_jellyfish("metaphone", 4),
    "soundex": _from_jellyfish("soundex", 4),
    "nysiis": _from_jellyfish("nysiis", 6),
    "refined_soundex": _refined_soundex,
    "caverphone": in_turn(_caverphone2, _padded(10)),
    "caverphone1": in_turn(_caverphone1, _padded(6)),
    "caverphone2": in_turn(_caverphone2, _padded(10)),
    "cologne": _cologne,
    "koelnerphonetik": _cologne,
}


def _double_metaphone(parameters: Parameters) -> Encoder:
    length = parameters.integer("max_code_len", 4, minimum=1)
    return lambda letters: [code[:length] for code in import_module("doublemetaphone").doublemetaphone(letters)]


def _with_one_code(encode: Normalize) -> Callable[[Parameters], Encoder]:
    return lambda _: lambda letters: [encode(letters)]


_ENCODERS: dict[str, Callable[[Parameters], Encoder]] = {
    **{name: _with_one_code(encode) for name, encode in _SINGLE_CODES.items()},
    "daitch_mokotoff": lambda _: daitch_mokotoff.codes_of,
    "double_metaphone": _double_metaphone,
    "doublemetaphone": _double_metaphone,
}


def phonetic(parameters: Parameters) -> TokenFilter:
    make_encoder, replaces = parameters.choose("encoder", "metaphone", _ENCODERS), parameters.flag("replace", True)
    encode = make_encoder(parameters)
    is_term_first = make_encoder in (_double_metaphone, _ENCODERS["daitch_mokotoff"])

    def variants(term: str) -> list[str]:
        found = encode(letters) if (letters := _letters(term)) else []
        codes = [code for code in dict.fromkeys(found) if code not in ("", term)]
        if codes and replaces:
            return codes
        return [term, *codes] if is_term_first else [*codes, term]

    return Multiply(variants)
