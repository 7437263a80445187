"""Text to token ids with exact character offsets."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, islice

import numpy as np
import tokenizers

from bertqa.arrays import Array, Ints
from bertqa.errors import ModelError, first_line
from bertqa.text import pieces
from bertqa.text.byte_level import ByteLevel
from bertqa.text.words import Places, find_places

_SURROGATE = re.compile("[\ud800-\udfff]")
_LEADING_CONTROLS = re.compile("[\x01-\x08\x0b\x0e-\x1f\x7f\x8f\x9f]+")
_SPACE_MARKS = "\u0120\u2581"  # How byte-level and SentencePiece tokens write a leading space.
_PIECES_AT_ONCE = 128  # An Encoding takes over 100 bytes a token, so only a few are alive at a time.


class Terms:
    """Gives "Late", " late" and " LATE" one id, for matching a question's words."""

    def __init__(self, tokenizer: tokenizers.Tokenizer) -> None:
        self._tokenizer = tokenizer

    @cached_property
    def of_token(self) -> Array:
        vocabulary = self._tokenizer.get_vocab()
        terms = np.arange(max(vocabulary.values()) + 1, dtype=np.int64)
        for token, number in vocabulary.items():
            word = token.lstrip(_SPACE_MARKS)
            # Only ASCII: a byte-level token spells other bytes with accented letters, whose case means nothing.
            if word.isascii() and word != word.lower():
                spellings = (mark + word.lower() for mark in (*_SPACE_MARKS, ""))
                terms[number] = next((vocabulary[each] for each in spellings if each in vocabulary), number)
        return terms


class Tokens:
    """A tokenized document. Its places may be left to find later, while a GPU is reading its ids."""

    def __init__(self, ids: Ints, places: Places | Callable[[], Places], terms: Terms) -> None:
        self.ids, self._places, self.terms = ids, places, terms

    @property
    def places(self) -> Places:
        if callable(places := self._places):
            places = self._places = places()
        return places

    @cached_property
    def index(self) -> Array:
        """Sorted `term << 32 | position`, so that counting a token in any range is two binary searches."""
        return np.sort(self.terms.of_token[self.ids] << 32 | np.arange(len(self.ids)))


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
        self.opening: list[int] = pair.ids[:question]
        self.separator: list[int] = pair.ids[question + roles.count(0) : document]
        self.closing: list[int] = pair.ids[document + roles.count(1) :]
        self.special_count = len(self.opening) + len(self.separator) + len(self.closing)
        self.document_segment: int = pair.type_ids[document]
        self.pad_id: int = inner.token_to_id("[PAD]") or inner.token_to_id("<pad>") or 0
        self.size: int = inner.get_vocab_size()
        self.definition = definition
        self.key = hash(definition)

        inner.encode_special_tokens = True
        inner.post_processor = None
        self._inner, self._terms = inner, Terms(inner)
        # A SentencePiece vocabulary holds "</s>" as an ordinary piece too, so text could still spell it.
        special = {*self.opening, *self.separator, *self.closing, self.pad_id}
        self._spelled = [i for i in special if i in inner.encode(inner.id_to_token(i) or "").ids]
        self._byte_level = ByteLevel(inner) if ByteLevel.suits(inner) else None
        self._unknown_id: int = inner.token_to_id("<unk>") or inner.token_to_id("[UNK]") or 0

    def learn_vocabulary(self) -> None:
        """Spend a fifth of a second now, to tokenize each later paragraph a little sooner."""
        if self._byte_level:
            self._byte_level.learn_vocabulary()

    def questions(self, texts: Sequence[str]) -> list[list[int]]:
        cleaned = [_encodable(text.strip()) for text in texts]
        if len(texts) > 1:
            encoded = [each.ids for each in self._inner.encode_batch_fast(cleaned)]
        else:
            encoded = [self._alone(text)[0].tolist() for text in cleaned]
        if self._spelled:
            return [[self._unknown_id if i in self._spelled else i for i in ids] for ids in encoded]
        return encoded

    def documents(self, texts: Sequence[str], defer: bool = False) -> list[Tokens]:
        """With `defer`, a lone short text's places wait until they are needed, and hold on to memory until then."""
        cleaned = [_encodable(text) for text in texts]
        if len(texts) == 1 and len(texts[0]) <= pieces.PIECE_CHARACTERS:
            ids, offsets = self._alone(cleaned[0])
            places = partial(_places, texts[0], offsets)
            return [self._tokens(ids, places if defer else places())]
        cuts = [pieces.cut(self._inner, text) for text in cleaned]
        encoded = self._encode((text[a:b], a) for text, spans in zip(cleaned, cuts, strict=True) for a, b in spans)
        return [self._join(text, list(islice(encoded, len(spans)))) for text, spans in zip(texts, cuts, strict=True)]

    def _encode(self, parts: Iterator[tuple[str, int]]) -> Iterator[tuple[Ints, Ints]]:
        while group := list(islice(parts, _PIECES_AT_ONCE)):
            for (ids, offsets), (_, start) in zip(self._pieces([text for text, _ in group]), group, strict=True):
                yield ids, offsets + start if start else offsets

    def _alone(self, text: str) -> tuple[Ints, Callable[[], Ints]]:
        """Ids, and a function that gives the offsets. It stays on this core: waking others would take longer."""
        if quick := self._byte_level:
            ids = quick.ids(text)
            return ids, partial(quick.offsets, text, ids)
        encoding = self._inner.encode(text)
        return np.array(encoding.ids, np.int32), partial(_offsets, encoding)

    def _pieces(self, texts: list[str]) -> list[tuple[Ints, Ints]]:
        """Ids, and (tokens, 2) offsets."""
        if quick := self._byte_level:
            all_ids = [np.array(each.ids, np.int32) for each in self._inner.encode_batch_fast(texts)]
            return [(ids, quick.offsets(text, ids)) for text, ids in zip(texts, all_ids, strict=True)]
        return [(np.array(each.ids, np.int32), _offsets(each)) for each in self._inner.encode_batch(texts)]

    def _join(self, text: str, parts: list[tuple[Ints, Ints]]) -> Tokens:
        ids, offsets = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return self._tokens(ids, find_places(text, offsets))

    def _tokens(self, ids: Ints, places: Places | Callable[[], Places]) -> Tokens:
        if self._spelled:
            ids = np.where(np.isin(ids, self._spelled), np.int32(self._unknown_id), ids)
        return Tokens(ids, places, self._terms)


def _places(text: str, offsets: Callable[[], Ints]) -> Places:
    return find_places(text, offsets())


def _offsets(encoding: tokenizers.Encoding) -> Ints:
    return np.fromiter(chain.from_iterable(encoding.offsets), np.int32, 2 * len(encoding)).reshape(-1, 2)


def _encodable(text: str) -> str:
    """One character stands in for each that `tokenizers` mishandles, so that offsets stay right."""
    if controls := _LEADING_CONTROLS.match(text):  # SentencePiece drops them there, and shifts every later offset.
        text = " " * controls.end() + text[controls.end() :]
    # A Rust string cannot hold a lone surrogate.
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
