"""Sets of words: those that users list, and those in the `data` folder."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from tamis.analysis.case import LOWER
from tamis.analysis.parameters import Parameters

_DATA = Path(__file__).with_name("data")


def read_lines(file_name: str) -> list[str]:
    return [line for line in (_DATA / file_name).read_text("utf-8").splitlines() if not line.startswith("#")]


def word_test(words: Iterable[str], ignore_case: bool = False) -> Callable[[str], bool]:
    """The function that tells whether a term is one of `words`."""
    if not ignore_case:
        return frozenset(words).__contains__
    lowered = frozenset(map(LOWER.convert, words))
    return lambda term: LOWER.convert(term) in lowered


def stop_words(parameters: Parameters, default: str) -> set[str]:
    """Among the `stopwords`, a name such as `_english_` stands for a whole list."""
    words: set[str] = set()
    for word in parameters.lines("stopwords", default):
        if word in _stop_lists():
            words.update(_stop_lists()[word])
        elif word[:1] == word[-1:] == "_" and word[1:-1].isalpha():
            raise parameters.invalid(f"names the stop words [{word}], but only [{', '.join(_stop_lists())}] exist")
        else:
            words.add(word)
    return words


@cache
def _stop_lists() -> dict[str, list[str]]:
    files = {path.stem.removeprefix("stop_"): path.name for path in sorted(_DATA.glob("stop_*.txt"))}
    return {"_none_": []} | {f"_{language}_": " ".join(read_lines(name)).split() for language, name in files.items()}
