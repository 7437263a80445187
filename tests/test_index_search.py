"""What an index finds: headings, filters, identifiers and near-copies."""

import json
import warnings
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bertqa
from bertqa.cli import main
from bertqa.retrieval.analysis import count_terms, terms_of
from bertqa.retrieval.candidates import Request
from bertqa.retrieval.catalogue import Catalogue
from bertqa.retrieval.document_searcher import DocumentSearcher
from bertqa.retrieval.likeness import Likeness
from bertqa.retrieval.search import search
from tests.indexes import FILLER, found, lexical, write

RATES = {2021: "39p", 2022: "42p", 2023: "45p", 2024: "48p"}
SHORT_POLICY = "# Travel policy {}\n\nThe mileage rate is {} a mile.\n"
LONG_POLICY = """# Travel policy {}

## Mileage

Staff who drive their own car on company business are paid a mileage rate of {} a mile. Send each claim to the finance
office within thirty days, with the date and the purpose of the journey.

## Hotels

Book a room through the travel desk, and keep the receipt.
"""
COUNTRY = """# Working in {}

## Holidays

The office closes on the national holidays.

## Home office

Everyone gets a stipend of {} for a desk and a chair. See [how to claim it](claiming-expenses).
"""
BOILERPLATE = (
    "The warranty period for the pump is set out in the warranty terms. Please read how long the warranty period for "
    "the pump lasts before you ask for a repair, and keep the warranty card with the pump. Leaflet {}."
)


@pytest.fixture(scope="module")
def roberta():
    return bertqa.Reader("deepset/tinyroberta-squad2", backend="cpu")


def policies(folder, template):
    return write(folder, {f"{'abcd'[year % 4]}.md": template.format(year, rate) for year, rate in RATES.items()})


def test_a_passage_is_found_by_its_headings_and_its_tables_headers_after_reopening(tmp_path):
    rows = "".join(f"| Part {n} | {n} g |\n" for n in range(200))
    write(tmp_path / "notes", {"parts.md": f"# Catalogue\n\n## Spares\n\n| Name | Weight |\n|---|---|\n{rows}"})
    lexical([tmp_path / "notes", *FILLER], path=tmp_path / "i").close()
    with lexical(path=tmp_path / "i") as index:
        passages = index.search("catalogue weight", k=100)
        (last,) = index.search("199", k=1)
    assert {passage.headings for passage in passages} == {("Catalogue", "Spares")}
    assert sum(passage.text.count("Part") for passage in passages) == 200
    assert "Weight" not in last.text
    reading = last.origin.document.reading(last.start, last.end)
    assert reading.text.startswith("Catalogue > Spares")
    assert reading.text.endswith("Name: Part 199 | Weight: 199 g")


def test_only_the_chosen_documents_are_loaded_and_only_once(checkpoint, monkeypatch):
    index, loads, load = bertqa.Index(FILLER, reranker=checkpoint()), [], Catalogue.document
    monkeypatch.setattr(Catalogue, "document", lambda *arguments: loads.append(1) or load(*arguments))
    assert index.search("rope", k=2) == index.search("rope", k=2)
    assert len(loads) == 2


@pytest.mark.hub
@pytest.mark.parametrize("template", [SHORT_POLICY, LONG_POLICY], ids=["short", "long"])
def test_the_year_in_a_title_chooses_among_four_versions(roberta, tmp_path, template):
    index = bertqa.Index(policies(tmp_path, template))
    for year, rate in RATES.items():
        result = roberta.answer(index, f"What is the mileage rate in the {year} policy?")
        assert result.passages[0].headings[0] == f"Travel policy {year}"
        assert rate in result.text


def test_of_near_copies_the_one_with_the_questions_words_wins_whatever_the_reranker_says(checkpoint, tmp_path):
    index = bertqa.Index(policies(tmp_path, LONG_POLICY), reranker=checkpoint())
    for year, rate in RATES.items():
        read = search([Request(index.searcher, f"the mileage rate in {year}")], 5)[0].passages
        assert [rate in passage.text for passage in read if "mileage" in passage.text] == [True]


@pytest.mark.hub
def test_the_country_in_a_title_chooses_the_stipend(roberta, tmp_path):
    stipends = {"Germany": "300 euros", "Canada": "450 dollars", "Japan": "50,000 yen"}
    index = bertqa.Index(write(tmp_path, {f"{n}.md": COUNTRY.format(*each) for n, each in enumerate(stipends.items())}))
    result = roberta.answer(index, "How much is the stipend in Canada?")
    assert (result.passages[0].headings, result.text) == (("Working in Canada", "Home office"), "450 dollars")


@pytest.mark.hub
def test_five_copies_of_a_paragraph_leave_room_for_the_answer(roberta):
    index = bertqa.Index([*map(BOILERPLATE.format, range(5)), "The pump has a warranty of three years.", *FILLER])
    result = roberta.answer(index, "How long is the warranty period for the pump?")
    assert (sum("Leaflet" in passage.text for passage in result.passages), result.text) == (1, "three years")


@pytest.mark.parametrize("copies", [5, 300])
def test_near_copies_are_read_once_and_come_last_in_a_search(tiny, copies):
    leaflets = [bertqa.Document(BOILERPLATE.format(n), source=f"leaflet {n}") for n in range(copies)]
    index = lexical([*leaflets, bertqa.Document("A warranty of three years.", source="terms")])
    assert [passage.source for passage in tiny.answer(index, "pump warranty").passages] == ["leaflet 0", "terms"]
    passages = index.search("pump warranty", k=4)
    assert [passage.source.split()[0] for passage in passages] == ["leaflet", "terms", "leaflet", "leaflet"]
    assert passages == sorted(passages, key=lambda passage: -passage.score)
    assert found(index, "pump warranty", where={"source": "leaflet 3"}) == ["leaflet 3"]


TEAMS = [
    bertqa.Document("Leave is agreed with a manager.", source="hr/v29/a.md", meta={"team": "hr", "year": 2023}),
    bertqa.Document("Leave the contract unsigned.", source="legal/v29/b.md", meta={"team": "legal", "year": 2024}),
    bertqa.Document("Do not leave laptops about.", source="it/[old] c.md", meta={"team": ["it", "hr"]}),
    bertqa.Document("Leave nothing behind."),
]


@pytest.mark.parametrize(
    ("where", "names"),
    [
        ({"source": "*/v29/*"}, ["a.md", "b.md"]),
        ({"source": ["hr/*", Path("it/[old] c.md")]}, ["[old] c.md", "a.md"]),
        ({"team": ["legal", "sales"]}, ["b.md"]),
        ({"team": "hr"}, ["[old] c.md", "a.md"]),
        ({"team": "hr", "year": np.int64(2023)}, ["a.md"]),
        ({"team": "h*"}, []),
        ({"team": []}, []),
        ({"colour": None}, []),
    ],
)
@pytest.mark.parametrize("models", [(), ("reranker",), ("embedder",)], ids=str)
def test_where_filters_before_ranking(checkpoint, where, names, models):
    better = [f"Leave leave {n}" for n in range(250)]
    index = bertqa.Index([*TEAMS, *better], **{"reranker": None} | dict.fromkeys(models, checkpoint()))
    assert sorted(found(index, "leave", where=where)) == names


def test_where_follows_a_change():
    index = lexical(TEAMS)
    assert found(index, "leave", where={"year": 2024}) == ["b.md"]
    index.add(bertqa.Document("Leave early.", source="hr/v29/a.md", meta={"year": 2024}))
    assert sorted(found(index, "leave", where={"year": 2024})) == ["a.md", "b.md"]


@pytest.mark.parametrize("where", ["team = 'hr'", {1: 2}, {"source": 3}, {"year": {"$gt": 2020}}])
def test_a_bad_where_is_named(where):
    with pytest.raises(bertqa.InputError, match=r"where.* must be"):
        lexical(TEAMS).search("leave", where=where)


SITE = ["a.md", "b.txt", "drafts/c.md", "guide/d.md", "guide/drafts/e.md", "site.css", "guide/app.js", "logo.PNG"]


@pytest.mark.parametrize(
    ("options", "stems"),
    [
        ({}, "a b c d e"),
        ({"include": "*.md"}, "a c d e"),
        ({"include": "**/*.md", "exclude": ["drafts/*"]}, "a d"),
        ({"exclude": "/drafts"}, "a b d e"),
        ({"include": "guide"}, "d e"),
        ({"include": ["*.js", "b.*"]}, "b app"),
    ],
)
def test_include_and_exclude_choose_a_folders_files(tiny, tmp_path, options, stems):
    write(tmp_path, dict.fromkeys(SITE, "The gate is red."))
    rows = bertqa.extract(tmp_path, "What?", reader=tiny, reranker=None, **options).rows
    assert [Path(source).stem for source in lexical(tmp_path, **options).sources] == stems.split()
    assert [Path(row["source"]).stem for row in rows] == stems.split()


def test_a_sites_assets_are_passed_over_without_a_warning(tiny, tmp_path):
    write(tmp_path, {"a.txt": "The gate is red.", "site.css": "p {}", "icon.png": "\0\1", "face.woff2": "\0\1"})
    with warnings.catch_warnings(action="error"):
        result = tiny.answer(tmp_path, "What?")
    assert (len(result.documents), list(result.skipped)) == (1, [])
    with pytest.raises(bertqa.InputError, match="include must be a pattern"):
        lexical(tmp_path, include=3)


def test_the_commands_take_include_and_exclude(checkpoint, tmp_path):
    site = write(tmp_path / "site", dict.fromkeys(SITE, "The gate is red."))
    choice = [str(site), "--include", "*.md", "--exclude", "drafts", "--exclude", "a.*"]
    assert main(["index", *choice, "-o", str(tmp_path / "i")]) == 0
    asking = ["-q", "What?", "--model", str(checkpoint()), "--reranker", "none"]
    assert main(["extract", *choice, *asking, "-o", str(tmp_path / "t.jsonl")]) == 0
    extracted = json.loads((tmp_path / "t.jsonl").read_text())["source"]
    assert lexical(path=tmp_path / "i").sources == [extracted] == [str(site / "guide/d.md")]


MANUAL = {
    "c": "The driver is written in C, as most are.",
    "c++": "The viewer is written in C++17, as few are.",
    "c#": "The installer is written in C#.",
    "setting": "Raise max_connections when a lot of clients are turned away by the server.",
    "words": "Connections at max. Expire the gc reflog. No, verify. Force it.",
    "key": "The option gc.reflogExpire says when old entries of the log are removed.",
    "flag": "Pass --no-verify or --force to skip all of the hooks that run before a commit.",
    "class": "An HTTPServer calls readAllLines.",
}


@pytest.mark.parametrize(
    ("question", "names"),
    [
        ("C", ["c"]),
        ("C++", ["c++"]),
        ("c#?", ["c#"]),
        ("max_connections", ["setting", "words"]),
        ("maxConnections", ["setting", "words"]),
        ("max connections", ["words", "setting"]),
        ("gc.reflogExpire", ["key", "words"]),
        ("reflogexpire", ["key"]),
        ("reflog expire", ["words", "key"]),
        ("--no-verify", ["flag", "words"]),
        ("--force", ["flag", "words"]),
        ("http lines", ["class"]),
    ],
)
def test_an_identifier_is_found_whole_and_by_its_words(question, names):
    index = lexical([*FILLER, *(bertqa.Document(text, source=name) for name, text in MANUAL.items())])
    assert found(index, question) == names


WORDS = st.sampled_from(["rope", "ropes", "gate", "the", "max_size", "tide.", "quay " * 37, "\n\n", "\n\n# Deck\n\n"])


@settings(max_examples=30)
@given(words=st.lists(WORDS, max_size=80), question=st.lists(WORDS, min_size=1, max_size=4))
def test_one_document_is_scored_as_an_index_of_it_would_be(words, question):
    document, scores = bertqa.Document(" ".join(words)), []
    for searcher in (lexical(document).searcher, DocumentSearcher(document, lambda: None)):
        (proposal,) = searcher.propose([Request(searcher, " ".join(question))], 100)
        scores.append({each.cut.start: each.score for each in proposal.candidates})
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


@given(text=st.text("aB_.-+# \n\u00a0\u00ad\u200d\u0301\ufb01\u4eca\u5929\u00a8", max_size=20))
def test_terms_counted_word_by_word_are_those_of_the_whole_text(text):
    assert count_terms(text) == Counter(terms_of(text))


@given(edits=st.lists(st.dictionaries(st.integers(0, 29), st.sampled_from(["", "x", "y z"]), max_size=6), max_size=6))
def test_near_copies_are_those_that_share_four_fifths_of_their_pairs_of_words(edits):
    texts, likeness = [" ".join(each.get(at, f"w{at}") for at in range(30)) for each in edits], Likeness()
    pairs = [set(pairwise(["", *text.split(), ""])) for text in texts]
    for number, (text, own) in enumerate(zip(texts, pairs, strict=True)):
        alike = [at for at in range(number) if 5 * len(own & pairs[at]) >= 4 * max(len(own), len(pairs[at]))]
        assert likeness.alike(text, texts[:number]) == alike


def test_a_large_index_passes_over_the_commonest_words_unless_it_needs_them(monkeypatch):
    monkeypatch.setattr("bertqa.retrieval.terms._LARGE", 20)
    index = lexical([*(f"The quay {number}." for number in range(30)), "A rope lay.", "The rope lay."])
    first, second = index.search("the rope", k=2)
    assert "rope" in first.text
    assert "rope" in second.text
    assert len(index.search("the rope", k=10)) == len(index.search("the", k=10)) == 10
    with index.searcher.store.reading() as state:
        assert state.terms.search("the rope", 2) == state.terms.search("rope", 2)


def test_a_question_also_finds_the_words_that_stand_in_for_its_own():
    texts = ["The long corridor is kept clean.", "Receipts are destroyed after 30 days.", "Receipts are green."]
    assert bertqa.Index(texts, reranker=None).search("How long for receipts?")[0].text == texts[1]
