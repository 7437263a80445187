"""Text to token ids with exact character offsets."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

import numpy as np
import tokenizers

from bertqa.errors import ModelError, first_line
from bertqa.files.layout import as_seen
from bertqa.support.arrays import Ints
from bertqa.support.cores import usable_cores
from bertqa.text import pieces
from bertqa.text.byte_level import ByteLevel
from bertqa.text.reading import Reading
from bertqa.text.tokens import Tokens
from bertqa.text.visible import visible
from bertqa.text.word_piece import WordPiece

_SURROGATE = re.compile("[\ud800-\udfff]")
_LEADING_CONTROLS = re.compile("[\x01-\x08\x0b\x0e-\x1f\x7f\x8f\x9f]+")
_PIECES_AT_ONCE = 128  # An Encoding takes over 100 bytes a token, so only a few are alive at a time.

_Encoded = tuple[Ints, Callable[[], Ints]]  # Ids, and a function that gives their (tokens, 2) offsets.


class Tokenizer:
    """A `tokenizers` tokenizer, and the special tokens that it puts around a question and a document."""

    def __init__(self, definition: str, origin: str) -> None:
        try:
            inner = tokenizers.Tokenizer.from_str(definition)
            inner.no_truncation()
            inner.no_padding()
            pair = inner.encode("a", "b")
        except Exception as error:
            raise ModelError(f"{origin} is not a usable tokenizer: {first_line(error)}.") from error
        roles = pair.sequence_ids
        if roles[0] is not None or 0 not in roles or 1 not in roles:
            raise ModelError(
                f"{origin} puts no special tokens, such as [CLS] and [SEP], around a question and a document. "
                "Use the tokenizer that the model was trained with."
            )
        question, document = roles.index(0), roles.index(1)
        self.prefix: list[int] = pair.ids[:question]
        self.separator: list[int] = pair.ids[question + roles.count(0) : document]
        self.suffix: list[int] = pair.ids[document + roles.count(1) :]
        self.special_count = len(self.prefix) + len(self.separator) + len(self.suffix)
        self.document_segment: int = pair.type_ids[document]
        self.pad_id: int = inner.token_to_id("[PAD]") or inner.token_to_id("<pad>") or 0
        self.size: int = inner.get_vocab_size()
        self.definition = definition
        self.key = hash(definition)

        inner.encode_special_tokens = True
        inner.post_processor = None
        self._inner = inner
        # A SentencePiece vocabulary holds "</s>" as an ordinary piece too, so text could still spell it.
        special = {*self.prefix, *self.separator, *self.suffix, self.pad_id}
        self._spelled = [i for i in special if i in inner.encode(inner.id_to_token(i) or "").ids]
        self._byte_level = ByteLevel(inner) if ByteLevel.suits(inner) else None
        self._word_piece = WordPiece(inner) if WordPiece.suits(inner) else None
        self._most_alone = 16 if self._byte_level else 1  # Past this many texts, several cores are faster.
        # Documents are longer than questions, so with many cores a few are enough.
        self._most_documents_alone = min(self._most_alone, 6) if usable_cores() >= 8 else self._most_alone
        self._unknown_id: int = inner.token_to_id("<unk>") or inner.token_to_id("[UNK]") or 0

    def warm_word_cache(self) -> None:
        """Spend up to a fifth of a second now, to tokenize each later paragraph a little sooner."""
        if quick := self._byte_level or self._word_piece:
            quick.warm_word_cache()

    def questions(self, texts: Sequence[str]) -> list[list[int]]:
        cleaned = [encodable(as_seen(text).strip()) for text in texts]
        if self._word_piece:
            encoded = [self._word_piece.ids(text).tolist() for text in cleaned]
        elif len(texts) > self._most_alone:
            encoded = [each.ids for each in self._inner.encode_batch_fast(cleaned)]
        else:
            encoded = [self._alone(text)[0].tolist() for text in cleaned]
        if self._spelled:
            return [[self._unknown_id if i in self._spelled else i for i in ids] for ids in encoded]
        return encoded

    def readings(self, readings: Sequence[Reading]) -> list[Tokens]:
        texts = [reading.text for reading in readings]
        seen = list(map(visible, texts))
        cleaned = [encodable(each.text) for each in seen]
        if len(texts) <= self._most_documents_alone and max(map(len, texts), default=0) <= pieces.PIECE_CHARACTERS:
            encoded = list(map(self._alone, cleaned))
        else:
            encoded = self._in_parallel(cleaned)
        return [
            Tokens(reading, own, self._without_special_ids(ids), offsets)
            for reading, own, (ids, offsets) in zip(readings, seen, encoded, strict=True)
        ]

    def ids(self, texts: Sequence[str]) -> list[Ints]:
        """For short texts whose offsets nobody needs."""
        cleaned = [encodable(as_seen(text)) for text in texts]
        if self._word_piece:
            found = list(map(self._word_piece.ids, cleaned))
        else:
            found = [np.array(each.ids, np.int32) for each in self._inner.encode_batch_fast(cleaned)]
        return list(map(self._without_special_ids, found))

    def _alone(self, text: str) -> _Encoded:
        """On this core only, since waking the library's threads takes longer than tokenizing one paragraph."""
        if quick := self._byte_level:
            ids = quick.ids(text)
            return ids, partial(quick.offsets, text, ids)
        encoding = self._inner.encode(text)
        return np.array(encoding.ids, np.int32), partial(_offsets, encoding)

    def _in_parallel(self, texts: list[str]) -> list[_Encoded]:
        cuts = [pieces.cut(self._inner, text) for text in texts]
        parts = self._pieces((text[a:b], a) for text, spans in zip(texts, cuts, strict=True) for a, b in spans)
        encoded: list[_Encoded] = []
        for text, spans in zip(texts, cuts, strict=True):
            all_ids, all_offsets = zip(*islice(parts, len(spans)), strict=True)
            ids = all_ids[0] if len(spans) == 1 else np.concatenate(all_ids)
            quick = self._byte_level
            encoded.append((ids, partial(quick.offsets, text, ids) if quick else partial(np.concatenate, all_offsets)))
        return encoded

    def _pieces(self, parts: Iterator[tuple[str, int]]) -> Iterator[tuple[Ints, Ints | None]]:
        """Ids and offsets, for each piece and its start. Byte-level offsets follow from the ids, so they are None."""
        encode = self._inner.encode_batch_fast if self._byte_level else self._inner.encode_batch
        while group := list(islice(parts, _PIECES_AT_ONCE)):
            for encoding, (_, start) in zip(encode([text for text, _ in group]), group, strict=True):
                yield np.array(encoding.ids, np.int32), None if self._byte_level else _offsets(encoding) + start

    def _without_special_ids(self, ids: Ints) -> Ints:
        return np.where(np.isin(ids, self._spelled), np.int32(self._unknown_id), ids) if self._spelled else ids


def _offsets(encoding: tokenizers.Encoding) -> Ints:
    return np.fromiter(chain.from_iterable(encoding.offsets), np.int32, 2 * len(encoding)).reshape(-1, 2)


def encodable(text: str) -> str:
    """One character stands in for each that `tokenizers` mishandles, so that offsets stay right."""
    if controls := _LEADING_CONTROLS.match(text):  # SentencePiece drops them there, and shifts every later offset.
        text = " " * controls.end() + text[controls.end() :]
    # A Rust string cannot hold a lone surrogate.
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
