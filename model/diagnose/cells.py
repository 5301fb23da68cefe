"""Which cell of an array computed which output, and what a cell held from the sum before."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ..arrays import Array

_USUAL_SIDES = (1, 2, 3, 4, 8, 16, 32)


class Place(NamedTuple):
    """The outputs in one row and one column of each tile. None stands for any."""

    row: int | None
    column: int | None
    tile: tuple[int, int]

    def holds(self, rows: Array, columns: Array) -> Array:
        in_row = self.row is None or rows % self.tile[0] == self.row
        in_column = self.column is None or columns % self.tile[1] == self.column
        return np.asarray(in_row & in_column)

    def words(self, shape: tuple[int, int]) -> str:
        """`shape` is that of the largest matmul. Tiles matter only where it has several."""
        row, column = (
            f"{name} {at}{f' of every {side}' * (side < size)}"
            for name, at, side, size in zip(("row", "column"), self, self.tile, shape, strict=False)
        )
        if self.row is None or self.column is None:
            return column if self.row is None else row
        return f"the cell at {row}, {column}"


def place_of(
    rows: Array, columns: Array, shape: tuple[int, int], cells: tuple[int, int] | None
) -> Place | None:
    """The one cell, row or column of an array that computed all of these outputs, if there is one.

    Unless `cells` gives the array's size, it is the largest that would do.
    """
    found, tile = [], []
    for axis, at in enumerate((rows, columns)):
        period = int(np.gcd.reduce(at - at[0]))
        side = cells[axis] if cells else period or shape[axis]
        found.append(int(at[0] % side) if side > 1 and period % side == 0 else None)
        tile.append(side)
    if found == [None, None]:
        return None
    if cells or shape[0] == 1 or shape[1] == 1:  # an array that is a line still has cells
        lines = cells or shape
        found = [0 if lines[axis] == 1 else at for axis, at in enumerate(found)]
    return Place(found[0], found[1], (tile[0], tile[1]))


class Tiling(NamedTuple):
    """How an array goes through a matmul: along each row of tiles, or else `down` each column."""

    rows: int
    columns: int
    down: bool = False

    def before(self, matrices: Sequence[Array], add_up: bool) -> list[Array]:
        """For each output, the one that its cell gave last; with `add_up`, all that it gave."""
        held, result = np.zeros((1, self.rows, self.columns), np.int64), []
        for matrix in matrices:
            tiles, used = self._cut(matrix), self._cut(np.ones(matrix.shape, bool))
            history = np.concatenate([held, tiles])
            if add_up:
                history = history.cumsum(axis=0)
            else:  # a cell beyond a ragged edge keeps what it had
                turn = np.arange(1, len(history))[:, None, None] * used
                history[1:] = np.take_along_axis(history, np.maximum.accumulate(turn), axis=0)
            result.append(self._join(history[:-1], matrix.shape))
            held = history[-1:]
        return result

    def _cut(self, matrix: Array) -> Array:
        height, width = matrix.shape
        padded = np.pad(matrix, ((0, -height % self.rows), (0, -width % self.columns)))
        grid = padded.reshape(-1, self.rows, padded.shape[1] // self.columns, self.columns)
        in_order = grid.transpose((2, 0, 1, 3) if self.down else (0, 2, 1, 3))
        return in_order.reshape(-1, self.rows, self.columns)

    def _join(self, tiles: Array, shape: tuple[int, ...]) -> Array:
        rows, columns = np.indices(shape, sparse=True)
        down, across = -(-shape[0] // self.rows), -(-shape[1] // self.columns)
        i, j = rows // self.rows, columns // self.columns
        turn = j * down + i if self.down else i * across + j
        return np.asarray(tiles[turn, rows % self.rows, columns % self.columns])


def tilings(shape: tuple[int, int], cells: tuple[int, int] | None) -> Iterator[Tiling]:
    """The ways in which an array may have gone through matmuls of up to `shape`."""
    sides = [
        [min(cells[axis], size)]
        if cells
        else sorted({size, *(s for s in _USUAL_SIDES if s < size)})
        for axis, size in enumerate(shape)
    ]
    for rows, columns in product(*sides):
        yield Tiling(rows, columns)
        if rows < shape[0] and columns < shape[1]:
            yield Tiling(rows, columns, down=True)
