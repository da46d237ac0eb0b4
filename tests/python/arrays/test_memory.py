"""The arrays of colld.empty, and how long their memory lasts."""

import gc
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cluster
import colld

LARGE = 1 << 26


def mapped_bytes():
    """Those of colld's shared memory that this process has in RAM."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("RssShmem:"))


def test_empty_takes_the_shapes_and_dtypes_of_numpy():
    for arguments in [
        (5,),
        ((2, 3), np.int8),
        ([4, 1], "c16"),
        ((), bool),
        (0,),
        ((3, 0),),
        (np.int64(2), "u1,f8"),
    ]:
        ours, theirs = colld.empty(*arguments), np.empty(*arguments)
        assert (type(ours), ours.shape, ours.dtype) == (np.ndarray, theirs.shape, theirs.dtype)
        assert ours.flags.writeable and ours.flags.c_contiguous and ours.flags.aligned


def test_empty_refuses_what_it_cannot_make():
    for arguments in [(-1,), ((-2, -2),), (4, object), (1 << 58,), ((1 << 32, 1 << 32),)]:
        with pytest.raises((ValueError, MemoryError)):
            colld.empty(*arguments)


def test_the_memory_is_shared_with_a_forked_child():
    array = colld.empty(4)
    array[:] = 0
    if (child := os.fork()) == 0:
        array[:] = 1
        os._exit(0)
    os.waitpid(child, 0)
    assert_array_equal(array, 1)


@pytest.mark.parametrize(
    "view", [lambda array: array[8:].view(np.int8), memoryview], ids=["slice", "memoryview"]
)
def test_the_memory_lasts_as_long_as_its_last_view(view):
    before = mapped_bytes()
    array = colld.empty(LARGE, np.uint8)
    array[:] = 7
    survivor = view(array)
    del array
    gc.collect()
    colld.empty(LARGE, np.uint8)[:] = 0
    assert (np.asarray(survivor) == 7).all()

    del survivor
    for _ in range(4):
        colld.empty(LARGE, np.uint8)[:] = 0
    assert mapped_bytes() - before < 3 * LARGE


def test_an_array_is_freed_once_its_call_is_over(calls):
    before = mapped_bytes()
    for _ in range(8):
        array = colld.empty(LARGE // 4, np.uint8)
        array[:] = 1
        calls.bcast(array)
        del array
    assert mapped_bytes() - before < LARGE


def test_an_array_outlives_the_groups_that_used_it(name, rank):
    array = colld.empty(100_000)
    array[:] = 1
    for number in range(2):
        departures = cluster.Departures()
        with colld.join(f"{name}-{number}", rank, 3) as group:
            group.allreduce(array)
        assert departures.wait(1, f"{name}-{number}", os.getpid()) == [1]
    assert_array_equal(array, 9)
