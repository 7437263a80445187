"""The ready Beam pipeline beside `answer_many`. The pipeline's time includes loading the model and writing files."""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

import bertqa
from benchmarks.common import milliseconds_each, row
from bertqa.beam.pipeline import run
from bertqa.evaluation.data import load_examples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("squad")
    parser.add_argument("--questions", type=int, default=2000)
    parsed = parser.parse_args()
    pairs = [(example.context, example.question) for example in load_examples(parsed.squad)[: parsed.questions]]
    with tempfile.TemporaryDirectory() as folder, bertqa.Reader() as reader:
        source = Path(folder, "in.jsonl")
        source.write_text("".join(json.dumps({"document": d, "question": q}) + "\n" for d, q in pairs))
        pipeline = partial(run, ["--input", str(source), "--output", f"{folder}/out"])
        direct, on_beam = 1000 * len(pairs) / milliseconds_each([partial(reader.answer_many, pairs), pipeline])
        print(reader)
    row("questions a second", "answer_many", direct, "Beam", on_beam, "share", on_beam / direct)


if __name__ == "__main__":
    main()
