import pytest

from tamis.analysis import extras
from tamis.analysis.languages import ANALYZERS
from tamis.analysis.registry import Analysis
from tamis.errors import IllegalArgumentError
from tests.analysis.chains import chain, spans, terms


def analyzer(name, **parameters):
    return Analysis({"analyzer": {"mine": {"type": name, **parameters}}}).analyzer("mine")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("arabic", "والكتابات", "كتاب"),
        ("bengali", "সময়ের", "সম"),
        ("brazilian", "experiências dominantes confira coreia", "experiente dominant confira core"),
        ("indonesian", "memiliki penonton persembahkan", "ilik tonton sembah"),
        ("romanian", "explicație explicaţie", "explicaț explic"),
        ("swedish", "livet flickorna fullt", "livet flick fullt"),
        ("czech", "účet a mužové", "účt muh"),
        ("dutch", "de kind boeken", "kinder boek"),
        ("german", "Die Häuser der Straße", "haus strass"),
        ("italian", "dell'Università", "universit"),
        ("portuguese", "as informações", "informaca"),
        ("russian", "и книгами", "книг"),
        ("spanish", "las canciones", "cancion"),
        ("turkish", "İstanbul'da", "istanbul"),
        ("snowball", "The dog's running", "dog run"),
        ("fingerprint", "b É b", "b e"),
        ("ik_smart", "北京天安门，Hello", "北京 天安门 hello"),
        ("ik_max_word", "中华人民共和国", "中华人民共和国 中华人民 中华 华人 人民共和国 人民 共和国 共和"),
        ("smartcn", "我爱北京 books", "我 爱 北京 book"),
        ("nori", "학교에서 공부를", "학교 공부"),
        ("kuromoji", "寿司を食べた", "寿司 食べる"),
        ("thai", "ภาษาไทย ๑๒", "ภาษา ไทย 12"),
    ],
)
def test_analyzers(name, text, expected):
    assert " ".join(terms(analyzer(name), text)) == expected


@pytest.mark.parametrize("name", sorted(set(ANALYZERS) - {"nori", "kuromoji", "thai"}))
def test_no_language_loses_a_number_or_fails_on_nothing(name):
    assert terms(analyzer(name), "2024") == ["2024"]
    assert terms(analyzer(name), "") == []


def test_stem_exclusion_and_stop_words_can_be_chosen():
    assert terms(analyzer("german", stem_exclusion=["tische"], stopwords="_none_"), "die Tische") == ["die", "tische"]


def test_a_user_dictionary_wins():
    found = spans(analyzer("ik_smart", user_dictionary_rules=["蓝瘦香菇"]), "😀今天蓝瘦香菇了")
    assert found == [("今天", 2, 4), ("蓝瘦香菇", 4, 8), ("了", 8, 9)]


def test_kstem_leaves_the_capitals_of_other_texts_alone():
    pytest.importorskip("krovetzstemmer", reason="the kstem extra is not installed")
    assert terms(chain(filters=["kstem"]), "I Bricks") == ["i", "brick"]
    assert list(b"I") == [ord("I")]


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    unusable = chain(filters=["kstem"])
    with pytest.raises(IllegalArgumentError, match=r"pip install 'tamis\[kstem\]'"):
        unusable.prepare(["bricks"])


@pytest.mark.parametrize(
    ("encoder", "word", "codes"),
    [
        ("metaphone", "Bloggs", ["BLKS"]),
        ("double_metaphone", "Smith", ["SM0", "XMT"]),
        ("soundex", "Ashcraft", ["A261"]),
        ("refined_soundex", "testing", ["T6036084"]),
        ("caverphone1", "Thompson", ["TMPSN1"]),
        ("caverphone2", "Stevenson", ["STFNSN1111"]),
        ("cologne", "Müller-Lüdenscheidt", ["65752682"]),
        ("nysiis", "Knight", ["NAGT"]),
        ("soundex", "123", ["123"]),
    ],
)
def test_phonetic_codes(encoder, word, codes):
    assert terms(chain("keyword", [{"type": "phonetic", "encoder": encoder}]), word) == codes


@pytest.mark.parametrize(
    ("name", "word", "stem"),
    [
        ("light_finnish", "ammattilainen", "ammatil"),
        ("lightHungarian", "házakban", "haz"),
        ("light_norwegian", "hemmeligheter", "hemmelig"),
        ("light_nynorsk", "uttalelser", "uttal"),
        ("minimal_norwegian", "bilene", "bil"),
        ("minimal_nynorsk", "gutane", "gut"),
    ],
)
def test_light_stemmers(name, word, stem):
    assert terms(chain(filters=[{"type": "stemmer", "language": name}]), word) == [stem]
