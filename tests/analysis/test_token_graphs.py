"""Filters that multiply or join tokens. The expected tokens are those of OpenSearch 2.19.1."""

import random

import pytest

from tamis.errors import IllegalArgumentError
from tests.analysis.chains import chain, spans, terms


def graph(tokenizer, filters, text):
    """Each token as `term:position`, with `+length` if it spans several."""
    return " ".join(
        f"{token.term}:{token.position}" + f"+{token.position_length}" * (token.position_length > 1)
        for token in chain(tokenizer, filters).tokens(text)
    )


def synonyms(kind, *rules, **parameters):
    return {"type": kind, "synonyms": list(rules), **parameters}


@pytest.mark.parametrize(
    ("filters", "text", "expected"),
    [
        (["shingle"], "a b c", "a:0 a b:0+2 b:1 b c:1+2 c:2"),
        (["stop", {"type": "shingle", "output_unigrams": False}], "x the y of", "x _:0 _ y:1 y _:2"),
        ([{"type": "ngram", "min_gram": 2, "max_gram": 3}], "abcd x", "ab:0 abc:0 bc:0 bcd:0 cd:0"),
        ([{"type": "edge_ngram", "preserve_original": True}], "abc", "a:0 ab:0 abc:0"),
        (["edge_ngram"], "abc", "a:0"),
        ([{"type": "common_grams", "common_words": ["a"]}], "a b c", "a:0 a_b:0+2 b:1 c:2"),
        ([synonyms("synonym", "ny => new york")], "ny city", "new:0 city:1 york:1"),
        ([synonyms("synonym", "b c => d")], "a b c e", "a:0 d:1 e:2"),
        ([synonyms("synonym", "x, y", expand=False)], "y", "x:0"),
        ([synonyms("synonym_graph", "guinea pig, cavy")], "my guinea pig eats", "my:0 cavy:1+2 guinea:1 pig:2 eats:3"),
        ([synonyms("synonym_graph", "x, a b, c d")], "x y", "a:0 c:0+2 x:0+3 b:1+2 d:2 y:3"),
        ([synonyms("synonym_graph", "x, a b, c d"), "flatten_graph"], "x y", "a:0 c:0 x:0+2 b:1 d:1 y:2"),
        (["lowercase", "porter_stem", synonyms("synonym", "Cats => Dogs")], "CAT", "dog:0"),
        ([synonyms("synonym", "s(1,1,'a',v,1,0).", "s(1,2,'b''s',v,1,0).", format="wordnet")], "a", "a:0 b's:0"),
        (["stop", synonyms("synonym", "x, the, y", lenient=True)], "x", "x:0 y:0"),
        (["word_delimiter"], "PowerShot500's -- O'Neil's", "Power:0 Shot:1 500:2 s:3 O:4 Neil:5"),
        ([{"type": "word_delimiter_graph", "catenate_words": True}], "wi-fi x", "wifi:0+2 wi:0 fi:1 x:2"),
        ([{"type": "multiplexer", "filters": ["lowercase, porter_stem"]}], "Going home", "Going:0 go:0 home:1"),
        (["keyword_repeat", "porter_stem", "remove_duplicates"], "cats x", "cats:0 cat:0 x:1"),
    ],
)
def test_tokens_and_positions(filters, text, expected):
    assert graph("whitespace", filters, text) == expected


PARTS_AND_WHOLE = {"type": "word_delimiter_graph", "preserve_original": True}


@pytest.mark.parametrize(
    ("maker", "text", "expected"),
    [
        (PARTS_AND_WHOLE, "x-b-c-the next", "x-b-c-the:0+4 x:0 b:1 c:2 next:4"),
        (PARTS_AND_WHOLE, "c-of-of x", "c-of-of:0+3 c:0 x:3"),
        (PARTS_AND_WHOLE, "of-the of next", "of-the:0+2 next:3"),
        (synonyms("synonym_graph", "x, b of c, the d"), "x next", "b:0 x:0+3 d:1+2 c:2 next:3"),
        (synonyms("synonym_graph", "c, e f the"), "of c next", "e:1 c:1+3 f:2 next:4"),
    ],
)
def test_a_flattened_graph_keeps_its_holes(maker, text, expected):
    """As in OpenSearch with `stop` last."""
    assert graph("whitespace", [maker, "stop", "flatten_graph"], text) == expected


def test_removing_tokens_before_flattening_is_like_removing_them_after():
    generator = random.Random(1)

    def words(most, separators=" "):
        chosen = generator.choices(["b", "c", "1", "the", "of"], k=generator.randint(1, most))
        return "".join(word + generator.choice(separators) for word in chosen).strip()

    for _ in range(150):
        rules = [f"{words(2)}{generator.choice([', ', ' => '])}{words(4)}, {words(3)}" for _ in range(3)]
        delimiter = PARTS_AND_WHOLE | {"catenate_words": generator.random() < 0.5}
        for maker, text in (synonyms("synonym_graph", *rules), words(8)), (delimiter, words(8, " -")):
            before, after = [maker, "stop", "flatten_graph"], [maker, "flatten_graph", "stop"]
            assert graph("whitespace", before, text) == graph("whitespace", after, text)
            ends = [chain("whitespace", filters).stream(text, 1000).position_end for filters in (before, after)]
            assert ends[0] == ends[1]


def test_cjk_characters_pair_up_only_where_they_touch():
    assert graph("standard", ["cjk_width", "cjk_bigram"], "多くの 一 ｶﾞﾀ ＡＢ") == "多く:0 くの:1 一:2 ガタ:3 AB:4"


def test_parts_keep_their_own_offsets():
    assert spans(chain("whitespace", ["word_delimiter_graph"]), "x qu1ck")[1:] == [
        ("qu", 2, 4),
        ("1", 4, 5),
        ("ck", 5, 7),
    ]


@pytest.mark.parametrize(
    ("filters", "reason"),
    [
        (["stop", synonyms("synonym", "x, the")], "completely eliminated"),
        (["ngram", synonyms("synonym", "x, y")], "cannot be used to parse synonyms"),
        ([synonyms("synonym", "a => b => c")], "more than one explicit mapping"),
        ([{"type": "synonym", "synonyms_path": "x.txt"}], "only in the settings of an index"),
        ([{"type": "ngram", "min_gram": 3}], "greater than"),
    ],
)
def test_bad_definitions_are_refused(filters, reason):
    with pytest.raises(IllegalArgumentError, match=reason):
        chain(filters=filters)


def test_a_chain_cannot_multiply_tokens_without_end():
    with pytest.raises(IllegalArgumentError, match=r"at most \[1000\] tokens"):
        chain(filters=["keyword_repeat"] * 40).stream("word", 1000)


@pytest.mark.parametrize(
    ("tokenizer", "text", "expected"),
    [
        ({"type": "edge_ngram", "max_gram": 3, "token_chars": ["letter"]}, "ab 1 cdef", "a ab c cd cde"),
        ("ngram", "a😀c", "a a😀 😀 😀c c"),
        ("path_hierarchy", "/a/b", "/a /a/b"),
        ({"type": "path_hierarchy", "delimiter": ".", "reverse": True}, "a.b.c", "a.b.c b.c c"),
        ({"type": "pattern", "pattern": '"(.*?)"', "group": 1}, 'x "a" "b"', "a b"),
        ({"type": "simple_pattern", "pattern": "a|ab|[0-9]*"}, "ab x 12", "ab 12"),
        ({"type": "char_group", "tokenize_on_chars": ["whitespace", "-"]}, "a-b c_d", "a b c_d"),
        ("uax_url_email", "to a.b@c-d.com, https://x.org/y?z=1", "to a.b@c-d.com https://x.org/y?z=1"),
        ("classic", "AT&T a-1 x-y", "AT&T a-1 x y"),
    ],
)
def test_tokenizers(tokenizer, text, expected):
    assert terms(chain(tokenizer), text) == expected.split()
