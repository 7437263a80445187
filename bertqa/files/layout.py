"""How tables and superscripts become plain text, in every format that has them."""

from collections.abc import Iterable


def table_row(cells: Iterable[str]) -> str:
    """An empty cell keeps its place, so that later ones stay in their columns."""
    row = list(cells)
    while row and not row[-1]:
        row.pop()
    return " | ".join(row).strip()


def superscript(before: str, text: str) -> str:
    """A power or a footnote's number must not run into the number or word before it."""
    return f"^{text}" if before[-1:].isalnum() and text[:1].isdigit() else text
