"""One checkout of bertqa in a process of its own, for `beside_release`. It uses only what the release had too.

Each request is a method's name and its arguments. A timed method gives the seconds of each of its calls.
"""

import pickle
import random
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bertqa
from bertqa.gpu.tuning import BackgroundTuner

BackgroundTuner.request = lambda *_: None  # Or a contender would time its GEMMs during another's turn.


clock = getattr(time, sys.argv[1])


def seconds(call, *arguments, **options):
    started = clock()
    _freed_after_the_clock_stops = call(*arguments, **options)
    return clock() - started


class Contender:
    def open(self, model, passages):
        with ThreadPoolExecutor(1) as pool:  # The kernels may have to be compiled, which takes as long as indexing.
            reader = pool.submit(bertqa.Reader, model)
            self.index = bertqa.Index(passages, progress=False)
        self.reader = reader.result()
        self.index.search("What loads the reranker?")
        return f"{self.reader} from {Path(bertqa.__file__).parent}, {self.index}"

    def ask_index(self, questions):
        return [seconds(self.reader.answer, self.index, question) for question in questions]

    def ask_index_at_once(self, questions):
        return [seconds(self.reader.answer_many, [(self.index, question) for question in questions])]

    def answer(self, pairs):
        return [seconds(self.reader.answer, *pair) for pair in pairs]

    def list_candidates(self, pairs, top_k):
        return [seconds(lambda *pair: self.reader.answer(*pair, top_k=top_k).nbest, *pair) for pair in pairs]

    def answer_many(self, pairs):
        return [seconds(self.reader.answer_many, pairs)]

    def answer_many_as_dicts(self, pairs):
        return [seconds(lambda: [result.to_dict() for result in self.reader.answer_many(pairs)])]

    def infer(self, text, rows, repeats):
        features = {name: array[:rows] for name, array in self.reader.features(text, "Who?").items()}
        return [seconds(self.reader.infer, features) for _ in range(repeats)]

    def extract(self, texts, questions):
        return [seconds(bertqa.extract, texts, questions, reader=self.reader, progress=False)]

    def index_folder(self, folder):
        return [seconds(bertqa.Index, Path(folder), progress=False)]

    def profile(self, method, *arguments):
        """Where the caller's thread spends its time. cProfile would inflate small functions, and mix up threads."""
        own, whole, last = Counter(), Counter(), time.perf_counter()

        def sample(_signal, frame):
            nonlocal last
            elapsed = time.perf_counter() - last  # A signal waits for a long call into C to return.
            names = [f"{Path(f.f_code.co_filename).stem}.{f.f_code.co_name}" for f, _ in traceback.walk_stack(frame)]
            own[names[0]] += elapsed
            whole.update(dict.fromkeys(names, elapsed))
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 4e-4))
            last = time.perf_counter()

        signal.signal(signal.SIGALRM, sample)
        signal.setitimer(signal.ITIMER_REAL, 1e-4)
        getattr(self, method)(*arguments)
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        total = own.total()
        by_own = [f"{name} {each / total:.0%}" for name, each in own.most_common(16)]
        by_whole = [f"{name} {each / total:.0%}" for name, each in whole.most_common() if each < 0.85 * total]
        return f"  in itself: {', '.join(by_own)}\n  in all: {', '.join(by_whole[:40])}"


def main():
    contender, requests, replies, sys.stdout = Contender(), sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    warnings.simplefilter("ignore")
    while requests.peek(1):
        method, arguments = pickle.load(requests)
        pickle.dump(getattr(contender, method)(*arguments), replies)
        replies.flush()


if __name__ == "__main__":
    main()
