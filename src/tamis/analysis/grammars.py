"""What the built-in tokenizers take as a token. A grammar maps token types to patterns.

The longest match wins, and the first type among equally long ones. What no pattern matches is skipped.
"""

from functools import reduce
from operator import add, or_

from tamis.analysis.automaton import OneOf, Pattern, Some, any_number, maybe

Grammar = dict[str, Pattern]

# Lucene follows Unicode 12.1. These sets undo what later versions changed about the characters that it had then.
_PREFIX_MARKS = r"\u0600-\u0605\u06dd\u070f\u08e2\U000110bd\U000110cd"
_ATTACHED = r"\p{WB=Extend}\p{WB=Format}\p{WB=ZWJ}" + _PREFIX_MARKS
_LETTER = r"[\p{WB=ALetter}\p{WB=Hebrew_Letter}--[\xb8\u02e5-\u02eb\u055a\u058a\u070f\ua708-\ua716]]"
_DIGIT = rf"\p{{WB=Numeric}}--[\u19da{_PREFIX_MARKS}]"
_MID_LETTER = r"[\p{WB=MidLetter}--\u055f]\p{WB=MidNumLet}'"
_MID_NUMBER = r"\p{WB=MidNum}\ufe10\ufe14\p{WB=MidNumLet}'"
_SOUTHEAST_ASIAN = r"\p{Line_Break=Complex_Context}\u19da"
_HAN = r"\p{Script=Han}--\U00016fe2"
_PICTURE = (
    r"\p{Extended_Pictographic}\u2388\u2605\u2607-\u2612\u2614-\u2685\u2690-\u2705\u2708-\u2712\u2765-\u2767"
    r"\U0001f000-\U0001f0ff\U0001f10d-\U0001f10f\U0001f12f\U0001f16c-\U0001f16f\U0001f1ad-\U0001f1e5"
    r"\U0001f249-\U0001f3fa\U0001f400-\U0001f53d\U0001f546-\U0001f64f\U0001f680-\U0001f6ff\U0001f774-\U0001f77f"
    r"\U0001f7d5-\U0001f7ff\U0001f8ae-\U0001f8ff\U0001fa00-\U0001faff"
)
_GENERIC_DOMAINS = ("com", "org", "net", "edu", "gov", "mil", "int", "info", "biz", "app", "dev")


def letters() -> Grammar:
    return {"word": Some(OneOf(r"\p{L}"))}


def non_whitespace() -> Grammar:
    """As in Java, a no-break space is not whitespace."""
    return {"word": Some(OneOf(r"[^\p{Z}\t-\r\x1c-\x1f]\xa0\u2007\u202f"))}


def standard() -> Grammar:
    """The word boundaries of Unicode Standard Annex 29, with Lucene's token types. WB numbers are the annex's rules."""
    letter = _unit(_LETTER)
    hebrew = _unit(r"\p{WB=Hebrew_Letter}")
    digit = _unit(_DIGIT)
    katakana = _unit(r"\p{WB=Katakana}")
    connector = _unit(r"\p{WB=ExtendNumLet}")  # such as "_"
    connectors = any_number(connector)

    number = _joined(digit, connectors | _unit(_MID_NUMBER))  # WB8, WB11, WB12
    word = _joined(letter, connectors | _unit(_MID_LETTER))  # WB5, WB6, WB7
    quoted_hebrew = hebrew + (_unit("'") | _unit('"') + hebrew)  # WB7a, WB7b, WB7c
    alphanumeric = Some(katakana) | Some(quoted_hebrew | number | word)  # WB9, WB10, WB13
    return {
        "<EMOJI>": _emoji(),
        "<NUM>": connectors + number + connectors,
        "<HANGUL>": Some(_unit(rf"\p{{Script=Hangul}}&&{_LETTER}")),
        "<KATAKANA>": Some(katakana),
        "<ALPHANUM>": connectors + _joined(alphanumeric, Some(connector)) + connectors,  # WB13a, WB13b
        "<SOUTHEAST_ASIAN>": Some(_unit(_SOUTHEAST_ASIAN)),  # written without spaces; kept whole
        "<IDEOGRAPHIC>": _unit(_HAN),
        "<HIRAGANA>": _unit(r"\p{Script=Hiragana}"),
    }


def with_addresses() -> Grammar:
    """`standard`, with URLs and e-mail addresses kept whole. A host without a scheme needs a well-known last label."""
    alphanumeric = OneOf("a-zA-Z0-9")
    label = _joined(Some(alphanumeric), Some(OneOf(r"\-")))
    host = _joined(label, OneOf("."))
    two_letters = OneOf("a-zA-Z") + OneOf("a-zA-Z")
    known_host = host + OneOf(".") + reduce(or_, map(_literal, _GENERIC_DOMAINS), two_letters)
    path = OneOf("/?#") + any_number(OneOf(r"a-zA-Z0-9\-_.~%!$&'()*+,;=:@/?#"))
    port_and_path = maybe(OneOf(":") + Some(OneOf("0-9"))) + maybe(path)
    login = Some(OneOf(r"a-zA-Z0-9\-_.~%:")) + OneOf("@")
    scheme = (_literal("http") + maybe(_literal("s")) | _literal("ftp")) + _literal("://")
    url = (scheme + maybe(login) + host | known_host) + port_and_path | _literal("file://") + maybe(host) + path
    mailbox = _joined(Some(OneOf(r"a-zA-Z0-9!#$%&'*+\-/=?\^_`{|}~")), OneOf("."))
    return {"<URL>": url, "<EMAIL>": mailbox + OneOf("@") + host + OneOf(".") + label} | standard()


def classic() -> Grammar:
    """Lucene's first standard tokenizer, which is made for English."""
    ideograph = r"\u3040-\u312f\u31f0-\u31ff\u3300-\u337f\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff65-\uff9f"
    letter, dot, mark = OneOf(rf"\p{{L}}--[{ideograph}]"), OneOf("."), OneOf(r"_\-/.,")
    character = letter | OneOf(r"\p{Nd}\u0e00-\u0e59")
    word, alphanumeric = Some(letter), Some(character)
    numeric = any_number(character) + OneOf(r"\p{Nd}") + any_number(character)
    # Every other part of a number must have a digit.
    alternating = _joined(numeric, mark + alphanumeric + mark)
    number = maybe(alphanumeric + mark) + alternating + maybe(mark + alphanumeric)
    mail_host = alphanumeric + Some(OneOf(r".\-") + alphanumeric)
    return {
        "<ALPHANUM>": alphanumeric,
        "<APOSTROPHE>": word + Some(OneOf("'") + word),
        "<ACRONYM>": letter + dot + Some(letter + dot),
        "<COMPANY>": word + OneOf("&@") + word,
        "<EMAIL>": _joined(alphanumeric, OneOf(r"._\-")) + OneOf("@") + mail_host,
        "<HOST>": alphanumeric + Some(dot + alphanumeric),
        "<NUM>": number,
        "<CJ>": OneOf(ideograph),
    }


def _literal(text: str) -> Pattern:
    """In either case."""
    return reduce(add, (OneOf(character + character.upper()) for character in text))


def _emoji() -> Pattern:
    """The emoji sequences of Unicode Technical Standard 51."""
    marks = any_number(OneOf(rf"[{_ATTACHED}]--[\ufe0e\ufe0f]"))
    as_emoji = maybe(OneOf(r"\ufe0f"))
    joiner = OneOf(r"\p{WB=ZWJ}")
    picture = any_number(joiner) + OneOf(_PICTURE) + marks + as_emoji
    skin_tone_base = any_number(joiner) + OneOf(r"\p{Emoji_Modifier_Base}") + marks
    element = picture | maybe(skin_tone_base) + OneOf(r"\p{Emoji_Modifier}") + marks
    tags = Some(OneOf(r"\U000e0020-\U000e007e")) + OneOf(r"\U000e007f")
    keycap = OneOf("0-9#*") + marks + as_emoji + OneOf(r"\u20e3") + marks
    flag_half = _unit(r"\p{WB=Regional_Indicator}")
    return _joined(element, joiner) | element + tags | keycap | flag_half + flag_half


def _unit(members: str) -> Pattern:
    """WB4: a character keeps the marks and format characters that follow it."""
    return OneOf(members) + any_number(OneOf(_ATTACHED))


def _joined(item: Pattern, separator: Pattern) -> Pattern:
    return item + any_number(separator + item)
