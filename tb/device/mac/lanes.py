"""Where the elements of a block are on a bus: on which lane, and on which beat."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ....model import Format, InputError
from ....model.arrays import Array


class Order(NamedTuple):
    """The order in which the elements of a block follow one another."""

    by_columns: bool = False
    last_row_first: bool = False
    last_column_first: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        words = text.replace(" ", "").split(",")
        choices = ("rows", "columns", "last-row-first", "last-column-first")
        if {*words} - {*choices} or {"rows", "columns"} <= {*words}:
            raise InputError(
                f"cannot read {text!r} as an order: write rows or columns, and then perhaps "
                ",last-row-first or ,last-column-first"
            )
        return cls(*(word in words for word in choices[1:]))

    def __str__(self) -> str:
        words = ["columns" if self.by_columns else "rows"]
        words += ["last-row-first"] * self.last_row_first
        return ",".join(words + ["last-column-first"] * self.last_column_first)


@dataclass(frozen=True)
class Lanes:
    """A bus of `count` lanes, `pitch` bits apart, and a block of `rows` by `columns` on it.

    Slots number the lanes of the first beat, then those of the next. Element (i, j) is in slot
    `origin + i * down + j * across`. That one rule covers skew, transposition, reversal and
    results that come a row a beat, and cannot describe two lanes that are swapped by mistake.
    """

    count: int
    pitch: int
    rows: int
    columns: int
    origin: int
    down: int
    across: int
    bits: int = 0
    """Of a value, if that is fewer than `pitch`."""
    signed: bool = False

    @classmethod
    def plain(cls, count: int, pitch: int, beats: int = 1) -> Self:
        """A row for each beat, and a column for each lane."""
        return cls(count, pitch, beats, count, 0, count, 1)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def value_bits(self) -> int:
        return self.bits or self.pitch

    @property
    def format(self) -> Format:
        """Cut to what an int64 can compute with, which no sum comes near."""
        return Format(min(self.value_bits, 63), self.signed)

    @property
    def slots(self) -> Array:
        i, j = np.indices(self.shape)
        return np.asarray(self.origin + i * self.down + j * self.across)

    @property
    def beats(self) -> int:
        """From the first beat of the bus to the last that has an element."""
        return int(self.slots.max()) // self.count + 1

    @property
    def first_beat(self) -> int:
        return int(self.slots.min()) // self.count

    @property
    def is_sound(self) -> bool:
        """Whether each element has a slot of its own."""
        return bool(self.slots.min() >= 0 and np.unique(self.slots).size == self.slots.size)

    @property
    def skew(self) -> tuple[int, int]:
        """The beats by which each row, and each column, comes after the one before."""
        beats = self.slots // self.count
        return int(beats[1 % self.rows, 0] - beats[0, 0]), int(
            beats[0, 1 % self.columns] - beats[0, 0]
        )

    @property
    def order(self) -> Order:
        tall, wide = self.rows > 1, self.columns > 1
        by_columns = tall and wide and abs(self.across) > abs(self.down)
        return Order(by_columns, tall and self.down < 0, wide and self.across < 0)

    def delayed(self, beats: int) -> Self:
        return replace(self, origin=self.origin + beats * self.count)

    def skewed(self, down: int, across: int) -> Self:
        """With this `skew`, on the same lanes, and starting on the first beat."""
        was_down, was_across = self.skew
        moved = replace(
            self,
            down=self.down + (down - was_down) * self.count,
            across=self.across + (across - was_across) * self.count,
        )
        return moved.delayed(-moved.first_beat)

    def reordered(self, order: Order) -> Self:
        """In `order`, over the same stretch of slots."""
        down, across = abs(self.down), abs(self.across)
        if min(self.shape) > 1 and order.by_columns != self.order.by_columns:
            near = min(down, across)
            far = near * (self.rows if order.by_columns else self.columns)
            down, across = (near, far) if order.by_columns else (far, near)
        down, across = down * (-1) ** order.last_row_first, across * (-1) ** order.last_column_first
        moved = replace(self, down=down, across=across)
        return replace(moved, origin=self.origin + int(self.slots.min() - moved.slots.min()))

    def packed(self, blocks: Array, beats: int) -> list[int]:
        """The bus's bits on each of `beats` beats, if each block starts a beat after the last."""
        lanes = np.zeros(beats * self.count, object)
        lanes[self.slots + self.count * np.arange(len(blocks))[:, None, None]] = blocks
        shifts = np.arange(self.count).astype(object) * self.pitch
        words = (lanes.reshape(beats, self.count) & (1 << self.pitch) - 1) << shifts
        return list(words.sum(axis=1))

    def lane(self, bits: str, lane: int) -> int | None:
        """One lane of the bus's `bits`, unsigned. None if it has an X or a Z."""
        end = len(bits) - lane * self.pitch
        text = bits[end - self.pitch : end]
        return None if text.strip("01") else int(text, 2)
