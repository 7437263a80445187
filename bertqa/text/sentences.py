"""The sentence around an answer."""

import re

_REACH = 400
_BLOCK = 1024
_END = re.compile(
    r"""
    [.!?\u2026\u3002\uff01\uff1f\u0964\n]    # First, so that the search can skip ahead to one of these.
    (?: (?<=[\u3002\uff01\uff1f\u0964])
      | (?<=\n) (?=[ \t\r]*[-*\#|\u2022\n])  # a blank line, list item or table row
      | (?<!\n) (?<!\b[A-Z]\.) (?<!\b(?:[DM]r|Ms|St|No|vs)\.) (?<!\b(?:Mrs|e\.g|i\.e)\.)  # no abbreviation
        ["'\u201d\u2019)\]]* (?=\s+[^\sa-z])
    )
    """,
    re.VERBOSE,
)


class Sentences:
    """Searches only the blocks of a text that are asked about, and each of them once."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._ends: dict[int, list[int]] = {}

    def around(self, start: int, end: int) -> tuple[int, int]:
        """The range of the sentence, or sentences, that hold `text[start:end]`."""
        text = self._text
        lowest, highest = max(0, start - _REACH), min(len(text), end + _REACH)
        left, right = lowest, highest
        for block in range(lowest // _BLOCK, highest // _BLOCK + 1):
            for at in self._ends_in(block):
                if left < at <= start:
                    left = at
                elif end <= at < right:
                    right = at
        # A sentence that runs out of reach is cut between words.
        if left == lowest > 0:
            left = max(left, text.find(" ", left, start))
        if right == highest < len(text) and (space := text.rfind(" ", end, right)) >= 0:
            right = space
        sentence = text[left:right]
        return min(start, right - len(sentence.lstrip())), max(end, left + len(sentence.rstrip()))

    def _ends_in(self, block: int) -> list[int]:
        if block not in self._ends:
            limit = (block + 1) * _BLOCK
            found = _END.finditer(self._text, block * _BLOCK, limit + _REACH)  # An end depends on what follows it.
            self._ends[block] = [match.end() for match in found if match.start() < limit]
        return self._ends[block]
