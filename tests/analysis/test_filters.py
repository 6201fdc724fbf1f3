import pytest

from tamis.analysis.stemmers.french import light_stem
from tests.analysis.chains import chain, positions, terms


@pytest.mark.parametrize(
    ("filters", "text", "expected"),
    [
        (["lowercase"], "ΟΔΟΣ İZ Ⱥ 𐐀", "οδοσ iz ⱥ 𐐨"),
        (["uppercase"], "straße ᾳ", "STRAßE ᾼ"),
        (["asciifolding"], "Æsop’s œuvre Łódź ß 北", "AEsop's oeuvre Lodz ss 北"),
        (["elision"], "L'avion jusqu’ici aujourd'hui", "avion ici aujourd'hui"),
        ([{"type": "elision", "articles": ["l"]}], "l'a L'a d'a", "a L'a d'a"),
        (["stop"], "The end of it", "The end"),
        ([{"type": "stop", "stopwords": ["_french_", "END"], "ignore_case": True}], "Le end of", "of"),
        ([{"type": "length", "min": 2, "max": 3}], "a ab abcd 😀", "ab 😀"),
        ([{"type": "truncate", "length": 3}], "ab abcdef", "ab abc"),
        (["reverse"], "ab😀", "😀ba"),
        (["stemmer"], "generously dying", "gener dy"),
        (["snowball"], "generously dying", "generous die"),
        ([{"type": "snowball", "language": "Spanish"}], "corriendo", "corr"),
        ([{"type": "stemmer", "name": "minimal_english"}], "ponies cats bus toes", "pony cat bus toes"),
        ([{"type": "stemmer", "language": "possessive_english"}], "John's its", "John its"),
        ([{"type": "keyword_marker", "keywords": "Cats"}, "lowercase", "porter_stem"], "Cats cats", "cats cat"),
    ],
)
def test_terms(filters, text, expected):
    assert terms(chain("whitespace", filters), text) == expected.split()


def test_trim_keeps_no_break_spaces():
    assert terms(chain("keyword", ["trim"]), " \t\u2003a b\xa0\n") == ["a b\xa0"]


def test_stop_words_leave_holes_and_duplicates_do_not():
    analyzer = chain(filters=["stop", "unique"])
    assert positions(analyzer, "x the y x z") == [("x", 0), ("y", 2), ("z", 3)]
    assert analyzer.stream("x x the").position_end == 2


def test_a_preserved_original_shares_its_position():
    analyzer = chain(filters=[{"type": "asciifolding", "preserve_original": True}])
    assert positions(analyzer, "été x") == [("ete", 0), ("été", 0), ("x", 1)]


@pytest.mark.parametrize(
    "pair",
    [
        *("caresses caress", "ponies poni", "agreed agre", "feed feed", "hopping hop", "filing file", "falling fall"),
        *("happy happi", "sky sky", "relational relat", "adoption adopt", "opinion opinion", "controlling control"),
        *("as as", "possibly possibl", "analogy analog", "trekking trek"),  # where Snowball's Porter differs
    ],
)
def test_porter(pair):
    word, stem = pair.split()
    assert terms(chain("keyword", ["porter_stem"]), word)[0] == stem


@pytest.mark.parametrize(
    "pair",
    [
        *("chevaux cheval", "bateaux bateau", "investissement investi", "activement actif", "directrice direct"),
        *("chanteuses chant", "boulangère boulang", "personnelle person", "actualisation actuel", "complète complet"),
        *("été été", "10000 10000"),
    ],
)
def test_light_french(pair):
    word, stem = pair.split()
    assert light_stem(word) == stem


@pytest.mark.parametrize(
    ("encoder", "name", "codes"),
    [
        ("double_metaphone", "Schmidt", ["XMT", "SMT"]),
        ("koelnerphonetik", "Müller", ["657"]),
        ("daitch_mokotoff", "Moskowitz", ["645740"]),
        ("daitch_mokotoff", "Auerbach", ["097400", "097500"]),
        ("daitch_mokotoff", "Kleinman", ["586660"]),
        ("daitch_mokotoff", "Jackson", ["154600", "145460", "454600", "445460"]),
    ],
)
def test_phonetic_codes(encoder, name, codes):
    assert terms(chain(filters=[{"type": "phonetic", "encoder": encoder}]), name) == codes
