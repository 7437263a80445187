"""Where a table's cells lie. Only those with text are kept, so a wide or sparse table costs no more than its text."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from bertqa.files.blocks import Row
from bertqa.files.layout import is_leading_sign, is_trailing_sign
from bertqa.files.limits import check_characters

_LONGEST_REPEATED_CELL = 200  # Characters.
_MOST_TALL_CELLS = 16  # Side by side. Any further cell reaches down `_FEW_ROWS` at most, which keeps the text linear.
_FEW_ROWS = 4
_WIDEST_GAP = 12  # Empty cells that keep their places.


class Cell(NamedTuple):
    """A cell as a file gives it. One that spans rows is left out of the later ones, as in HTML."""

    text: str
    columns: int = 1
    rows: int = 1
    is_header: bool = False  # By the file's own markup.
    column: int | None = None  # From the left, where the file says it. Otherwise it takes the next free one.


class Placed(NamedTuple):
    text: str
    column: int
    columns: int
    rows: int  # From this one down.
    is_header: bool
    is_repeated: bool = False


class Grid:
    """A cell that spans rows is repeated in each, so that every row can be read alone. Spacer columns go."""

    def __init__(self, rows: Iterable[Sequence[Cell]]) -> None:
        self.lines = [_with_signs_joined(line) for line in _placed(rows)]
        narrow = {cell.column for line in self.lines for cell in line if cell.columns == 1}
        self._columns = sorted(narrow)
        # A wide cell needs a column of its own only if no narrow one lies above or below it.
        wide = {cell.column for line in self.lines for cell in line if cell.columns > 1 and not self._places(cell)}
        self._columns = sorted(narrow | wide)
        self.width = len(self._columns)
        self.first_column = min((line[0].column for line in self.lines), default=0)
        self._shared_headers: dict[tuple[str, ...], tuple[str, ...]] = {}

    def is_across(self, line: Sequence[Placed]) -> bool:
        return len(line) == 1 and len(self._places(line[0])) == self.width > 1

    def headers(self, lines: Sequence[Sequence[Placed]]) -> list[str]:
        """Each column's, from the rows that hold them: "Winter" above "Adult" gives "Winter Adult"."""
        stacks: list[dict[str, None]] = [{} for _ in range(self.width * bool(lines))]
        for line in lines:
            for cell in line:
                for place in self._places(cell):
                    stacks[place][cell.text[:_LONGEST_REPEATED_CELL]] = None
        return [" ".join(stack) for stack in stacks]

    def row(self, line: Sequence[Placed], headers: Sequence[str] = ()) -> Row:
        """An empty cell keeps its place, so that later ones stay in their columns."""
        texts, places, done = list[str](), list[int](), 0
        for cell in line:
            own = self._places(cell)
            gap = range(done, own.start) if own.start - done <= _WIDEST_GAP else range(0)
            texts += [""] * len(gap) + [cell.text]
            places += [*gap, own.start]
            done = own.stop
        if not headers or self.is_across(line):
            return Row(texts)
        own_headers = tuple(headers[place] for place in places)
        return Row(texts, self._shared_headers.setdefault(own_headers, own_headers))

    def _places(self, cell: Placed) -> range:
        """The columns that it covers, with spacers not counted."""
        return range(bisect_left(self._columns, cell.column), bisect_left(self._columns, cell.column + cell.columns))


def _placed(rows: Iterable[Sequence[Cell]]) -> Iterator[list[Placed]]:
    from_above: dict[int, Placed] = {}
    characters = 0
    for cells in rows:
        line, column = list(from_above.values()), 0
        tall = sum(cell.rows > _FEW_ROWS for cell in line)
        for cell in cells:
            if cell.column is not None and (cell.column < column or cell.column in from_above):
                continue  # A merged cell covers it.
            column = column if cell.column is None else cell.column
            while column in from_above:
                column += from_above[column].columns
            if cell.text or cell.rows > 1:
                tall += cell.rows > _FEW_ROWS
                height = cell.rows if tall <= _MOST_TALL_CELLS else min(cell.rows, _FEW_ROWS)
                line.append(Placed(cell.text, column, cell.columns, height, cell.is_header))
            column += cell.columns
        from_above = {cell.column: _repeated(cell) for cell in line if cell.rows > 1}
        if any(cell.text and not cell.is_repeated for cell in line):
            characters += sum(len(cell.text) + 1 for cell in line)
            check_characters(characters)
            yield sorted((cell for cell in line if cell.text), key=lambda cell: cell.column)


def _repeated(cell: Placed) -> Placed:
    text = cell.text if len(cell.text) <= _LONGEST_REPEATED_CELL else ""
    return cell._replace(text=text, rows=cell.rows - 1, is_repeated=True)


def _with_signs_joined(line: list[Placed]) -> list[Placed]:
    """Financial statements give "$", ")" and "%" cells of their own."""
    joined = line[:1]
    for cell in line[1:]:
        last = joined[-1]
        if is_leading_sign(last.text, cell.text):
            joined[-1] = cell._replace(text=last.text + cell.text)
        elif is_trailing_sign(cell.text, last.text) and not cell.is_header:
            joined[-1] = last._replace(text=last.text + cell.text)
        else:
            joined.append(cell)
    return joined
