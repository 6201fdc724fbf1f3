"""Stemmers that strip a few endings, most of them from the papers of Jacques Savoy and his colleagues."""

from tamis.analysis.normalization import Normalize, in_turn, respelling


def _endings(by_shortest_word: dict[int, str]) -> Normalize:
    """Removes the longest ending that a word is long enough for. `ces>z` replaces one instead."""
    rules = {
        ending: (shortest, replacement)
        for shortest, entries in by_shortest_word.items()
        for ending, _, replacement in (entry.partition(">") for entry in entries.split())
    }
    longest = max(map(len, rules))

    def strip(word: str) -> str:
        for start in range(max(len(word) - longest, 0), len(word)):
            if (rule := rules.get(word[start:])) and len(word) >= rule[0]:
                return word[:start] + rule[1]
        return word

    return strip


def from_length(shortest: int, *steps: Normalize) -> Normalize:
    stem = in_turn(*steps)
    return lambda word: stem(word) if len(word) >= shortest else word


def _after(letters: str, ending: str) -> str:
    return " ".join(f"{letter}{ending}>{letter}" for letter in letters)


def _each_in_turn(endings: str) -> Normalize:
    return in_turn(*(_endings({len(ending) + 2: ending}) for ending in endings.split()))


_unaccented = respelling(old="àáâäòóôöèéêëùúûüìíîï", new="aaaaooooeeeeuuuuiiii")

spanish = from_length(5, _unaccented, _endings({0: "o a e eses>es ces>z os as es"}))
italian = from_length(6, _unaccented, _endings({0: "e ie he i hi ii a ia o io"}))
german = in_turn(
    _unaccented,
    _endings({6: "ern", 5: "em en er es", 4: "e " + _after("bdfghklmnt", "s")}),
    _endings({6: "est", 5: "er en " + _after("bdfghklmnt", "st")}),
)
minimal_german = from_length(5, respelling(old="äöü", new="aou"), _endings({7: "nen", 6: "en se es er", 0: "n e s r"}))
minimal_french = from_length(6, respelling((r"aux$", "alx"), (r"x$|(?:(?<=([^\W\d]))\1)?é?e?r?s?$", "")))
portuguese = from_length(
    4,
    _endings({7: "mente", 5: "eis>el éis>el ais>al óis>ol is>il " + _after("rslz", "es"), 4: "ns>m ões>ão ães>ão s"}),
    _endings(
        {
            8: "inha>inho iaca>iaco eira>eiro",
            7: "osa>oso ica>ico ida>ido ada>ado iva>ivo ama>amo ona>ão ora>or esa>ês na>no",
        }
    ),
    _endings({5: "e a o"}),
    _unaccented,
    respelling(old="ãõç", new="aoc"),
)
russian = in_turn(
    _endings(
        {
            7: "иями оями",
            6: "иям иях оях ями оям оьв ами его ему ери ими ого ому ыми оев",
            5: "ая яя ях юю ах ею их ия ию ьв ою ую ям ых ея ам ем ей ём ев ий им ое ой ом ов ые ый ым ми",
            4: "а е и о у й ы я ь",
        }
    ),
    _endings({4: "ь и нн>н"}),
)
_genitive = _endings({5: "s"})
swedish = in_turn(
    _genitive,
    _endings(
        {
            8: "elser heten",
            7: "arne erna ande else aste orna aren",
            6: "are ast het",
            5: "ar er or en at te et",
            4: "t a e n",
        }
    ),
)
bokmal = in_turn(
    _genitive,
    _endings(
        {
            8: "heter heten elser elsen",
            7: "ende else este eren",
            6: "dom het ere est ene",
            5: "er en et st te",
            4: "a e n",
        }
    ),
)
nynorsk = in_turn(
    _genitive,
    _endings(
        {
            9: "heiter leiken leikar",
            8: "heita elser elsen",
            7: "heit semd leik ande else aste aren",
            6: "dom are ast ene ane",
            5: "er en et ar te",
            4: "a e n",
        }
    ),
)
minimal_bokmal = in_turn(_genitive, _endings({6: "ene", 5: "er en et", 4: "a e"}))
minimal_nynorsk = in_turn(_genitive, _endings({6: "ene ane", 5: "er en et ar", 4: "a e"}))
_czech_consonant = _endings({0: "čt>ck št>sk c>k č>k z>h ž>h"})
_czech_vowel = respelling(("(?<=.)ů(.)$", r"o\1"), ("e(.)$", r"\1"))
czech = in_turn(
    _endings(
        {
            8: "atech",
            7: "ětem etem atům",
            6: "ech ich ích ého ěmi emi ému ěte ete ěti eti ího iho ími ímu imu ách ata aty ých ama ami ové ovi ými",
            5: "em es ém ím ům at ám os us ým mi ou",
            4: "a e i o u ů y á é í ý ě",
        }
    ),
    _endings({6: "ov in ův"}),
    lambda stem: _czech_consonant(stem) if stem.endswith(("čt", "št", "c", "č", "z", "ž")) else _czech_vowel(stem),
)
_bulgarian = from_length(
    4,
    _endings({7: "ият", 6: "ът то те та ия", 5: "ят"}),
    respelling(("(?<=...)е([^цз])и$", r"я\1")),
    _endings({7: "овци>о ове еве>й", 6: "ища та ци>к зи>г", 5: "си>х и"}),
    from_length(4, respelling(("[аое]?я?$", ""))),
    _endings({5: "ен>н"}),
    respelling(("(?<=....)ъ(.)$", r"\1")),
)
arabic = in_turn(respelling(("^(?:(?:[وبكف]?ال|لل)(?=..)|و(?=...))", "")), _each_in_turn("ها ان ات ون ين يه ية ه ة ي"))
persian = _each_in_turn("ات ان ترين تر يي ي ها \u200c")
hindi = _endings(
    {
        7: "ाएंगी ाएंगे ाऊंगी ाऊंगा ाइयाँ ाइयों ाइयां",
        6: "ाएगी ाएगा ाओगी ाओगे एंगी ेंगी एंगे ेंगे ूंगी ूंगा ातीं नाओं नाएं ताओं ताएं ियाँ ियों ियां",
        5: "ाकर ाइए ाईं ाया ेगी ेगा ोगी ोगे ाने ाना ाते ाती ाता तीं ाओं ाएं ुओं ुएं ुआं",
        4: "कर ाओ िए ाई ाए ने नी ना ते ीं ती ता ाँ ां ों ें",
        3: "ो े ू ु ी ि ा",
    }
)
bengali = _endings(
    {
        10: "িয়াছিলাম িতেছিলাম িতেছিলেন ইতেছিলেন িয়াছিলেন ইয়াছিলেন",
        9: "িতেছিলি িতেছিলে িয়াছিলা িয়াছিলে িতেছিলা িয়াছিলি য়েদেরকে",
        8: "িতেছিস িতেছেন িয়াছিস িয়াছেন েছিলাম েছিলেন েদেরকে",
        7: "িতেছি িতেছা িতেছে ছিলাম ছিলেন িয়াছি িয়াছা িয়াছে েছিলে েছিলা য়েদের দেরকে",
        6: "িলাম িলেন িতাম িতেন িবেন ছিলি ছিলে ছিলা তেছে িতেছ খানা খানি গুলো গুলি য়েরা েদের",
        5: "লাম িলি ইলি িলে ইলে লেন িলা ইলা তাম িতি ইতি িতে ইতে তেন িতা িবা ইবা িবি ইবি বেন িবে ইবে ছেন য়োন য়ের েরা দের",
        4: "িস েন লি লে লা তি তে তা বি বে বা ছি ছা ছে ুন ুক টা টি নি ের রা কে",
        3: "ি ী া ো ে ব ত",
    }
)
sorani = in_turn(
    _endings({6: "دا", 5: "نا", 7: "ەوە"}),
    _endings({7: "مان یان تان"}),
    _endings({8: "یەکی ەکان یانی یانە", 7: "ێکی یەک ەکە کان انی یان انە", 6: "ێک کە ان ایە>ا ەیە>ە", 5: "ە ی"}),
)


def bulgarian(word: str) -> str:
    return word[:-3] if len(word) > 5 and word.endswith("ища") else _bulgarian(word)


# Kārlis Krēsliņš's endings (1996), each with the vowels that it stands for. A star marks those that soften the stem.
_LATVIAN = (
    "ajiem3 ajai3 ajam2 ajām2 ajos2 ajās2 iem*2 ajā2 ais2 ai2 ei2 ām1 am1 ēm1 īm1 im1 um1 us*1 as1 ās1 es1 os*1 ij1 "
    "īs1 ēs1 is1 ie1 u*1 a*1 i*1 e1 ā1 ē1 ī1 ū1 o1 s0 š0"
)
_LATVIAN_ENDINGS = [(entry[:-1].removesuffix("*"), int(entry[-1]), "*" in entry) for entry in _LATVIAN.split()]
_hardened_before_u = _endings({0: "kš>kst ņņ>nn"})
_hardened = _endings({0: "pj>p bj>b mj>m vj>v šņ>sn žņ>zn šļ>sl žļ>zl ļņ>ln ļļ>ll č>c ļ>l ņ>n"})


def latvian(word: str) -> str:
    vowels = sum(letter in "aeiouāīēū" for letter in word)
    for ending, ending_vowels, softens in _LATVIAN_ENDINGS:
        if vowels > ending_vowels and len(word) >= len(ending) + 3 and word.endswith(ending):
            stem = word.removesuffix(ending)
            if ending.startswith("u") and softens and (hard := _hardened_before_u(stem)) != stem:
                return hard
            return _hardened(stem) if softens else stem
    return word
