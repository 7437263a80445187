"""The options of one call."""

import math
from numbers import Real
from typing import NamedTuple

from bertqa.errors import InputError, optional_whole_number, whole_number


class Options(NamedTuple):
    top_k: int
    max_answer_length: int
    distinct: bool
    threshold: float | None  # None for the calibration's own, and infinite when an answer is forced.
    max_windows: int | None


def checked_options(
    top_k: int = 20,
    max_answer_length: int = 30,
    distinct: bool = True,
    allow_no_answer: bool = True,
    no_answer_threshold: float | None = None,
    max_windows: int | None = None,
) -> Options:
    number = isinstance(no_answer_threshold, float | Real) and not isinstance(no_answer_threshold, bool)
    if no_answer_threshold is not None and (not number or math.isnan(no_answer_threshold)):
        raise InputError(f"no_answer_threshold must be a number, not {no_answer_threshold!r}.")
    return Options(
        whole_number("top_k", top_k),
        whole_number("max_answer_length", max_answer_length),
        bool(distinct),
        no_answer_threshold if allow_no_answer else math.inf,
        optional_whole_number("max_windows", max_windows),
    )
