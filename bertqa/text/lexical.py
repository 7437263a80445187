"""BM25 scores of windows for a question, on tokens, whatever their case."""

from collections.abc import Sequence

import numpy as np

from bertqa.arrays import Array
from bertqa.text.tokenizer import Tokens

_K1 = 1.2


def window_scores(question: Sequence[int], documents: Sequence[tuple[Tokens, range]], room: int) -> Array:
    """One score a window. Each document comes with its windows' first tokens; idf is over all of them."""
    terms = np.array(sorted(set(documents[0][0].terms.of_token.take(question).tolist())), np.int64)[:, None] << 32
    parts = []
    for tokens, firsts in documents:
        if firsts:
            keys = terms + np.arange(firsts.start, firsts.stop, firsts.step)
            parts.append(tokens.index.searchsorted(keys + room) - tokens.index.searchsorted(keys))
    counts = np.concatenate(parts, axis=1)
    holding = np.add.reduce(counts > 0, axis=1)
    idf = np.log((counts.shape[1] + 1) / (holding + 0.5))
    scores: Array = np.add.reduce(idf[:, None] * (_K1 + 1) * (counts / (counts + _K1)))
    return scores
