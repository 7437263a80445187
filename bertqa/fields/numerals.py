"""Numbers as people write them: in digits with any grouping, or in English words."""

import re
from decimal import Decimal
from functools import lru_cache

from bertqa.fields.base import locale_named

_SCALES = {"dozen": 12, "hundred": 100, "thousand|k": 1000, "lakh": 10**5, "million|m|mm|mn": 10**6, "crore": 10**7}
_SCALES |= {"billion|b|bn": 10**9, "trillion|tn": 10**12}
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_DIGIT_WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_SMALL = f"(?:{_TENS}|(?:thir|four|fif|six|seven|eigh|nine)teen|eleven|twelve|ten|{'|'.join(_DIGIT_WORDS)})"
_LARGE = "(?:dozen|hundred|thousand|lakhs?|million|crores?|billion|trillion)"
_FIRST_TO_NINTH = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth"
_GROUP_SPACE = "[ \u00a0\u202f\u2009'\u2019]"
_AND_A_HALF = r"\sand\s(?:a|one)[-\s]half\b"
_DECIMALS = rf"\spoint(?:\s(?:{'|'.join(_DIGIT_WORDS)})\b){{1,6}}"
_SHARE = r"(?:half|thirds?|quarters?|fourths?|fifths?|tenths?)"

# These are parts of verbose, case-blind patterns.
ORDINAL_WORDS = rf"""(?: (?:(?:twenty|thirty)[-\s])? (?:{_FIRST_TO_NINTH})
    | (?:t|elev|(?:thir|four|fif|six|seven|eigh|nine)te)enth | twelfth | twentieth | thirtieth )"""
CARDINAL_WORDS = rf"""(?: {_SMALL}\b | (?: {_SHARE} (?:\sof)? [-\s] )? a [-\s] {_LARGE}\b )
    (?: [-\s]{{1,2}} (?:{_SMALL}|{_LARGE})\b | (?<=[dn]) (?<!e[ne]) ,? \s (?:and\s)? {_SMALL}\b ){{0,16}}
    (?: (?:{_AND_A_HALF}|{_DECIMALS}) (?:\s{_LARGE}\b)? )? (?! -{_SHARE} | \s{_SHARE} \sof\sa\s {_LARGE} )"""
DIGITS = rf"""(?: (?! \d+ [ ] \d{{3}} \. \d+ [ ]+ \S?\d )  # The row "2 100.00 200.00" starts with a quantity.
      [1-9]\d{{0,2}} (?:{_GROUP_SPACE}\d{{3}}){{1,6}} (?:[.,]\d{{1,6}})? (?![.,]?\d)
    | \d{{1,24}} (?:[.,]\d{{1,12}}){{0,8}}+ | (?<![\w.])\.\d{{1,12}} ) (?!\d)"""
SCALE_WORDS = r"(?:dozen|hundred|thousand|lakh|million|crore|billion|trillion|bn|mn)s?\b"
SCALE_LETTERS = r"(?:k|mm?|b|tn)\b"

_SHAPES = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:(?:[{other}]\d{{3}})+|(?:[{other}]\d\d)+[{other}]\d{{3}}))(?:[{mark}]\d+)?"
    )
    for mark, other in (".,", ",.")
}
# text2num reads whole numbers only, and knows no dozen, lakh or crore.
_SPELT = re.compile(
    rf"(?P<whole>.+?)(?P<fraction>{_AND_A_HALF}|{_DECIMALS})?"
    rf"(?P<scale> (?(fraction){_LARGE}|(?:dozen|lakh|crore|trillion)s?))?"
)
# A number whose decimal mark cannot be mistaken. Sections such as 3.1 do not count, and nor do dates.
_TELLING = re.compile(
    r"(?<![\d.,])(?:\d[\d.,]{0,30}[.,]\d\d|\d{1,3}(?:[.,]\d{3}){2,}|\d+[.,]\d(?=\s?%|\s[mb]illion))(?![.,]?\d)"
)


def readings(digits: str) -> dict[str, Decimal]:
    """What the digits can mean, by the decimal mark."""
    plain = re.sub(_GROUP_SPACE, "", digits)
    return {
        mark: Decimal(plain.replace(other, "").replace(mark, "."))
        for mark, other in (".,", ",.")
        if _SHAPES[mark].fullmatch(plain) and (plain == digits or other not in plain)
    }


@lru_cache(8)
def decimal_mark(text: str) -> str | None:
    """The one that a text uses, if nearly all of its numbers agree."""
    marks = [next(iter(found)) for match in _TELLING.finditer(text) if len(found := readings(match[0])) == 1]
    return next((mark for mark in ".," if marks.count(mark) > 0.8 * len(marks)), None)


def decimal_mark_in(locale: str) -> str:
    return str(locale_named(locale).number_symbols["latn"]["decimal"])


def scaled(value: Decimal, scale: str | None) -> Decimal:
    if not scale:
        return value
    # Matched as it was found: to `re`, a Turkish dotted capital is an i, but not to `casefold`.
    value *= next(factor for names, factor in _SCALES.items() if re.fullmatch(rf"(?i)\s?(?:{names})s?", scale))
    return Decimal(int(value)) if value == int(value) else value


def cardinal_value(words: str) -> Decimal | None:
    from text_to_num import text2num

    plain = " ".join(re.sub("[-,]", " ", words.lower()).split())
    parts = _SPELT.fullmatch(re.sub("^a ", "one ", re.sub("^half (?:of )?a ", "zero and a half ", plain)))
    if not parts or (parts["fraction"] and re.search(f"{_LARGE}$", parts["whole"])):  # "A million and a half" of what?
        return None
    try:
        value = Decimal(text2num(parts["whole"], "en"))
    except ValueError:  # Such as "one two".
        return None
    if fraction := parts["fraction"]:
        digits = [5] if fraction.endswith("half") else map(_DIGIT_WORDS.index, fraction.split()[1:])
        value += Decimal("0." + "".join(map(str, digits)))
    return scaled(value, parts["scale"])


def ordinal_value(words: str) -> int:
    """Of "3", "3rd" or "third"."""
    from text_to_num import alpha2digit

    digits = words if words[0].isdigit() else alpha2digit(" ".join(words.split()), "en", 0)
    return int(re.sub(r"\D", "", digits) or 0)
