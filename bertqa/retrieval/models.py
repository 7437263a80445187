"""The reranker and the embedder: encoders with pooled heads, on the same backends as a Reader."""

import math
import os
import re
import threading
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np

from bertqa.backends.batching import Batcher, Collect
from bertqa.backends.choose import DEFAULT_LENGTH, Request, backends_offering, first_working
from bertqa.errors import ModelError
from bertqa.model.checkpoint import load_checkpoint
from bertqa.model.embedding import EmbedderSettings, read_settings
from bertqa.model.heads import HeadKind
from bertqa.model.hub import is_hub_name
from bertqa.support.arrays import Floats, Ints
from bertqa.support.cache import user_path

_PAIRS_AT_ONCE = 1024  # Enough to fill a few batches on a large GPU.
_LONGEST_QUESTION = 64
_LONGEST_EMBEDDED = 512  # In tokens. A passage is far shorter.
_REMEMBERED_PASSAGES = 8192
_SURE_LOGIT = 3.0  # Our reranker seldom gives more to a passage that BM25 ranked low.
_DEFAULT_EMBEDDER_IDENTITY = "5e27f4a79a6493f7efaaf2f27a544a66"  # So that a copy under another name is known for an E5.

_opening = threading.Lock()


class Placement(NamedTuple):
    """Where a model runs."""

    backend: str
    precision: str
    device: int


class _Row(NamedTuple):
    prefix: list[int]
    ids: Ints
    length: int


class _PooledEncoder:
    head: HeadKind

    def __init__(self, model: str, placement: Placement) -> None:
        backend, precision, device = placement
        specs, self.checkpoint = backends_offering(backend, precision), load_checkpoint(model, head=self.head)
        self._tokenizer, self._length = self.checkpoint.tokenizer, min(self._longest_row(), self.checkpoint.max_length)
        self.backend = first_working(specs, self.checkpoint, Request(precision=precision, device=device), self._length)
        if self.backend.is_async:
            self._tokenizer.warm_word_cache()

    def _longest_row(self) -> int:
        return DEFAULT_LENGTH

    def _row(self, prefix: list[int], ids: Ints) -> _Row:
        """The text is cut to fit."""
        fixed = len(prefix) + len(self._tokenizer.suffix)
        kept = ids[: self._length - fixed]
        return _Row(prefix, kept, fixed + len(kept))

    def _run(self, groups: Iterable[list[_Row]], segment: int | None = None) -> Floats:
        """The head's outputs for each row, in order."""
        batcher: Batcher[_Row, Floats] = Batcher(self.backend, self._tokenizer, _pooled_outputs, segment=segment)
        numbers: list[int] = []
        outputs = [np.empty((0, self.checkpoint.pooled_width), np.float32)]
        for batch in batcher.run(groups):
            if batch.rows:
                numbers += batch.numbers
                outputs.append(batch.wait())
        return np.concatenate(outputs)[np.argsort(numbers)]


def _pooled_outputs(_rows: list[_Row], _width: int) -> Collect[Floats]:
    return lambda pending: pending.outputs()


class Reranker(_PooledEncoder):
    """A cross-encoder, which reads a question with a passage and says how relevant that is."""

    head = "classifier"

    def __init__(self, model: str, placement: Placement) -> None:
        super().__init__(model, placement)
        self._known: dict[str, Ints] = {}  # The same passages come up for many questions.
        self.sure_logit = _SURE_LOGIT if self.checkpoint.is_ours else math.inf  # Another's scale is not known.
        if self.checkpoint.pooled_width > 2:
            raise ModelError(f"{model} has {self.checkpoint.pooled_width} classes, and a reranker has one or two.")

    def relevance(self, groups: Iterable[Sequence[tuple[str, str]]]) -> Floats:
        """A logit for each (question, passage). Groups are taken a few at a time, as the network needs them."""
        pairs = chain.from_iterable(groups)
        logits = self._run(map(self._rows, iter(lambda: list(islice(pairs, _PAIRS_AT_ONCE)), [])))
        return logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]

    def _rows(self, pairs: Sequence[tuple[str, str]]) -> list[_Row]:
        tokenizer, longest = self._tokenizer, min(_LONGEST_QUESTION, self._length // 2)
        questions = list({question for question, _ in pairs})
        prefixes = {
            question: tokenizer.prefix + ids[:longest] + tokenizer.separator
            for question, ids in zip(questions, tokenizer.questions(questions), strict=True)
        }
        if len(known := self._known) > _REMEMBERED_PASSAGES:
            known = self._known = {}
        new = list({text for _, text in pairs if text not in known})
        known.update(zip(new, tokenizer.ids(new), strict=True))
        return [self._row(prefixes[question], known[text]) for question, text in pairs]


class Embedder(_PooledEncoder):
    """Gives unit vectors, so that the product of two is their cosine."""

    head = "embedding"

    def __init__(self, model: str, placement: Placement) -> None:
        super().__init__(model, placement)
        named_e5 = re.search(r"(?i)(^|[-_])e5([-_]|$)", os.path.basename(model.rstrip("/")))
        is_e5 = bool(named_e5) or self.checkpoint.identity == _DEFAULT_EMBEDDER_IDENTITY
        if is_e5 and not self._settings.question_prompt:  # E5 names its prompts only in its model card.
            self._settings = self._settings._replace(question_prompt="query: ", passage_prompt="passage: ")
        # Against BM25 scaled to 0..1. E5's cosines lie between 0.7 and 0.9, and most models' spread four times as wide.
        self.weight = 8.0 if is_e5 else 2.0
        self.characters_at_once = 2_000_000 if self.backend.is_async else 50_000  # A few seconds' work.

    def embed_questions(self, texts: Sequence[str]) -> Floats:
        return self._embed(self._settings.question_prompt, texts)

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        return self._embed(self._settings.passage_prompt, texts)

    @cached_property
    def _settings(self) -> EmbedderSettings:
        assert self.checkpoint.folder is not None
        return read_settings(self.checkpoint.folder, self.checkpoint.name)

    def _longest_row(self) -> int:
        return min(self._settings.max_length or _LONGEST_EMBEDDED, _LONGEST_EMBEDDED)

    def _embed(self, prompt: str, texts: Sequence[str]) -> Floats:
        prompted = [prompt + text for text in texts]
        all_ids = self._tokenizer.ids([text.lower() for text in prompted] if self._settings.lowercase else prompted)
        vectors = self._run([[self._row(self._tokenizer.prefix, ids) for ids in all_ids]], segment=0)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors


Model = TypeVar("Model", Reranker, Embedder)


def shared(kind: type[Model], model: str, placement: Placement) -> Model:
    """The last few models stay loaded, so that many small indexes cost one reranker."""
    saved = (
        () if is_hub_name(model) else tuple(path.stat().st_mtime_ns for path in user_path(model).glob("*.safetensors"))
    )
    with _opening:
        opened = _open(kind.head, model, placement, (saved, os.environ.get("BERTQA_BACKEND")))
    assert isinstance(opened, kind)
    return opened


@lru_cache(4)
def _open(head: HeadKind, model: str, placement: Placement, _state: object) -> _PooledEncoder:
    return (Reranker if head == Reranker.head else Embedder)(model, placement)
