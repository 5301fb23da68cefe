"""Checks on what callers pass to the generators of jobs."""

from numpy.random import Generator

from ...model import InputError
from ...model.arguments import instance, items, whole_number

SIZES = range(1, (1 << 24) + 1)


def generator(rng: object) -> Generator:
    return instance("rng", rng, Generator, "numpy.random.default_rng(seed)")


def array_shape(shape: object) -> tuple[int, ...]:
    axes = items("shape", shape) if hasattr(shape, "__iter__") else [shape]
    return tuple(whole_number("a size", size, range(SIZES.stop)) for size in axes)


def matmul_shape(shape: object) -> tuple[int, int, int]:
    sizes = [whole_number("a size", size, SIZES) for size in items("shape", shape)]
    if len(sizes) != 3:
        raise InputError(f"a matmul's shape is (M, K, N), not {shape}")
    return sizes[0], sizes[1], sizes[2]
