"""Finds the fastest way to run a layer's four products for one bucket of token counts."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

_RANKS = 8
_TILES = ((64, 32), (64, 64), (64, 96), (64, 128), (64, 192), (128, 64), (128, 96), (128, 128))
_RESIDENT_WIDTHS = (128, 192)
_MOST_TILED_ROWS = 1536
_MOST_BLOCKS = 300
_WORTHWHILE = 0.997  # A smaller gain is noise.


class Method(NamedTuple):
    """As `bertqa_method` in the C header."""

    rank: int = 0
    adds_skip: int = 0
    tile_rows: int = 0
    tile_outputs: int = 0
    parts: int = 0
    stages: int = 0


def fastest_methods(rows: int, hidden: int, intermediate: int, time: Callable[[list[Method]], float]) -> list[Method]:
    """`time` runs real layers, since neighbouring kernels overlap. It gives infinity for what does not fit."""
    best = [Method()] * 4
    best_time = time(best)

    def consider(slot: int, methods: Iterator[Method]) -> None:
        nonlocal best, best_time
        best_time = min(time(best), 1.02 * best_time)  # Clocks drift as the GPU warms.
        for method in methods:
            trial = [*best[:slot], method, *best[slot + 1 :]]
            if trial != best and (taken := time(trial)) < _WORTHWHILE * best_time:
                best, best_time = trial, taken

    products = (3 * hidden, False), (hidden, True), (intermediate, False), (hidden, True)
    for slot, (outputs, feeds_norm) in enumerate(products):
        consider(slot, _cublas_methods(feeds_norm))
        consider(slot, (Method(tile_outputs=width) for width in _RESIDENT_WIDTHS))
        consider(slot, _tiled_methods(rows, outputs, feeds_norm))
    # What is best for one product depends on how much shared memory its neighbours leave it.
    for slot, (outputs, feeds_norm) in enumerate(products):
        consider(slot, _tiled_methods(rows, outputs, feeds_norm))
        if best[slot].tile_rows:
            consider(slot, iter([best[slot]._replace(stages=stages) for stages in (3, 4, 6, 8)]))
    return best


def _cublas_methods(feeds_norm: bool) -> Iterator[Method]:
    return (Method(rank, adds_skip) for adds_skip in range(1 + feeds_norm) for rank in range(_RANKS))


def _tiled_methods(rows: int, outputs: int, feeds_norm: bool) -> Iterator[Method]:
    for tile_rows, tile_outputs in _TILES if rows <= _MOST_TILED_ROWS else ():
        for parts in (0, 2, 3, 4) if feeds_norm else (0,):
            blocks = math.ceil(rows / tile_rows) * outputs // tile_outputs * max(parts, 1)
            if (
                outputs % tile_outputs == 0
                and tile_rows <= rows
                and (blocks >= 60 or tile_outputs == 32)
                and blocks <= _MOST_BLOCKS
            ):
                yield Method(0, 0, tile_rows, tile_outputs, parts)
