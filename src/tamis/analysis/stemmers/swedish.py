"""Snowball 2's Swedish algorithm, which Lucene has. Snowball 3 also strips `-et`."""

import re

_PROTECTED = re.compile("(?=...)[^aeiouyäåö]*[aeiouyäåö]+[^aeiouyäåö]")
_SHORTEST_STEM = 3
_ENDINGS = (
    "a arna erna heterna orna ad e ade ande arne are aste en anden aren heten ern ar er heter or as arnas ernas ornas "
    "es ades andes ens arens hetens erns at andet het ast (?<=[bcdfghjklmnoprtvy])s"
)
_STEPS = [
    re.compile(f"(?:{'|'.join(_ENDINGS.split())})$"),
    re.compile("(?:[dg](d)|n(n)|[dgkt](t))$"),
    re.compile("(?:l?ig|els|lös(t)|full(t))$"),
]


def stem(word: str) -> str:
    """Each step finds its longest ending beyond the first syllable, and drops it or the part that is in a group."""
    if protected := _PROTECTED.match(word):
        for step in _STEPS:
            if ending := step.search(word, max(protected.end(), _SHORTEST_STEM)):
                word = word[: ending.start(ending.lastindex or 0)]
    return word
