"""Korean morphemes, by kiwipiepy, under the names of Elasticsearch's plugin nori."""

from collections.abc import Iterator

from tamis.analysis import extras
from tamis.analysis.components import TokenFilter
from tamis.analysis.parameters import Parameters
from tamis.analysis.segmenters.base import DropPartsOfSpeech, Segmenter, Word, cut_into, loaded_once, user_rules
from tamis.analysis.tokens import Morpheme

_STOP_TAGS = "E,IC,J,MAG,MAJ,MM,SP,SSC,SSO,SC,SE,XPN,XSA,XSN,XSV,UNA,NA,VSV"

_kiwi = loaded_once(lambda: extras.library("korean").Kiwi(num_workers=1, load_multi_dict=False, load_typo_dict=False))


class Nori(Segmenter):
    def __init__(self, parameters: Parameters) -> None:
        self.need_extra("korean")
        mode = parameters.choose("decompound_mode", "discard", {mode: mode for mode in ("none", "discard", "mixed")})
        user_words = {}
        for entry, *pieces in map(str.split, user_rules(parameters)):
            whole, parts = (cut_into(parameters, entry, each, Morpheme("NNG")) for each in ([entry], pieces or [entry]))
            user_words[entry] = {"none": whole, "discard": parts, "mixed": whole + parts if pieces else whole}[mode]
        super().__init__(user_words, parameters.flag("discard_punctuation", True))

    def segment(self, passage: str) -> Iterator[Word]:
        for token in _kiwi().tokenize(passage):
            yield Word(token.form, token.start, token.end, Morpheme(token.tag))


def part_of_speech(parameters: Parameters) -> TokenFilter:
    return DropPartsOfSpeech(parameters.words("stoptags", _STOP_TAGS))
