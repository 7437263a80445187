"""The stand-in for the transformers pipeline. `benchmarks.pipeline_parity` compares it with the real one."""

import numpy as np
import pytest

import bertqa
from tests.checkpoints import VOCAB
from tests.test_faults import file_size_limit

TEXT, ASKED = "The old gate by the river is red, and the door is blue.", "What is red?"
RECORD = {"question": ASKED, "context": TEXT}


@pytest.fixture(scope="module")
def qa(checkpoint):
    return bertqa.pipeline("question-answering", model=checkpoint(), device=-1, max_seq_len=48)


def test_every_call_form_gives_its_shape(qa):
    one = qa(**RECORD)
    assert list(one) == ["score", "start", "end", "answer"]
    assert TEXT[one["start"] : one["end"]] == one["answer"]
    assert qa(ASKED, TEXT) == qa(RECORD) == qa([RECORD]) == qa(X=RECORD) == qa(question=[ASKED], context=[TEXT]) == one
    two = [one | {"score": pytest.approx(one["score"], rel=1e-3)}] * 2
    assert qa([RECORD] * 2) == qa(RECORD, RECORD) == two
    assert qa(question=[ASKED] * 2, context=TEXT, batch_size=8) == two
    stream = qa(RECORD for _ in range(2))
    assert [next(stream), *stream] == two
    assert [len(each) for each in qa([RECORD] * 2, top_k=3)] == [3, 3]
    assert qa([]) == []


def pointing(checkpoint, none, **chances):
    """A pipeline whose network gives these chances of starting and ending at each token, and next to none elsewhere."""
    qa = bertqa.pipeline("question-answering", model=checkpoint(), device=-1, max_seq_len=48)
    answerer = qa._reader.answerer
    vocabulary = VOCAB.read_text(encoding="utf-8").split("\n")

    def infer(inputs):
        found = np.full((*inputs.input_ids.shape, 2), 1e-9)
        for token, pair in chances.items():
            found[inputs.input_ids == vocabulary.index(token.replace("_", "##"))] = pair
        found[:, 0] = none
        return np.log(found).astype(np.float32)

    answerer.backend.infer = infer
    return qa


def answers(outputs):
    return [(each["answer"], each["start"], each["end"], round(each["score"], 3)) for each in outputs]


def test_a_score_is_the_product_of_two_chances_within_the_text(checkpoint):
    qa = pointing(checkpoint, none=(0.1, 0.2), red=(0.6, 0.5), blue=(0.3, 0.3))  # The question's "red" must not count.
    red, both, blue = ("red", 29, 32, 0.3), ("red, and the door is blue", 29, 54, 0.18), ("blue", 50, 54, 0.09)
    assert answers(qa(**RECORD, top_k=3)) == [red, both, blue]
    assert answers(qa(**RECORD, top_k=3, max_answer_len=7)) == [red, both, blue]
    assert answers(qa(**RECORD, top_k=2, max_answer_len=6)) == [red, blue]
    assert answers(qa(**RECORD, top_k=4, handle_impossible_answer=True)) == [red, both, blue, ("", 0, 0, 0.02)]


def test_spans_are_widened_to_words_and_the_same_words_add_up(checkpoint):
    qa = pointing(checkpoint, none=(0.5, 0.5), _ffa=(0.25, 0.25))  # "unaffable" is una, ##ffa, ##ble.
    asked = {"question": "What?", "context": "Unaffable, so unaffable.", "max_answer_len": 1}
    assert answers([qa(**asked)]) == [("Unaffable", 0, 9, 0.125)]
    assert answers([qa(**asked, align_to_words=False)]) == [("ffa", 3, 6, 0.062)]


def test_a_word_is_what_the_tokenizer_takes_for_one(checkpoint):
    qa = pointing(checkpoint, none=(0.5, 0.5), **{"30": (0.5, 0.5)})
    assert qa(question="How far?", context="It is 30km away.")["answer"] == "30km"
    assert qa(question="How far?", context="It is 1.30 away.")["answer"] == "30"


def test_a_long_question_is_read_whole_or_refused(checkpoint):
    qa, question = bertqa.pipeline(model=checkpoint(), device="cpu", dtype="float16"), "which gate " * 40
    assert qa(question + "is red?", TEXT)["score"] != pytest.approx(qa(question + "is old?", TEXT)["score"], rel=1e-4)
    with pytest.raises(bertqa.InputError, match="fills all 64 tokens"):
        qa(question, TEXT, max_seq_len=64)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda qa: qa(**RECORD, temperature=1), "cannot honour temperature"),
        (lambda qa: qa(question=ASKED, context=""), "context must be"),
        (lambda qa: qa(question=[ASKED], context=[TEXT, TEXT]), "1 question but 2 contexts"),
        (lambda qa: qa(**RECORD, doc_stride=49), "overlap"),
        (lambda _: bertqa.pipeline("summarization"), "summarization"),
        (lambda _: bertqa.pipeline(model="a/b", tokenizer="c/d"), "tokenizer"),
        (lambda _: bertqa.pipeline(trust_remote_code=True), "trust_remote_code"),
        (lambda _: bertqa.Reader("question-answering"), "bertqa.pipeline"),
        (lambda qa: qa._reader(**RECORD), "bertqa.pipeline"),
    ],
)
def test_what_cannot_be_honoured_is_named(qa, call, cause):
    with pytest.raises(bertqa.InputError, match=cause):
        call(qa)


@pytest.mark.hub
def test_it_answers_unless_told_that_it_need_not():
    qa = bertqa.pipeline("question-answering", model="deepset/tinyroberta-squad2")
    text = bertqa.samples.documents["lighthouse"]
    assert (
        qa(question="Who restored the clockwork?", context=text, max_seq_len=128, doc_stride=32)["answer"]
        == "Northgate Works"
    )
    assert qa(question="Who is the mayor?", context=TEXT)["answer"]
    none = qa(question="Who is the mayor?", context=TEXT, handle_impossible_answer=True)
    assert (none["answer"], none["start"], none["end"]) == ("", 0, 0)
    assert none["score"] > 0.9


def test_a_loaded_model_answers_as_its_folder_does_and_a_full_disk_is_named(qa, checkpoint, tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers")
    loaded = {
        "model": transformers.AutoModelForQuestionAnswering.from_pretrained(checkpoint()),
        "tokenizer": transformers.AutoTokenizer.from_pretrained(checkpoint()),
    }
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(bertqa.BackendError, match=r"File too large.*TMPDIR"), file_size_limit(100_000):
        bertqa.pipeline(**loaded)
    assert not list(tmp_path.iterdir())
    assert bertqa.pipeline(**loaded, device=-1, max_seq_len=48)(**RECORD) == pytest.approx(qa(**RECORD))
