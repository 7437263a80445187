"""Checks a question before any work is done for it."""

import re

from bertqa.errors import InputError, warn

MAX_QUESTION_CHARACTERS = 10_000
_ORDER = "The document comes first: answer(doc, question)."
_QUESTION_WORD = re.compile(r"\s*(who|whose|whom|what|when|where|which|why|how)\b[^.!\n]*$", re.IGNORECASE)


def check_question(question: object, doc: object) -> None:
    if not isinstance(question, str):
        raise InputError(f"The question must be a str, not {type(question).__name__}. {_ORDER}")
    if len(question) > MAX_QUESTION_CHARACTERS:
        raise InputError(
            f"The question has {len(question):,} characters, and the limit is {MAX_QUESTION_CHARACTERS:,}. "
            f"Were the arguments swapped? {_ORDER}"
        )
    if not question.strip():
        raise InputError("The question is blank. Ask something.")
    if isinstance(doc, str) and len(doc) < max(len(question), 200) and _asks(doc) and not _asks(question):
        warn(f"The document looks like a question. Were the arguments swapped? {_ORDER}")


def _asks(text: str) -> bool:
    return text.rstrip().endswith(("?", "\uff1f", "\u061f")) or bool(_QUESTION_WORD.match(text))
