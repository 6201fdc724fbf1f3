"""What the built-in tokenizers take as a token. A grammar maps token types to patterns.

The longest match wins, and the first type among equally long ones. What no pattern matches is skipped.
"""

from tamis.analysis.automaton import OneOf, Pattern, Some, any_number, maybe

Grammar = dict[str, Pattern]

_ATTACHED = r"\p{WB=Extend}\p{WB=Format}\p{WB=ZWJ}"
_LETTER = r"\p{WB=ALetter}\p{WB=Hebrew_Letter}"
_MID_ANYTHING = r"\p{WB=MidNumLet}\p{WB=Single_Quote}"
_KEYCAP_BASE = r"0-9#*"


def letters() -> Grammar:
    return {"word": Some(OneOf(r"\p{L}"))}


def non_whitespace() -> Grammar:
    """As in Java, a no-break space is not whitespace."""
    return {"word": Some(OneOf(r"[^\p{Z}\t-\r\x1c-\x1f]\xa0\u2007\u202f"))}


def standard() -> Grammar:
    """The word boundaries of Unicode Standard Annex 29, with Lucene's token types. WB numbers are the annex's rules."""
    letter = _unit(_LETTER)
    hebrew = _unit(r"\p{WB=Hebrew_Letter}")
    digit = _unit(r"\p{WB=Numeric}")
    katakana = _unit(r"\p{WB=Katakana}")
    connector = _unit(r"\p{WB=ExtendNumLet}")  # such as "_"
    connectors = any_number(connector)

    number = _joined(digit, connectors | _unit(r"\p{WB=MidNum}" + _MID_ANYTHING))  # WB8, WB11, WB12
    word = _joined(letter, connectors | _unit(r"\p{WB=MidLetter}" + _MID_ANYTHING))  # WB5, WB6, WB7
    quoted_hebrew = hebrew + (_unit("'") | _unit('"') + hebrew)  # WB7a, WB7b, WB7c
    alphanumeric = Some(katakana) | Some(quoted_hebrew | number | word)  # WB9, WB10, WB13
    return {
        "<EMOJI>": _emoji(),
        "<NUM>": connectors + number + connectors,
        "<HANGUL>": Some(_unit(rf"\p{{Script=Hangul}}&&[{_LETTER}]")),
        "<KATAKANA>": Some(katakana),
        "<ALPHANUM>": connectors + _joined(alphanumeric, Some(connector)) + connectors,  # WB13a, WB13b
        "<SOUTHEAST_ASIAN>": Some(_unit(r"\p{Line_Break=Complex_Context}")),  # written without spaces; kept whole
        "<IDEOGRAPHIC>": _unit(r"\p{Script=Han}"),
        "<HIRAGANA>": _unit(r"\p{Script=Hiragana}"),
    }


def _emoji() -> Pattern:
    """The emoji sequences of Unicode Technical Standard 51."""
    marks = any_number(OneOf(rf"[{_ATTACHED}]--[\ufe0e\ufe0f]"))
    as_emoji = maybe(OneOf(r"\ufe0f"))
    joiner = OneOf(r"\p{WB=ZWJ}")
    picture = any_number(joiner) + OneOf(r"\p{Extended_Pictographic}") + marks + as_emoji
    skin_tone_base = any_number(joiner) + OneOf(r"\p{Emoji_Modifier_Base}") + marks
    element = picture | maybe(skin_tone_base) + OneOf(r"\p{Emoji_Modifier}") + marks
    tags = Some(OneOf(r"\U000e0020-\U000e007e")) + OneOf(r"\U000e007f")
    keycap = OneOf(_KEYCAP_BASE) + marks + as_emoji + OneOf(r"\u20e3") + marks
    flag_half = _unit(r"\p{WB=Regional_Indicator}")
    return _joined(element, joiner) | element + tags | keycap | flag_half + flag_half


def _unit(members: str) -> Pattern:
    """WB4: a character keeps the marks and format characters that follow it."""
    return OneOf(members) + any_number(OneOf(_ATTACHED))


def _joined(item: Pattern, separator: Pattern) -> Pattern:
    return item + any_number(separator + item)
