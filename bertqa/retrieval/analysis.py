"""Turns a text into the terms by which BM25 finds it."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path

import tantivy
from tantivy import Filter

from bertqa.files.layout import as_seen
from bertqa.support.word_cache import WordCache
from bertqa.text.offsets import SCRIPTS_WITHOUT_SPACES

ANALYZER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    .filter(Filter.remove_long(200))
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stemmer("english"))
    .build()
)

_MOST_TERMS = 256  # Of a question.
# These make a sentence a question, and say nothing of its subject. In a manual they are rare enough to mislead BM25.
_ASKING_TERMS = frozenset(ANALYZER.analyze("what which who whom whose when where why how do does did i my me"))

# Korean has spaces, but its endings are joined to its words, so it too is best matched by pairs of characters.
_UNSPACED = SCRIPTS_WITHOUT_SPACES.pattern.removesuffix("]") + "\uac00-\ud7a3]"
# These patterns begin with a set of characters, so that the search can skip ahead.
_UNSPACED_RUN = re.compile(f"{_UNSPACED}{_UNSPACED}*")
_LANGUAGE = re.compile(r"[+#](?<=\b[A-Za-z].)(?:(?<=\+)\+(?![A-Za-z])|(?<=#)(?!\w))")
_IDENTIFIER = re.compile(r"(?<![\w-])(-{0,2})_*+([A-Za-z][A-Za-z0-9]*+(?:(?:_++|[.-])[A-Za-z0-9]++)*+)")
_MARKS = re.compile(r"[._-]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_JOINT = re.compile(r"[._-][A-Za-z0-9]|[A-Za-z0-9][A-Z]")
_LONGEST_IDENTIFIER = 200  # Characters, with the punctuation around it.
_TERMS_OF_WORD = WordCache[str, tuple[str, ...]](lambda word: tuple(terms_of(word)))


def terms_of(text: str) -> list[str]:
    return ANALYZER.analyze(searchable(text))


def count_terms(text: str) -> Counter[str]:
    """Word by word, since most have been met before and stemming is slow."""
    return Counter(chain.from_iterable(map(_TERMS_OF_WORD.__getitem__, text.split())))


def question_terms(question: str) -> list[str]:
    terms = list(dict.fromkeys(terms_of(question)))
    return ([term for term in terms if term not in _ASKING_TERMS] or terms)[:_MOST_TERMS]


@lru_cache(256)  # A table asks the same of every document.
def weighted_terms(question: str) -> Mapping[str, float]:
    """What to search for. "Long" in a question says little of its passage, which more likely has "days" or "years"."""
    own, weights = question_terms(question), dict[str, float]()
    for asked in own:
        for term, weight in _learned().get(asked, {asked: 1.0}).items():
            weights[term] = max(weight, weights.get(term, 0.0))
    return weights if weights.keys() & own else weights | dict.fromkeys(own, 1.0)


@cache
def _learned() -> dict[str, dict[str, float]]:
    """Written by recipes/terms.py."""
    return dict(json.loads(Path(__file__).with_name("term_weights.json").read_bytes()))


def searchable(text: str) -> str:
    """The text, rewritten so that `ANALYZER`, which only keeps runs of letters and digits, finds all of its terms."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", as_seen(text).encode("utf-8", "replace").decode())
        text = _UNSPACED_RUN.sub(_characters_and_pairs, text)
    if "++" in text or "#" in text:
        text = _LANGUAGE.sub(_language_in_letters, text)
    return " ".join([text, *filter(None, map(_other_spellings, text.split()))])


def _characters_and_pairs(run: re.Match[str]) -> str:
    """Without a dictionary nobody knows where these words end, but a word's pairs of characters find it."""
    characters = "".join(filter(str.isalnum, run[0]))
    return f" {' '.join([*characters, *map(str.__add__, characters, characters[1:])])} "


def _language_in_letters(name: re.Match[str]) -> str:
    return "sharp " if name[0] == "#" else "plusplus "


@lru_cache(1 << 16)
def _other_spellings(word: str) -> str:
    """An identifier as one term, and the words of its camel case: "gc.autoPack" adds "gcautoPack auto Pack"."""
    if len(word) > _LONGEST_IDENTIFIER or not _JOINT.search(word):
        return ""
    spellings = []
    for dashes, identifier in _IDENTIFIER.findall(word):
        for name in dict.fromkeys([identifier, *identifier.split(".")]):
            if not name.isalnum():
                spellings.append("".join(_MARKS.split(name)))
        if dashes and identifier.isalnum():  # The option --force is more than the word.
            spellings.append(f"dash{identifier}")
        for part in () if identifier.islower() or identifier.isupper() else _MARKS.split(identifier):
            if len(humps := _CAMEL_HUMP.split(part)) > 1:
                spellings += humps
    return " ".join(spellings)
