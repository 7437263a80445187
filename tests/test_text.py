"""Tokens, offsets and windows."""

import functools
import pickle
import re
import warnings

import numpy as np
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

import bertqa
from bertqa.backends.batching import pack
from bertqa.files.layout import as_seen
from bertqa.model.checkpoint import load_vocabulary
from bertqa.text import loader, pieces
from bertqa.text.document import tokenize
from bertqa.text.lexical import term_index
from bertqa.text.reading import verbatim
from bertqa.text.sentences import Sentences
from bertqa.text.tokenizer import Tokenizer, encodable
from bertqa.text.tokens import find_offsets_together
from bertqa.text.visible import visible
from bertqa.text.windows import WindowSplitter
from tests.checkpoints import VOCAB

KINDS = [
    str(VOCAB),
    pytest.param("deepset/tinyroberta-squad2", marks=pytest.mark.hub),
    pytest.param("FacebookAI/xlm-roberta-base", marks=pytest.mark.hub),
]
AWKWARD = [
    "cafe\u0301",
    "\ufb01x",
    "İzmir",
    "今天",
    "ไม่",
    "\U0001f468\u200d\U0001f469",
    "\ud83d",
    "\0",
    "\r\n",
    "  ",
    " ",
    "\xa0",
]
TEXTS = st.lists(
    st.sampled_from([*AWKWARD, "[SEP]", "</s>", "unbelievable", "1,987"]) | st.text(max_size=5), max_size=25
).map("".join)


@functools.cache
def tokenizer_of(name):
    return load_vocabulary(name, lowercase=True)


def spans(name, text):
    """Every text that could be an answer."""
    (tokens,) = tokenizer_of(name).readings([verbatim(text)])
    opens, closes = map(np.flatnonzero, tokens.offsets.boundaries)
    return [(int(tokens.offsets.starts[a]), int(tokens.offsets.ends[b])) for a in opens for b in closes if a <= b]


@pytest.mark.parametrize("name", KINDS)
@given(text=TEXTS)
def test_any_span_of_any_unicode_is_trimmed_and_cuts_no_word(name, text):
    for start, end in spans(name, text):
        assert 0 <= start < end <= len(text)
        assert text[start:end] == text[start:end].strip()
        for edge in (start, end):
            assert not re.fullmatch("[a-zA-Z0-9][a-zA-Z0-9\u0301]", text[max(edge - 1, 0) : edge + 1])


@pytest.mark.parametrize("name", KINDS)
@given(before=TEXTS, after=TEXTS)
def test_a_word_is_found_at_its_own_offsets_whatever_surrounds_it(name, before, after):
    assert (len(before) + 1, len(before) + 10) in spans(name, f"{before} Northgate {after}")


@pytest.mark.parametrize("name", KINDS[:2])
def test_accents_stay_with_their_word_and_each_han_character_is_one(name):
    text = "Le cafe\u0301 今天"
    assert {text[a:b] for a, b in spans(name, text) if " " not in text[a:b]} == {"Le", "cafe\u0301", "今", "天", "今天"}


@pytest.mark.parametrize("name", KINDS)
def test_special_tokens_in_text_are_only_text(name):
    tokenizer, text = tokenizer_of(name), "a [SEP] [CLS] [PAD] </s> <s> <pad> b"
    ids = {*tokenizer.readings([verbatim(text)])[0].ids.tolist(), *tokenizer.questions([text])[0]}
    assert not ids & {*tokenizer.prefix, *tokenizer.separator, tokenizer.pad_id}


@pytest.mark.hub
def test_vocab_json_with_merges_tokenizes_as_tokenizer_json_does():
    text = bertqa.samples.documents["bees"]
    ours, theirs = (tokenizer_of(f"deepset/{name}-squad2") for name in ("roberta-base", "tinyroberta"))
    assert (ours.prefix, ours.separator, ours.suffix, ours.pad_id) == ([0], [2, 2], [2], 1)
    np.testing.assert_array_equal(ours.readings([verbatim(text)])[0].ids, theirs.readings([verbatim(text)])[0].ids)


def assert_tokenized_as_the_library_does(name, text):
    tokenizer = tokenizer_of(name)
    expected = tokenizer._inner.encode(text)
    for ids, offsets in (tokenizer._alone(text), tokenizer._in_parallel([text, "other"])[0]):
        assert (ids.tolist(), list(map(tuple, offsets().tolist()))) == (expected.ids, expected.offsets)


@pytest.mark.parametrize("name", KINDS)
@given(texts=st.lists(TEXTS | st.text("'stmdrevlS 1.\t\x1c\x85\u00b2", max_size=12) | st.just("x" * 150), max_size=5))
def test_a_text_has_the_librarys_tokens_alone_and_among_others(name, texts):
    text = "".join(texts).replace("\ud83d", "")
    assert_tokenized_as_the_library_does(name, text)
    assert tokenizer_of(name).questions([text])[0] == tokenizer_of(name).questions([text, "other"])[0]


@pytest.mark.parametrize("name", KINDS)
@given(texts=st.lists(TEXTS | st.text("ab 12.,\u0301\u00ad\u200d", max_size=8), max_size=5), base=st.integers(0, 9))
def test_offsets_found_together_are_those_found_alone(name, texts, base):
    alone, together = (tokenizer_of(name).readings([verbatim(t, base) for t in texts]) for _ in range(2))
    find_offsets_together(together)
    assert len(texts) < 2 or not any(each.raw_offsets for each in together)
    for expected, found in zip(alone, together, strict=True):
        assert [each.tolist() for each in found.offsets] == [each.tolist() for each in expected.offsets]


@pytest.mark.hub
def test_byte_level_short_cuts_hold_for_every_kind_of_character():
    name = "deepset/tinyroberta-squad2"
    tokenizer_of(name).warm_word_cache()
    for code in [*range(0x3100), *range(0x3100, 0xD800, 61), *range(0xE000, 0x21000, 61)]:
        assert_tokenized_as_the_library_does(name, "a{0}1{0}!{0}  {0}'s ".format(chr(code)))


@pytest.mark.parametrize("lowercase", [True, False])
def test_word_piece_short_cuts_hold_for_every_kind_of_character(lowercase):
    library = tokenizers.Tokenizer.from_str(tokenizer_of(KINDS[0]).definition)
    library.normalizer.lowercase, library.encode_special_tokens = lowercase, True
    tokenizer = Tokenizer(library.to_str(), "changed")
    assert tokenizer._word_piece
    tokenizer.warm_word_cache()
    codes = [*range(0x3100), *range(0x3100, 0xD800, 61), *range(0xE000, 0x21000, 61)]
    texts = ["{0}The{0}1,{0}({0} \n{0}-Ab [SEP] {1}".format(chr(code), "x" * (code % 103)) for code in codes]
    expected = library.encode_batch([encodable(as_seen(text)) for text in texts], add_special_tokens=False)
    assert [ids.tolist() for ids in tokenizer.ids(texts)] == [each.ids for each in expected]


@pytest.mark.hub
def test_the_word_cache_stays_bounded(monkeypatch):
    monkeypatch.setattr("bertqa.support.word_cache._REMEMBERED", 100)
    tokenizer = load_vocabulary("deepset/tinyroberta-squad2", lowercase=True)
    for number in range(1000):
        tokenizer.readings([verbatim(f"word {number}")])
    assert 0 < len(tokenizer._byte_level.words) <= 100


@pytest.mark.hub
@pytest.mark.parametrize("change", ["prefix space", "normalizer", "added word"])
def test_a_byte_level_tokenizer_that_works_otherwise_takes_no_short_cut(change):
    changed = tokenizers.Tokenizer.from_str(tokenizer_of("deepset/tinyroberta-squad2").definition)
    if change == "prefix space":
        changed.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=True)
    elif change == "normalizer":
        changed.normalizer = tokenizers.normalizers.Lowercase()
    else:
        changed.add_tokens(["Northgate Works"])
    text = "The Northgate Works"
    (tokens,) = Tokenizer(changed.to_str(), "changed").readings([verbatim(text)])
    assert tokens.ids.tolist() == changed.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("shape", ["prose", "no spaces", "lines", "chinese", "one word", "blanks", "mixed"])
def test_pieces_give_the_tokens_of_the_whole(name, shape):
    prose = "".join(bertqa.samples.documents.values()) * 6
    text = {
        "prose": prose,
        "no spaces": "".join(prose.split()),
        "lines": "\r\n".join(prose.split()),
        "chinese": "今天天气很好。我们去公园散步，看见了很多花。" * 1500,
        "one word": "x-" + "a" * 40_000,
        "blanks": "a" + " " * 30_001 + "b",
        "mixed": "".join(
            np.random.default_rng(0).choice([a for a in AWKWARD if a not in "\ud83d\0"] + ["it's", " a"], 15_000)
        ),
    }[shape]
    tokenizer = tokenizer_of(name)
    whole = tokenizers.Tokenizer.from_str(tokenizer.definition).encode(as_seen(text), add_special_tokens=False)
    (tokens,) = tokenizer.readings([verbatim(text)])
    assert tokens.ids.tolist() == whole.ids
    if shape in ("prose", "lines"):
        assert len(pieces.cut(tokenizer._inner, text)) > 2
        assert tokens.offsets.ends[tokens.offsets.boundaries[1]].tolist() == [
            end for (_, end), ok in zip(whole.offsets, tokens.offsets.boundaries[1], strict=True) if ok
        ]


@given(
    count=st.integers(0, 300),
    length=st.integers(8, 90),
    stride=st.none() | st.integers(1, 200),
    asked=st.integers(1, 60),
)
def test_windows_cover_every_token_and_keep_half_for_the_document(count, length, stride, asked):
    tokenizer, document = tokenizer_of(str(VOCAB)), bertqa.Document(" ".join(map(str, range(count))))
    tokenize([document], tokenizer)
    with warnings.catch_warnings(action="ignore"):
        query = WindowSplitter(tokenizer, length, stride, 64).split(
            loader.DocumentSet([document]), "", [2054] * asked, None
        )
    ids, seen = document.tokens[tokenizer.key][0].ids, set()
    for window, row, segments, mask in zip(query.windows, *pack(query.windows, tokenizer, length), strict=True):
        assert row[segments == 1].tolist() == [*ids[window.first : window.first + window.size], 102]
        assert mask.tolist() == [1] * window.length + [0] * (length - window.length)
        assert length - len(window.prefix) - 1 >= length / 2
        assert window.first + window.size - 1 not in seen
        seen.update(range(window.first, window.first + window.size))
    assert seen == set(range(len(ids)))


def test_offsets_are_found_after_the_batch_is_submitted(tiny, monkeypatch):
    document, submit, known = bertqa.Document("The gate is red."), tiny.answerer.backend.submit, []

    def watched(inputs):
        known.append(document.tokens[tiny.answerer.tokenizer.key][0].found_offsets is not None)
        return submit(inputs)

    monkeypatch.setattr(tiny.answerer.backend, "submit", watched)
    assert tiny.answer(document, "What?").nbest
    assert known == [False]


def test_features_are_berts_three_inputs(checkpoint):
    features = bertqa.Reader(checkpoint(), backend="cpu", max_seq_length=10, doc_stride=3).features(
        "a b c d e f g", "Hello world"
    )
    assert features["input_ids"].tolist() == [
        [101, 7592, 2088, 102, 1037, 1038, 1039, 1040, 1041, 102],
        [101, 7592, 2088, 102, 1040, 1041, 1042, 1043, 102, 0],
    ]
    assert features["segment_ids"][1].tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 1, 0]
    assert {name: array.dtype for name, array in features.items()} == dict.fromkeys(
        ["input_ids", "segment_ids", "input_mask"], np.int32
    )


def test_default_windows_overlap_by_128_tokens(checkpoint):
    first, second = bertqa.Reader(checkpoint(), backend="cpu").features("a " * 500, "What?").query.windows
    assert first.first + first.size - second.first == 128


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        ("It rained. Dr. J. Watt paid $3.50 for X. Then he left.", "Dr. J. Watt paid $3.50 for X. Then he left."),
        ("Title\n\nIt was X, they\nsaid! More.", "It was X, they\nsaid!"),
        ("今天。X来了。好", "X来了。"),
        ("好" * 500 + "。甲 乙X丙 丁。" + "好" * 500, "甲 乙X丙 丁。"),
        ("Rain. Prof. Ada had X on Jan. 5, in Fig. 2. No. Then.", "Prof. Ada had X on Jan. 5, in Fig. 2."),
        ("It was in Jan. Then X left.", "Then X left."),
        ("- one\n- X two\n- three", "- X two"),
    ],
)
def test_context_is_the_sentence(text, sentence):
    assert text[slice(*Sentences(text).around(text.index("X"), text.index("X") + 1))] == sentence


@given(before=st.integers(0, 3000), after=st.sampled_from([" ", "  \n ", "\n\n"]))
def test_context_is_the_same_sentence_wherever_it_stands(before, after):
    sentence = 'Dr. Watt said "take X now."'
    text = "o" * before + "." + after + sentence + after + "Then more. " * 200
    at = text.index("X")
    assert text[slice(*Sentences(text).around(at, at + 1))] == sentence


def test_a_text_is_tokenized_once(tiny):
    text = "The gate is red. " * 4
    first = tiny.prepare(text)
    tokens = first.tokens[tiny.answerer.tokenizer.key]
    assert tiny.answer(text, "What?").documents[0].tokens[tiny.answerer.tokenizer.key] is tokens


@pytest.mark.parametrize(("length", "room"), [(10, 256), (5_000_000, 3), (17_000_000, 1)])
def test_only_so_many_of_the_latest_texts_are_remembered(length, room):
    load, texts = loader.DocumentLoader().load, [str(number).ljust(length) for number in range(room + 1)]
    documents = [load(text)[0] for text in texts]
    assert load(texts[1])[0] is documents[1]
    assert load(texts[0])[0] is not documents[0]


@pytest.mark.hub
def test_a_document_works_with_any_reader_and_pickles(tiny, reader):
    document = pickle.loads(pickle.dumps(tiny.prepare(bertqa.Document("The gate is red.", source="note"))))
    tiny.answer(document, "What?")
    result = reader.answer(document, "What colour is the gate?")
    assert (result.text, result.source) == ("red", "note")


@pytest.mark.parametrize("name", KINDS[:2])
def test_a_number_is_not_cut_and_no_answer_opens_on_a_stop(name):
    text = "Take 2.5, now"
    assert {text[a:b] for a, b in spans(name, text) if " " not in text[a:b]} == {"Take", "2.5", "2.5,", "now"}


@pytest.mark.hub
def test_the_best_windows_are_found_whatever_their_case(reader):
    notes = ["Gulls circled over a quay."] * 3 + ["Late Fee: $5 per day."]
    assert reader.answer(notes, "What is the late fee?", max_windows=1).nbest[0].document == 3


@pytest.mark.hub
@pytest.mark.parametrize("before", ["\n", "-", " (", ' "', "\t", "/", "\xa0"])
@pytest.mark.parametrize("word", ["late", "LATE", "Harbourmaster", "\u00c9cluse"])
def test_a_word_is_one_term_whatever_precedes_it(reader, before, word):
    notes = ["Gulls circled over a quay."] * 3 + [f"Pay{before}{word} by noon."]
    assert reader.features(notes, f"And {word.lower()}?", max_windows=1).query.windows[0].document == 3


@given(words=st.lists(st.text("abcd\u00e9", min_size=1, max_size=3) | st.sampled_from("\u4eca\u5929"), max_size=30))
def test_words_share_a_term_exactly_when_they_are_the_same_word(words):
    keys = term_index(visible(", ".join(word.upper() if n % 2 else word for n, word in enumerate(words)))).tolist()
    terms = [key >> 32 for key in sorted(keys, key=lambda key: key & 0xFFFFFFFF)]
    assert len(set(terms)) == len(set(words)) == len(set(zip(terms, words, strict=True)))
