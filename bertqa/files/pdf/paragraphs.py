"""A block's rows as paragraphs and table rows."""

import re
from dataclasses import dataclass
from itertools import pairwise

from bertqa.files.layout import LIST_MARKER, is_leading_sign, is_trailing_sign
from bertqa.files.pdf.columns import Row
from bertqa.files.pdf.hyphens import joint
from bertqa.files.pdf.runs import Run

SENTENCE_END = re.compile(r"[.!?:\u3002][\"'\u201d\u2019)\]]*(?:\^[\d,]+)?$")

# Bullets, check boxes, and Wingdings.
_BULLET = re.compile(
    r"[\u2022\u25aa\u25e6\u25cf\u25a0\u2023\u27a2\u2713\uf0b7\uf0a7]|[\u2610-\u2612]|\[[x ]\]|[\uf000-\uf0ff] "
)
_UNFINISHED = re.compile(r"(?:[,\-\u2013(]|\b(?:a|an|and|as|at|by|for|from|in|is|of|on|or|that|the|to|was|with))$")
_DOT_LEADER = re.compile(r"(?: ?\.){5,} ?")
_LABEL = re.compile(r"([^\W\d_](?:[^:.,!?\"]|(?<=\w)\.(?![ ]\w{4})){0,39}): +(?=\S)")
_LONGEST_LABELLED = 120  # Characters.
_SHORT_LINE = 40  # Characters.
_CELL_GAP = 2.5  # In heights of the font. Narrower gaps part cells only where other rows have them too.


@dataclass(slots=True)
class Cell:
    text: str
    left: float
    right: float
    order: int = 0  # Of drawing.


@dataclass(slots=True)
class Paragraph:
    """Lines that run on into each other. With several cells it is a table's row."""

    cells: list[Cell]
    size: float
    is_bold: bool = False
    is_code: bool = False
    is_table_row: bool = False
    fills_last_line: bool = False
    top: float = 0.0  # Its first baseline.
    bottom: float = 0.0  # Its last.
    lines: int = 1
    is_aside: bool = False  # A footnote, a running header or the like.
    heading_level: int = 0  # From 1, if it is a heading.

    @property
    def text(self) -> str:
        return self.cells[0].text if len(self.cells) == 1 else " ".join(cell.text for cell in self.cells)

    @property
    def left(self) -> float:
        return self.cells[0].left

    def continues_in(self, following: "Paragraph") -> bool:
        """Across the end of a column or a page."""
        if self.is_table_row or following.is_table_row or abs(self.size - following.size) > 0.12 * self.size:
            return False
        if self.is_code or following.is_code or (label_of(self.text) and label_of(following.text)):
            return False
        if self.is_bold and self.lines == 1 and not self.fills_last_line:
            return False
        if following.text[0].islower() and not LIST_MARKER.match(following.text):
            is_term = following.lines == 1 and not (following.fills_last_line or following.text.endswith("."))
            return not (self.text.endswith(".") and (is_term or not self.fills_last_line))
        unfinished = self.fills_last_line or _UNFINISHED.search(self.text[-8:])
        same_weight = self.is_bold == following.is_bold
        return bool(
            unfinished
            and same_weight
            and not SENTENCE_END.search(self.text[-12:])
            and not _BULLET.match(following.text)
        )

    def extend(self, following: "Paragraph") -> None:
        cell = self.cells[-1]
        cell.text = (cell.text + "\n" if self.is_code else joint(cell.text, following.text)) + following.text
        cell.left = min(cell.left, following.left)
        self.fills_last_line, self.bottom = following.fills_last_line, following.bottom
        self.lines += following.lines
        self.is_bold &= following.is_bold


class _Line:
    def __init__(self, row: Row, neighbours: list[Row]) -> None:
        main = max(row, key=lambda run: len(run.text))
        self.baseline, self.size, self.is_bold = main.baseline, main.size, all(run.is_bold for run in row)
        self.is_monospace = all(run.is_monospace for run in row)
        self.left, self.right = row[0].left, row[-1].right
        self.cells = [Cell(row[0].text, row[0].left, row[0].right, row[0].order)]
        is_prose = _is_justified(row)
        for before, run in pairwise(row):
            cell, gap = self.cells[-1], (run.left - before.right) / self.size
            is_apart = gap > _CELL_GAP or (gap > 0.7 and _is_aligned(before, run, neighbours))
            if is_leading_sign(cell.text, run.text) or is_trailing_sign(run.text, cell.text):
                cell.text, cell.right = cell.text + run.text, run.right
            elif is_apart and not is_prose and not self._awaits(run.text):
                self.cells.append(Cell(run.text, run.left, run.right, run.order))
            elif run.text != before.text or gap > -0.5:  # Text drawn twice, to look bold, counts once.
                cell.text += " " + run.text if gap > 0.12 else run.text
                cell.right = run.right
        self.is_field = (
            len(row) > len(self.cells) and row[0].text.endswith(":") and row[1].left - row[0].right > self.size
        )
        for cell in self.cells:
            if cell.text.count(".") > 4:
                cell.text = _DOT_LEADER.sub(" ... ", cell.text).strip()

    def _awaits(self, text: str) -> bool:
        """Whether the last cell is only a label or a bullet, to which the text belongs however far off it stands."""
        last = self.cells[-1].text
        if last.endswith(":"):
            return not text.endswith(":") and not label_of(text)
        return len(self.cells) == 1 and bool(LIST_MARKER.fullmatch(last + " "))

    def as_paragraph(self, margin: float, follows_code: bool) -> Paragraph:
        is_code = self.is_monospace and (follows_code or len(self.cells) < 3)
        cells = [Cell("  ".join(cell.text for cell in self.cells), self.left, self.right)] if is_code else self.cells
        return Paragraph(
            cells,
            self.size,
            self.is_bold,
            is_code,
            is_table_row=not is_code and (len(cells) > 1 or self.is_field),
            fills_last_line=margin - self.right < 4 * self.size and self.right - self.left > 12 * self.size,
            top=self.baseline,
            bottom=self.baseline,
        )


def label_of(text: str) -> str:
    """The label of a line such as "Due date: 8 April", or else ""."""
    match = _LABEL.match(text) if len(text) <= _LONGEST_LABELLED else None
    return match[1].rstrip() if match and not text[0].islower() and match[1].count(" ") < 6 else ""


def paragraphs_of(rows: list[Row]) -> list[Paragraph]:
    lines = [
        _Line(row, rows[max(0, at - 2) : at] + rows[at + 1 : at + 3] if len(row) > 1 else [])
        for at, row in enumerate(rows)
    ]
    drops = sorted((a.baseline - b.baseline) / a.size for a, b in pairwise(lines))
    usual_drop = min(max(drops[len(drops) // 4], 1.0), 2.4) if len(drops) > 2 else min([*drops, 1.6])
    paragraphs: list[Paragraph] = []
    for at, line in enumerate(lines):
        # The margin is taken from the lines nearby, since a quotation or an abstract has its own.
        margin = max(each.right for each in lines[max(0, at - 3) : at + 3])
        own = line.as_paragraph(margin, follows_code=bool(paragraphs) and paragraphs[-1].is_code)
        if not paragraphs:
            paragraphs.append(own)
            continue
        last, above = paragraphs[-1], lines[at - 1]
        if len(last.cells) > 1 and _wraps(last.cells, above, line, usual_drop):
            last.bottom, last.lines = line.baseline, last.lines + 1
        elif own.is_table_row or _starts_paragraph(last, own, above, line, margin, usual_drop):
            paragraphs.append(own)
        else:
            last.is_code &= own.is_code
            last.extend(own)
    return paragraphs


def _starts_paragraph(
    open_one: Paragraph, own: Paragraph, above: _Line, line: _Line, margin: float, usual_drop: float
) -> bool:
    text, ending = own.text, open_one.text[-12:]
    drop = (above.baseline - line.baseline) / min(above.size, line.size)
    if _BULLET.match(text) or (open_one.is_table_row and not text[0].islower()) or drop > 2.5 * usual_drop:
        return True
    room, first_word = margin - above.right, (line.right - line.left) * (text + " ").index(" ") / len(text)
    ends_early = room > min(first_word, 8 * line.size) + line.size  # The next word would have fitted.
    is_spaced = drop > 1.25 * usual_drop
    if open_one.is_code and own.is_code:
        return False
    if open_one.is_code or own.is_code:  # A line of prose may happen to start and end with a name in monospace.
        return is_spaced or ends_early or (open_one.lines > 1 and open_one.is_code) or ending.endswith(":")
    if label_of(text) and (label_of(open_one.text) or len(above.cells[-1].text) < _SHORT_LINE):
        return not _UNFINISHED.search(ending)
    if LIST_MARKER.match(text) and (
        SENTENCE_END.search(ending) or ending.endswith((";", "; and", "; or")) or not open_one.fills_last_line
    ):
        return not _UNFINISHED.search(ending) or ";" in ending
    is_outdented = line.left < above.left - 1.4 * line.size
    if is_outdented and SENTENCE_END.search(ending) and (ends_early or open_one.lines > 1 or text[0].islower()):
        return True  # The next term, after a description.
    is_resized = abs(above.size - line.size) > 0.12 * line.size
    if ends_early and open_one.lines == 1 and not _UNFINISHED.search(ending):
        describes = line.left - above.left > 1.4 * line.size and not LIST_MARKER.match(open_one.text)
        if describes or is_resized or above.is_bold > line.is_bold:  # It stands below a term or a heading.
            return True
    if text[0].islower():
        return is_spaced and bool(
            SENTENCE_END.search(ending)
            or above.is_bold != line.is_bold
            or open_one.is_table_row
            or (ends_early and line.left < above.left - line.size)
        )
    if is_spaced or is_resized:
        return True
    if _UNFINISHED.search(ending):
        return False
    if SENTENCE_END.search(ending):
        is_indented = 0.7 * line.size < line.left - above.left < 4 * line.size and not LIST_MARKER.match(open_one.text)
        return ends_early or is_indented or line.is_bold > above.is_bold
    return ends_early and (above.is_bold != line.is_bold or room > 0.4 * (margin - above.left))


def _wraps(cells: list[Cell], above: _Line, line: _Line, usual_drop: float) -> bool:
    """Whether a line carries on the cells of the row above. If so, it is added to them."""
    last = cells[-1].text
    goes_on = len(last) > 30 and not SENTENCE_END.search(last[-12:]) and line.cells[-1].text[0].islower()
    goes_on = goes_on and not last[0].islower()
    widest_drop = min(1.15 * usual_drop, 1.8 if goes_on else 1.45) * line.size
    if above.baseline - line.baseline > widest_drop or abs(above.size - line.size) > 1:
        return False
    homes = [[cell for cell in cells if cell.left < part.right and part.left < cell.right] for part in line.cells]
    if any(len(home) != 1 for home in homes) or any(label_of(part.text) for part in line.cells):
        return False
    first = line.cells[0].text
    if homes[0][0] is cells[0]:
        is_partial = first[0].islower() and " " in cells[0].text and len(line.cells) < len(cells)
        if not (is_partial or (goes_on and len(line.cells) > 1 and homes[-1][0] is cells[-1])):
            return False
    elif not any(map(str.isalpha, first)) or (len(line.cells) == len(cells) - 1 > 1 and not first[0].islower()):
        return False  # A new row whose first cell is empty.
    for (cell,), part in zip(homes, line.cells, strict=True):
        cell.text = joint(cell.text, part.text) + part.text
    return True


def _is_justified(row: Row) -> bool:
    """A narrow column's stretched line: single words, all equally far apart, and mostly not names or numbers."""
    if len(row) < 3 or any(" " in run.text for run in row):
        return False
    gaps = [run.left - before.right for before, run in pairwise(row)]
    return max(gaps) - min(gaps) < 0.2 * row[0].size and 2 * sum(run.text[0].islower() for run in row) >= len(row) - 1


def _is_aligned(before: Run, run: Run, neighbours: list[Row]) -> bool:
    """Whether another row has a gap in the same place, and an edge in line with this run's. Justified prose has not."""
    return any(
        b.left > before.right
        and a.right < run.left
        and min(abs(b.left - run.left), abs(b.right - run.right), abs(b.left + b.right - run.left - run.right) / 2)
        < (run.size / 2 if b.text in ("[x]", "[ ]") else 1)
        for row in neighbours
        for a, b in pairwise(row)
    )
