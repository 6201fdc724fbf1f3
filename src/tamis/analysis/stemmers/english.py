"""The small English stemmers."""


def singular(word: str) -> str:
    """The "S" stemmer of Donna Harman's "How effective is suffixing?" (1991)."""
    if len(word) < 3 or not word.endswith("s") or word.endswith(("us", "ss")):
        return word
    if len(word) > 3 and word.endswith("ies") and not word.endswith(("aies", "eies")):
        return word[:-3] + "y"
    return word if word.endswith(("ies", "aes", "oes", "ees")) else word[:-1]


def without_possessive(word: str) -> str:
    return word[:-2] if word.endswith(("'s", "'S", "’s", "’S", "＇s", "＇S")) else word
