import pytest

from tamis.errors import IllegalArgumentError
from tests.analysis.chains import chain, spans, terms


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The 2 QUICK Brown-Foxes, the dog's bone.", "The 2 QUICK Brown Foxes the dog's bone"),
        ("U.S.A. a:b a..b a.1 1.a", "U.S.A a:b a b a 1 1 a"),
        ("1,000.50 1;2 1:2 192.168.0.1:80", "1,000.50 1;2 1 2 192.168.0.1 80"),
        ("__init__ ___ a_1_ア aア", "__init__ a_1_ア a ア"),
        ("me@example.com/a?b=c", "me example.com a b c"),
        ("e\u0301te\u0301 soft\u00adhyphen", "e\u0301te\u0301 soft\u00adhyphen"),
        ('צה"ל ג\' a"b', "צה\"ל ג' a b"),
        ("👩‍❤️‍👩👍🏽🇫🇷🇩🇪 #️⃣ # ★", "👩‍❤️‍👩 👍🏽 🇫🇷 🇩🇪 #️⃣ ★"),
        ("a\u02e5b a\u00b8b", "a b a b"),  # letters only since Unicode 13 and 17
        (" .,- ", ""),
    ],
)
def test_standard_breaks_words_as_lucene_does(text, expected):
    assert terms(chain(), text) == expected.split()


def test_standard_types():
    tokens = chain().tokens("a1 3.5 北京 ひら カタカナ 한국어 ภาษาไทย 😀")
    assert [(token.term, token.type) for token in tokens] == [
        ("a1", "<ALPHANUM>"),
        ("3.5", "<NUM>"),
        ("北", "<IDEOGRAPHIC>"),
        ("京", "<IDEOGRAPHIC>"),
        ("ひ", "<HIRAGANA>"),
        ("ら", "<HIRAGANA>"),
        ("カタカナ", "<KATAKANA>"),
        ("한국어", "<HANGUL>"),
        ("ภาษาไทย", "<SOUTHEAST_ASIAN>"),
        ("😀", "<EMOJI>"),
    ]


def test_offsets_count_utf16_units():
    assert spans(chain(), "é 😀 𝐀b z") == [("é", 0, 1), ("😀", 2, 4), ("𝐀b", 5, 8), ("z", 9, 10)]


def test_long_tokens_are_cut():
    assert [len(term) for term in terms(chain(), "a" * 600)] == [255, 255, 90]
    assert terms(chain({"type": "standard", "max_token_length": 4}), "jumped abc.d abc𝐀") == (
        ["jump", "ed", "abc", "d", "abc", "𝐀"]
    )
    assert terms(chain({"type": "whitespace", "max_token_length": 4}), "abc𝐀d") == ["abc𝐀", "d"]


@pytest.mark.parametrize(
    ("tokenizer", "expected"),
    [
        ("whitespace", ["L'Été", "2\xa0x", "Y"]),
        ("letter", ["L", "Été", "x", "Y"]),
        ("lowercase", ["l", "été", "x", "y"]),
        ("keyword", ["L'Été\t2\xa0x\u3000Y"]),
    ],
)
def test_other_tokenizers(tokenizer, expected):
    assert terms(chain(tokenizer), "L'Été\t2\xa0x\u3000Y") == expected


def test_keyword_makes_a_token_of_empty_text():
    assert spans(chain("keyword"), "") == [("", 0, 0)]


def test_a_text_with_too_many_tokens_is_refused():
    assert len(chain().stream("a b c", max_tokens=3).tokens) == 3
    with pytest.raises(IllegalArgumentError, match=r"at most \[3\] tokens"):
        chain().stream("a b c d", max_tokens=3)


def test_a_long_token_starts_with_no_more_underscores_than_a_short_one():
    analyzer = chain({"type": "standard", "max_token_length": 1 << 20})
    assert terms(analyzer, "_" * 1000 + "a" + "_" * 1000) == ["_" * 254 + "a" + "_" * 1000]
