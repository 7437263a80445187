"""Windows as the network's three input arrays."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bertqa.arrays import Array, Inputs, Ints
from bertqa.render.windows import WindowView, windows_html
from bertqa.text.tokenizer import Tokenizer
from bertqa.text.windows import Query, Window


def pack(windows: Sequence[Window], tokenizer: Tokenizer, width: int) -> Inputs:
    ids, segments, mask = np.zeros((3, len(windows), width), np.int32)
    if tokenizer.pad_id:
        ids.fill(tokenizer.pad_id)
    closing = np.array(tokenizer.closing, np.int32)
    for row, (lead, tokens, _, first, size, length, _) in enumerate(windows):
        start = len(lead)
        ids[row, :start] = lead
        ids[row, start : start + size] = tokens.ids[first : first + size]
        ids[row, start + size : length] = closing
        mask[row, :length] = 1
        if tokenizer.document_segment:
            segments[row, start:length] = tokenizer.document_segment
    return Inputs(ids, segments, mask)


def pack_edges(windows: Sequence[Window], width: int) -> Array:
    """(windows, 2, width): where in each row an answer may open, and close."""
    edges = np.zeros((len(windows), 2, width), np.bool_)
    for row, (lead, tokens, _, first, size, _, _) in enumerate(windows):
        edges[row, :, len(lead) : len(lead) + size] = tokens.places.edges[:, first : first + size]
    return edges


class Features(Mapping[str, Ints]):
    """`input_ids`, `segment_ids` and `input_mask`, int32 (windows, max_seq_length), and the way back to the text."""

    def __init__(self, query: Query, inputs: Inputs, milliseconds: float) -> None:
        self._query, self._arrays, self._milliseconds = query, inputs._asdict(), milliseconds

    def __getitem__(self, name: str) -> Ints:
        array: Ints = self._arrays[name]
        return array

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return f"<Features {', '.join(self)}: int32 {self['input_ids'].shape}>"

    def _repr_html_(self) -> str:
        query = self._query
        views = [
            WindowView(
                window.document,
                int(window.tokens.places.starts[window.first]),
                int(window.tokens.places.ends[window.first + window.size - 1]),
                window.first,
                window.size,
            )
            for window in query.windows
        ]
        texts = [document.text for document in query.shelf.documents]
        return windows_html(query.question, texts, views, query.windows_total, self["input_ids"].shape[1])
