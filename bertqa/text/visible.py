"""A text as it looks, without invisible characters and ligatures, and the way back to the text as given."""

from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

from bertqa.files.layout import INVISIBLE, LIGATURE, is_as_seen, with_plain_spaces, without_ligatures
from bertqa.support.arrays import Array

_NONE = np.empty(0, np.int64)


class Visible(NamedTuple):
    text: str
    removed: Array  # For each character that was taken out, the place in `text` before which it stood.
    added: Array = _NONE  # The places in `text` of a ligature's letters, but for its first.

    def given_starts(self, starts: Array) -> Array:
        return self._given(starts, "right")

    def given_ends(self, ends: Array) -> Array:
        return self._given(ends, "left")

    def _given(self, places: Array, side: Literal["left", "right"]) -> Array:
        if not self.removed.size and not self.added.size:
            return places
        given: Array = places + self.removed.searchsorted(places, side) - self.added.searchsorted(places, side)
        return given


def visible(text: str) -> Visible:
    if is_as_seen(text):
        return Visible(text, _NONE)
    runs = INVISIBLE.split(text)
    joined, added = "".join(runs), list[int]()
    for ligature in LIGATURE.finditer(joined):
        first = ligature.start() + len(added)
        added += range(first + 1, first + len(without_ligatures(ligature[0])))
    if added:
        runs = list(map(without_ligatures, runs))
    removed = list(accumulate(map(len, runs[:-1])))
    return Visible(with_plain_spaces("".join(runs)), np.array(removed, np.int64), np.array(added, np.int64))
