"""The Soundex of Randy Daitch and Gary Mokotoff (1985), for Slavic and Yiddish names."""

import re

_CODE_LENGTH = 6
# Letters, and their codes at the start of a name, before a vowel and elsewhere. `|` parts two ways to say them.
_CHART = {
    "ai aj ay ei ej ey oi oj oy ui uj uy": "0,1,",
    "au": "0,7,",
    "eu": "1,1,",
    "ia ie io iu y": "1,,",
    "a e i o u ue": "0,,",
    "j": "1|4,|4,|4",
    "b f fb p pf ph v w": "7,7,7",
    "c ch": "4|5,4|5,4|5",
    "ck": "5|45,5|45,5|45",
    "chs ks x": "5,54,54",
    "d dt t th": "3,3,3",
    "g k kh q": "5,5,5",
    "h": "5,5,",
    "l": "8,8,8",
    "m n": "6,6,6",
    "mn nm": "66,66,66",
    "r": "9,9,9",
    "rs rz": "4|94,4|94,4|94",
    "csz czs cs cz drz drs ds dsh dsz dz dzh dzs s sch sh sz tch ttch ttsch trz trs tsch tsh ts tts ttsz tc tz ttz tzs "
    "tsz z zh zs zsch zsh": "4,4,4",
    "schtsch schtsh schtch shtch shch shtsh stch stsch sc strz strs stsh szcz szcs zdz zdzh zhdzh": "2,4,4",
    "sht scht schd st szt shd szd sd zd zhd": "2,43,43",
}
_CODES = {letters: codes.split(",") for listed, codes in _CHART.items() for letters in listed.split()}
_SOUND = re.compile("|".join(sorted(_CODES, key=len, reverse=True)))


def codes_of(name: str) -> list[str]:
    """One for each way to say a name of small ASCII letters. Equal sounds in a row count once."""
    branches = {("", ""): None}  # the code so far, and that of the last sound
    for sound in _SOUND.finditer(name):
        is_before_vowel = name.startswith(tuple("aeiou"), sound.end())
        choices = _CODES[sound[0]][0 if not sound.start() else 1 if is_before_vowel else 2].split("|")
        branches = {
            (code if last.endswith(choice) else (code + choice)[:_CODE_LENGTH], choice): None
            for code, last in branches
            for choice in choices
        }
    return list(dict.fromkeys(code.ljust(_CODE_LENGTH, "0") for code, _ in branches)) if name else []
