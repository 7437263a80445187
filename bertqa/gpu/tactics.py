"""The ways to run each of a layer's four GEMMs, and a good one to start with."""

import math
from collections.abc import Iterator
from typing import NamedTuple

CUBLAS, TILED, RESIDENT, PAIRED = range(4)
MOST_TILED_ROWS = 1536

_CUBLAS_RANKS = 8
_TILES = ((128, 64), (128, 96), (128, 128), (64, 32), (64, 64), (64, 96), (64, 128), (64, 192))
_PAIRED_OUTPUTS = 192
_MOST_BLOCKS = 300
_MULTIPROCESSORS = 132  # An H100 has this many. On another Hopper the defaults are a little off until tuned.
_IN_CLUSTERS = 120  # A cluster's multiprocessors must be neighbours, so some are left over.


class Tactic(NamedTuple):
    """As `bertqa_tactic` in the C header."""

    kernel: int = CUBLAS
    rank: int = 0
    adds_residual: int = 0
    tile_rows: int = 0
    tile_outputs: int = 0
    splits: int = 0
    stages: int = 0


class GemmShape(NamedTuple):
    rows: int
    outputs: int
    inputs: int
    feeds_norm: bool


def layer_gemms(rows: int, hidden: int, intermediate: int) -> list[GemmShape]:
    """QKV, attention's output, up and down."""
    sizes = (3 * hidden, hidden), (hidden, hidden), (intermediate, hidden), (hidden, intermediate)
    return [GemmShape(rows, *size, feeds_norm=slot % 2 == 1) for slot, size in enumerate(sizes)]


def cublas_tactics(gemm: GemmShape) -> Iterator[Tactic]:
    return (Tactic(CUBLAS, rank, adds) for adds in range(1 + gemm.feeds_norm) for rank in range(_CUBLAS_RANKS))


def few_row_tactics(gemm: GemmShape) -> Iterator[Tactic]:
    if gemm.rows > MOST_TILED_ROWS:
        return
    for rows, outputs in _TILES:
        for splits in (0, 2, 3, 4) if gemm.feeds_norm else (0,):
            tactic = Tactic(TILED, tile_rows=rows, tile_outputs=outputs, splits=splits)
            blocks = _blocks(gemm, tactic)
            if (
                gemm.outputs % outputs == 0
                and rows <= gemm.rows
                and (blocks >= 60 or outputs == 32)
                and blocks <= _MOST_BLOCKS
            ):
                yield tactic
                if _may_defer(gemm, tactic):
                    yield tactic._replace(adds_residual=1)


def many_row_tactics(gemm: GemmShape) -> Iterator[Tactic]:
    yield from (Tactic(PAIRED, 0, adds, tile_outputs=_PAIRED_OUTPUTS) for adds in range(1 + gemm.feeds_norm))
    yield from (Tactic(RESIDENT, tile_outputs=192), Tactic(RESIDENT, tile_outputs=128))


def hopper_defaults(gemms: list[GemmShape], fp8: bool) -> list[Tactic]:
    """A rule drawn from what tuning chooses on an H100. Other GPUs start with cuBLASLt's first suggestion."""
    tactics = [_hopper_default(gemm, fp8) for gemm in gemms]
    return [
        tactic._replace(adds_residual=int(_may_defer(gemm, tactic) and following.kernel != CUBLAS))
        for gemm, tactic, following in zip(gemms, tactics, [*tactics[1:], tactics[0]], strict=True)
    ]


def _hopper_default(gemm: GemmShape, fp8: bool) -> Tactic:
    k_blocks = math.ceil(gemm.inputs / (128 if fp8 else 64))
    may_split = gemm.rows <= 128 or (k_blocks > 24 and gemm.rows <= 512)

    def bytes_moved(tactic: Tactic) -> float:
        """Through one multiprocessor. The sums that a split sends to another count several times over."""
        splits, rows, outputs = max(tactic.splits, 1), tactic.tile_rows, tactic.tile_outputs
        return (128 * k_blocks * (rows + outputs) + 16 * rows * outputs * (splits - 1)) / splits

    one_wave = [
        tactic
        for tactic in few_row_tactics(gemm)
        if _blocks(gemm, tactic) <= (_IN_CLUSTERS if tactic.splits else _MULTIPROCESSORS)
        and (not tactic.splits or (may_split and k_blocks % tactic.splits == 0 and _may_defer(gemm, tactic)))
    ]
    if gemm.rows > 192 and not gemm.feeds_norm:  # There tuning nearly always ends on a tall tile, if one fits.
        one_wave = [tactic for tactic in one_wave if tactic.tile_rows == 128] or one_wave
    if one_wave:
        return min(one_wave, key=bytes_moved)
    paired = Tactic(PAIRED, tile_outputs=_PAIRED_OUTPUTS)
    if gemm.outputs % _PAIRED_OUTPUTS or _blocks(gemm, paired._replace(tile_rows=128)) < 0.7 * _MULTIPROCESSORS:
        paired = Tactic()
    if not fp8 or (gemm.feeds_norm and paired.kernel == PAIRED):
        return paired
    fitting = (width for width in (192, 128) if gemm.outputs % width == 0 and width * gemm.inputs <= 192 * 1024)
    return next((Tactic(RESIDENT, tile_outputs=width) for width in fitting), paired)


def _may_defer(gemm: GemmShape, tactic: Tactic) -> bool:
    """Whether one warpgroup spans a tile's outputs, and a row has at most 32 tiles."""
    is_whole = tactic.kernel == TILED and (tactic.tile_rows > 64 or tactic.tile_outputs <= 96)
    return gemm.feeds_norm and (is_whole or tactic.kernel == PAIRED) and gemm.outputs <= 32 * tactic.tile_outputs


def _blocks(gemm: GemmShape, tactic: Tactic) -> int:
    return math.ceil(gemm.rows / tactic.tile_rows) * gemm.outputs // tactic.tile_outputs * max(tactic.splits, 1)
