"""Jacques Savoy's light stemmers for Finnish and Hungarian, whose endings depend on the letters before them."""

import re

from tamis.analysis.normalization import Normalize, in_turn, respelling
from tamis.analysis.stemmers.light import from_length


def _first_fitting(by_shortest_word: dict[int, str]) -> Normalize:
    """Each rule is `pattern` or `pattern>replacement`. `V` and `C` before a dash ask for a vowel or a consonant."""
    rules = [
        (shortest, re.compile(pattern.replace("V-", "(?<=[aeiouy])").replace("C-", "(?<![aeiouy])") + "$"), new)
        for shortest, entries in by_shortest_word.items()
        for pattern, _, new in (entry.partition(">") for entry in entries.split())
    ]

    def strip(word: str) -> str:
        for shortest, pattern, replacement in rules:
            if len(word) >= shortest and (ending := pattern.search(word)):
                return word[: ending.start()] + ending.expand(replacement)
        return word

    return strip


_finnish_clitic = _first_fitting({9: "(kin|ko)"})


def _without_clitics(word: str) -> str:
    while (shorter := _finnish_clitic(word)) != word:
        word = shorter
    return word


finnish = from_length(
    4,
    respelling(old="äåö", new="aao"),
    _without_clitics,
    _first_fitting({12: "delli(nen|suus)"}),
    _first_fitting({6: "(lla|tse|sti|ni) aa>a"}),
    _first_fitting(
        {
            9: "(nnen|ntena)>s (tten|eiden)",
            7: "(inen|neen|niin|seen|teen|h[aeiouy]n) (den|ksen)>s (ssa|sta|lla|lta|tta|ksi|lle)",
            6: "(na|ne|nei)",
            5: "([jt]?a|[aeiouy]?n)",
        }
    ),
    _first_fitting({6: "hde>ksi"}),
    _first_fitting({5: "(ei|at)", 4: "[tsjeai]"}),
    _first_fitting({9: "[eou]"}),
    _first_fitting({5: "i"}),
    from_length(5, respelling((r"([kpt])\1+", r"\1"))),
)
hungarian = in_turn(
    respelling(old="áëéíóőõöúűũûü", new="aeeioooouuuuu"),
    _first_fitting(
        {
            7: "kent",
            6: r"(nak|nek|val|vel|ert|rol|ban|ben|bol|nal|nel|hoz|hez|tol) ([^aeiouy])\1[ae]l>\1",
            5: r"(at|et|ot|va|ve|ra|re|ba|be|ul|ig) C-[oe]n [tn] ([^aeiouy])\1[ae]>\1",
        }
    ),
    _first_fitting(
        {
            7: "C-(atok|otok|etek) it[eo]k",
            6: "C-(unk|tok|tek) V-juk ink",
            5: "C-([aeo][md]|uk) V-(nk|ja|je) i[mdk]",
            4: "C-[ae] V-[md] i",
        }
    ),
    _first_fitting({5: "[aoe]k", 4: "k"}),
    _first_fitting({4: "[aeio]"}),
)
