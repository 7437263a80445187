"""BM25 scores of windows for a question, on tokens, whatever their case."""

from collections.abc import Sequence

import numpy as np

from bertqa.arrays import Array
from bertqa.text.tokenizer import Tokens

_K1 = 1.2


def window_scores(question: Sequence[int], documents: Sequence[tuple[Tokens, Sequence[int]]], room: int) -> Array:
    """One score a window. Each document comes with its windows' first tokens; idf is over all of them."""
    terms = np.unique(documents[0][0].terms.of_token[list(question)])[:, None] << 32
    parts = []
    for tokens, firsts in documents:
        if firsts:
            keys = terms + np.asarray(firsts)
            parts.append(tokens.index.searchsorted(keys + room) - tokens.index.searchsorted(keys))
    counts = np.concatenate(parts, axis=1)
    holding = np.count_nonzero(counts, axis=1, keepdims=True)
    idf = np.log1p((counts.shape[1] - holding + 0.5) / (holding + 0.5))
    scores: Array = (idf * counts * (_K1 + 1) / (counts + _K1)).sum(axis=0)
    return scores
